"""Whether the labels show that a judge's recent error rates no longer hold."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from spec_metrics.analysis.estimation.rollup import roll_up
from spec_metrics.designs.design import Method
from spec_metrics.designs.sampled import OWN_COLUMN, Sampled
from spec_metrics.settings.spans import Span, shifted
from spec_metrics.stats.gaps import Gap
from spec_metrics.stats.grouping import Codes, Grouping, codes_of
from spec_metrics.stats.interval import Interval, Mask
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.tally import IS_CHECKED
from spec_metrics.tally.counts import OF_OTHER_TYPE

# How often the tests of one group, all together, may see a drift in a steady judge.
_FALSE_ALARMS = 5e-4
_RATES = ("sensitivity", "false_positive_rate")
# The latest labelled days are held against the rest, so many at a time.
_LATEST_DAYS = (1, 3, 9, 27, 81)


def labelled_together(tally: Sampled) -> Grouping:
    """The series whose labels come from one draw."""
    are_apart = {
        "model": tally.driver in (None, OWN_COLUMN),
        "failure_type": OF_OTHER_TYPE not in tally,
    }
    return Grouping.by(*(tally.keys[key] * is_apart for key, is_apart in are_apart.items()))


def calibration_spans(groups: pd.DataFrame, n_days: int) -> dict[Span, Span]:
    """For each period of `groups`, in order, the days that it is calibrated on."""
    periods = groups[["period_start", "period_end"]].drop_duplicates().itertuples(index=False)
    return {
        Span(start, end): Span(shifted(start, -n_days), shifted(start, -1))
        for start, end in sorted(periods)
    }


def rates_beside(
    groups: pd.DataFrame, days: Sampled, method: Method, entries: Sequence[Codes]
) -> pd.DataFrame:
    """Under the index of `groups`, their rates over the `entries` named for each one's period."""
    keys = ["period_start", "model", "failure_type", "stratum_by"]
    keys += METRICS.stratum_names(days.strata)
    if not any(map(len, entries)):
        return pd.DataFrame(np.nan, groups.index, groups.columns)
    periods = list(calibration_spans(groups, method.calibration_days))
    rates = roll_up(days.in_periods(periods, entries), method)
    return groups[keys].merge(rates, on=keys, how="left").set_axis(groups.index)


def has_drifted(
    groups: pd.DataFrame,
    recent: pd.DataFrame,
    audited: Sampled,
    earlier: Sequence[Codes],
    labelled: Sampled,
    method: Method,
) -> Mask:
    """Whether `recent`, the groups' rates over their calibration days, are seen to be stale.

    Those are the `earlier` entries of `audited`. A period's own first labels are in `labelled`.
    """
    spans, confidence = calibration_spans(groups, method.calibration_days), method.limits.confidence
    if IS_CHECKED in labelled:  # Else a day that experts have checked would differ from the rest.
        audited, labelled = audited.before_checks(), labelled.before_checks()
        recent = rates_beside(groups, audited, method, earlier)
    own = _dated(labelled, labelled.within(list(spans)))
    pairs = [(rates_beside(groups, labelled, method, own), recent)]
    for parts in _splits(audited, _dated(audited, earlier), method.calibration_days):
        late, early = (rates_beside(groups, audited, method, entries) for entries in parts)
        pairs.append((late, early))

    def gap(rate: str, *sides: pd.DataFrame) -> Gap:
        found = (Interval.of(side, rate) for side in sides)
        late, early = (Interval.around(own.value, own.low, own.high) for own in found)
        return Gap.between(late, early, confidence)

    gaps = [gap(rate, *pair) for pair in pairs for rate in _RATES]
    return _shown(gaps, _FALSE_ALARMS / len(gaps) / (1 - confidence), groups)


def _shown(gaps: list[Gap], share: float, groups: pd.DataFrame) -> Mask:
    """A total is as stale as any of its strata, and they as it, unless their labels say not."""
    judges = Grouping.by(*(codes_of(groups[k]) for k in ("period_start", "model", "failure_type")))
    is_total = (groups["stratum_by"] == TOTAL).to_numpy()
    n_groups = judges.sum_beside(np.ones(len(groups)))
    shown, inherits, is_spared = np.zeros((3, len(groups)), dtype=bool)
    for gap in gaps:
        limits = gap.at(share)
        is_clear = (limits.low > 0) | (limits.high < 0)
        if is_clear.any():
            shown |= is_clear | (is_total & (judges.sum_beside(gap.is_clear(share / n_groups)) > 0))
            change = np.where(is_clear & is_total, np.nan_to_num(limits.value), 0)
            of_total = judges.sum_beside(change)
            is_spared |= (of_total != 0) & ((of_total < limits.low) | (of_total > limits.high))
            inherits |= of_total != 0
    return shown | (inherits & ~is_spared)


def _dated(days: Sampled, of_each: Iterable[Codes]) -> list[Codes]:
    """A reference set without dates cannot show a drift."""
    is_dated = ~days.has("day", None)
    return [entries[is_dated[entries]] for entries in of_each]


def _splits(
    days: Sampled, of_each: Sequence[Codes], most: int
) -> Iterator[tuple[list[Codes], list[Codes]]]:
    """Each span's later and earlier entries, for each place at which a judge's days are cut."""
    judges = labelled_together(days)
    # A judge's labelled days have numbers in a row.
    number = judges.split(days.keys["day"]).ids

    def days_from(end: str, rows: Codes) -> Codes:
        own = pd.Series(number[rows])
        return (own - own.groupby(judges.ids[rows]).transform(end)).abs().to_numpy()

    ages = [days_from("max", rows) for rows in of_each]
    cuts = [[age < n for age in ages] for n in _LATEST_DAYS if n < most]
    # Long after a drift, only the first day still differs.
    cuts.append([days_from("min", rows) > 0 for rows in of_each])
    for cut in cuts:
        both = list(zip(of_each, cut, strict=True))
        yield [rows[is_late] for rows, is_late in both], [rows[~is_late] for rows, is_late in both]
