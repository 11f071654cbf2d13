"""The changes frame: each period against the `baseline_days` before it."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd

from spec_metrics.analysis.differences.sides import Question, Sides, verdicts
from spec_metrics.analysis.estimation.metrics import estimated
from spec_metrics.analysis.estimation.periods import Periods
from spec_metrics.days import Span, shifted
from spec_metrics.designs.design import Method
from spec_metrics.stats.gaps import Gap
from spec_metrics.stats.interval import Interval, Mask
from spec_metrics.tables.daily import IS_RERUN
from spec_metrics.tables.differences import CHANGES
from spec_metrics.tally.tally import Tally

_PERIOD = ["period", "period_start", "period_end"]
# Of the rows, this share must have gone to another version of the judge.
_NOTABLE_SHARE = 0.05


def build_changes(
    tally: Tally, method: Method, spans: Periods, final_through: dt.date, run_id: str
) -> pd.DataFrame:
    """A row for each group of `spans` that has traffic both there and in its baseline."""
    names = [column.name for column in CHANGES.columns(method.strata)]
    days = tally.days if method.baseline_days else set()
    starts = {span.start for of_period in spans.values() for span in of_period if span}
    baselines = {day: Span(shifted(day, -method.baseline_days), shifted(day, -1)) for day in starts}
    baselines = {day: span for day, span in baselines.items() if span.days() & days}
    if not baselines:
        return pd.DataFrame(columns=names)

    parts = method.as_parts()

    def sides_of(tally: Tally) -> Sides:
        # A provisional figure takes every move in the flags for one in the failures.
        periods, _ = estimated(tally, parts, spans, final_through, prefers_labels=True)
        periods = periods[periods["period_start"].isin(baselines)]
        before, _ = estimated(tally, parts, {"baseline_days": sorted(baselines.values())})
        starts = before["period_end"].map({span.end: day for day, span in baselines.items()})
        before = before.drop(columns=_PERIOD).assign(period_start=starts)
        before = periods[_PERIOD].drop_duplicates().merge(before, on="period_start")
        return Sides.of(periods, before, parts, *_PERIOD)

    sides = sides_of(tally).like_with_like(lambda: sides_of(tally.before_checks()))
    gaps = sides.gaps()
    # A reference set without dates corrects every period alike, and cannot show a drift.
    is_shared = bool(tally.has("day", None).any())
    if is_shared:
        n = len(sides.keys)
        unknown = Interval(np.full(n, np.nan), -np.ones(n), np.ones(n))
        gaps["sensitivity"] = gaps["specificity"] = Gap.stretching(unknown, parts.limits.confidence)
    question = Question(sides.levels, is_routine=True, is_shared=is_shared)
    if parts.version:
        differ, is_new = _versions(tally, sides, parts.version, method.baseline_days)
        question = replace(question, have_other_versions=differ, has_new_version=is_new)
    found = verdicts(sides, gaps, question)
    own = sides.keys["period_start"].map(baselines)
    frame = pd.DataFrame(sides.keys_in(CHANGES) | found).assign(
        baseline_start=own.str[0],
        baseline_end=own.str[1],
        is_final=sides.first["is_final"] == 1,
        run_id=run_id,
    )
    has_both = sides.first.rows["n_rows"].notna() & (frame["n_rows_second"] > 0)
    return frame.loc[has_both, names].reset_index(drop=True)


def _versions(tally: Tally, sides: Sides, version: str, n_days: int) -> tuple[Mask, Mask]:
    """Whether each group's two sides have other versions, and its period one that is new."""
    keys, strata = ["model", "failure_type"], tally.strata
    is_traffic = ~tally.marked(IS_RERUN) & ~tally.has("day", None)
    rows = tally.where(is_traffic).frame.rename(columns={strata.key_of[version]: "version"})
    daily = rows.groupby([*keys, "version", "day"], dropna=False, as_index=False)["n_rows"].sum()
    wholes = sides.keys.iloc[sides.wholes.members][[*_PERIOD, *keys]].reset_index(drop=True)
    both = wholes.reset_index(names="whole").merge(daily, on=keys)
    start, end, day = (
        both[name].map(dt.date.toordinal) for name in ("period_start", "period_end", "day")
    )
    spans = {"now": day.between(start, end), "before": day.between(start - n_days, start - 1)}
    sizes = pd.DataFrame({name: both["n_rows"] * is_in for name, is_in in spans.items()})
    sizes = sizes.groupby([both["whole"], both["version"]], dropna=False).sum()
    shares = sizes / sizes.groupby(level="whole").transform("sum")
    gained = (shares["now"] - shares["before"]).clip(lower=0)
    is_pooled = ~sides.keys["stratum_by"].isin(strata.levels_with(version)).to_numpy()
    differ, is_new = (
        own.groupby(level="whole").sum().reindex(sides.wholes.ids).to_numpy() > _NOTABLE_SHARE
        for own in (gained, gained * (sizes["before"] == 0))
    )
    return differ & is_pooled, is_new & is_pooled
