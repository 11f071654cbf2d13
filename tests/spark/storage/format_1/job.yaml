output: ./results
design: random
date: day
strata: [mcc]
prediction: {column: score, positive_when: ">= 4"}
periods: [day, week]
late_label_days: 1
gates: [{metric: sensitivity, at_least: 0.3, stratum_by: total}]
