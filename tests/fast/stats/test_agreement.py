import krippendorff
import numpy as np
import pytest

from spec_metrics.stats.agreement import krippendorff_alpha
from spec_metrics.stats.grouping import Grouping
from tests.support.cells import REFERENCE_VALUES


def alpha_of(votes, failures, n_items):
    columns = (np.asarray(x, dtype=float) for x in (n_items, votes, failures))
    found = krippendorff_alpha(*columns, Grouping.by(np.zeros(len(votes), dtype=int)), 0.95)
    return {"estimate": found.value[0], "lower": found.low[0], "upper": found.high[0]}


@pytest.mark.parametrize("case", [c for c in REFERENCE_VALUES if c["method"].startswith("kripp")])
def test_reference_values(case):
    found = alpha_of(*zip(*case["inputs"]["raters_positives_items"], strict=True))
    assert found == pytest.approx(case["expected"], abs=case["abs_tol"])


@pytest.mark.parametrize("seed", range(20))
def test_ragged_votes_give_the_krippendorff_packages_alpha(seed):
    rng = np.random.default_rng(seed)
    votes = rng.integers(2, 7, 60)
    failures = rng.binomial(votes, rng.beta(*rng.uniform(0.2, 3, 2), 60))
    expected = krippendorff.alpha(
        value_counts=np.column_stack([votes - failures, failures]), level_of_measurement="nominal"
    )
    found = alpha_of(votes, failures, np.ones(60))
    assert found["lower"] < found["estimate"] == pytest.approx(expected)
    assert found["estimate"] < found["upper"]


@pytest.mark.parametrize("failures", [0, 3])
def test_votes_of_one_class_have_no_alpha(failures):
    expected = {"estimate": np.nan, "lower": -1, "upper": 1}
    assert alpha_of([3], [failures], [50]) == pytest.approx(expected, nan_ok=True)


def test_votes_that_always_clash_have_limits_of_some_width():
    found = alpha_of([2], [1], [10])
    assert found["estimate"] == pytest.approx(-0.9)
    assert found["upper"] > -0.6
