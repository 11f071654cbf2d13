"""Whether `changes` names the right cause, and how often it speaks when nothing happened."""

import datetime as dt
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.coverage.audits import Plan, draw_audits
from benchmarks.coverage.cells import as_asked, daily_of
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.studies import DESIGNS
from benchmarks.coverage.trials import Result
from benchmarks.coverage.worlds import World, plain
from spec_metrics.analysis.differences.changes import build_changes
from spec_metrics.days import Span, shifted
from spec_metrics.tables.differences import CAUSES

_FIRST_DAY = dt.date(2026, 1, 1)
_ROWS_A_DAY = 100_000
USUAL = (0.05, 0.8, 0.94)
# Prevalence, sensitivity and specificity. Twice the failures add 3.7 points to the flag rate.
EVENTS = {
    "nothing": USUAL,
    "failures double": (0.1, 0.8, 0.94),
    "the judge over-flags as much": (0.05, 0.8, 0.94 - 0.037 / 0.95),
    "both": (0.1, 0.8, 0.94 - 0.037 / 0.95),
    "failures rise by a quarter": (0.0625, 0.8, 0.94),
    "sensitivity falls by 0.2": (0.05, 0.6, 0.94),
}


def changes_of(
    days: Sequence[tuple[World, Plan]],
    baseline_days: int,
    draws: int,
    rng: Generator,
    as_strata: int = 1,
) -> pd.DataFrame:
    """Of each day that has a full baseline. With `as_strata`, so many draws make up one judge."""
    dates = [shifted(_FIRST_DAY, n) for n in range(len(days))]
    cells = pd.concat(
        draw_audits(*day, draws * as_strata, rng).cells().assign(day=date)
        for date, day in zip(dates, days, strict=True)
    )
    cells["failure_type"], cells["stratum"] = np.divmod(cells["failure_type"], as_strata)
    job = {"design": days[0][1].design, "date": "day", "baseline_days": baseline_days}
    daily, settings, window = daily_of(cells, **job, strata=["stratum"] * (as_strata > 1))
    spans = {"day": [Span(date, date) for date in dates[baseline_days:]]}
    return build_changes(*as_asked(daily, settings, window, "synthetic", spans))


def _plan(design: str, labels: int) -> Plan:
    """A quarter of the labels go to flags, as `sample` has it for a first audit."""
    return Plan(design, labels, _ROWS_A_DAY, share=0.25)


def causes(draws: int, rng: Generator) -> Iterator[Result]:
    """A period against one as long, and then again with the labels that `unknown` asked for."""
    for design, labels, event in crossed(DESIGNS[:3], (200, 500, 1000), EVENTS):
        yield cause_trial(design, labels, event, draws, rng)


def cause_trial(design: str, labels: int, event: str, draws: int, rng: Generator) -> Result:
    def found(n_labels: int) -> pd.DataFrame:
        plan = _plan(design, n_labels)
        return changes_of([(plain(*USUAL), plan), (plain(*EVENTS[event]), plan)], 1, draws, rng)

    changes = found(labels)
    result: Result = {"design": design, "labels": labels, "event": event}
    result |= {cause: np.mean(changes["cause"] == cause) for cause in CAUSES}
    more = changes["labels_to_tell"].dropna()
    if event != "nothing" and len(more) > draws / 10:
        again = found(labels + int(more.median()) // 2)["cause"]
        result["told with more"] = np.mean(~again.isin(["unknown", "none"]))
    return result


def quiet_years(draws: int, rng: Generator) -> Iterator[Result]:
    """Nights a year, against 28 days. With a wobble, the judge's false flags vary by 3% a day."""
    for design, labels, wobble in crossed(DESIGNS[:3], (100, 500), (0, 0.03)):
        false_flags = (1 - USUAL[2]) * (1 + wobble * rng.normal(size=28 + 365))
        days = [(plain(*USUAL[:2], 1 - f), _plan(design, labels)) for f in false_flags]
        changes = changes_of(days, 28, draws // 20, rng)
        low, year = changes["corrected_prevalence_difference_low"], changes["failure_type"]
        nights = {
            "worse or better": changes["verdict"] != "cannot_tell",
            "a cause is named": changes["cause"].isin(["failures", "judge", "both"]),
            "unknown": changes["cause"] == "unknown",
            "rise past 0": low > 0,
            "rise past 0.01": low > 0.01,
        }
        about = {"design": design, "labels": labels, "wobble": wobble}
        yield about | {name: mask.groupby(year).sum().mean() for name, mask in nights.items()}


def quiet_strata(draws: int, rng: Generator) -> Iterator[Result]:
    """The share of nights on which any of 200 unchanged strata gets a verdict or a cause."""
    for design, labels, prevalence in crossed(DESIGNS[:3], (30, 300), (0.01, 0.2)):
        world, plan = plain(prevalence, *USUAL[1:]), Plan(design, labels, 2000, share=0.25)
        baseline = Plan(design, 28 * labels, 28 * 2000, share=0.25)
        changes = changes_of([(world, baseline), (world, plan)], 1, draws // 5, rng, as_strata=200)
        strata = changes.query("stratum_by != 'total'")
        found = {
            "a cause is named": strata["cause"].isin(["failures", "judge", "both"]),
            "unknown": strata["cause"] == "unknown",
        }
        about = {"design": design, "labels": labels, "prevalence": prevalence}
        yield about | {n: x.groupby(strata["failure_type"]).any().mean() for n, x in found.items()}
