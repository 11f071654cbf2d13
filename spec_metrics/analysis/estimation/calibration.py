"""A provisional prevalence for groups without labels, from the judge's recent error rates."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from spec_metrics.analysis.estimation.periods import refuse_too_many_rows
from spec_metrics.analysis.estimation.rollup import OF_RATES, roll_up
from spec_metrics.days import Span, shifted
from spec_metrics.designs.design import Method
from spec_metrics.designs.sampled import OWN_COLUMN, Sampled
from spec_metrics.stats.binomial import Proportion
from spec_metrics.stats.corrections import rogan_gladen
from spec_metrics.stats.gaps import Gap
from spec_metrics.stats.grouping import Codes, Grouping, positions_in
from spec_metrics.stats.interval import Interval, Mask, difference
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.daily import ANY_TYPE, IS_CHECKED, IS_RERUN
from spec_metrics.tables.metrics import METRICS, UNTRUSTED
from spec_metrics.tally.counts import OF_OTHER_TYPE
from spec_metrics.tally.scale import POSITIVE


def with_provisional(
    rates: pd.DataFrame, days: Sampled, is_early: Mask, method: Method
) -> pd.DataFrame:
    """`rates`, as `roll_up` gives them for one kind of period, with prevalences filled in.

    A group that `is_early` keeps the figure until its own labels do better, or contradict it.
    No group keeps it once the judge is seen to have drifted.
    Sensitivity and specificity are carried forward. Precision and NPV never are: they move with
    the prevalence, and would hide most of a rise.
    """
    has_labels = rates["rates_status"] != "no_labels"
    is_sound = ~rates["prevalence_status"].isin(UNTRUSTED)
    waiting = (~has_labels | (is_early & is_sound)) & rates["flag_rate"].notna()
    if OF_OTHER_TYPE in days:
        # One verdict serves all types, so the flags cannot say which type has grown.
        waiting &= rates["failure_type"] == ANY_TYPE
    if not waiting.any():
        return rates
    # A drift may show in a total or a stratum that needs no figure itself.
    own = rates[rates["period_start"].isin(rates["period_start"][waiting].unique())]
    spans, parts = calibration_spans(own, method.calibration_days), method.as_parts()
    audited, labelled = _days_with_labels(days.of_verdicts_alone(), method)
    refuse_too_many_rows(audited, {"calibration_days": list(spans.values())})
    earlier = _of_same_version(audited, days, spans, method)
    recent = rates_beside(own, audited, parts, earlier)
    is_known = recent[["sensitivity", "false_positive_rate"]].notna().all(axis=1)
    is_served = (is_known & waiting[own.index]).to_numpy()
    if not is_served.any():
        return rates
    is_stale = has_drifted(own, recent, audited, earlier, labelled, parts)[is_served]
    own, recent = own[is_served], recent[is_served]
    recent = recent.assign(unaudited_share=recent[OF_RATES])
    figures = pd.DataFrame(corrected_by(own, recent, method, "provisional"), index=own.index)
    # Labels that do not fit their design show nothing about the judge.
    is_stale &= (figures["prevalence_status"] != "design_mismatch").to_numpy()
    is_bare = ~has_labels[own.index].to_numpy()
    figures = figures[(is_bare | _still_serves(figures, own)) & ~is_stale]
    rates = rates.copy()
    for name in figures:
        rates.loc[figures.index, name] = figures[name]
    rates.loc[own.index[is_bare & is_stale], "prevalence_status"] = "judge_drifted"
    return rates


def _of_same_version(
    audited: Sampled, days: Sampled, spans: dict[Span, Span], method: Method
) -> list[Codes]:
    """Returns for each period the entries of its calibration days that its judges may go by.

    Those are of the one version that judged the period. With several, it has no one judge.
    """
    earlier = list(audited.within(list(spans.values())))
    if method.version is None:
        return earlier
    keys = ["model", "failure_type", method.strata.key_of[method.version]]
    has_traffic = (days["n_rows"] > 0) & ~days.marked(IS_RERUN)

    def series(tally: Sampled, entries: Codes) -> pd.DataFrame:
        return pd.DataFrame({key: tally.keys[key][entries] for key in keys})

    kept = []
    for own, before in zip(days.within(list(spans)), earlier, strict=True):
        versions = series(days, own[has_traffic[own]]).drop_duplicates()
        alone = versions.drop_duplicates(keys[:2], keep=False)
        kept.append(before[positions_in(alone, series(audited, before)) >= 0])
    return kept


def _still_serves(provisional: pd.DataFrame, own: pd.DataFrame) -> Mask:
    carried, labelled = (Interval.of(rows, "corrected_prevalence") for rows in (provisional, own))
    gap = difference(carried, labelled)
    is_narrower = carried.high - carried.low < labelled.high - labelled.low
    is_sound = (provisional["prevalence_status"] == "provisional").to_numpy()
    # `difference` takes the extremes where a side has limits and no value.
    return is_sound & is_narrower & (gap.low <= 0) & (gap.high >= 0)


def _days_with_labels(days: Sampled, method: Method) -> tuple[Sampled, Sampled]:
    """The days on which their judge has the labels that it needs, and those on which it has any.

    Labels are weighted up to the traffic beside them. A surge of failures on days that still
    await theirs would pass for a surge of false flags.
    """
    draws, drove = labelled_together(days).split(days.keys["day"]), days.drives & days.has_verdict
    if method.version and (days.drives.all() or not method.own_strata):
        # A version that judged earlier days again is as well calibrated by that.
        draws, days = days.split(draws, [method.version]), days.without(IS_RERUN)
    quotas = method.design.quotas_in(days, draws)
    quotas = quotas._replace(rows=quotas.rows * drove, labels=quotas.labels * drove)
    is_labelled = draws.sum_beside(quotas.labels) > 0
    is_audited = is_labelled & (draws.sum_beside(quotas.are_unlabelled) == 0)
    return days.where(is_audited), days.where(is_labelled)


def corrected_by(
    own: pd.DataFrame, recent: pd.DataFrame, method: Method, status: str
) -> dict[str, object]:
    """The prevalence from the flags of `own` and the judge's rates in `recent`, row by row.

    Those rates must be of the rows that have a verdict. The others may be anything.
    """
    n_without = own["n_no_verdict"]
    flagged = own["n_flagged"] - n_without * (method.scale.if_missing == POSITIVE)
    counts = (flagged, own["n_rows"] - n_without)
    flags = Proportion(*(count.fillna(0).to_numpy(float) for count in counts))
    effect = own[METRICS.name_of("flag_design_effect", method.strata)]
    q = method.limits.part(flags.deflated(effect.fillna(1).to_numpy(float)))
    correction = rogan_gladen(
        q, Interval.of(recent, "sensitivity"), Interval.of(recent, "false_positive_rate")
    )
    prevalence = correction.prevalence.widened(recent["unaudited_share"].to_numpy(float))
    prevalence = prevalence.widened((n_without / own["n_rows"]).fillna(0).to_numpy(float))
    graver = {
        "design_mismatch": (recent["rates_status"] == "design_mismatch").to_numpy(),
        "uninformative_judge": correction.uninformative,
        "inconsistent": correction.inconsistent,
    }
    return {
        **prevalence.columns("corrected_prevalence"),
        "corrected_prevalence_unclipped": correction.unclipped,
        "prevalence_method": "rogan_gladen",
        "prevalence_status": np.select(list(graver.values()), list(graver), status),
    }


# Whether the labels show that a judge's recent error rates no longer hold.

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
    """Maps each period of `groups`, in order, to the days that it is calibrated on."""
    periods = groups[["period_start", "period_end"]].drop_duplicates().itertuples(index=False)
    return {
        Span(start, end): Span(shifted(start, -n_days), shifted(start, -1))
        for start, end in sorted(periods)
    }


def rates_beside(
    groups: pd.DataFrame, days: Sampled, method: Method, entries: Sequence[Codes]
) -> pd.DataFrame:
    """Returns each group's rates over the `entries` of its period, under the index of `groups`."""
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
    judges = Grouping.by_columns(groups, "period_start", "model", "failure_type")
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
