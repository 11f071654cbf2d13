import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import spec_metrics as sm
from spec_metrics.rates import RATES

TEXTBOOK = {"tp": 40, "fn": 10, "fp": 57, "tn": 893}
TRAFFIC = {"n_rows": 10_000, "n_flagged": 970}


def test_the_textbook_rates():
    rates = sm.from_counts(**TEXTBOOK)
    assert rates.sensitivity == approx((0.80, 0.670, 0.888), abs=5e-4)
    assert rates.specificity == approx((0.94, 0.923, 0.953), abs=5e-4)
    assert rates.false_positive_rate == approx((0.06, 0.047, 0.077), abs=5e-4)
    assert rates.accuracy.value == approx(0.933)
    assert rates.precision.value == approx(40 / 97)
    assert rates.npv.value == approx(893 / 903)
    assert rates.youden_j.value == approx(0.74)
    assert rates.rates_status == "ok"
    assert str(rates.specificity) == "0.940 [0.923, 0.953]"


def test_precision_falls_with_prevalence():
    assert sm.precision_at([0.5, 0.2, 0.05, 0.01], 0.80, 0.94) == approx(
        [0.93, 0.77, 0.41, 0.12], abs=5e-3
    )
    assert type(sm.precision_at(prevalence=0.01, sensitivity=0.80, specificity=0.94)) is float


def test_precision_is_undefined_when_nothing_is_flagged_or_a_rate_is_undefined():
    assert np.isnan(sm.precision_at(0.05, sensitivity=[0, np.nan], specificity=[1, 0.9])).all()


def test_a_judge_that_passes_everything_is_accurate_and_useless():
    rates = sm.from_counts(tp=0, fn=50, fp=0, tn=950)
    assert (rates.accuracy.value, rates.sensitivity.value, rates.specificity.value) == (0.95, 0, 1)
    assert rates.youden_j.value == 0
    assert rates.precision == approx((np.nan, 0, 1), nan_ok=True)


@pytest.mark.parametrize("design", ["random", "by_flag", "by_class"])
def test_an_audit_in_the_traffics_proportions_corrects_alike_in_every_design(design):
    rates = sm.from_counts(**TEXTBOOK, **TRAFFIC, design=design)
    expected = {
        "flag_rate": 0.097,
        "corrected_prevalence": 0.05,
        "sensitivity": 0.8,
        "specificity": 0.94,
        "youden_j": 0.74,
        "accuracy": 0.933,
        "precision": 40 / 97,
        "npv": 893 / 903,
    }
    assert {name: getattr(rates, name).value for name in expected} == approx(expected)
    assert (rates.rates_status, rates.prevalence_status) == ("ok", "ok")
    method = "rogan_gladen" if design == "by_class" else "post_stratified"
    assert rates.prevalence_method == method


def test_oversampled_flags_are_weighted_back_to_the_traffic():
    # The textbook audit with ten times its flagged rows, where plain counts give 0.98 and 0.61.
    rates = sm.from_counts(
        tp=400, fn=10, fp=570, tn=893, n_rows=100_000, n_flagged=9_700, design="by_flag"
    )
    found = (rates.sensitivity, rates.specificity, rates.corrected_prevalence, rates.accuracy)
    assert [rate.value for rate in found] == approx([0.80, 0.94, 0.05, 0.933])


def test_oversampled_failures_do_not_inflate_precision():
    rates = sm.from_counts(tp=800, fn=200, fp=57, tn=893, **TRAFFIC, design="by_class")
    found = (rates.precision, rates.npv, rates.accuracy)
    assert [rate.value for rate in found] == approx([40 / 97, 893 / 903, 0.933])


def test_without_traffic_there_is_no_prevalence():
    rates = sm.from_counts(**TEXTBOOK)
    assert rates.corrected_prevalence == approx((np.nan, 0, 1), nan_ok=True)
    assert (rates.prevalence_status, rates.prevalence_method) == ("no_traffic", None)
    assert np.isnan(sm.from_counts(**TEXTBOOK, design="by_class").precision.value)


def test_lang_reiczigel_gives_way_where_its_limits_clip_to_a_point():
    given = {**TEXTBOOK, "n_rows": 10_000, "n_flagged": 100, "design": "by_class"}
    rates = sm.from_counts(**given, prevalence_interval="lang_reiczigel")
    assert rates.corrected_prevalence == approx((0, 0, 0.0188153), abs=1e-7)


def test_arrays_broadcast_and_agree_with_scalars():
    tp, fn = np.array([[40], [0]]), pd.Series([10, 0, 3])
    rates = sm.from_counts(tp=tp, fn=fn, fp=57, tn=893, **TRAFFIC, design="by_class")
    assert rates.rates_status.shape == (2, 3)
    for i, j in np.ndindex(2, 3):
        one = sm.from_counts(tp=tp[i, 0], fn=fn[j], fp=57, tn=893, **TRAFFIC, design="by_class")
        assert rates.prevalence_status[i, j] == one.prevalence_status
        for name in RATES:
            found = tuple(part[i, j] for part in getattr(rates, name))
            assert found == approx(getattr(one, name), nan_ok=True)


@pytest.mark.parametrize("design", ["random", "by_flag", "by_class"])
def test_empty_arrays_give_empty_arrays(design):
    rates = sm.from_counts(tp=[], fn=[], fp=[], tn=[], n_rows=[], n_flagged=[], design=design)
    assert rates.corrected_prevalence.low.shape == rates.rates_status.shape == (0,)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tp": -1}, "`tp` is -1. Give a whole number"),
        ({"fn": 1234567.5}, "`fn` is 1234567.5. Give a whole number"),
        ({"fp": [1, np.nan]}, "`fp` is nan"),
        ({"tn": np.inf}, "`tn` is inf"),
        ({"tn": 10**400}, "`tn` is 1000.*Give numbers"),
        ({"tp": None}, "`tp` is None. Give numbers"),
        ({"tp": "forty"}, "`tp` is 'forty'. Give numbers"),
        ({"tp": [1, 2], "fn": [1, 2, 3]}, r"shapes differ: `tp` \(2,\), `fn` \(3,\)"),
        ({"n_rows": 10_000}, "both `n_rows` and `n_flagged`"),
        (TRAFFIC, "`design` is missing.*by_flag"),
        ({"design": "stratified"}, "`design` is 'stratified'.*by_class"),
        ({"design": "by_flag"}, "Give `n_rows` and `n_flagged`"),
        ({**TRAFFIC, "design": "weighted"}, "counts carry no weights"),
        ({"n_rows": 970, "n_flagged": 10_000, "design": "random"}, "more than `n_rows`"),
        ({"n_rows": 10_000, "n_flagged": 0.097, "design": "by_class"}, "flag rate times `n_rows`"),
        ({"n_rows": 10_000, "n_flagged": 96, "design": "by_flag"}, "tp \\+ fp cannot exceed"),
        ({"confidence": 95}, "`confidence` is 95"),
        ({"interval": "wald"}, "`interval` is 'wald'.*'wilson'"),
        ({"prevalence_interval": "lang_reiczigel"}, "only under `design: by_class`"),
    ],
)
def test_bad_counts_are_refused(change, message):
    with pytest.raises(sm.SpecMetricsError, match=message):
        sm.from_counts(**TEXTBOOK | change)


@pytest.mark.parametrize(
    ("rates", "message"),
    [
        ((5, 0.8, 0.94), "`prevalence` is 5. .*0.05 for 5%"),
        ((0.05, -0.1, 0.94), "`sensitivity` is -0.1"),
        ((0.05, 0.8, "94%"), "`specificity` is '94%'"),
        ((None, 0.8, 0.94), "`prevalence` is None"),
    ],
)
def test_bad_rates_are_refused(rates, message):
    with pytest.raises(sm.InputError, match=message):
        sm.precision_at(*rates)


def test_rates_need_no_spark():
    program = (
        "import sys, spec_metrics as sm; sm.from_counts(tp=40, fn=10, fp=57, tn=893);"
        "sm.specificity_score([0], [0]); print({'pyspark', 'py4j', 'delta'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "set()"


def test_a_judge_worse_than_chance_has_an_unclipped_value_but_no_estimate():
    rates = sm.from_counts(
        tp=20, fn=80, fp=40, tn=60, n_rows=1000, n_flagged=350, design="by_class"
    )
    assert rates.corrected_prevalence_unclipped == approx((0.35 - 0.4) / (0.2 - 0.4))
    assert rates.corrected_prevalence == approx((np.nan, 0, 1), nan_ok=True)


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((0.0002, 0.00011, 0.00034), "0.00020 [0.00011, 0.00034]"),
        ((0, 0, 0.0004), "0.00000 [0.00000, 0.00040]"),
        ((0.9998, 0.9991, 1), "0.99980 [0.99910, 1.00000]"),
        ((0.05, 0.0271, 0.0732), "0.050 [0.027, 0.073]"),
    ],
)
def test_a_rare_rate_does_not_print_as_none(numbers, text):
    assert str(sm.Estimate(*numbers)) == text


def test_counts_in_scikit_learns_order_are_refused():
    with pytest.raises(TypeError, match="positional"):
        sm.from_counts(*[893, 57, 10, 40])
