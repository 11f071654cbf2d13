# Argilla 2: records.to_list(flatten=True). For `quality`, put your question's name throughout.
# Known by the columns: id, status, _server_id, *.responses.status

# The judge's verdicts
source: records.parquet
# A suggestion's score is confidence in its value, not the chance of a failure.
prediction: {column: quality.suggestion, positive: [fail], negative: [pass]}
# model: quality.suggestion.agent
id: [id]

# People's labels
audit_query: |
  SELECT id, human, get(`quality.responses.users`, place) AS reviewer
  FROM (SELECT * FROM input LATERAL VIEW posexplode(`quality.responses`) AS place, human)
  WHERE get(`quality.responses.status`, place) = 'submitted'  -- no drafts, no discards
label: {column: human, positive: [fail], negative: [pass]}
annotator: reviewer
on_duplicate: majority  # of several reviewers

# The measurement
# How rows came to be labelled: random, by_flag, by_class or weighted.
design:
output: ./results
