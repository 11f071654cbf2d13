# Inspect: an evaluation log in the JSON format. `inspect log convert` makes one of a .eval file.
# Known by the columns: eval, plan, samples

# The judge's verdicts
source: log.json
query: |
  WITH scored AS (
    SELECT sample.*, to_json(sample.scores.model_graded_qa) AS grade  -- your scorer's name
    FROM input LATERAL VIEW explode(samples) AS sample
  )
  SELECT *, CASE
    WHEN get_json_object(grade, '$.history[0]') IS NULL THEN get_json_object(grade, '$.value')
    -- An edit puts the scorer's own score first, unsigned. Any other first entry is a person's.
    WHEN get_json_object(grade, '$.history[1]') IS NOT NULL
      AND get_json_object(grade, '$.history[0].provenance.author') IS NULL
      THEN get_json_object(grade, '$.history[0].value')
    END AS verdict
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
