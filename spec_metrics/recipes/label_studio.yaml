# Label Studio: the JSON export. It holds labels, and the verdicts are in a table of your own.
# Known by the audit's columns: id, data, annotations

# The judge's verdicts
source: verdicts.csv  # with item_id and verdict
prediction: {column: verdict, positive: [fail], negative: [pass]}
id: [item_id]  # as in the tasks' data, where `sample --file tasks.json` puts it

# People's labels
audit: export.json
audit_query: |
  SELECT data.*, if(a.was_cancelled, 'Skipped', get(r.value.choices, 0)) AS human_choice,
    string(a.completed_by) AS reviewer, a.updated_at AS labelled_at
  FROM (SELECT * FROM input
    LATERAL VIEW explode(annotations) AS a LATERAL VIEW explode_outer(a.result) AS r)
  WHERE r.from_name = 'quality'  -- your question's name
    OR a.was_cancelled  -- a skip counts only where nobody gave a label
audit_kind: labels
label: {column: human_choice, positive: [Fail], negative: [Pass], skipped: [Skipped]}
annotator: {column: reviewer, latest: labelled_at}
on_duplicate: majority  # of several reviewers

# The measurement
# How rows came to be labelled: random, by_flag, by_class or weighted.
design:
output: ./results
