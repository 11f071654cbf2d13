"""The metrics frame: every period, judge and failure type, rolled up to every level."""

import datetime as dt

import numpy as np
import pandas as pd

from spec_metrics.analysis.estimation.calibration import with_provisional
from spec_metrics.analysis.estimation.periods import Periods, refuse_too_many_rows
from spec_metrics.analysis.estimation.rollup import OF_RATES, Suspects, roll_up
from spec_metrics.analysis.ranks import skill_of
from spec_metrics.days import ALL, Span, shifted, trailing_days
from spec_metrics.designs.design import Method
from spec_metrics.stats.gaps import Gap
from spec_metrics.stats.grouping import Grouping, codes_of, positions_in
from spec_metrics.stats.interval import Mask
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.daily import SAME_TRAFFIC
from spec_metrics.tables.metrics import IS_LEAD, METRICS, UNTRUSTED
from spec_metrics.tables.strata import Level
from spec_metrics.tally.tally import Tally


def build_metrics(
    tally: Tally, method: Method, spans: Periods, final_through: dt.date, run_id: str
) -> tuple[pd.DataFrame, list[str]]:
    """Returns the frame and its warnings."""
    metrics, warnings = estimated(tally, method, spans, final_through)
    metrics["run_id"] = run_id
    return with_leads(metrics, tally, method), warnings


def pooled(
    tally: Tally, method: Method, span: Span | None, levels: list[Level] | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Estimates all the days of `span` as one period, from their own labels alone."""
    return estimated(tally, method, {ALL: [span]}, levels=levels)


def estimated(
    tally: Tally,
    method: Method,
    spans: Periods,
    final_through: dt.date | None = None,
    levels: list[Level] | None = None,
    prefers_labels: bool = False,
) -> tuple[pd.DataFrame, list[str]]:
    """Only with a day that periods are `final_through` is any prevalence provisional.

    With `prefers_labels`, that is only so in groups without any.
    """
    refuse_too_many_rows(tally, spans)
    days = marked = method.by_day(tally)
    if set(spans) != {"day"}:
        marked = days.assign(lacks_labels=method.design.lacks_labels(days))
    frames, suspects = [], Suspects(method.design)
    for period, of_period in spans.items():
        # Periods may be pooled if no label lies in two of them.
        are_disjoint = trailing_days(period) is None and not tally.has("day", None).any()
        periods = (days if period == "day" else marked).in_periods(of_period)
        rates = roll_up(periods, method, levels, suspects, are_disjoint)
        ends, last_days = pd.factorize(rates["period_end"])
        is_final = np.array([*(day <= (final_through or day) for day in last_days), True])[ends]
        rates["period"], rates["is_final"] = period, is_final
        if final_through and method.calibration_days:
            rates = with_provisional(rates, days, ~(is_final | prefers_labels), method)
        frames.append(rates)

    metrics = pd.concat(frames, ignore_index=True) if frames[1:] else frames[0]
    metrics["confidence"], metrics["run_id"] = method.limits.confidence, ""
    metrics[METRICS.name_of(IS_LEAD, tally.strata)] = False
    in_order = {column.name: metrics[column.name] for column in METRICS.columns(tally.strata)}
    # What other tables are made of.
    in_order |= {name: metrics[name] for name in metrics if " " in name and name != OF_RATES}
    return pd.DataFrame(in_order, copy=False), suspects.warnings()


# The lead: the one judge through which a period's traffic is spoken of, for each failure type.

# A judge is behind the best when their difference is clear at this level.
_BEHIND = 0.2
_AS_MANY_LABELS = 0.8
_SCOPE = ["period", "period_start", "period_end", "failure_type"]


def with_leads(metrics: pd.DataFrame, tally: Tally, method: Method) -> pd.DataFrame:
    """Fills in `is_lead`, by the judges' skill in each period and its `days_looked_back`."""
    totals, column = metrics[metrics["stratum_by"] == TOTAL], METRICS.name_of(IS_LEAD, tally.strata)
    if not totals.duplicated(_SCOPE).any():
        return metrics.assign(**{column: True})
    evidence, n_days = totals, method.days_looked_back
    if n_days and totals["period_start"].notna().all():
        wider = totals.assign(period_start=[shifted(d, -n_days) for d in totals["period_start"]])
        keys = ["period_start", "period_end", "model", "failure_type"]
        spans = sorted({*map(Span, wider["period_start"], wider["period_end"])})
        rows = roll_up(method.by_day(tally).in_periods(spans), method, [()])
        evidence = rows.iloc[positions_in(rows[keys], wider[keys])]
    leads = totals.loc[are_leads(totals, method, evidence), [*_SCOPE, "model"]]
    return metrics.assign(**{column: positions_in(leads, metrics[leads.columns]) >= 0})


def are_leads(totals: pd.DataFrame, method: Method, evidence: pd.DataFrame | None = None) -> Mask:
    """True for one of the `totals` of each period and type. `evidence` has their judges' rates.

    The best judge on a sample is often the one whose labels missed some failures, and its interval
    would then be too low. So among those that are not behind it, the labels have no say.
    """
    evidence = totals if evidence is None else evidence
    rivals = Grouping.by_columns(totals, *totals.filter(_SCOPE))
    skill, is_left = skill_of(evidence), np.ones(len(totals), dtype=bool)

    def prefer(is_wanted: Mask) -> None:
        is_left[(rivals.sum_beside(is_wanted & is_left) > 0) & ~is_wanted] = False

    def greatest(values: np.ndarray) -> np.ndarray:
        """Returns for each judge the place of the remaining rival with the greatest value."""
        own = pd.Series(np.where(is_left, np.nan_to_num(values, nan=-1), -np.inf))
        return own.groupby(rivals.ids).transform("idxmax").to_numpy(int)

    n_rows, n_labels = totals["n_rows"].to_numpy(float), evidence["n_labelled"].to_numpy(float)
    status = totals["prevalence_status"]
    prefer((totals["model"] == method.driver).to_numpy())
    prefer(~status.isin([*UNTRUSTED, "uninformative_judge"]).to_numpy())
    prefer(totals[method.outcome or "accuracy"].notna().to_numpy())
    prefer(n_rows >= SAME_TRAFFIC * n_rows[greatest(n_rows)])
    prefer(totals["n_labelled"].to_numpy() > 0)
    prefer(~skill.undefined)
    leading, confidence = skill.at(greatest(skill.low)), method.limits.confidence
    prefer(~(Gap.between(leading, skill, confidence).at(_BEHIND / (1 - confidence)).low > 0))
    prefer(n_labels >= _AS_MANY_LABELS * n_labels[greatest(n_labels)])
    return greatest(-codes_of(totals["model"]).astype(float)) == np.arange(len(totals))


def speak_of_traffic(rows: pd.DataFrame, totals: pd.DataFrame) -> pd.DataFrame:
    """The `rows` of each type's lead, and of any judge whose traffic the lead's figure is not of.

    `totals` has a row for each judge and type, with `n_rows` and `is_lead`.
    """
    of_lead = totals["n_rows"].where(totals[IS_LEAD].astype(bool))
    of_lead = of_lead.groupby(codes_of(totals["failure_type"])).transform("max")
    is_alike = (totals["n_rows"] / of_lead).between(SAME_TRAFFIC, 1 / SAME_TRAFFIC)
    speakers = totals.loc[totals[IS_LEAD].astype(bool) | ~is_alike, ["model", "failure_type"]]
    return rows[positions_in(speakers, rows[speakers.columns]) >= 0]


def marked(totals: pd.DataFrame, method: Method) -> pd.DataFrame:
    """One period's totals, with `is_lead` under that name even if an earlier release wrote them."""
    stored = totals[METRICS.name_of(IS_LEAD, method.strata)]
    has_lead = stored.eq(True).groupby(codes_of(totals["failure_type"])).transform("any")
    return totals.assign(
        **{IS_LEAD: np.where(has_lead, stored.eq(True), are_leads(totals, method))}
    )
