"""`agreement`: how well the annotators agree. `vote_counts` has the daily cells behind it."""

from spec_metrics.tables.columns import FINGERPRINT, RUN_ID, Column, Table, of_type, with_limits
from spec_metrics.tables.daily import COUNTS
from spec_metrics.tables.metrics import METRICS

# Whose votes a row of `vote_counts` is about. A judge's are its verdicts.
EVERYONE, ANNOTATOR, JUDGE = "everyone", "annotator", "judge"
MOST_VOTE_CELLS = 2_000_000

VOTE_KEYS = (
    Column("role", "string", f"{EVERYONE}, {ANNOTATOR} or {JUDGE}."),
    Column("annotator", "string", f"The name, if the role is {ANNOTATOR}."),
    Column("says_failure", "boolean", f"That one's vote or verdict. False for {EVERYONE}."),
    Column("n_votes", "bigint", "The votes on each item, that one's included."),
    Column("n_failure_votes", "bigint", "Those that say failure."),
)
_N_ITEMS = Column("n_items", "bigint", "Items with these votes.")
GRADED_VOTE_KEYS = (
    Column("own_vote", "bigint", "With a `scale`, the place of that one's class, from 0."),
    Column("ballots", "string", "With a `scale`, each class's votes as JSON."),
)
# With `experts`, the columns above are of the other annotators' votes.
EXPERT_VOTE_KEYS = (
    Column("expert_ballots", "string", "Each class's votes by experts, but for that one's own."),
    Column("cell_of_checks", "bigint", "Equal for the items that had one chance of a check."),
)
VOTE_COUNTS = Table(
    "vote_counts",
    COUNTS.keys,
    (*VOTE_KEYS, _N_ITEMS, FINGERPRINT, RUN_ID),
    added=(*GRADED_VOTE_KEYS, *EXPERT_VOTE_KEYS),
)

# In order of precedence.
AGREEMENT_STATUSES = {
    "clustered": "the items come in clusters, for which no limits are known",
    "one_class": "the votes are all of one class, so part of the figures is undefined",
    "partly_checked": "experts saw only some kinds of row, and the figures describe those",
    "audit_only": "the items were not drawn at random, so the figures are not the traffic's",
    "ok": "the figures describe the items with two votes or more",
}
AGREEMENT_RATES = {
    "agreement": "Share of an item's pairs of votes that agree; for one voter, of its own pairs",
    "alpha": "Krippendorff's alpha of all annotators: 0 by chance, 1 if they always agree",
    "sensitivity": "Where another annotator or an expert says failure, how often this voter does",
    "specificity": "Where they say no failure, how often this voter does",
}
AGREEMENT = Table(
    "agreement",
    keys=(
        *(key for key in METRICS.keys if key.name not in ("model", "stratum_by")),
        Column("annotator", "string", "An annotator or a judge. NULL for all annotators together."),
        Column("is_judge", "boolean", "Whether `annotator` is a judge, taken as one more voter."),
    ),
    values=(
        Column("n_items", "bigint", "Items with two annotators' votes or more."),
        Column("n_ties", "bigint", "Those on which two classes have the most votes."),
        *(
            column
            for rate, meaning in AGREEMENT_RATES.items()
            for column in of_type("double", with_limits(rate, meaning))
        ),
        Column("status", "string", "What stands against the figures, or ok."),
        Column("is_final", "boolean", "False while labels may still arrive for the period."),
        Column("confidence", "double", "The level of every interval."),
        RUN_ID,
    ),
    has_strata=False,
)
