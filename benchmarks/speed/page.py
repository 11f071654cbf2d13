"""The report's size and drawing time as strata grow."""

from collections.abc import Iterator
from functools import partial

from benchmarks.speed.timing import Figure, medians
from benchmarks.speed.traffic import Bench
from tests.support.report_cases import large


def page(bench: Bench) -> Iterator[Figure]:
    file = bench.folder / "report.html"
    few, many = "28 strata", "report of 12 models, 2,000 strata"
    tasks = {
        name: partial(large(n_models=12, n_strata=n_strata).report, file)
        for name, n_strata in ((few, 28), (many, 2000))
    }
    seconds = medians(tasks, bench.repeats, warm_ups=1)
    yield Figure(many, seconds[many], few, seconds[few])
    yield Figure("its size", file.stat().st_size / 1e6, "the limit", 5, "at most 1", "MB")
