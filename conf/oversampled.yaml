# Labellers saw far more than their share of flagged rows, with a quota for each language.
source: ./verdicts
output: ./results
design: by_flag
stratified_by: [language]

model: judge
failure_type: check
strata: [language]
prediction: {column: verdict, positive: [fail], negative: [pass]}
label: {column: human, positive: [fail], negative: [pass]}

# In production, a judge that times out lets the answer through.
no_verdict: negative
