# Langfuse: scores, from the export to blob storage.
# Known by the columns: trace_id, name, source, value, string_value, data_type

# The judge's verdicts
source: scores.jsonl
query: |
  -- A category's `value` can be 0 whatever the category, so its text comes first.
  SELECT *, name AS metric, coalesce(nullif(string_value, ''), string(value)) AS verdict
  FROM input WHERE source = 'EVAL'  -- 'API', for a judge that you run yourself
# Name your metric, and list under `positive` its values that mean a failure.
# Langfuse's own evaluators score from 0 to 1. Those need `positive_when` in place of the lists.
where: &metric metric = 'hallucination'
prediction: {column: verdict, positive: ["true", "1"], negative: ["false", "0"]}
failure_type: metric
id: [trace_id]  # if several observations of a trace are scored, observation_id here and in `audit_query`
# date: timestamp

# People's labels
audit_query: |
  SELECT trace_id, name AS metric, coalesce(nullif(string_value, ''), string(value)) AS human
  FROM input WHERE source = 'ANNOTATION'
audit_where: *metric
label: {column: human, positive: ["true", "1"], negative: ["false", "0"]}
on_duplicate: majority  # of several reviewers

# The measurement
# How rows came to be labelled: random, by_flag, by_class or weighted.
design:
output: ./results
