"""The synthetic settings. Each study yields one result for each setting and rate."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from numpy.random import Generator

from benchmarks.coverage.audits import Plan, draw_audits
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.trials import (
    Result,
    estimated,
    estimated_for_a_tag,
    estimated_with_a_bare_day,
    scored,
)
from benchmarks.coverage.worlds import JUDGES, World, following, synthetic

DESIGNS = ("random", "by_flag", "by_class", "weighted")
PREVALENCES = (0.002, 0.01, 0.05, 0.2, 0.5)
LABELS = (50, 200, 1000, 3000)
MAIN_RATES = ("corrected_prevalence", "sensitivity", "specificity")
OTHER_RATES = ("youden_j", "precision", "npv", "accuracy")
BY_FORMULA = ("f1", "kappa", "mcc", "lr_positive", "lr_negative")


def trial(
    world: World, plan: Plan, draws: int, rng: Generator, rates: tuple[str, ...], **about: Any
) -> Iterator[Result]:
    settings = {"interval": about["interval"]} if "interval" in about else {}
    metrics = estimated(draw_audits(world, plan, draws, rng), plan, "auc" in rates, **settings)
    for result in scored(metrics, world.truth(), rates):
        yield {**asdict(plan), "strata": len(world.chances), **about, **result}


def single_groups(draws: int, rng: Generator) -> Iterator[Result]:
    grid = crossed(DESIGNS, PREVALENCES, JUDGES, LABELS, [(10_000, 0.5), (1_000_000, 0.25)])
    for design, prevalence, judge, labels, (rows, share) in grid:
        world, plan = synthetic(prevalence, judge), Plan(design, labels, rows, share)
        rates = MAIN_RATES + OTHER_RATES + BY_FORMULA
        yield from trial(world, plan, draws, rng, rates, prevalence=prevalence, judge=judge)


def direct_intervals(draws: int, rng: Generator) -> Iterator[Result]:
    grid = crossed(("guarded", "wilson", "midp", "exact"), PREVALENCES, JUDGES, LABELS)
    for interval, prevalence, judge, labels in grid:
        about = {"interval": interval, "prevalence": prevalence, "judge": judge}
        world, plan = synthetic(prevalence, judge), Plan("random", labels)
        yield from trial(world, plan, draws, rng, MAIN_RATES[1:], **about)


def roll_ups(draws: int, rng: Generator) -> Iterator[Result]:
    sizes = [(5, 50), (5, 1000), (20, 200), (20, 3000), (50, 1000)]
    for design in DESIGNS:
        for layout, (prevalence, judge, (strata, labels)) in enumerate(
            crossed(PREVALENCES, JUDGES, sizes)
        ):
            world = synthetic(prevalence, judge, strata, layout=layout)
            about = {"prevalence": prevalence, "judge": judge}
            rates = MAIN_RATES + BY_FORMULA
            yield from trial(world, Plan(design, labels), draws // 2, rng, rates, **about)


def areas(draws: int, rng: Generator) -> Iterator[Result]:
    sizes = [(1, 50), (1, 200), (1, 3000), (5, 1000)]
    for design, prevalence, judge, (strata, labels) in crossed(DESIGNS, PREVALENCES, JUDGES, sizes):
        world, about = synthetic(prevalence, judge, strata, 20), {"judge": judge}
        about["prevalence"] = prevalence
        yield from trial(world, Plan(design, labels), draws // 4, rng, ("auc",), **about)


def followers(draws: int, rng: Generator, sees_leader: bool = True) -> Iterator[Result]:
    """A model whose labels were drawn on the flags of another, which the job may not have."""
    sizes = [(1, 50), (1, 200), (1, 3000), (5, 1000)]
    designs = ("by_flag", "weighted") if sees_leader else ("weighted",)
    grid = crossed(designs, PREVALENCES, JUDGES, ("weak", "strong"), sizes)
    for design, prevalence, judge, leader, (strata, labels) in grid:
        world = following(synthetic(prevalence, judge, strata), leader)
        about = {"prevalence": prevalence, "judge": judge, "leader": leader}
        plan = Plan(design, labels, sees_leader=sees_leader)
        yield from trial(world, plan, draws // 2, rng, MAIN_RATES, **about)


def tagged(draws: int, rng: Generator) -> Iterator[Result]:
    """A failure type that is a fifth of the caught failures and half of the missed ones."""
    sizes = [(1, 200), (1, 3000), (5, 1000)]
    grid = crossed(DESIGNS[:2], (0.01, 0.2), JUDGES, sizes)
    for design, prevalence, judge, (strata, labels) in grid:
        world, plan = synthetic(prevalence, judge, strata), Plan(design, labels)
        failures = world.chances[:, 0].sum(axis=0)
        caught, missed = 0.2 * failures[world.flags].sum(), 0.5 * failures[~world.flags].sum()
        truth = {"corrected_prevalence": caught + missed, "sensitivity": caught / (caught + missed)}
        audits = draw_audits(world, plan, draws // 2, rng)
        about = {**asdict(plan), "strata": strata, "prevalence": prevalence, "judge": judge}
        for result in scored(estimated_for_a_tag(audits, plan, (0.2, 0.5), rng), truth, (*truth,)):
            yield about | result


def provisional(draws: int, rng: Generator) -> Iterator[Result]:
    """A day whose labels have not arrived, and on which failures triple."""
    return _with_a_bare_day(DESIGNS, 3, draws, rng, calibration_days=1)


def unlabelled_days(draws: int, rng: Generator) -> Iterator[Result]:
    """A week, of which two sevenths have no labels and `rise` times the failures."""
    for rise in (1, 1.1, 1.25, 1.5, 3):
        yield from _with_a_bare_day(DESIGNS[:2], rise, draws, rng, periods="week")


def _with_a_bare_day(
    designs: tuple[str, ...], rise: float, draws: int, rng: Generator, **settings: Any
) -> Iterator[Result]:
    for design, prevalence, judge, labels in crossed(designs, (0.01, 0.1), JUDGES, (200, 3000)):
        plan, later = Plan(design, labels, 500_000), rise * prevalence
        audited = draw_audits(synthetic(prevalence, judge), plan, draws // 2, rng)
        bare = draw_audits(synthetic(later, judge), replace(plan, rows=200_000), draws // 2, rng)
        metrics = estimated_with_a_bare_day(audited, bare, design=design, **settings)
        truth = (5 * prevalence + 2 * later) / 7 if "periods" in settings else later
        (result,) = scored(metrics, {"corrected_prevalence": truth}, MAIN_RATES[:1])
        about = {"strata": 1, "prevalence": prevalence, "judge": judge, "rise": rise}
        yield asdict(plan) | about | result
