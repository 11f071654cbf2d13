"""A tally as the columns of `counts`, and such columns as a tally's entries."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Mask, ratio
from spec_metrics.tables.columns import Column
from spec_metrics.tables.daily import (
    CELL_SUMS,
    CONFUSION,
    OF_REVIEWS,
    PLAIN,
    REVIEW,
    REVIEW_BASE,
    WEIGHTS,
)
from spec_metrics.tally.scale import (
    AWAITED,
    BINARY,
    HALVED,
    INVALID,
    MISSING,
    NEGATIVE,
    NO_DOUBT,
    POSITIVE,
    SKIPPED,
    TIED,
    Scale,
)
from spec_metrics.tally.tally import Tally

# The verdict and the label of each.
_OUTCOMES = {
    "tp": (POSITIVE, POSITIVE),
    "fn": (NEGATIVE, POSITIVE),
    "fp": (POSITIVE, NEGATIVE),
    "tn": (NEGATIVE, NEGATIVE),
}
_DOUBTS = {"n_tied": TIED, "n_skipped": SKIPPED, "n_awaited": AWAITED}
_WEIGHTS = [column.name for column in WEIGHTS]

# With `failure_tags`, the key of the failures that lack the tag of their entry's failure type.
OF_OTHER_TYPE = "is_of_other_type"


def counts_of(tally: Tally) -> pd.DataFrame:
    """A row for each cell, in order."""
    cells = tally.grouped_by(*tally.strata.cell_keys)
    each = tally.where(cells.members)
    keys = {key: each[key] for key in tally.strata.cell_keys}
    return pd.DataFrame(keys | counted(tally, cells, CELL_SUMS.values()), copy=False)


def counted(tally: Tally, groups: Grouping, columns: Iterable[Column]) -> dict[str, np.ndarray]:
    """Some columns of `counts`, for each group. Weights that the tally lacks are left out."""
    meanings, found = _meanings(tally), {}
    for name, type_, _ in columns:
        of, entries = meanings[name]
        if of in tally:
            sums = groups.sum(np.where(entries, tally[of], 0))
            # Doubts are unknown in the days of the first release, and so in their periods.
            is_whole = type_ == "bigint" and not np.isnan(sums).any()
            found[name] = np.rint(sums).astype("int64") if is_whole else sums
    return found


def _meanings(tally: Tally) -> dict[str, tuple[str, Mask]]:
    """Maps each column to the sum that it adds up, and to the entries that it takes."""
    is_half, lacks_verdict = tally["doubt"] == HALVED, ~tally.has_verdict
    label = np.where(is_half, MISSING, tally["label"])
    doubts = np.where(is_half, TIED, tally["doubt"])
    flagged, passed = tally.is_flagged, tally.is_judged & ~tally.is_flagged
    failure, other = (np.isin(label, tally.label_scale.places_of(f)) for f in (POSITIVE, NEGATIVE))
    failure &= ~tally.marked(OF_OTHER_TYPE)
    of_rows = {
        "n_rows": np.ones(len(tally), dtype=bool),
        "n_flagged": flagged,
        "n_passed": passed,
        "n_no_verdict": lacks_verdict,
        "n_invalid": tally["verdict"] == INVALID,
    }
    of_labels = {
        "n_labelled": label < MISSING,
        "tp": failure & flagged,
        "fn": failure & passed,
        "fp": other & flagged,
        "tn": other & passed,
        "n_no_verdict_positives": failure & lacks_verdict,
        "n_no_verdict_negatives": other & lacks_verdict,
        "n_invalid_labels": label == INVALID,
        **{name: doubts == doubt for name, doubt in _DOUBTS.items()},
    }
    is_drawn = tally["drawn_on"] == POSITIVE
    of_labels |= {f"{cell}_drawn_flagged": of_labels[cell] & is_drawn for cell in CONFUSION}
    return {
        **{name: ("n_rows", entries) for name, entries in of_rows.items()},
        **{name: ("n_labels", entries) for name, entries in of_labels.items()},
        **{f"{cell}_{of}": (of, of_labels[cell]) for cell in CONFUSION for of in _WEIGHTS},
    }


def entries_of(
    counts: pd.DataFrame, scale: Scale = BINARY, carried: Collection[str] = ()
) -> pd.DataFrame:
    """Entries that add up to `counts`, in which a missing column is 0.

    Other columns are keys, but for the sums that are `carried`. Counts overlap where `no_verdict`
    applies, so some entries may be negative; their sums by class are not.
    """
    keys = counts.drop(columns=[*CELL_SUMS, *carried], errors="ignore")
    weights = _WEIGHTS if counts.filter(["tp_weight"]).notna().any(axis=None) else []
    zeros = dict.fromkeys(["n_rows", "n_labels", *weights, *carried], 0.0)
    parts: list[pd.DataFrame] = []

    def n(name: str) -> Floats:
        return counts[name].to_numpy(float) if name in counts else np.zeros(len(counts))

    def add(
        verdict: int,
        label: int = MISSING,
        drawn_on: int = MISSING,
        doubt: int = NO_DOUBT,
        **sums: Floats,
    ) -> None:
        # The first entry keeps a cell in which nothing was counted.
        kept = np.any([np.full(len(counts), not parts), *(x != 0 for x in sums.values())], axis=0)
        states = {"verdict": verdict, "label": label, "drawn_on": drawn_on, "doubt": doubt}
        if kept.any() or not parts:
            own = {name: x[kept] for name, x in sums.items()}
            parts.append(keys[kept].assign(**states, **zeros | own))

    add(NEGATIVE, MISSING, MISSING, NO_DOUBT, n_rows=n("n_passed"), **{c: n(c) for c in carried})
    add(POSITIVE, n_rows=n("n_flagged"))
    add(MISSING, INVALID, n_labels=n("n_invalid_labels"))
    for cell, (verdict, label) in _OUTCOMES.items():
        drawn, given = n(f"{cell}_drawn_flagged"), {w: n(f"{cell}_{w}") for w in weights}
        add(verdict, label, NEGATIVE, NO_DOUBT, n_labels=n(cell) - drawn, **given)
        add(verdict, label, POSITIVE, n_labels=drawn)

    # `n_no_verdict` includes the invalid verdicts.
    add(MISSING, n_rows=-n("n_invalid"))
    add(INVALID, n_rows=n("n_invalid"))
    signs = {MISSING: 1}
    if scale.if_missing != MISSING:
        # Counted as flags, say, those rows are in `n_flagged`, `tp` and `fp` too.
        signs[scale.if_missing] = -1
    for verdict, sign in signs.items():
        add(verdict, n_rows=sign * n("n_no_verdict"))
        add(verdict, POSITIVE, NEGATIVE, n_labels=sign * n("n_no_verdict_positives"))
        add(verdict, NEGATIVE, NEGATIVE, n_labels=sign * n("n_no_verdict_negatives"))

    # Counts do not say which ties were flagged, so they are spread as the unlabelled rows are.
    left = np.maximum([n("n_flagged") - n("tp") - n("fp"), n("n_passed") - n("fn") - n("tn")], 0)
    tied = np.rint(left * np.nan_to_num(np.minimum(ratio(n("n_tied"), left.sum(axis=0)), 1)))
    add(POSITIVE, doubt=TIED, n_labels=tied[0])
    add(NEGATIVE, doubt=TIED, n_labels=tied[1])
    for name, doubt in _DOUBTS.items():
        add(MISSING, doubt=doubt, n_labels=n(name) - tied.sum(axis=0) * (doubt == TIED))
    return pd.concat(parts, ignore_index=True)


def with_reviews(entries: pd.DataFrame) -> pd.DataFrame:
    """Unpacks the entries' `review`, if they have one, into a column for each digit."""
    if REVIEW not in entries:
        return entries
    packed, found = entries[REVIEW].astype(float), {}
    for place, (name, _, _) in enumerate(OF_REVIEWS):
        digits = (packed // REVIEW_BASE**place % REVIEW_BASE).fillna(float(PLAIN[name]))
        found[name] = digits.astype(type(PLAIN[name]))
    return entries.drop(columns=REVIEW).assign(**found)
