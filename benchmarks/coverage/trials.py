"""One setting's audits, put through the product and compared with the truth."""

import datetime as dt
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.coverage.audits import JUDGE, LEADER, Audits, Plan
from benchmarks.coverage.cells import frames_of, metrics_of
from benchmarks.coverage.worlds import World
from spec_metrics.analysis.cautions import pools_without_errors
from spec_metrics.rates import RATES
from spec_metrics.settings.loading import load_settings
from spec_metrics.stats.interval import Floats
from spec_metrics.tables.daily import ANY_TYPE
from spec_metrics.tables.strata import Strata

Result = dict[str, Any]
_SCORED = {"score": {"column": "score", "higher_is": "positive"}}


def estimated(audits: Audits, plan: Plan, auc: bool = False, **settings: Any) -> pd.DataFrame:
    """The judge's `total` row of `metrics`, for each draw. `settings` may overrule the plan."""
    tallies = audits.tallies() if auc else None
    settings |= _SCORED if auc else {}
    cells = audits.cells()
    cells = cells if plan.sees_leader else cells[cells["model"] == JUDGE]
    return _totals(cells, tallies, _declared(audits.world, plan) | settings)


def estimated_curves(audits: Audits, plan: Plan) -> pd.DataFrame:
    """The `roc` table of a single group, with a curve for each draw."""
    settings = _declared(audits.world, plan) | _SCORED
    return frames_of(audits.cells(), audits.tallies(), **settings).roc


def estimated_with_a_bare_day(audited: Audits, bare: Audits, **settings: Any) -> pd.DataFrame:
    """The latest period's rows, when the labels of a second day have not arrived."""
    monday, tuesday = dt.date(2026, 3, 2), dt.date(2026, 3, 3)
    traffic = bare.cells()[["model", "failure_type", "n_flagged", "n_passed"]]
    cells = pd.concat([audited.cells().assign(day=monday), traffic.assign(day=tuesday)])
    totals = _totals(cells.fillna(0), None, {"date": "day", **settings})
    return totals[totals["period_end"] >= tuesday]


def estimated_over_days(cells: pd.DataFrame, world: World, plan: Plan) -> pd.DataFrame:
    """The rows of one period that holds all the days."""
    return _totals(cells, None, _declared(world, plan) | {"date": "day", "periods": "all"})


def estimated_for_a_tag(
    audits: Audits, plan: Plan, shares: tuple[float, float], rng: Generator
) -> pd.DataFrame:
    """The rows of a tag that these shares of the caught, and of the missed, failures have."""
    cells = audits.cells().drop(columns="model").rename(columns={"failure_type": "model"})
    tp, fn = rng.binomial(cells[["tp", "fn"]], shares).T
    both = [cells.assign(failure_type=ANY_TYPE), cells.assign(failure_type="tag", tp=tp, fn=fn)]
    settings = _declared(audits.world, plan) | {"failure_tags": "tags"}
    return metrics_of(pd.concat(both), **settings)[0].query(
        "failure_type == 'tag' and stratum_by == 'total'"
    )


def _declared(world: World, plan: Plan) -> dict[str, Any]:
    strata = ["stratum"] if len(world.chances) > 1 else []
    is_led = world.leader_flags is not None and plan.design == "by_flag"
    return {
        "design": plan.design,
        "strata": strata,
        "stratified_by": strata if plan.quotas and plan.design != "weighted" else [],
        "flagged_by": LEADER if is_led else None,
    }


def _totals(
    cells: pd.DataFrame, tallies: pd.DataFrame | None, settings: dict[str, Any]
) -> pd.DataFrame:
    # The strata's own rows would take most of the time, and are not looked at.
    with mock.patch.object(Strata, "levels", [()]):
        metrics = frames_of(cells, tallies, **settings).metrics
    metrics["is_warned"] = pools_without_errors(
        metrics, load_settings({"strata": [], **settings}).method
    )
    return metrics[metrics["model"] == JUDGE]


def scored(metrics: pd.DataFrame, truth: dict[str, float], rates: tuple[str, ...]) -> list[Result]:

    def of(name: str) -> Result:
        value, low, high = (metrics[name + end].to_numpy() for end in ("", "_low", "_high"))
        # A limit that is not given is the end of the range, which for a difference is -1 to 1.
        lowest, highest = (RATES[name].lowest, RATES[name].highest) if name in RATES else (-1, 1)
        low, high = np.where(np.isnan(low), lowest, low), np.where(np.isnan(high), highest, high)
        result = score(value, low, high, truth[name])
        if "is_warned" in metrics:
            status = metrics[f"{'prevalence' if 'prevalence' in name else 'rates'}_status"]
            is_silent = (status == "ok") & ~metrics["is_warned"]
            low, high = np.where(is_silent, low, -np.inf), np.where(is_silent, high, np.inf)
            result["unless_marked"] = score(value, low, high, truth[name])["coverage"]
        return result

    return [{"rate": name, **of(name)} for name in rates]


def score(value: Floats, low: Floats, high: Floats, truth: float) -> Result:
    """An interval that is not given at all counts as 0 to 1."""
    low, high = np.where(np.isnan(low), 0, low), np.where(np.isnan(high), 1, high)
    holds = (low - 1e-12 <= truth) & (truth <= high + 1e-12)
    return {
        "truth": truth,
        "draws": len(holds),
        "coverage": holds.mean(),
        "width": np.mean(high - low),
        "no_estimate": np.isnan(value).mean(),
        "zero_width": np.mean(high <= low),
    }
