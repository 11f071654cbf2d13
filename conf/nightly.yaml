# A scheduled job on catalog tables:
#   spec-metrics run conf/nightly.yaml --date 2026-12-24
#   spec-metrics gate conf/nightly.yaml --date 2026-12-24
source: prod.eval.verdicts
audit: prod.eval.human_labels
output: prod.eval_metrics
id: [item_id]

design: by_flag
stratified_by: [language]

model: judge
failure_type: check
strata: [language, product]
prediction: {column: verdict, positive: [fail], negative: [pass]}
label: {column: human, positive: [fail], negative: [pass]}

date: judged_at
timezone: UTC
periods: [day, 28d]
late_label_days: 7
calibration_days: 28

gates:
  - {metric: sensitivity, at_least: 0.7, period: 28d, stratum_by: total}
  - {metric: corrected_prevalence, at_most: 0.1, period: day}
