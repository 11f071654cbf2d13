"""Gates on daily cells, without Spark."""

import pandas as pd

from benchmarks.coverage.cells import as_asked, tally_of_counts
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.analysis.gates import Figures, build_alerts, judged
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.loading import load_settings
from tests.support.nightly_cases import cell

TEXTBOOK = {"tp": 40, "fn": 10, "fp": 57, "tn": 893}
AT_LEAST_80 = {"metric": "sensitivity", "at_least": 0.8}


def job(gate, **more):
    return load_settings({"design": "by_class", "date": "d", "strata": [], "gates": gate} | more)


def figures_of(daily, settings):
    last = daily["day"].max()
    period = settings.reported_periods[0]

    def derive(method):
        tally, _, *rest = as_asked(
            tally_of_counts(daily, settings), settings, Window(last, last, last)
        )
        metrics, _ = build_metrics(tally, method, *rest)
        return metrics[metrics["period_end"] == metrics["period_end"].max()]

    return {period: Figures(derive(settings.method), settings.method, derive)}


def alerts_for(cells, gate, **more):
    settings, daily = job(gate, **more), pd.DataFrame(cells)
    results = figures_of(daily, settings)
    return build_alerts(settings.gates, daily["day"].max(), results, daily, settings.method)


def outcomes_of(hits, positives):
    """Judges with these true positives, held to a sensitivity of 0.8."""
    daily = pd.DataFrame(cell(1, range(len(hits)), tp=hits, fn=positives - hits, fp=6, tn=94))
    settings = job(AT_LEAST_80)
    return judged(settings.gates[0], figures_of(daily, settings)["day"])["outcome"].to_numpy()
