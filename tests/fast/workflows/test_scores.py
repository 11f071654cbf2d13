import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics
from sklearn.dummy import DummyClassifier

import spec_metrics as sm

ROWS = st.lists(st.tuples(st.booleans(), st.booleans(), st.floats(0.01, 100)), min_size=1)


@settings(max_examples=50)
@given(ROWS, st.sampled_from([(0, 1), (False, True), ("pass", "fail"), (1, -1)]), st.booleans())
def test_scores_are_scikit_learns_recall_of_each_class(rows, classes, weighted):
    actual, predicted = ([classes[row[i]] for row in rows] for i in (0, 1))
    weight = [row[2] for row in rows] if weighted else None
    expected = metrics.recall_score(
        actual, predicted, labels=classes, average=None, sample_weight=weight, zero_division=np.nan
    )
    found = [
        score(actual, predicted, pos_label=classes[1], sample_weight=weight)
        for score in (sm.specificity_score, sm.sensitivity_score)
    ]
    assert found == approx(list(expected), nan_ok=True)


@settings(max_examples=30)
@given(ROWS)
def test_rates_from_counts_are_scikit_learns(rows):
    actual, predicted, _ = zip(*rows, strict=True)
    tn, fp, fn, tp = metrics.confusion_matrix(actual, predicted, labels=[False, True]).ravel()
    precision, recall, _, _ = metrics.precision_recall_fscore_support(
        actual, predicted, labels=[False, True], zero_division=np.nan
    )
    rates = sm.from_counts(tp=tp, fn=fn, fp=fp, tn=tn)
    found = [rates.npv, rates.precision, rates.specificity, rates.sensitivity, rates.accuracy]
    expected = [*precision, *recall, metrics.accuracy_score(actual, predicted)]
    assert [rate.value for rate in found] == approx(expected, nan_ok=True)


def test_a_score_works_as_a_scorer():
    features, labels = np.zeros((4, 1)), ["pass", "pass", "pass", "fail"]
    passes_all = DummyClassifier().fit(features, labels)
    for score, expected in ((sm.specificity_score, 1), (sm.sensitivity_score, 0)):
        scorer = metrics.make_scorer(score, pos_label="fail")
        assert scorer(passes_all, features, labels) == expected


@pytest.mark.parametrize(
    "actual",
    [
        np.array([0, 0, 0, 1], dtype="float32"),
        pd.Series([False, False, False, True], dtype="boolean", index=[9, 8, 7, 6]),
        pd.Series([0, 0, 0, 1], dtype="category"),
        pd.DataFrame({"label": [0, 0, 0, 1]}),
    ],
)
def test_containers_and_types_do_not_matter(actual):
    assert sm.specificity_score(actual, [0, 0, 1, 1]) == approx(2 / 3)


def test_a_score_without_rows_of_its_class_is_undefined():
    assert np.isnan(sm.sensitivity_score([0, 0], [0, 0]))
    assert np.isnan(sm.specificity_score([], []))


@pytest.mark.parametrize(
    ("actual", "predicted", "options", "message"),
    [
        ([0, 1], [0], {}, "`y_true` has 2 entries and `y_pred` 1"),
        (1, 1, {}, "`y_true` has shape"),
        ([0, 1], [[0.2, 0.8], [0.6, 0.4]], {}, r"`y_pred` has shape \(2, 2\)"),
        ([[0], [0, 1]], [0, 1], {}, "`y_true` holds lists"),
        ([0, None], [0, 1], {}, "`y_true` is missing in 1 row\\."),
        ([0, 1], [np.nan, pd.NA], {}, "`y_pred` is missing in 2 rows"),
        ([0, 1, 2], [0, 1, 1], {}, "hold 0, 1, 2. Reduce them to two classes"),
        ([1, 1], [0.7, 0.7], {}, "Turn scores into classes"),
        ([1, 1], ["1", "1"], {}, "as text or as numbers"),
        (["pass", "fail"], ["pass", "pass"], {}, "`pos_label` is 1, but the classes are 'fail'"),
        (["fail"], ["fail"], {}, "`pos_label` is 1"),
        (["pass", "fail"], ["pass", "pass"], {"pos_label": "Fail"}, "`pos_label` is 'Fail'"),
        ([0, 1], [0, 1], {"sample_weight": [1, -2]}, "`sample_weight` is -2"),
        ([0, 1], [0, 1], {"sample_weight": [1, np.nan]}, "`sample_weight` is nan"),
        ([0, 1], [0, 1], {"sample_weight": [1, 1, 1]}, "3 entries for 2 rows"),
    ],
)
def test_bad_classes_are_refused(actual, predicted, options, message):
    with pytest.raises(sm.InputError, match=message):
        sm.sensitivity_score(actual, predicted, **options)
