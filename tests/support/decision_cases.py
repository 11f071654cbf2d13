"""Synthetic scored traffic, and pandas stand-ins for counting it, for tests without Spark."""

import numpy as np
import pandas as pd

from benchmarks.coverage.cells import as_asked, judges_pairs, tally_of_counts
from spec_metrics.analysis.curves.curves import daily_tallies
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.analysis.paired.differences import build_differences
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.loading import load_settings
from spec_metrics.tables.daily import COUNTS
from spec_metrics.tables.metrics import METRICS, ROC
from spec_metrics.tally.counts import counts_of
from spec_metrics.workflows.nights.stored_days import Daily
from spec_metrics.workflows.results.evaluation import Evaluation
from spec_metrics.workflows.results.tables import InMemory
from tests.support.cells import CELL_COUNTS

SCORED = {"prediction": {"column": "score", "positive_when": ">= 1.5"}}


def scored_traffic(n, seed=0, prevalence=0.2, decimals=1):
    """Scores are normal, 2 higher on failures, and rounded so that they tie."""
    rng = np.random.default_rng(seed)
    truth = rng.random(n) < prevalence
    score = np.round(rng.normal(2.0 * truth), decimals)
    lang = rng.choice(["de", "en"], n, p=[0.2, 0.8])
    frame = {"item": np.arange(n), "lang": lang, "score": score, "flag": score >= 1.5}
    return pd.DataFrame(frame | {"truth": truth, "label": truth.astype(float)})


def audited(rows, quota, by, seed=0):
    """Keeps `quota` labels in each cell, and adds the weight that they then have."""
    shuffled = rows.sample(frac=1, random_state=seed)
    is_kept = (shuffled.groupby(by).cumcount() < quota).reindex(rows.index)
    sizes = rows.groupby(by)["label"].transform("size")
    weight = sizes / np.minimum(sizes, quota)
    return rows.assign(label=rows["label"].where(is_kept), weight=weight.where(is_kept))


def evaluated(rows, **given):
    """As `evaluate`, for one model. `rows` has `flag`, `score`, `label`, and maybe `day`."""
    settings = load_settings({"design": "random", "strata": [], **SCORED, **given})
    keyed = pd.DataFrame({"day": rows.get("day"), "model": "m", "failure_type": "t"}, rows.index)
    for position, name in enumerate(settings.strata):
        keyed[f"stratum_{position}"] = rows[name]
    flag, failure, other = rows["flag"], rows["label"] == 1, rows["label"] == 0
    confusion = {
        "tp": failure & flag,
        "fn": failure & ~flag,
        "fp": other & flag,
        "tn": other & ~flag,
    }
    counts = dict.fromkeys(CELL_COUNTS, 0) | confusion
    counts |= {"n_rows": 1, "n_flagged": flag, "n_passed": ~flag, "n_labelled": failure | other}
    sums = {}
    if settings.design == "weighted":
        sums = {"weight": rows["weight"].fillna(0), "weight_squared": rows["weight"].fillna(0) ** 2}
        counts |= {f"{c}_{n}": w * mask for c, mask in confusion.items() for n, w in sums.items()}
    daily = tally_of_counts(keyed.assign(**counts), settings)
    found = keyed.assign(score=rows["score"], is_failure=failure, is_flagged=flag, **sums)
    found = found.assign(drawn_flagged=False, n_labelled=1, is_binned=False)[failure | other]
    window = Window.of(settings)
    if settings.date:
        window = window.closed(rows["day"].min(), rows["day"].max())
    curves = Daily(daily, daily_tallies(found, settings)).curves(settings)
    metrics, roc = curves.add_to(build_metrics(*as_asked(daily, settings, window, "run"))[0])
    tables = InMemory(
        "run",
        settings,
        {METRICS: metrics, COUNTS: counts_of(daily), ROC: roc},
        Daily(daily),
        curves,
    )
    return Evaluation(settings, window, (), {"run_id": "run"}, tables)


def compared(items, **given):
    """`items` has `first`, `second`, `is_failure` (-1 if unlabelled), and maybe `n_items`."""
    settings = load_settings({"design": "random", "strata": [], **given})
    pairs = items.rename(columns={name: f"stratum_{i}" for i, name in enumerate(settings.strata)})
    defaults = {"day": None, "failure_type": "t", "n_items": 1, "drawn_flagged": items["first"]}
    pairs = pairs.assign(**{name: value for name, value in defaults.items() if name not in pairs})
    no_misfits = pd.DataFrame(columns=[column.name for column in METRICS.columns(settings.strata)])
    return build_differences(
        judges_pairs(pairs.assign(pair=0)), no_misfits, ["a", "b"], settings.method
    )


def assert_curve_is(curve, labels, scores, weights=None):
    """Holds a curve, less its rule in use where that is no labelled score, to scikit-learn's."""
    from sklearn.metrics import roc_curve

    f, s, thresholds = roc_curve(labels, scores, sample_weight=weights, drop_intermediate=False)
    curve = curve[~curve["in_use"] | curve["threshold"].abs().isin(np.abs(thresholds))]
    np.testing.assert_allclose(curve["sensitivity"], s, atol=1e-12)
    np.testing.assert_allclose(curve["false_positive_rate"], f, atol=1e-12)
    np.testing.assert_array_equal(curve["threshold"].abs()[1:], np.abs(thresholds[1:]))
