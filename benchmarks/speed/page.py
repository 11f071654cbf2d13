"""The report's size and drawing time as strata grow."""

import datetime as dt
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.coverage.cells import metrics_of
from benchmarks.speed.timing import Figure
from benchmarks.speed.traffic import Bench
from spec_metrics.analysis.findings.answers import Answers
from spec_metrics.analysis.findings.view import Results, Selection, View
from spec_metrics.report.page import page as drawn
from spec_metrics.settings.loading import load_settings
from spec_metrics.storage.files_for_people import report_file, write_page

_JOB = {"design": "random", "date": "day", "strata": ["customer"], "periods": ["day", "all"]}
_N_MODELS = 12


def page(bench: Bench) -> Iterator[Figure]:
    file = bench.folder / "report.html"

    def report(results: Results) -> None:
        write_page(drawn(Answers(View(results, Selection()))), report_file(file))

    most = 56 if bench.is_toy else 2000
    few, many = "28 strata", f"report of {_N_MODELS} models, {most:,} strata"
    tasks = {name: partial(report, _results(n)) for name, n in ((few, 28), (many, most))}
    seconds = bench.medians(tasks, warm_ups=1)
    yield Figure(many, seconds[many], few, seconds[few])
    yield Figure("its size", file.stat().st_size / 1e6, "the limit", 2, "at most 1", "MB")


def _results(n_strata: int) -> Results:
    """Synthetic customers, each with traffic on one of 28 days and a tenth of it labelled."""
    rng = np.random.default_rng(2)
    model, customer = np.divmod(np.arange(_N_MODELS * n_strata), n_strata)
    n_labels = rng.integers(2, 400, n_strata)[customer]
    caught = 0.08 * rng.uniform(0.9 - 0.04 * model, 0.95)
    chances = np.column_stack([caught, 0.08 - caught, *np.full((len(model), 2), [0.04, 0.88]).T])
    audit = rng.multinomial(n_labels, chances)
    tp, fn, fp, tn = (audit + rng.multinomial(9 * n_labels, chances)).T
    cells = pd.DataFrame(audit, columns=["tp", "fn", "fp", "tn"]).assign(
        n_flagged=tp + fp,
        n_passed=fn + tn,
        model=[f"judge-{n:02}" for n in model],
        customer=[f"customer-{n:04}" for n in customer],
        day=[dt.date(2026, 3, 1 + n % 28) for n in customer],
    )
    return Results(load_settings(_JOB), metrics_of(cells, **_JOB)[0], {"run_id": "synthetic"})
