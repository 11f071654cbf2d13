"""The daily tables: `counts`, which users query, and `tally` and `score_counts` behind it."""

import math

from spec_metrics.tables.columns import FINGERPRINT, RUN_ID, SERIES, Column, Table, of_type

# A few rows more or less do not make it other traffic.
SAME_TRAFFIC = 0.99
# With `failure_tags`, the failure type of all types together.
ANY_TYPE = "any"
# The stratum of a reference set's labels, where it lacks the column.
REFERENCE_SET = "(reference set)"

MOST_FAILURE_TYPES = 200
MOST_CELLS = 1_000_000

CONFUSION = ("tp", "fn", "fp", "tn")

# `metrics` has these too.
REPORTED = of_type(
    "bigint",
    {
        "n_rows": "Rows of traffic, with or without a verdict.",
        "n_flagged": "Rows flagged, after `no_verdict` is applied.",
        "n_no_verdict": "Rows whose verdict is missing or invalid.",
        "n_invalid": "Rows whose verdict is not recognised.",
        "n_labelled": "Labelled rows, with or without a verdict. Counts are unweighted.",
        "tp": "Labelled failures that are flagged.",
        "fn": "Labelled failures that are passed.",
        "fp": "Labelled non-failures that are flagged.",
        "tn": "Labelled non-failures that are passed.",
        "n_no_verdict_positives": "Labelled failures without a verdict.",
        "n_no_verdict_negatives": "Labelled non-failures without a verdict.",
    },
)
DOUBTED = of_type(
    "bigint",
    {
        "n_tied": "Rows whose labels tie, whatever `on_tie` makes of them.",
        "n_skipped": "Rows marked as skipped, or left empty above a draw's last label.",
        "n_awaited": "Drawn rows that the labellers have not reached.",
    },
)

_DRAWN = "The {} rows whose item the `flagged_by` judge flagged."
_WEIGHTS = "Sum of the {} of the {} rows. NULL unless weights are given."
_SUMS = (
    *REPORTED,
    Column("n_passed", "bigint", "Rows passed, after `no_verdict` is applied."),
    Column("n_invalid_labels", "bigint", "Rows left unlabelled, as their label is not recognised."),
    *(Column(f"{cell}_drawn_flagged", "bigint", _DRAWN.format(cell)) for cell in CONFUSION),
    *(
        Column(f"{cell}_{name}", "double", _WEIGHTS.format(of, cell))
        for cell in CONFUSION
        for name, of in (("weight", "weights"), ("weight_squared", "squared weights"))
    ),
)
# NULL where a `scale` has no class that is positive.
OF_FLAGS = tuple(
    column.name
    for column in _SUMS
    if column.name.startswith(CONFUSION) or column.name.endswith(("flagged", "passed", "tives"))
)
CELL_SUMS = {column.name: column for column in (*_SUMS, *DOUBTED)}

COUNTS = Table(
    "counts",
    keys=(Column("day", "date", "The day. NULL without a date column."), *SERIES),
    values=(*_SUMS, FINGERPRINT, RUN_ID),
    added=DOUBTED,
)


# `tally`: the additive daily state, from which every figure is derived.
# A row, or entry, counts the rows of one cell that are alike in every way that matters.

MOST_ENTRIES = 5_000_000

# A cluster's traffic is told apart only in a cell where it has labels. All traffic is also split
# into buckets, by the remainder of its cluster's number.
BUCKETS = 32
CLUSTER_KEY = "cluster_number"
# The bucket of the rows without a cluster. Those with a label each have a number below it.
NO_CLUSTER = -1

STATES = of_type(
    "string",
    {
        "verdict": "A class, `(invalid)` or NULL, before `no_verdict` is applied.",
        "label": "A class, `(invalid)` or NULL.",
        "drawn_on": "With `flagged_by`, that judge's or rule's verdict on these items.",
        "doubt": "tied, skipped or awaited, if the label is not sure.",
    },
)
COUNTED = (
    Column("n_rows", "bigint", "Rows of traffic."),
    Column("n_labels", "bigint", "Items with this label or doubt."),
)
WEIGHTS = (
    Column("weight", "double", "Sum of their weights. NULL unless weights are given."),
    Column("weight_squared", "double", "Sum of their squared weights."),
)
OF_TYPES = (
    Column("tags", "string", "With `failure_tags`, the types of these failures, as a JSON list."),
    Column("is_shared", "boolean", "Whether the verdict also serves types that the day lacks."),
)
BALLOTS = "ballots"
QUEUE_WEIGHT, HEAVIEST = "queue_weight", "heaviest_weight"
OF_DRAWS = (
    Column(QUEUE_WEIGHT, "double", "The rows that `sample` drew each of these labels for."),
    Column(
        HEAVIEST,
        "double",
        "NULL while the day is as `sample` saw it. Else the most that a row whose verdict has "
        "changed would weigh, or 0 if rows were only added.",
    ),
    Column("n_late", "double", "Those of `n_rows` that came after the day's last draw."),
)
IS_RERUN, SCORE_BAND = "is_rerun", "score_band"
# A score's band is the number of these that its distance from the threshold exceeds, as a
# multiple of the threshold. A row without a score lies in the last band.
BAND_EDGES = (1 / 32, 1 / 8, 2 / 5, 2)
OF_JUDGES = (
    Column(IS_RERUN, "boolean", "Whether another version's verdict stands for these items."),
    Column(SCORE_BAND, "bigint", "How far the scores lie from the threshold, from 0 to 4."),
)
FIRST_LABEL, N_VOTES, IS_SPLIT = "first_label", "n_labellers", "is_split"
IS_CHECKED, IS_DISPUTED = "is_checked", "is_disputed"
OF_REVIEWS = (
    Column(N_VOTES, "bigint", "The votes on each of these items, but for the experts'."),
    Column(IS_SPLIT, "boolean", "Whether those votes differ."),
    Column(FIRST_LABEL, "bigint", "With `experts`, the place of the others' class, or 20 if none."),
    Column(IS_CHECKED, "boolean", "Whether `label` is the experts'."),
    Column(IS_DISPUTED, "boolean", "With `experts`, whether another judge is against that class."),
)
# A scan has those five as one number. Each is a digit of it, to this base.
REVIEW, REVIEW_BASE = "review", 32
# The keys that stay with an item's label from the moment that its votes are settled.
OF_A_LABEL = ("tags", BALLOTS, REVIEW)

CLUSTER_KEYS = (
    Column(CLUSTER_KEY, "bigint", "A hash of `cluster` if it has labels in the cell, and else -1."),
    Column("bucket", "bigint", "The lowest such hash in the cell's bucket."),
    Column("is_beside_flags", "boolean", "Whether the cluster has a flagged row in the cell."),
)
# A piece is the rows that one cluster has in one cell.
OF_PIECES = (
    Column("flagged_squared", "double", "Sum over the pieces of flagged rows, squared."),
    Column("passed_squared", "double", "The same of passed rows."),
    Column("flagged_by_passed", "double", "The same of flagged times passed rows."),
    Column("n_pieces_flagged", "bigint", "Pieces with a flagged row."),
    Column("n_pieces_passed", "bigint", "Pieces with a passed row."),
    Column("n_buckets", "bigint", "1 on one entry of each of the cell's buckets."),
)

SUMS = (*(column.name for column in (*COUNTED, *WEIGHTS, *OF_PIECES)), "n_late")
OF_TRAFFIC = ("n_rows", "n_late", *(column.name for column in OF_PIECES))
# What an entry has once its labels are taken away.
UNLABELLED = {CLUSTER_KEY: NO_CLUSTER} | {name: 0 for name in SUMS if name not in OF_TRAFFIC}
OF_CLUSTERS = tuple(column.name for column in (*CLUSTER_KEYS, *OF_PIECES))

# The value of each of these where there is nothing to tell. A tally lacks those that tell nothing.
PLAIN = {
    QUEUE_WEIGHT: math.nan,
    HEAVIEST: math.nan,
    "n_late": 0.0,
    IS_RERUN: False,
    SCORE_BAND: len(BAND_EDGES),
    N_VOTES: 1,
    FIRST_LABEL: 21,
    **dict.fromkeys((IS_SPLIT, IS_CHECKED, IS_DISPUTED), False),
}

TALLY = Table(
    "tally",
    COUNTS.keys,
    (
        *STATES,
        *COUNTED,
        *WEIGHTS,
        *OF_DRAWS,
        *OF_JUDGES,
        *OF_TYPES,
        *CLUSTER_KEYS,
        *OF_PIECES,
        FINGERPRINT,
        RUN_ID,
    ),
    2 * MOST_ENTRIES,
    (
        Column(BALLOTS, "string", "With a `scale`, each class's votes as JSON, if they are split."),
        *OF_REVIEWS,
    ),
)


# `score_counts`: daily tallies of the labelled rows' scores, from which curves are made.

MOST_TALLIES = 4_000_000

TALLY_VALUES = (
    Column("score", "double", "The score. NULL if the rows have none."),
    Column("is_failure", "boolean", "The rows' label."),
    Column("is_flagged", "boolean", "The rows' verdict, after `no_verdict` is applied."),
    Column(
        "drawn_flagged", "boolean", "Whether `flagged_by` flagged them. NULL if it gave no verdict."
    ),
    Column("n_labelled", "bigint", "Labelled rows with this score, label and verdict."),
    *WEIGHTS,
    Column("is_binned", "boolean", "True if neighbouring scores are counted here too."),
)

SCORE_COUNTS = Table(
    "score_counts",
    COUNTS.keys,
    (*TALLY_VALUES, FINGERPRINT, RUN_ID),
    MOST_TALLIES,
    (OF_DRAWS[0], OF_JUDGES[0]),
)
# Booleans add up to true if any of them is.
SCORE_SUMS = ("n_labelled", "weight", "weight_squared", "is_binned")
