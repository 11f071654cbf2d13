"""Independent arms: their difference, their ranks, and the power that `plan` promises."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.random import Generator

import spec_metrics as sm
from benchmarks.coverage import cells as counted
from benchmarks.coverage.audits import Plan, draw_audits
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.studies import DESIGNS
from benchmarks.coverage.trials import Result, score
from benchmarks.coverage.worlds import JUDGES, World, plain
from spec_metrics.analysis.differences.arms import Arms, with_shared_correction

PREVALENCES = ((0.002, 0.005), (0.01, 0.01), (0.04, 0.05), (0.1, 0.05), (0.2, 0.3))


def arms_of(worlds: Mapping[str, World], plan: Plan, draws: int, rng: Generator) -> Arms:
    cells = (draw_audits(w, plan, draws, rng).cells().assign(arm=n) for n, w in worlds.items())
    return counted.arms_of(pd.concat(cells), design=plan.design, strata=["arm"])


def held(differences: pd.DataFrame, rate: str, truth: float) -> Result:
    value, low, high = (differences[f"{rate}_difference{end}"] for end in ("", "_low", "_high"))
    return score(value.to_numpy(), low.to_numpy(), high.to_numpy(), truth)


def independent_arms(draws: int, rng: Generator) -> Iterator[Result]:
    grid = crossed(DESIGNS, PREVALENCES, JUDGES, (100, 500, 2000), (10_000, 1_000_000), (0, 1))
    for design, prevalences, judge, labels, rows, is_unlike in grid:
        plan = Plan(design, labels, rows)
        yield from arms_trial(plan, prevalences, judge, bool(is_unlike), draws // 2, rng)


def arms_trial(
    plan: Plan,
    prevalences: tuple[float, float],
    judge: str,
    is_unlike: bool,
    draws: int,
    rng: Generator,
) -> Iterator[Result]:
    """In the first arm, an unlike judge loses 5 points of sensitivity and 0.5 of specificity."""
    s, specificity = JUDGES[judge]
    first = plain(prevalences[0], s - 0.05 * is_unlike, specificity - 0.005 * is_unlike)
    arms = arms_of({"a": first, "b": plain(prevalences[1], s, specificity)}, plan, draws, rng)
    compared, _ = arms.compared([("a", "b")])
    own = compared.differences(None)
    shared = with_shared_correction(compared, arms.together(["a", "b"])).differences(None)
    truth = prevalences[0] - prevalences[1]
    about = {"design": plan.design, "strata": 1, "labels": plan.labels, "rows": plan.rows}
    about |= {
        "prevalences": prevalences,
        "judge": judge,
        "arms": "unlike" if is_unlike else "alike",
    }
    yield about | {"rate": "own labels"} | held(own, "corrected_prevalence", truth)
    yield about | {"rate": "shared correction"} | held(shared, "corrected_prevalence", truth)
    yield about | {"rate": "raw flag rates"} | held(own, "flag_rate", truth)


def ranks(draws: int, rng: Generator) -> Iterator[Result]:
    """A ranking holds when each arm's limits hold its true rank, or for equals all of theirs."""
    fields = {
        "8 equal arms": [0.05] * 8,
        "5 arms a point apart": [0.03, 0.04, 0.05, 0.06, 0.07],
        "12 arms in 3 tiers": [0.02, 0.05, 0.1] * 4,
    }
    for design, field, labels in crossed(DESIGNS, fields, (200, 2000)):
        truth = pd.Series(fields[field], index=[f"arm {n}" for n in range(len(fields[field]))])
        worlds = {name: plain(p, *JUDGES["fair"]) for name, p in truth.items()}
        arms = arms_of(worlds, Plan(design, labels, share=0.3), draws // 4, rng)
        compared, _ = arms.compared(combinations(worlds, 2))
        ranking = compared.ranking(compared.differences(None))
        best, worst = (ranking["arm"].map(truth.rank(method=end)) for end in ("min", "max"))
        holds = (ranking["rank_low"] <= best) & (worst <= ranking["rank_high"])
        every = holds.groupby(ranking["failure_type"]).all()
        width = (ranking["rank_high"] - ranking["rank_low"]).mean()
        yield {"design": design, "field": field, "labels": labels} | {
            "all ranks hold": every.mean(),
            "ranks spanned": 1 + width,
        }


def planned_power(draws: int, rng: Generator) -> Iterator[Result]:
    falls = ((0.05, 0.01), (0.05, 0.02), (0.01, -0.01), (0.2, 0.05), (0.3, 0.15))
    for judge, (prevalence, fall), power in crossed(JUDGES, falls, (0.5, 0.8, 0.95)):
        yield from power_trial(judge, prevalence, fall, power, draws, rng)


def power_trial(
    judge: str, prevalence: float, fall: float, power: float, draws: int, rng: Generator
) -> Iterator[Result]:
    rates, rows = dict(zip(("sensitivity", "specificity"), JUDGES[judge], strict=True)), 1_000_000
    plans = sm.plan(prevalence=prevalence, **rates, difference=fall, power=power, n_rows=rows)
    worlds = {"a": plain(prevalence - fall, **rates), "b": plain(prevalence, **rates)}
    for row in plans.query("status == 'ok' and design != 'no_judge'").itertuples():
        favoured = next((n for n in (row.n_flagged, row.n_positives) if pd.notna(n)), 0)
        plan = Plan(row.design, row.n_labels, rows, favoured / row.n_labels)
        verdicts = arms_of(worlds, plan, draws, rng).compared([("a", "b")])[0].differences(None)
        shown = np.mean(verdicts["verdict"] == ("better" if fall > 0 else "worse"))
        about = {"design": row.design, "judge": judge, "prevalence": prevalence, "fall": fall}
        yield about | {"labels": row.n_labels, "planned": power, "miss": shown - row.power}
