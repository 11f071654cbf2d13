"""Evaluations for the report's tests, made from synthetic rows without Spark."""

import datetime as dt

import numpy as np
import pandas as pd

from benchmarks.coverage.cells import as_asked, tally_of_counts
from spec_metrics.analysis.differences.changes import build_changes
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.loading import load_settings
from spec_metrics.tables.daily import COUNTS
from spec_metrics.tables.differences import CHANGES
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tally.counts import counts_of
from spec_metrics.workflows.nights.stored_days import Daily
from spec_metrics.workflows.results.evaluation import Evaluation
from spec_metrics.workflows.results.tables import InMemory
from tests.support.cells import CELL_COUNTS

HOSTILE_NAMES = (
    "<script>document.title='hacked'</script>",
    '"><img src=x onerror=alert(1)>',
    r"$x$ costs $\frac{$5",
    "{{ 7 * 7 }} &amp; 100%",
    "organisation/" + "very-long-name-" * 30 + "v2",
    "日本語の判定モデル",
    "نموذج الحكم",
    "two\nlines\x00\u202eand reversed",
    "_underscored",
    None,
)


def day(number):
    return dt.date(2026, 3, 1) + dt.timedelta(days=number - 1)


def cell(tp=40, fn=10, fp=57, tn=893, times=10, **others):
    """The textbook's audit, in traffic that is `times` as large and has the same flag rate."""
    flagged, passed = times * (tp + fp), times * (fn + tn)
    return {
        "day": None,
        "model": "judge",
        "failure_type": "error",
        **dict.fromkeys(CELL_COUNTS, 0),
        **{"tp": tp, "fn": fn, "fp": fp, "tn": tn, "n_labelled": tp + fn + fp + tn},
        **{"n_flagged": flagged, "n_passed": passed, "n_rows": flagged + passed},
        **others,
    }


def unlabelled(flagged=970, passed=9030, **others):
    return cell(0, 0, 0, 0, n_flagged=flagged, n_passed=passed, n_rows=flagged + passed, **others)


def evaluation(cells, today=dt.date(2027, 1, 1), **settings):
    """`cells` have the strata under their own names."""
    frame = pd.DataFrame(cells)
    days = frame["day"].dropna()
    dated = {"date": "day"} if len(days) else {}
    job = load_settings({"design": "random", "strata": [], **dated, **settings})
    names = dict(zip(job.strata, job.breakdown.stratum_keys, strict=True))
    daily = tally_of_counts(frame.rename(columns=names), job)
    window = Window(min(days, default=None), max(days, default=None), today)
    metrics, warnings = build_metrics(*as_asked(daily, job, window, "run-1"))
    stored = dict(zip(names.values(), COUNTS.stratum_names(job.strata), strict=True))
    frames = {
        METRICS: metrics,
        COUNTS: counts_of(daily).rename(columns=stored),
        CHANGES: build_changes(*as_asked(daily, job, window, "run-1")),
    }
    tables = InMemory("run-1", job, frames, Daily(daily), Daily(daily).curves(job))
    return Evaluation(job, window, tuple(warnings), {"run_id": "run-1"}, tables)


def drawn(rng, size, n_labels, prevalence, sensitivity, specificity, **keys):
    """One cell of traffic with a random audit."""
    chances = np.outer([prevalence, 1 - prevalence], [1, 1]) * [
        [sensitivity, 1 - sensitivity],
        [1 - specificity, specificity],
    ]
    audit = rng.multinomial(n_labels, chances.ravel())
    tp, fn, fp, tn = audit + rng.multinomial(size - n_labels, chances.ravel())
    return cell(*audit, n_flagged=tp + fp, n_passed=fn + tn, n_rows=size, **keys)


def hostile():
    rng = np.random.default_rng(1)
    column = "<b>$team$</b>"
    cells = [
        drawn(rng, 4000, 200, 0.1, 0.9 - 0.05 * rank, 0.95, day=day(number), model=model)
        | {"failure_type": HOSTILE_NAMES[0], column: stratum}
        for rank, model in enumerate(HOSTILE_NAMES)
        for stratum in HOSTILE_NAMES
        for number in (1, 2)
    ]
    where = "note != '</p><script>alert(1)</script>'"
    return evaluation(cells, strata=[column], periods=["day", "all"], where=where)


def large(n_models=12, n_strata=2000):
    rng = np.random.default_rng(2)
    sizes = rng.integers(20, 4000, n_strata)
    cells = [
        drawn(rng, size, size // 10, 0.08, rng.uniform(0.9 - 0.04 * model, 0.95), 0.96)
        | {"model": f"judge-{model:02}", "customer": f"customer-{stratum:04}"}
        | {"day": day(1 + stratum % 28)}
        for model in range(n_models)
        for stratum, size in enumerate(sizes)
    ]
    return evaluation(cells, strata=["customer"], periods=["day", "all"])


def nightly(**settings):
    """Rare failures triple on the last day, whose labels have not arrived. One day is missing."""
    rng = np.random.default_rng(3)
    judges = {"current": (0.85, 0.9995), "candidate": (0.6, 0.99), "coin": (0.25, 0.7)}
    cells = [
        drawn(rng, 200_000, 0 if number > 38 else 4000, 0.012 if number == 40 else 0.004, *rates)
        | {"day": day(number), "model": model, "language": language}
        for model, rates in judges.items()
        for language in ("en", "de")
        for number in range(1, 41)
        if number != 12
    ]
    cells.append(unlabelled(3, 400, day=day(40), model="current", language="fi"))
    settings = {"periods": ["day", "week", "28d"], "calibration_days": 14, **settings}
    return evaluation(cells, today=day(41), strata=["language"], **settings)


def month(events=(), seed=4, wobble=0, n_labels=2000, judges=("a", "b"), **settings):
    """30 days at 5% failures under judges of 0.8 and 0.94.

    Each of `events` is some days, and the prevalence, sensitivity and specificity that they have.
    """
    rng = np.random.default_rng(seed)
    rates = dict.fromkeys(range(1, 31), (0.05, 0.8, 0.94))
    rates |= {number: own for days, own in events for number in days}
    cells = [
        drawn(rng, 100_000, n_labels, p, s, 1 - (1 - sp) * (1 + wobble * rng.normal()))
        | {"day": day(number), "model": model}
        for number, (p, s, sp) in rates.items()
        for model in judges
    ]
    return evaluation(cells, **{"periods": ["day", "all"], "baseline_days": 14} | settings)
