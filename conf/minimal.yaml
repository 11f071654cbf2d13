# One file with the columns `prediction` and `label` (true/false, 1/0 or yes/no). The label is
# empty where nobody looked. Columns named `model`, `failure_type` and `stratum` are used if present.
source: ./verdicts.csv
output: ./results
design: random
