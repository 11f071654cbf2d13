# promptfoo: results as one JSON object, after people rated them in the viewer.
# Known by the columns: evalId, results

# The judge's verdicts
source: results.json
query: |
  -- `success` mixes in the other assertions and people's ratings, so the rubric's own part is read.
  WITH graded AS (
    SELECT r.*, from_json(to_json(r.gradingResult.componentResults), 'array<struct<pass boolean,
      assertion struct<type string, metric string>, metadata struct<graderError boolean>>>') AS parts
    FROM input LATERAL VIEW explode(results.results) AS r
  )
  SELECT *, if(part.metadata.graderError, NULL, part.pass) AS rubric_passed
  FROM graded LATERAL VIEW OUTER explode(filter(parts, p -> p.assertion.type = 'llm-rubric'
    AND coalesce(p.assertion.metric = 'grounded', true))) AS part  -- your metric, if it has a name
prediction: {column: rubric_passed, positive: ["false"], negative: ["true"]}
id: [id]

# People's labels
audit_query: |
  SELECT r.id, part.pass AS human_passed
  FROM (SELECT * FROM input LATERAL VIEW explode(results.results) AS r
    LATERAL VIEW explode(r.gradingResult.componentResults) AS part)
  WHERE part.assertion.type = 'human'
label: {column: human_passed, positive: ["false"], negative: ["true"]}

# The measurement
# How rows came to be labelled: random, by_flag, by_class or weighted.
design:
output: ./results
