# promptfoo: results as JSON Lines.
# Known by the columns: gradingResult, vars, promptIdx

# The judge's verdicts
source: results.jsonl
query: |
  -- `success` mixes in the other assertions and people's ratings, so the rubric's own part is read.
  WITH graded AS (
    SELECT *, from_json(to_json(gradingResult.componentResults), 'array<struct<pass boolean,
      assertion struct<type string, metric string>, metadata struct<graderError boolean>>>') AS parts
    FROM input
  )
  SELECT *, vars.item_id, if(part.metadata.graderError, NULL, part.pass) AS rubric_passed
  FROM graded LATERAL VIEW OUTER explode(filter(parts, p -> p.assertion.type = 'llm-rubric'
    AND coalesce(p.assertion.metric = 'grounded', true))) AS part  -- your metric, if it has a name
prediction: {column: rubric_passed, positive: ["false"], negative: ["true"]}
id: [item_id]  # one of your `vars`; with several prompts or providers, add promptIdx

# People's labels
audit: labels.csv  # with item_id and human
label: {column: human, positive: [fail], negative: [pass]}

# The measurement
# How rows came to be labelled: random, by_flag, by_class or weighted.
design:
output: ./results
