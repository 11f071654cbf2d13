"""What the prevalence would be if the rows whose label is open were all of one class."""

import pandas as pd

from spec_metrics.analysis.estimation.metrics import pooled
from spec_metrics.designs.design import Method
from spec_metrics.errors import counted
from spec_metrics.formatting import Row, percent, series_name
from spec_metrics.settings.spans import Span
from spec_metrics.tables.counts import ANY_TYPE
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.tally import OF_CLUSTERS
from spec_metrics.tally.counts import OF_OTHER_TYPE
from spec_metrics.tally.scale import NEGATIVE, POSITIVE, SKIPPED, TIED
from spec_metrics.tally.tally import Tally

_MOST_SHOWN = 3
_PREVALENCE = "corrected_prevalence"


def doubt_cautions(tally: Tally, method: Method, span: Span | None) -> list[str]:
    if OF_OTHER_TYPE in tally:
        # Nobody knows which tags such a row would have.
        tally = tally.where(tally.has("failure_type", ANY_TYPE)).without(OF_OTHER_TYPE)
    ties = [
        f"{series_name(row)} has {counted(row['n open'], 'tie')}, and its prevalence is "
        f"{percent(row['negative'])} with `on_tie: negative` and {percent(row['positive'])} "
        "with `positive`"
        for row in _totals(tally, method, span, TIED, "n_tied")
        if max(abs(row[side] - row[_PREVALENCE]) for side in ("negative", "positive"))
        > (row[f"{_PREVALENCE}_high"] - row[f"{_PREVALENCE}_low"]) / 4
    ]
    skipped = [
        f"{series_name(row)} has {row['n open']:,} beside {counted(row['n_labelled'], 'label')}, "
        f"which allows a prevalence from {percent(row['low'])} to {percent(row['high'])}"
        for row in _totals(tally, method, span, SKIPPED, "n_skipped")
    ]
    warnings = []
    if ties:
        warnings.append(
            f"{_some(ties)}. Ties are the hard cases, so the interval does not cover this. Get a "
            "further vote."
        )
    if skipped:
        warnings.append(
            "Drawn rows were skipped, while later rows of their sheet were labelled: "
            f"{_some(skipped)}. If they are the hard cases, the interval does not hold. Have them "
            "labelled."
        )
    return warnings


def _totals(tally: Tally, method: Method, span: Span | None, doubt: int, count: str) -> list[Row]:
    """Those that have such rows, with the prevalence if they were `negative` or `positive`.

    `low` and `high` are the outer limits of those two.
    """
    is_open = tally["doubt"] == doubt
    if not is_open.any():
        return []

    def totals(of: Tally) -> pd.DataFrame:
        return pooled(of, method, span, levels=[()])[0]

    # The clusters of such rows are unknown, so the limits are stretched as the others' were.
    own, plain = totals(tally), tally.without(*OF_CLUSTERS)
    negative, positive = (totals(plain.relabelled(is_open, side)) for side in (NEGATIVE, POSITIVE))
    stretch = own[METRICS.name_of("design_effect", tally.strata)].fillna(1) ** 0.5
    below = (negative[_PREVALENCE] - negative[f"{_PREVALENCE}_low"]) * (stretch - 1)
    above = (positive[f"{_PREVALENCE}_high"] - positive[_PREVALENCE]) * (stretch - 1)
    columns = {
        "n open": own[METRICS.name_of(count, tally.strata)],
        "negative": negative[_PREVALENCE],
        "positive": positive[_PREVALENCE],
        "low": (negative[f"{_PREVALENCE}_low"] - below.fillna(0)).clip(lower=0),
        "high": (positive[f"{_PREVALENCE}_high"] + above.fillna(0)).clip(upper=1),
    }
    rows = own.assign(**columns)
    return (
        rows[rows["n open"] > 0]
        .sort_values("n open", ascending=False, kind="stable")
        .to_dict("records")
    )


def _some(cases: list[str]) -> str:
    more = f"; and {len(cases) - _MOST_SHOWN:,} more" if cases[_MOST_SHOWN:] else ""
    return "; ".join(cases[:_MOST_SHOWN]) + more
