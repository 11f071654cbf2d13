"""A provisional prevalence for groups without labels, from the judge's recent error rates."""

import numpy as np
import pandas as pd

from spec_metrics.analysis.estimation.drift import (
    calibration_spans,
    has_drifted,
    labelled_together,
    rates_beside,
)
from spec_metrics.analysis.estimation.periods import refuse_too_many_rows
from spec_metrics.analysis.estimation.rollup import OF_RATES
from spec_metrics.designs.design import Method
from spec_metrics.designs.sampled import Sampled
from spec_metrics.settings.spans import Span
from spec_metrics.stats.binomial import Proportion
from spec_metrics.stats.grouping import Codes, positions_in
from spec_metrics.stats.interval import Interval, Mask, difference
from spec_metrics.stats.rogan_gladen import rogan_gladen
from spec_metrics.tables.counts import ANY_TYPE
from spec_metrics.tables.metrics import METRICS, UNTRUSTED
from spec_metrics.tables.tally import IS_RERUN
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
    """For each period, the entries of its calibration days that its judges may go by.

    Those are of the one version that judged the period. With several, it has no one judge.
    """
    earlier = list(audited.within(list(spans.values())))
    if method.version is None:
        return earlier
    keys = ["model", "failure_type", method.strata.key_of[method.version]]
    has_traffic = (days["n_rows"] > 0) & ~days.keys.get(IS_RERUN, np.array(False))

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
    quotas = method.design.sampling_cells(days, draws)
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
        "corrected_prevalence": prevalence.value,
        "corrected_prevalence_low": prevalence.low,
        "corrected_prevalence_high": prevalence.high,
        "corrected_prevalence_unclipped": correction.unclipped,
        "prevalence_method": "rogan_gladen",
        "prevalence_status": np.select(list(graver.values()), list(graver), status),
    }
