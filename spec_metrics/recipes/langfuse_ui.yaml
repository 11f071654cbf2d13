# Langfuse: scores, from the scores table's export.
# Known by the columns: traceId, name, source, value, stringValue, dataType

# The judge's verdicts
source: scores.csv
query: |
  -- A category's `value` can be 0 whatever the category, so its text comes first.
  SELECT *, name AS metric, coalesce(nullif(stringValue, ''), string(value)) AS verdict
  FROM input WHERE source = 'EVAL'  -- 'API', for a judge that you run yourself
# Name your metric, and list under `positive` its values that mean a failure.
# Langfuse's own evaluators score from 0 to 1. Those need `positive_when` in place of the lists.
where: &metric metric = 'hallucination'
prediction: {column: verdict, positive: ["true", "1"], negative: ["false", "0"]}
failure_type: metric
id: [traceId]  # if several observations of a trace are scored, observationId here and in `audit_query`
# date: timestamp

# People's labels
audit_query: |
  SELECT traceId, name AS metric, coalesce(nullif(stringValue, ''), string(value)) AS human
  FROM input WHERE source = 'ANNOTATION'
audit_where: *metric
label: {column: human, positive: ["true", "1"], negative: ["false", "0"]}
on_duplicate: majority  # of several reviewers

# The measurement
# How rows came to be labelled: random, by_flag, by_class or weighted.
design:
output: ./results
