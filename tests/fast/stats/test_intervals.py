"""Properties of one group's intervals, and independent implementations of their limits."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx
from scipy import special, stats
from statsmodels.stats.proportion import proportion_confint

import spec_metrics as sm
from spec_metrics.rates import RATES
from spec_metrics.stats.binomial import Proportion, binomial_interval, two_sided_tail
from spec_metrics.stats.interval import lowest_ratio
from tests.support import cells

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

COUNT = st.integers(0, 12) | st.integers(0, 10**6)
CONFIDENCE = st.sampled_from([0.5, 0.8, 0.95, 0.99, 0.999999])
DESIGNS = ["random", "by_flag", "by_class"]


def with_traffic(tp, fn, fp, tn, more_flagged, more_passed, **options):
    flagged = tp + fp + more_flagged
    rows = flagged + fn + tn + more_passed
    return sm.from_counts(tp=tp, fn=fn, fp=fp, tn=tn, n_rows=rows, n_flagged=flagged, **options)


def assert_sound(rates):
    for name in RATES.keys() - {"auc"}:
        cells.assert_sound(name, *getattr(rates, name))


@settings(max_examples=40)
@given(COUNT, COUNT.filter(bool), CONFIDENCE)
def test_wilson_and_exact_limits_are_those_of_statsmodels_and_scipy(x, rest, confidence):
    def ours(method):
        return sm.from_counts(
            tp=x, fn=rest, fp=0, tn=0, interval=method, confidence=confidence
        ).sensitivity[1:]

    assert ours("wilson") == approx(proportion_confint(x, x + rest, 1 - confidence, "wilson"))
    exact = stats.binomtest(x, x + rest).proportion_ci(confidence)
    assert ours("exact") == approx(tuple(exact), abs=1e-10)


@given(st.floats(0.05, 1e6), st.floats(0, 1e9), CONFIDENCE)
def test_the_midp_limit_solves_its_equation_for_fractional_counts(x, rest, confidence):
    counts = Proportion(np.array([x]), np.array([x + rest]))
    t = binomial_interval(counts, "midp", confidence).low[0]

    def excess(t):
        beyond = special.betainc(x + 1, rest, min(t, 1)) if rest > 1e-12 else 0
        return (special.betainc(x, rest + 1, min(t, 1)) + beyond) / 2 - (1 - confidence) / 2

    # A limit on the wrong side of the estimate is moved to it.
    assert excess(t * (1 - 1e-7)) < 0
    assert excess(t * (1 + 1e-7)) > 0 or t == counts.value[0]


@given(*[st.floats(0.01, 1)] * 5)
def test_lowest_ratio_is_the_first_point_within_the_margin(t, bottom, fixed, at_one, at_zero):
    top, errors = t * bottom, np.array([fixed, at_one, at_zero]) / 4
    grid = np.linspace(0, 1, 2001)
    margin = np.sqrt(errors**2 @ [grid**0, grid**2, (1 - grid) ** 2])
    first = grid[np.argmax(top - grid * bottom <= margin)]
    assert lowest_ratio(np.array(top), np.array(bottom), *errors) == approx(first, abs=6e-4)


@given(st.integers(0, 60), st.integers(0, 60), st.floats(0.01, 0.99))
def test_the_tail_of_a_draw_is_twice_the_binomial_tail(x, rest, chance):
    n = x + rest
    tail = stats.binom.sf(x - 1, n, chance) if x > n * chance else stats.binom.cdf(x, n, chance)
    expected = min(1, 2 * tail) if abs(x - n * chance) >= 1 else 1
    assert two_sided_tail(*np.array([[x], [n], [n * chance]]))[0] == approx(expected)


@pytest.mark.parametrize(
    "options",
    [
        *({"design": d, "confidence": c} for d, c in product(DESIGNS, [0.5, 0.95, 0.999999])),
        *({"design": d, "interval": "exact"} for d in DESIGNS),
        {"design": "by_class", "prevalence_interval": "lang_reiczigel"},
    ],
    ids=str,
)
def test_every_corner_has_limits_of_some_width_around_its_estimate(options):
    counts = np.array(list(product([0, 1, 7, 10**5], repeat=6))).T
    assert_sound(with_traffic(*counts, **options))


@given(st.tuples(*[COUNT] * 4), st.tuples(*[st.integers(0, 10**11)] * 2), st.sampled_from(DESIGNS))
def test_any_counts_have_limits_of_some_width_around_their_estimate(audit, more, design):
    assert_sound(with_traffic(*audit, *more, design=design))


@pytest.mark.parametrize("design", DESIGNS)
def test_swapping_the_classes_mirrors_every_rate(design):
    tp, fn, fp, tn, flagged, passed = np.array(list(product([0, 1, 7, 300], repeat=6))).T
    if design == "by_flag":
        # Begg-Greenes' limits put the flag rate's error on one side, so they mirror only
        # where that error is slight.
        flagged, passed = (flagged + 1) * 10**9, (passed + 1) * 10**9
    rates = with_traffic(tp, fn, fp, tn, flagged, passed, design=design)
    swapped = with_traffic(tn, fp, fn, tp, passed, flagged, design=design)
    mirrors = {"sensitivity": "specificity", "precision": "npv"}
    for name in ("sensitivity", "precision", "accuracy", "youden_j"):
        mirror = getattr(swapped, mirrors.get(name, name))
        assert_allclose(getattr(rates, name), mirror, atol=1e-4, err_msg=name)
    value, low, high = swapped.corrected_prevalence
    assert_allclose(rates.corrected_prevalence, (1 - value, 1 - high, 1 - low), atol=1e-7)
    assert list(rates.prevalence_status) == list(swapped.prevalence_status)


@settings(max_examples=50)
@given(st.tuples(*[COUNT] * 6), st.sampled_from(DESIGNS))
def test_more_confidence_never_narrows_an_interval(counts, design):
    narrow, wide = (with_traffic(*counts, design=design, confidence=c) for c in (0.9, 0.99))
    for name in RATES.keys() - {"auc"}:
        assert getattr(wide, name).low <= getattr(narrow, name).low + 1e-9, name
        assert not getattr(wide, name).high < getattr(narrow, name).high - 1e-9, name


@settings(max_examples=50)
@given(st.tuples(*[st.integers(1, 500)] * 6))
def test_the_prevalence_by_flag_is_rogan_gladens_on_the_weighted_rates(counts):
    rates = with_traffic(*counts, design="by_flag")
    flag_rate, f = rates.flag_rate.value, rates.false_positive_rate.value
    assert rates.corrected_prevalence.value * rates.youden_j.value == approx(flag_rate - f)


@pytest.mark.parametrize(
    ("x", "n", "limits"),
    [
        (1, 50, (0.000506, 0.104954)),
        (3, 50, (0.012549, 0.162171)),
        (4, 50, (0.031550, 0.188382)),
        (198, 200, (0.964278, 0.998787)),
    ],
)
def test_worked_values_of_the_default_interval(x, n, limits):
    assert sm.from_counts(tp=x, fn=n - x, fp=0, tn=0).sensitivity[1:] == approx(limits, abs=1e-6)


@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.9999])
@pytest.mark.parametrize("n", [1, 3, 6, 50])
def test_guarded_limits_are_wilsons_but_on_one_to_three_rows(n, confidence):
    x = np.arange(n + 1.0)
    wilson, exact = (proportion_confint(x, n, 1 - confidence, m) for m in ("wilson", "beta"))
    found = binomial_interval(Proportion(x, np.full(n + 1, n)), "guarded", confidence)
    assert found.low == approx(np.where(x <= 3, np.fmin(wilson[0], exact[0]), wilson[0]))
    assert found.high == approx(np.where(n - x <= 3, np.fmax(wilson[1], exact[1]), wilson[1]))


@pytest.mark.parametrize("n", [0.7, 3.5, 7.2, 50])
def test_guarded_limits_rise_with_a_fractional_count_and_never_jump(n):
    x = np.linspace(0, n, 20_001)
    found = binomial_interval(Proportion(x, np.full(len(x), n)), "guarded", 0.95)
    for steps in (np.diff(found.low), np.diff(found.high)):
        assert 0 <= steps.min() <= steps.max() < 1e-3
