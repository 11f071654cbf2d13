# MLflow 3: the frame of mlflow.search_traces(), or Databricks' view of trace metadata.
# Known by the columns: trace_id, assessments

# The judge's verdicts
source: search_traces.jsonl
query: |
  WITH judged AS (
    SELECT *, a.assessment_name AS metric, a.source.source_id AS signed, a.create_time AS judged_at,
      btrim(string(a.feedback.value), '"') AS verdict
    FROM (SELECT * FROM input LATERAL VIEW explode(assessments) AS a)
    WHERE a.source.source_type <> 'HUMAN' AND a.feedback IS NOT NULL
      -- A verdict that a person overrode is invalid but stays: those are the judge's mistakes.
      AND (boolean(a.valid) OR NOT exists(assessments, b ->
        boolean(b.valid) AND b.source = a.source AND b.assessment_name = a.assessment_name))
  ), sole AS (
    SELECT metric, max(signed) AS only_judge FROM judged WHERE signed <> metric
    GROUP BY metric HAVING min(signed) = max(signed)
  )
  -- A scorer that raised an error signs with the metric's name in place of the judge's.
  SELECT *, coalesce(if(signed = metric AND verdict IS NULL, only_judge, NULL), signed) AS judge
  FROM judged LEFT JOIN sole USING (metric)
# Name your metric, and list under `positive` its values that mean a failure.
where: &metric metric = 'grounded'
prediction: {column: verdict, positive: ["no", "false"], negative: ["yes", "true"]}
model: judge
failure_type: metric
id: [trace_id]
# date: judged_at

# People's labels
audit_query: |
  SELECT trace_id, a.assessment_name AS metric, btrim(string(a.feedback.value), '"') AS human,
    a.source.source_id AS reviewer, a.create_time AS labelled_at
  FROM (SELECT * FROM input LATERAL VIEW explode(assessments) AS a)
  WHERE a.source.source_type = 'HUMAN' AND boolean(a.valid)
audit_where: *metric
label: {column: human, positive: ["no", "false"], negative: ["yes", "true"]}
annotator: {column: reviewer, latest: labelled_at}
on_duplicate: majority  # of several reviewers

# The measurement
# How rows came to be labelled: random, by_flag, by_class or weighted.
design:
output: ./results
