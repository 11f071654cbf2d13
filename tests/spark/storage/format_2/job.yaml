output: ./results
design: random
date: day
id: [answer, claim]
cluster: [answer]
strata: [language]
prediction: {column: score, positive_when: ">= 4"}
annotator: reviewer
on_duplicate: majority
periods: [day, week]
late_label_days: 1
baseline_days: 2
gates: [{metric: sensitivity, at_least: 0.3, stratum_by: total}]
