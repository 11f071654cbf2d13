# The judge was scored on a curated set, which has its own verdicts. The traffic has no labels.
source: ./verdicts
audit: ./golden_set.csv
output: ./results
design: by_class

prediction: {column: quality, positive_when: "< 3"}
label: {column: human, positive: [bad], negative: [good]}
