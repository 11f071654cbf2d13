# OpenAI's Batch API, /v1/responses: a judge's replies in JSON, such as {"verdict": "fail"}.
# Known by the columns: id, custom_id, response, error

# The judge's verdicts
source: output.jsonl  # or a folder with the error file too, to count the requests that failed
query: |
  WITH replies AS (
    -- The reply is the last message. Reasoning and calls of tools come before it.
    SELECT custom_id, response.body.model, get(try_element_at(
      filter(response.body.output, item -> item.type = 'message'), -1).content, 0).text AS content
    FROM input
  )
  SELECT custom_id, content,
    -- The braces leave out a code fence. A reply that was cut short has no verdict.
    get_json_object(regexp_extract(content, '(?s)[{].*[}]', 0), '$.verdict') AS verdict,
    -- A request that failed names no model.
    coalesce(model, (SELECT max(model) FROM replies HAVING min(model) = max(model))) AS judge
  FROM replies
prediction: {column: verdict, positive: [fail], negative: [pass]}
model: judge
id: [custom_id]

# People's labels
audit: labels.csv  # with custom_id and human
label: {column: human, positive: [fail], negative: [pass]}

# The measurement
# How rows came to be labelled: random, by_flag, by_class or weighted.
design:
output: ./results
