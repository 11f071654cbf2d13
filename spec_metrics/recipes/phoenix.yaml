# Phoenix: the frame of get_span_annotations_dataframe(), with its index.
# If the spans came from get_spans_dataframe(), raise its `limit`: by default it stops at 1,000.
# Known by the columns: span_id, annotation_name, annotator_kind

# The judge's verdicts
source: annotations.csv
query: |
  SELECT *, annotation_name AS metric,
    coalesce(nullif(string(`result.label`), ''), string(`result.score`)) AS verdict
  FROM input WHERE annotator_kind = 'LLM'
# Name your metric, and list under `positive` its values that mean a failure.
where: &metric metric = 'hallucination'
prediction: {column: verdict, positive: [hallucinated, "1"], negative: [factual, "0"]}
failure_type: metric
id: [span_id]
# date: created_at

# People's labels
audit_query: |
  SELECT span_id, annotation_name AS metric,
    coalesce(nullif(string(`result.label`), ''), string(`result.score`)) AS human
  FROM input WHERE annotator_kind = 'HUMAN'
audit_where: *metric
label: {column: human, positive: [hallucinated, "1"], negative: [factual, "0"]}
on_duplicate: majority  # of several reviewers

# The measurement
# How rows came to be labelled: random, by_flag, by_class or weighted.
design:
output: ./results
