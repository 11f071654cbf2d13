# Label Studio: the JSON export. It holds labels, and the verdicts are in a table of your own.
# Known by the audit's columns: id, data, annotations

# The judge's verdicts
source: verdicts.csv  # with item_id and verdict
prediction: {column: verdict, positive: [fail], negative: [pass]}
id: [item_id]  # from your tasks' data: Label Studio's own `id` numbers the tasks

# People's labels
audit: export.json
audit_query: |
  SELECT data.*, get(r.value.choices, 0) AS human_choice,
    string(a.completed_by) AS reviewer, a.updated_at AS labelled_at
  FROM (SELECT * FROM input
    LATERAL VIEW explode(annotations) AS a LATERAL VIEW explode(a.result) AS r)
  WHERE r.from_name = 'quality'  -- your question's name
    AND NOT a.was_cancelled  -- a skipped task can carry a choice
audit_kind: labels
label: {column: human_choice, positive: [Fail], negative: [Pass]}
annotator: {column: reviewer, latest: labelled_at}
on_duplicate: majority  # of several reviewers

# The measurement
# How rows came to be labelled: random, by_flag, by_class or weighted.
design:
output: ./results
