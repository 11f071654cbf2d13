"""Every sum that a cell can have, declared once. Spark's part is in counting/scans/aggregates."""

from typing import Literal, NamedTuple

from spec_metrics.tables.columns import Column

CONFUSION = ("tp", "fn", "fp", "tn")
# The rows that are labelled at one rate. Unlike `passed`, `unflagged` has those without a verdict.
QUOTAS = ("judged", "flagged", "passed", "unflagged")
ON_UNLABELLED_DAYS = {n: f"{n}_on_unlabelled_days" for n in ("n_rows", "n_flagged", "n_passed")}

Subject = Literal["traffic", "failures", "labels"]


class Sum(NamedTuple):
    """`of` says what it adds up: all the traffic, labelled failures only, or any other labels.

    Failure types that share one verdict share the traffic, and tags all but the failures too.
    """

    name: str
    of: Subject
    comment: str = ""
    type: str = "bigint"

    @property
    def column(self) -> Column:
        return Column(self.name, self.type, self.comment)


def by_day(labels: str) -> list[str]:
    """The sums of some labels' day weights and of their squares, and how many have none."""
    return [f"{labels}_{sum_}" for sum_ in ("by_day", "by_day_squared", "without_day_weight")]


def _of_cell(cell: str, suffix: str, comment: str, type_: str = "bigint") -> Sum:
    return Sum(f"{cell}_{suffix}", "failures" if cell in ("tp", "fn") else "labels", comment, type_)


# In `counts` and in `metrics`.
REPORTED = (
    Sum("n_rows", "traffic", "Rows of traffic, with or without a verdict."),
    Sum("n_flagged", "traffic", "Rows flagged, after `no_verdict` is applied."),
    Sum("n_no_verdict", "traffic", "Rows whose verdict is missing or invalid."),
    Sum("n_invalid", "traffic", "Rows whose verdict is not recognised."),
    Sum("n_labelled", "labels", "Labelled rows, with or without a verdict. Counts are unweighted."),
    Sum("tp", "failures", "Labelled failures that are flagged."),
    Sum("fn", "failures", "Labelled failures that are passed."),
    Sum("fp", "labels", "Labelled non-failures that are flagged."),
    Sum("tn", "labels", "Labelled non-failures that are passed."),
    Sum("n_no_verdict_positives", "failures", "Labelled failures without a verdict."),
    Sum("n_no_verdict_negatives", "labels", "Labelled non-failures without a verdict."),
)
DRAWN = [
    _of_cell(c, "drawn_flagged", f"The {c} rows whose item the `flagged_by` model flagged.")
    for c in CONFUSION
]
WEIGHTS = [
    _of_cell(c, name, f"Sum of the {of} of the {c} rows. NULL unless weights are given.", "double")
    for c in CONFUSION
    for name, of in (("weight", "weights"), ("weight_squared", "squared weights"))
]
# In `counts`.
STORED = (
    *REPORTED,
    Sum("n_passed", "traffic", "Rows passed, after `no_verdict` is applied."),
    Sum("n_invalid_labels", "labels", "Rows left unlabelled, as their label is not recognised."),
    *DRAWN,
    *WEIGHTS,
)
# In `counts` and in `metrics`, among the columns that an older table lacks.
DOUBTED = (
    Sum("n_tied", "labels", "Rows whose labels tie, whatever `on_tie` makes of them."),
    Sum("n_skipped", "labels", "Drawn rows that were left empty, though later ones were labelled."),
    Sum("n_awaited", "labels", "Drawn rows that the labellers have not reached."),
)
# Rows that could be of either class. For a warning, a scan also finds what they would add to each
# sum of failures.
OPEN = ("n_tied", "n_skipped")
OF_FAILURES = [sum_.name for sum_ in STORED if sum_.name.startswith(("tp", "fn"))]
AS_FAILURES = [f"{doubt}_{name}" for doubt in OPEN for name in OF_FAILURES]
# In `vote_counts`.
VOTED = (Sum("n_items", "labels", "Items with these votes."),)
# In `score_counts`, beside its own `n_labelled`. A sum of booleans is true if any of them is.
TALLIED = (
    Sum("weight", "labels", "Sum of their weights. NULL unless weights are given.", "double"),
    Sum("weight_squared", "labels", "Sum of their squared weights.", "double"),
    Sum("is_binned", "labels", "True if neighbouring scores are counted here too.", "boolean"),
)
# In `cluster_counts`. A piece is the rows that one cluster has in one cell.
OF_PIECES = (
    Sum("flagged_squared", "traffic", "Sum over the pieces of flagged rows, squared.", "double"),
    Sum("passed_squared", "traffic", "The same of passed rows.", "double"),
    Sum("flagged_by_passed", "traffic", "The same of flagged times passed rows.", "double"),
    Sum("n_pieces_flagged", "traffic", "Pieces with a flagged row."),
    Sum("n_pieces_passed", "traffic", "Pieces with a passed row."),
    Sum("n_passed_beside_flags", "traffic", "Passed rows in the pieces with a flagged row."),
)
OF_CLUSTERS = (
    Sum("n_buckets", "traffic", "1 if the row holds the traffic of a bucket, and else 0."),
    Sum("own_flagged", "labels", "A labelled piece's flagged rows, with or without a label."),
    Sum("own_passed", "labels", "Its passed rows."),
    Sum(
        "n_labels_beside_flags", "labels", "Its passed rows with a label, if it has a flagged row."
    ),
)
# Worked out for each day on the driver, so that any period can add them up.
_DERIVED = (
    *(Sum(name, "traffic") for name in ON_UNLABELLED_DAYS.values()),
    *(
        Sum(name, labels.of, type="double")
        for labels in (*REPORTED, *DRAWN)
        for name in by_day(labels.name)
    ),
    *(
        Sum(name.format(quota), "labels", type="double")
        for name in ("{}_on_labelled_days", "{}_squared_weights", "labels_due_to_{}")
        for quota in QUOTAS
    ),
)

SUMS = {
    sum_.name: sum_
    for sum_ in (*STORED, *DOUBTED, *VOTED, *TALLIED, *OF_PIECES, *OF_CLUSTERS, *_DERIVED)
}
