"""Audits on which something moved after the draw, or whose hard rows have no answer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, ndtr, ndtri

from benchmarks.coverage.grids import crossed
from benchmarks.coverage.studies import MAIN_RATES
from benchmarks.coverage.trials import Result, scored
from benchmarks.coverage.worlds import JUDGES
from spec_metrics.analysis.audits.earlier_draws import (
    AT_RANDOM,
    with_changes_since,
    with_traffic_seen,
)
from spec_metrics.analysis.estimation.metrics import pooled
from spec_metrics.analysis.failure_types import tally_of
from spec_metrics.settings.job import Settings
from spec_metrics.settings.loading import load_settings
from spec_metrics.tables.daily import BAND_EDGES, QUEUE_WEIGHT, SCORE_BAND
from spec_metrics.tables.strata import Strata
from spec_metrics.tally.scale import MISSING, NO_DOUBT, SKIPPED, TIED

ROWS = 100_000
# The edges of the score's bins, on the normal scale. The first threshold lies at 0.
_EDGES = np.array([-np.inf, -1.5, -0.85, -0.5, -0.25, -0.06, 0, 0.06, 0.25, 0.5, 0.85, 1.5, np.inf])


@dataclass(frozen=True)
class Situation:
    """`change` takes a row for each kind of item, with its `chance`, and returns what became of it.

    A kind has the verdict `then`, on which it was drawn, and `verdict` now. One that `is_late` had
    no chance of a label, and nor had one that `is_undrawn`.
    """

    change: Callable[[pd.DataFrame, str], pd.DataFrame]
    has_queue: bool = True
    settings: dict[str, Any] = field(default_factory=dict)
    designs: tuple[str, ...] = ("random", "by_flag")


def kinds_of(prevalence: float, judge: str) -> pd.DataFrame:
    sensitivity, specificity = JUDGES[judge]
    classes = ((1, prevalence, sensitivity), (0, 1 - prevalence, 1 - specificity))
    kinds = pd.concat(
        pd.DataFrame({"truth": truth, "chance": size * np.diff(ndtr(_EDGES - ndtri(flagged)))})
        for truth, size, flagged in classes
    )
    middles = (np.clip(_EDGES[:-1], -2.5, None) + np.clip(_EDGES[1:], None, 2.5)) / 2
    kinds["score"] = np.tile(middles, 2)
    flag = (kinds["score"] > 0).astype(int)
    plain = {"is_late": False, "is_undrawn": False, "doubt": NO_DOUBT, "threshold": 0.0}
    return kinds.assign(then=flag, verdict=flag, version="v1", **plain).reset_index(drop=True)


def _split(kinds: pd.DataFrame, share: Any, **changed: Any) -> pd.DataFrame:
    """That share of each kind changes."""
    rest = kinds.assign(chance=kinds["chance"] * (1 - share))
    both = pd.concat([rest, kinds.assign(chance=kinds["chance"] * share, **changed)])
    return both[both["chance"] > 0].reset_index(drop=True)


def _moved(threshold: float, kinds: pd.DataFrame, _: str) -> pd.DataFrame:
    return kinds.assign(verdict=(kinds["score"] > threshold).astype(int), threshold=threshold)


def _judged_again(by: str | None, kinds: pd.DataFrame, judge: str) -> pd.DataFrame:
    """With errors that are independent of the first ones."""
    sensitivity, specificity = JUDGES[by or judge]
    kinds = kinds.groupby(["truth", "then"], as_index=False).agg(
        {
            name: "sum" if name == "chance" else "first"
            for name in kinds.columns[1:]
            if name != "then"
        }
    )
    flagged = np.where(kinds["truth"], sensitivity, 1 - specificity)
    return _split(kinds.assign(verdict=0), flagged, verdict=1)


def _late(times: float, kinds: pd.DataFrame, _: str) -> pd.DataFrame:
    """Three rows in ten come late, with so many times the odds of a failure."""
    late = kinds["chance"] * np.where(kinds["truth"], times, 1)
    early = kinds.assign(chance=kinds["chance"] * 0.7)
    return pd.concat([early, kinds.assign(chance=0.3 * late / late.sum(), is_late=True)])


def _broken(is_undrawn: bool, kinds: pd.DataFrame, _: str) -> pd.DataFrame:
    share = np.where(kinds["truth"], 0.35, 0.002)
    return _split(kinds, share, then=MISSING, verdict=MISSING, is_undrawn=is_undrawn)


def _skipped(kinds: pd.DataFrame, _: str) -> pd.DataFrame:
    return _split(kinds, np.where(kinds["truth"], 0.3, 0.005), doubt=SKIPPED)


def _tied(kinds: pd.DataFrame, _: str) -> pd.DataFrame:
    """Of each verdict, as many failures tie as good rows do."""
    sizes = kinds.groupby(["then", "truth"])["chance"].transform("sum")
    return _split(kinds, 0.3 * sizes.groupby(kinds["then"]).transform("min") / sizes, doubt=TIED)


def _new_version(is_undrawn: bool, kinds: pd.DataFrame, _: str) -> pd.DataFrame:
    """It judges three rows in ten, and flags far more."""
    flag = (kinds["score"] > -0.85).astype(int)
    return _split(kinds, 0.3, version="v2", then=flag, verdict=flag, is_undrawn=is_undrawn)


_OLD_RULE = {"flagged_by": {"column": "score", "positive_when": ">= 0.5"}}
_VERSIONS = {"model": {"version": "v"}, "strata": ["v"], "stratified_by": ["v"]}
SITUATIONS = {
    "threshold raised": Situation(partial(_moved, 0.85)),
    "threshold lowered": Situation(partial(_moved, -0.5)),
    "threshold lowered a little": Situation(partial(_moved, -0.06)),
    "judged again": Situation(partial(_judged_again, None)),
    "judged again, far better": Situation(partial(_judged_again, "near-perfect")),
    "raised, old rule named": Situation(partial(_moved, 0.85), False, _OLD_RULE, ("by_flag",)),
    "lowered, old rule named": Situation(partial(_moved, -0.5), False, _OLD_RULE, ("by_flag",)),
    "raised, old rule not named": Situation(partial(_moved, 0.85), False, {}, ("by_flag",)),
    "lowered, old rule not named": Situation(partial(_moved, -0.5), False, {}, ("by_flag",)),
    "late rows, alike": Situation(partial(_late, 1)),
    "late rows, 1.5 times the failures": Situation(partial(_late, 1.5)),
    "late rows, 6 times the failures": Situation(partial(_late, 6)),
    "no verdict on failures": Situation(partial(_broken, False)),
    "no verdict, never drawn": Situation(partial(_broken, True), False),
    "failures skipped": Situation(_skipped),
    "ties": Situation(_tied),
    "two versions": Situation(partial(_new_version, False), False, _VERSIONS),
    "a version without labels": Situation(partial(_new_version, True), False, _VERSIONS),
}


def moving_audits(draws: int, rng: Generator) -> Iterator[Result]:
    grid = crossed(SITUATIONS, ("random", "by_flag"), (0.01, 0.05, 0.3), JUDGES, (100, 500, 3000))
    for name, design, prevalence, judge, labels in grid:
        if design in SITUATIONS[name].designs:
            about = {"situation": name, "design": design, "strata": 1, "labels": labels}
            about |= {"prevalence": prevalence, "judge": judge}
            results = moving_trial(name, design, prevalence, judge, labels, draws // 2, rng)
            yield from (about | result for result in results)


def moving_trial(
    name: str, design: str, prevalence: float, judge: str, labels: int, draws: int, rng: Generator
) -> list[Result]:
    situation = SITUATIONS[name]
    kinds = situation.change(kinds_of(prevalence, judge), judge).reset_index(drop=True)
    job = {"design": design, "failure_type": "failure_type", "strata": []}
    settings = load_settings(job | situation.settings)
    entries = _entries(kinds, settings, labels, draws, rng)
    if situation.has_queue:
        entries = with_changes_since(entries, _queue(entries, settings), settings)
    if situation.has_queue or situation.settings:
        entries = entries.drop(columns=SCORE_BAND)
    tally = tally_of(entries.drop(columns=["drawn_as", "then", "is_late"]), settings.method)
    with mock.patch.object(Strata, "levels", [()]):
        metrics = pooled(tally, settings.method, None)[0]
    return scored(metrics.assign(is_warned=False), _truth(kinds), MAIN_RATES)


def _truth(kinds: pd.DataFrame) -> dict[str, float]:
    def share(part: pd.Series, whole: pd.Series) -> float:
        return float(kinds["chance"][part & whole].sum() / kinds["chance"][whole].sum())

    fails, is_judged = kinds["truth"] == 1, kinds["verdict"] != MISSING
    return {
        "corrected_prevalence": share(fails, fails | True),
        "sensitivity": share(kinds["verdict"] == 1, fails & is_judged),
        "specificity": share(kinds["verdict"] == 0, ~fails & is_judged),
    }


def _entries(
    kinds: pd.DataFrame, settings: Settings, labels: int, draws: int, rng: Generator
) -> pd.DataFrame:
    """Each draw is a failure type. Under `by_flag`, flags get as many labels as passes."""
    rows = rng.multinomial(ROWS, kinds["chance"] / kinds["chance"].sum(), draws)
    drawn, weight = np.zeros_like(rows), np.full(rows.shape, np.nan)
    is_by_flag = settings.audit_design.has_quota_by_verdict
    open_to_draw = kinds[~kinds["is_late"] & ~kinds["is_undrawn"]]
    cells = open_to_draw.groupby(["version", open_to_draw["then"] * is_by_flag]).groups
    for (_, then), own in cells.items():
        size = rows[:, own].sum(axis=1)
        quota = labels / open_to_draw["version"].nunique() / (1 + is_by_flag)
        # `sample` gives rows without a verdict twice the usual chance, and five labels at least.
        quota = np.maximum(2 * labels * size / ROWS, 5) if then == MISSING else quota
        quota = np.minimum(np.rint(quota), size).astype(int)
        drawn[:, own] = [*map(rng.multivariate_hypergeometric, rows[:, own], quota)]
        weight[:, own] = (size / np.maximum(quota, 1))[:, None]
    distance = np.abs(expit(kinds["score"]) - expit(kinds["threshold"])) / expit(kinds["threshold"])
    each = kinds[["then", "verdict", "is_late"]].assign(
        **{SCORE_BAND: np.searchsorted(BAND_EDGES, distance)},
        **({"stratum_0": kinds["version"]} if settings.version else {}),
        drawn_on=kinds["then"] if settings.drawing_rule else MISSING,
    )
    of_labels = each.assign(
        label=kinds["truth"].where(kinds["doubt"] == NO_DOUBT, MISSING),
        doubt=kinds["doubt"],
        drawn_as=kinds["then"] if is_by_flag else AT_RANDOM,
    )
    others = each.assign(label=MISSING, doubt=NO_DOUBT, drawn_as=AT_RANDOM)
    both = pd.concat([of_labels, others], ignore_index=True)
    entries = both.iloc[np.tile(both.index, draws)].assign(
        day=None,
        model="judge",
        failure_type=np.arange(draws).astype(str).repeat(len(both)).astype(object),
        n_rows=np.hstack([drawn, rows - drawn]).ravel(),
        n_labels=np.hstack([drawn, 0 * drawn]).ravel(),
        **{QUEUE_WEIGHT: np.hstack([weight, weight * np.nan]).ravel()},
    )
    return entries[entries["n_rows"] > 0].reset_index(drop=True)


def _queue(entries: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The one row that notes what the draw saw."""
    early = entries[~entries["is_late"]]
    seen = early[["day", "model", "failure_type", "label", "doubt", "n_rows", "n_labels"]]
    tally = tally_of(seen.assign(verdict=early["then"]), settings.method)
    first = pd.DataFrame({"day": [None], "draw_id": "first", "has_begun": True})
    first = first.assign(model=None, failure_type=None, is_reached=True, queue_weight=np.nan)
    return with_traffic_seen(first, tally, np.ones(len(tally), dtype=bool), settings)
