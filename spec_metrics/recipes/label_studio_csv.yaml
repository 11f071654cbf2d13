# Label Studio: the CSV export. It holds labels, and the verdicts are in a table of your own.
# Known by the audit's columns: id, annotation_id, annotator, lead_time

# The judge's verdicts
source: verdicts.csv  # with item_id and verdict
prediction: {column: verdict, positive: [fail], negative: [pass]}
id: [item_id]  # from your tasks' data: Label Studio's own `id` numbers the tasks

# People's labels
audit: export.csv
audit_kind: labels
label: {column: quality, positive: [Fail], negative: [Pass]}  # your question's name
annotator: {column: annotator, latest: updated_at}
on_duplicate: majority  # of several reviewers

# The measurement
# How rows came to be labelled: random, by_flag, by_class or weighted.
design:
output: ./results
