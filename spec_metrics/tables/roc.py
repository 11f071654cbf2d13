"""`roc`: a thinned curve for each row of `metrics` that has an AUC."""

from spec_metrics.rates import RATES
from spec_metrics.tables.columns import RUN_ID, Column, Table
from spec_metrics.tables.counts import CELL_SUMS, CONFUSION
from spec_metrics.tables.metrics import METRICS, columns_of

MOST_POINTS = 200
CURVE_RATES = ("sensitivity", "specificity", "false_positive_rate")

ROC = Table(
    "roc",
    keys=METRICS.keys,
    values=(
        Column("point", "bigint", "Position on the curve, from 0, where nothing is flagged."),
        Column("threshold", "double", "The score's cut-off. NULL if no number gives this point."),
        Column("positive_when", "string", "The rule that gives this point, such as `>= 0.5`."),
        Column("in_use", "boolean", "True for the verdicts as they are: the row in `metrics`."),
        *(CELL_SUMS[cell] for cell in CONFUSION),
        *columns_of(RATES[name] for name in CURVE_RATES),
        Column("is_binned", "boolean", "True if neighbouring scores were merged to save space."),
        Column("confidence", "double", "The level of every interval."),
        RUN_ID,
    ),
)
