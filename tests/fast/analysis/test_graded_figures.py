"""Figures on a `scale`, from entries. The worked cases were computed apart from this package."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import spec_metrics as sm
from benchmarks.coverage import grades
from spec_metrics.analysis.differences.arms import Arms
from spec_metrics.analysis.failure_types import tally_of
from spec_metrics.settings.loading import load_settings
from spec_metrics.stats.interval import Interval

AT_RANDOM = (
    [50000, 28000, 15000, 7000],
    [[38, 9, 2, 1], [9, 13, 5, 1], [2, 4, 7, 2], [0, 1, 2, 4]],
)
BY_VERDICT = (
    [40000, 30000, 20000, 10000],
    [[22, 6, 2, 0], [8, 14, 6, 2], [1, 5, 10, 4], [0, 2, 5, 13]],
)
MOSTLY_TIES = ([300, 9200, 500], [[1, 1, 0], [1, 43, 1], [0, 1, 2]])
SCALE = {"scale": [1, 2, 3]}


def entries(traffic, labels):
    return grades.as_entries(np.column_stack([labels, traffic - np.sum(labels, axis=1)])[None])


@pytest.mark.parametrize(
    ("case", "design", "rate", "expected"),
    [
        (AT_RANDOM, "random", "corrected_mean", (0.83, 0.669071, 1.006737)),
        (AT_RANDOM, "random", "weighted_kappa", (0.650005, 0.446013, 0.767541)),
        (AT_RANDOM, "random", "corrected_share 0", (0.49, 0.402094, 0.578967)),
        (AT_RANDOM, "random", "corrected_share 3", (0.08, 0.034980, 0.141013)),
        (BY_VERDICT, "by_flag", "corrected_mean", (1.078333, 0.920249, 1.266911)),
        (MOSTLY_TIES, "random", "corrected_mean", (2 * 0.51, 2 * 0.457154, 2 * 0.564514)),
    ],
)
def test_worked_cases(case, design, rate, expected):
    row = grades.figures(entries(*case), grades.job(case[1], design)).iloc[0]
    assert [row[rate + end] for end in ("", "_low", "_high")] == pytest.approx(expected, abs=1e-6)


def test_worked_difference_of_two_arms():
    settings = grades.job(AT_RANDOM[1], "by_flag", strata=["arm"])
    both = [entries(*BY_VERDICT).assign(stratum_0="a"), entries(*AT_RANDOM).assign(stratum_0="b")]
    compared, _ = Arms(tally_of(pd.concat(both), settings.method), settings.method, None).compared(
        [("a", "b")]
    )
    gap = Interval.of(compared.differences(None), "corrected_mean_difference")
    assert [*gap.value, *gap.low, *gap.high] == pytest.approx(
        [0.248333, 0.011212, 0.496244], abs=1e-6
    )


@pytest.mark.parametrize(
    ("now", "least", "most"), [("lenient", 0, 0.02), ("strong", 0.9, 1)], ids=["steady", "drifted"]
)
def test_few_labels_over_many_classes_show_a_drift_only_if_there_is_one(now, least, most):
    rng, shares = np.random.default_rng(0), grades.SHARES["0 to 10"]
    sides = {"a": (now, 100), "b": ("lenient", 2800)}
    both = pd.concat(
        grades.audits(grades.world(shares, judge), "random", n, 150, rng).assign(stratum_0=arm)
        for arm, (judge, n) in sides.items()
    )
    settings = grades.job(shares, "random", strata=["arm"])
    compared, _ = Arms(tally_of(both, settings.method), settings.method, None).compared(
        [("a", "b")]
    )
    assert least <= compared.differences(None)["cause"].isin(["judge", "both"]).mean() <= most


def test_one_class_alone_has_no_kappa():
    labels = [[0, 0, 0], [0, 40, 0], [0, 0, 0]]
    row = grades.figures(entries([0, 900, 0], labels), grades.job(labels, "random")).iloc[0]
    assert (row["corrected_mean"], row["rates_status"]) == (1, "one_class")
    assert np.isnan(row["kappa"])
    assert row["corrected_mean_low"] < 1 < row["corrected_mean_high"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label": {"scale": list(range(21))}}, "21 classes, and takes 2 to 20"),
        ({"label": {"scale": "1-5"}}, "not a scale"),
        ({"label": {"scale": [1, 2, "n/a"]}}, "not all numbers"),
        ({"label": {"scale": [1, "1.0", 2]}}, "name the same class"),
        ({"label": {"scale": {"a": 1, "b": 1}}}, "that differ"),
        ({"label": SCALE | {"missing": [3]}}, "also means no answer"),
        ({"label": SCALE | {"positive": [4]}}, "not in `scale`"),
        ({"label": SCALE | {"positive_when": "> 3"}}, "none is positive"),
        ({"label": {"higher_is": "worse"}}, "is for a `scale`"),
        ({"design": "by_class"}, "picked by class"),
        ({"failure_tags": "tags"}, "`failure_tags` is 'tags', but the job has a `scale`"),
        ({"date": "day", "calibration_days": 7}, "cannot be carried"),
        ({"date": "d", "baseline_days": 7, "label": {"scale": [*"abc"]}}, "neither better nor"),
        ({"gates": {"metric": "sensitivity", "at_least": 0.5}}, "figure that this job lacks"),
        ({"gates": {"metric": "corrected_mean", "at_least": 0.5}}, "from 1 to 3"),
    ],
)
def test_what_cannot_work_is_refused(settings, message):
    with pytest.raises(sm.SettingsError, match=message):
        load_settings({"design": "random", "prediction": SCALE, "label": SCALE} | settings)


def test_the_order_of_classes_is_part_of_the_fingerprint_and_the_direction_is_not():
    def fingerprint(**label):
        return load_settings({"design": "random", "label": label}).fingerprint()

    assert fingerprint(scale=[*"abc"]) != fingerprint(scale=[*"bac"])
    assert fingerprint(**SCALE) == fingerprint(**SCALE, higher_is="worse")


@pytest.mark.parametrize("average", [None, "micro", "macro", "weighted"])
@pytest.mark.parametrize("labels", [None, [10, 2]])
def test_scores_of_many_classes_are_scikit_learns(average, labels):
    rng = np.random.default_rng(0)
    both, weight = rng.choice([1, 2, 10], (2, 200), p=[0.6, 0.3, 0.1]), rng.random(200)
    given = {"labels": labels, "sample_weight": weight}
    recall = sk.recall_score(*both, average=average, **given)
    assert sm.sensitivity_score(*both, average=average, **given) == pytest.approx(recall)
    [[tn, fp], [fn, tp]] = sk.multilabel_confusion_matrix(*both, **given).transpose(1, 2, 0)
    weights, expected = {"micro": tn + fp, "weighted": tp + fn}.get(average), tn / (tn + fp)
    expected = np.average(expected, weights=weights) if average else expected
    assert sm.specificity_score(*both, average=average, **given) == pytest.approx(expected)
