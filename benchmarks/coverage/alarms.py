"""How often `design_mismatch` sounds: when it should not, and when it should."""

from collections.abc import Iterator

from numpy.random import Generator

from benchmarks.coverage.audits import Plan, draw_audits
from benchmarks.coverage.grids import crossed
from benchmarks.coverage.studies import LABELS
from benchmarks.coverage.trials import Result, estimated
from benchmarks.coverage.worlds import synthetic


def false_alarms(draws: int, rng: Generator) -> Iterator[Result]:
    """The design is as declared, and labels fall on the strata at random."""
    for design, (strata, repeats), prevalence, labels in crossed(
        ("random", "by_flag"), [(1, 20), (5, 4), (50, 1)], (0.002, 0.2), (50, 3000)
    ):
        plan = Plan(design, labels, quotas=False)
        audits = draw_audits(synthetic(prevalence, "strong", strata), plan, draws * repeats, rng)
        alarms = estimated(audits, plan)["rates_status"] == "design_mismatch"
        yield {"design": design, "strata": strata, "draws": len(alarms), "alarms": alarms.sum()}


def power(draws: int, rng: Generator) -> Iterator[Result]:
    """Declared `random` with no `stratified_by`. The judge flags 9.7% of the single group."""
    for labels in LABELS:
        faults = {
            f"{share:.0%} of the labels on flagged rows": (1, Plan("by_flag", labels, share=share))
            for share in (0.15, 0.25, 0.5)
        }
        faults |= {f"equal quotas for {n} strata": (n, Plan("random", labels)) for n in (5, 50)}
        for fault, (strata, plan) in faults.items():
            audits = draw_audits(synthetic(0.05, "fair", strata), plan, draws // 2, rng)
            rows = estimated(audits, plan, design="random", stratified_by=[])
            caught = (rows["rates_status"] == "design_mismatch").mean()
            yield {"fault": fault, "labels": labels, "caught": caught}
