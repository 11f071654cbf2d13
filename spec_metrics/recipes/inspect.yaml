# Inspect: an evaluation log in the JSON format.
# Known by the columns: eval, plan, samples

# The judge's verdicts
source: log.json
query: |
  WITH scored AS (
    SELECT sample.*, to_json(sample.scores.model_graded_qa) AS grade  -- your scorer's name
    FROM input LATERAL VIEW explode(samples) AS sample
  )
  -- Once a person has edited a score, the scorer's own is the first in its history.
  SELECT *, coalesce(get_json_object(grade, '$.history[0].value'),
    get_json_object(grade, '$.value')) AS verdict
  FROM scored
# If your scorer gives P (partial) or N (no answer), add them to a list, or to `missing`.
prediction: {column: verdict, positive: [I], negative: [C]}
id: [id, epoch]  # each epoch is another answer

# People's labels
audit: labels.csv  # with id, epoch and human
label: {column: human, positive: [fail], negative: [pass]}

# The measurement
# How rows came to be labelled: random, by_flag, by_class or weighted.
design:
output: ./results
