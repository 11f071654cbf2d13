"""The rates that come from a formula alone, against scikit-learn on the rows that they describe."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import spec_metrics as sm
from spec_metrics.formatting import with_limits
from spec_metrics.rates import RATES
from tests.support.cells import metrics_of

NAMES = ["f1", "kappa", "mcc", "lr_positive", "lr_negative"]
# One row of each kind: tp, fn, fp, tn.
LABELS, FLAGS = [1, 1, 0, 0], [1, 0, 1, 0]
COUNTS = st.tuples(*[st.integers(1, 300)] * 4)


def by_scikit_learn(weights, labels=LABELS, flags=FLAGS):
    scores = (sk.f1_score, sk.cohen_kappa_score, sk.matthews_corrcoef, sk.class_likelihood_ratios)
    *single, ratios = (score(labels, flags, sample_weight=weights) for score in scores)
    return pytest.approx([*single, *ratios], abs=1e-9)


def values(rates):
    return [getattr(rates, name).value for name in NAMES]


@given(COUNTS)
def test_a_random_audit_is_described_as_it_stands(counts):
    tp, fn, fp, tn = counts
    assert values(sm.from_counts(tp=tp, fn=fn, fp=fp, tn=tn)) == by_scikit_learn(counts)


def test_labels_drawn_by_flag_stand_for_their_verdicts_rows():
    rates = sm.from_counts(
        tp=82, fn=2, fp=118, tn=198, n_rows=100_000, n_flagged=9700, design="by_flag"
    )
    flagged, passed = 9700 / 200, 90_300 / 200
    assert values(rates) == by_scikit_learn([82 * flagged, 2 * passed, 118 * flagged, 198 * passed])


def test_a_curated_set_is_put_in_the_proportions_of_the_traffic():
    # Of 10,000 rows 500 fail, so 400 + 570 are flagged.
    rates = sm.from_counts(
        tp=80, fn=20, fp=6, tn=94, n_rows=10_000, n_flagged=970, design="by_class"
    )
    assert values(rates) == by_scikit_learn([400, 100, 570, 8930])


def test_strata_with_quotas_of_their_own_are_weighted():
    audits = np.array([[30, 10, 20, 140], [5, 15, 10, 170]])
    cells = pd.DataFrame(audits, columns=["tp", "fn", "fp", "tn"]).assign(
        site=["a", "b"], n_flagged=[250, 1500], n_passed=[750, 18_500]
    )
    metrics, _ = metrics_of(cells, design="random", strata="site", stratified_by="site")
    expected = by_scikit_learn((audits * [[5], [100]]).ravel(), LABELS * 2, FLAGS * 2)
    assert list(metrics.loc[0, NAMES]) == expected


def test_a_tags_likelihood_ratios_are_against_the_rows_without_any_failure():
    shared = {"fp": 20, "tn": 140, "n_flagged": 500, "n_passed": 1500}
    cells = [shared | {"failure_type": "any", "tp": 30, "fn": 10}]
    cells += [shared | {"failure_type": "rude", "tp": 6, "fn": 6}]
    metrics, _ = metrics_of(cells, design="random", failure_tags="tags")
    rude = metrics.set_index("failure_type").loc["rude"]
    assert list(rude[NAMES[3:]]) == pytest.approx([0.5 / (20 / 160), 0.5 / (140 / 160)])
    assert rude["f1"] == pytest.approx(sk.f1_score(LABELS, FLAGS, sample_weight=[6, 6, 44, 144]))


def test_what_is_undefined_or_infinite_is_missing_and_keeps_its_limits():
    no_false_flag = sm.from_counts(tp=8, fn=2, fp=0, tn=90).lr_positive
    assert np.isnan([no_false_flag.value, no_false_flag.high]).all()
    assert 1 < no_false_flag.low < 90
    no_flag = sm.from_counts(tp=0, fn=10, fp=0, tn=90)
    assert (no_flag.f1.value, no_flag.kappa.value) == (0, 0)
    assert no_flag.f1.high > 0.1
    np.testing.assert_equal(tuple(no_flag.mcc), (np.nan, -1, 1))


@pytest.mark.parametrize(
    ("rate", "figures", "text"),
    [
        ("kappa", (-0.123, -0.3, 0.05), "-0.12 [-0.30, 0.05]"),
        ("f1", (0.9991, 0.99, 1), "0.99910 [0.99000, 1.00000]"),
        ("lr_positive", (np.nan, 12.5, np.nan), "n/a [12.50, inf]"),
        ("lr_positive", (np.nan, 0, np.nan), "n/a"),
        ("mcc", (np.nan, -1, 1), "n/a"),
    ],
)
def test_they_are_shown_as_plain_numbers(rate, figures, text):
    assert with_limits(dict(zip(RATES[rate].columns, figures, strict=True)), rate) == text
