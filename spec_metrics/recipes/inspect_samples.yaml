# Inspect: the frame of samples_df().
# It shows a score that a person edited or added as the scorer's. If anyone has, use the JSON log.
# Known by the columns: sample_id, eval_id, id, epoch

# The judge's verdicts
source: samples.parquet
# The column is score_ and your scorer's name.
# If your scorer gives P (partial) or N (no answer), add them to a list, or to `missing`.
prediction: {column: score_model_graded_qa, positive: [I], negative: [C]}
id: [id, epoch]  # each epoch is another answer

# People's labels
audit: labels.csv  # with id, epoch and human
label: {column: human, positive: [fail], negative: [pass]}

# The measurement
# How rows came to be labelled: random, by_flag, by_class or weighted.
design:
output: ./results
