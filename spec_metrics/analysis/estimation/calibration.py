"""A provisional prevalence for groups without labels, from the judge's recent error rates."""

import numpy as np
import pandas as pd

from spec_metrics.analysis.cells.cells import Cells
from spec_metrics.analysis.cells.limits import refuse_too_many_rows
from spec_metrics.analysis.estimation.mismatch import Suspects
from spec_metrics.analysis.estimation.rollup import roll_up
from spec_metrics.analysis.weights.sampled_cells import SampledCells
from spec_metrics.settings.job import Settings
from spec_metrics.settings.spans import Span, shifted
from spec_metrics.stats.binomial import Proportion, binomial_interval
from spec_metrics.stats.interval import Floats, Interval, Mask, difference
from spec_metrics.stats.rogan_gladen import rogan_gladen
from spec_metrics.tables.counts import ANY_TYPE
from spec_metrics.tables.metrics import METRICS, UNTRUSTED


def with_provisional(
    rates: pd.DataFrame, daily: pd.DataFrame, is_early: Mask, settings: Settings
) -> pd.DataFrame:
    """`rates`, as `roll_up` gives them for one kind of period, with prevalences filled in.

    A group that `is_early` keeps the figure until its own labels do better, or contradict it.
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
    recent = _recent_rates(rates[waiting], daily, settings)
    if recent is None:
        return rates
    own = rates.loc[recent.index]
    figures = pd.DataFrame(corrected_by(own, recent, settings, "provisional"), index=own.index)
    figures = figures[~has_labels[own.index] | _still_serves(figures, own)]
    rates = rates.copy()
    for name in figures:
        rates.loc[figures.index, name] = figures[name]
    return rates


def _still_serves(provisional: pd.DataFrame, own: pd.DataFrame) -> Mask:
    carried, labelled = (_interval(rows, "corrected_prevalence") for rows in (provisional, own))
    gap = difference(carried, labelled)
    is_narrower = carried.high - carried.low < labelled.high - labelled.low
    is_sound = (provisional["prevalence_status"] == "provisional").to_numpy()
    # `difference` takes the extremes where a side has limits and no value.
    return is_sound & is_narrower & (gap.low <= 0) & (gap.high >= 0)


def _interval(rows: pd.DataFrame, rate: str) -> Interval:
    return Interval(*(rows[rate + end].to_numpy(float) for end in ("", "_low", "_high")))


def _recent_rates(
    waiting: pd.DataFrame, daily: pd.DataFrame, settings: Settings
) -> pd.DataFrame | None:
    """Under the index of `waiting`, each group's rates over the days before its period."""
    strata = settings.breakdown
    starts = sorted(waiting["period_start"].unique())
    spans = [Span(shifted(day, -settings.calibration_days), shifted(day, -1)) for day in starts]
    audited = _audited_days(daily, settings)
    refuse_too_many_rows(audited, {"calibration_days": spans}, settings)
    as_parts = settings.model_copy(update={"interval": settings.part_interval})
    cells = SampledCells(audited, as_parts).in_periods(spans)
    if cells.frame.empty:
        return None
    recent = roll_up(cells, Suspects(), False)
    recent["period_start"] = recent["period_end"].map(
        {span.end: day for span, day in zip(spans, starts, strict=True)}
    )
    keys = ["period_start", "model", "failure_type", "stratum_by", *METRICS.stratum_names(strata)]
    recent = waiting[keys].merge(recent, on=keys, how="left").set_axis(waiting.index)
    recent = recent[recent["sensitivity"].notna() & recent["false_positive_rate"].notna()]
    return recent if len(recent) else None


def _audited_days(daily: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The cells of the days on which their judge has labels.

    Labels are weighted up to the traffic beside them. A surge of failures on days that still
    await theirs would pass for a surge of false flags.
    """
    keys = ["day"]
    keys += [] if settings.flagged_by else ["model"]
    keys += [] if settings.failure_tags else ["failure_type"]
    days = Cells(daily, settings).grouped_by(*keys)
    drove_sampling = daily["model"] == settings.flagged_by if settings.flagged_by else True

    def of_day(counts: pd.Series) -> Floats:
        return days.sum_beside(counts * drove_sampling)

    flagged, passed = of_day(daily["tp"] + daily["fp"]), of_day(daily["fn"] + daily["tn"])
    audited = flagged + passed > 0
    if settings.audit_design.has_quota_by_verdict:
        audited &= (flagged > 0) | (of_day(daily["n_flagged"]) == 0)
        audited &= (passed > 0) | (of_day(daily["n_passed"]) == 0)
    return daily[audited]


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
        q, _interval(recent, "sensitivity"), _interval(recent, "false_positive_rate")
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
