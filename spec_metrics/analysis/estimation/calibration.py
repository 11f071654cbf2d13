"""A provisional prevalence for groups without labels, from the judge's recent error rates."""

import numpy as np
import pandas as pd

from spec_metrics.analysis.cells.limits import refuse_too_many_rows
from spec_metrics.analysis.cells.periods import rows_of_each
from spec_metrics.analysis.estimation.drift import (
    calibration_spans,
    has_drifted,
    labelled_together,
    rates_beside,
)
from spec_metrics.analysis.weights.sampled_cells import SampledCells
from spec_metrics.settings.job import Settings
from spec_metrics.stats.binomial import Proportion, binomial_interval
from spec_metrics.stats.grouping import codes_of
from spec_metrics.stats.interval import Floats, Interval, Mask, difference
from spec_metrics.stats.rogan_gladen import rogan_gladen
from spec_metrics.tables.counts import ANY_TYPE
from spec_metrics.tables.metrics import METRICS, UNTRUSTED


def with_provisional(
    rates: pd.DataFrame, daily: pd.DataFrame, is_early: Mask, settings: Settings
) -> pd.DataFrame:
    """`rates`, as `roll_up` gives them for one kind of period, with prevalences filled in.

    A group that `is_early` keeps the figure until its own labels do better, or contradict it.
    No group keeps it once the judge is seen to have drifted.
    Sensitivity and specificity are carried forward. Precision and NPV never are: they move with
    the prevalence, and would hide most of a rise.
    """
    if not settings.calibration_days:
        return rates
    has_labels = rates["rates_status"] != "no_labels"
    is_sound = ~rates["prevalence_status"].isin(UNTRUSTED)
    waiting = (~has_labels | (is_early & is_sound)) & rates["flag_rate"].notna()
    if settings.failure_tags:
        # One verdict serves all types, so the flags cannot say which type has grown.
        waiting &= rates["failure_type"] == ANY_TYPE
    if not waiting.any():
        return rates
    # A drift may show in a total or a stratum that needs no figure itself.
    own = rates[rates["period_start"].isin(rates["period_start"][waiting].unique())]
    spans = calibration_spans(own, settings)
    audited, labelled = _days_with_labels(daily, settings)
    refuse_too_many_rows(audited.frame, {"calibration_days": list(spans.values())}, settings)
    rows = list(rows_of_each(audited.frame["day"], list(spans.values())))
    recent = rates_beside(own, audited, list(spans), rows)
    is_known = recent[["sensitivity", "false_positive_rate"]].notna().all(axis=1)
    is_served = (is_known & waiting[own.index]).to_numpy()
    if not is_served.any():
        return rates
    is_stale = has_drifted(own, recent, audited, labelled)[is_served]
    own, recent = own[is_served], recent[is_served]
    figures = pd.DataFrame(corrected_by(own, recent, settings, "provisional"), index=own.index)
    # Labels that do not fit their design show nothing about the judge.
    is_stale &= (figures["prevalence_status"] != "design_mismatch").to_numpy()
    is_bare = ~has_labels[own.index].to_numpy()
    figures = figures[(is_bare | _still_serves(figures, own)) & ~is_stale]
    rates = rates.copy()
    for name in figures:
        rates.loc[figures.index, name] = figures[name]
    rates.loc[own.index[is_bare & is_stale], "prevalence_status"] = "judge_drifted"
    return rates


def _still_serves(provisional: pd.DataFrame, own: pd.DataFrame) -> Mask:
    carried, labelled = (Interval.of(rows, "corrected_prevalence") for rows in (provisional, own))
    gap = difference(carried, labelled)
    is_narrower = carried.high - carried.low < labelled.high - labelled.low
    is_sound = (provisional["prevalence_status"] == "provisional").to_numpy()
    # `difference` takes the extremes where a side has limits and no value.
    return is_sound & is_narrower & (gap.low <= 0) & (gap.high >= 0)


def _days_with_labels(daily: pd.DataFrame, settings: Settings) -> tuple[SampledCells, SampledCells]:
    """The cells of the days on which their judge has the labels that it needs, and has any.

    Labels are weighted up to the traffic beside them. A surge of failures on days that still
    await theirs would pass for a surge of false flags.
    """
    as_parts = settings.model_copy(update={"interval": settings.part_interval})
    days = labelled_together(SampledCells(daily, settings)).split(codes_of(daily["day"]))
    drove_sampling = daily["model"] == settings.flagged_by if settings.flagged_by else True

    def of_day(counts: pd.Series) -> Floats:
        return days.sum_beside(counts * drove_sampling)

    flagged, passed = of_day(daily["tp"] + daily["fp"]), of_day(daily["fn"] + daily["tn"])
    audited = labelled = flagged + passed > 0
    if settings.audit_design.has_quota_by_verdict:
        audited = labelled & ((flagged > 0) | (of_day(daily["n_flagged"]) == 0))
        audited &= (passed > 0) | (of_day(daily["n_passed"]) == 0)
    return SampledCells(daily[audited], as_parts), SampledCells(daily[labelled], as_parts)


def corrected_by(
    own: pd.DataFrame, recent: pd.DataFrame, settings: Settings, status: str
) -> dict[str, object]:
    """The prevalence from the flags of `own` and the judge's rates in `recent`, row by row."""
    left_out = own["n_no_verdict"] if settings.no_verdict == "exclude" else 0
    counts = (own["n_flagged"], own["n_rows"] - left_out)
    flags = Proportion(*(count.fillna(0).to_numpy(float) for count in counts))
    if settings.cluster:
        effect = own[METRICS.name_of("flag_design_effect", settings.breakdown)]
        flags = flags.deflated(effect.fillna(1).to_numpy(float))
    q = binomial_interval(flags, settings.part_interval, settings.confidence)
    correction = rogan_gladen(
        q, Interval.of(recent, "sensitivity"), Interval.of(recent, "false_positive_rate")
    )
    prevalence = correction.prevalence.widened(recent["unaudited_share"].to_numpy(float))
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
