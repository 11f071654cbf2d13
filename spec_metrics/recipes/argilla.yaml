# Argilla 2: records.to_json(). For `quality`, put your question's name throughout.
# Known by the columns: id, status, suggestions, responses

# The judge's verdicts
source: records.json
# A suggestion's score is confidence in its value, not the chance of a failure.
prediction: {column: suggestions.quality.value, positive: [fail], negative: [pass]}
# model: suggestions.quality.agent
id: [id]

# People's labels
audit_query: |
  SELECT id, response.value AS human, response.user_id AS reviewer
  FROM input LATERAL VIEW explode(responses.quality) AS response
  -- This form marks no drafts or discards. Completed records can hold some: the flat form is exact.
  WHERE status = 'completed'
label: {column: human, positive: [fail], negative: [pass]}
annotator: reviewer
on_duplicate: majority  # of several reviewers

# The measurement
# How rows came to be labelled: random, by_flag, by_class or weighted.
design:
output: ./results
