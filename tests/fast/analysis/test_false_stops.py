"""How often the rules that go by chance act on clean synthetic audits. `pytest -s` prints it."""

import numpy as np
import pytest
from scipy.stats import fisher_exact

from spec_metrics.analysis.error_codes import Ends, Grade, codes_among
from spec_metrics.stats.binomial import first_is_lower
from spec_metrics.stats.effective_sizes import evidence_of_clusters

SCALES = [(1, 3), (1, 5), (1, 7), (1, 10), (0, 2), (0, 3), (0, 4), (0, 5), (0, 10), (0, 100)]
SCALES += [(-1, 1), (-2, 2), (-3, 3), (-5, 5)]


def grades_of(own, other, is_labelled, cut):
    """As `collect_grades` gives them."""
    values, places = np.unique(own, return_inverse=True)
    agrees = is_labelled & ((own < cut) == (other < cut))
    counts = (np.bincount(places, weights).astype(int) for weights in (None, is_labelled, agrees))
    return [Grade(*row) for row in zip(values, values, values < cut, *counts, strict=True)]


def codes_in_an_audit(rng, low, high, n_labels, code=None):
    """People grade a quality that leans to the good end. The judge adds a bias and noise."""
    n_rows, cut = 10 * n_labels, low + (high - low) * 0.4
    quality = rng.normal(rng.uniform(0.5, 0.85), rng.uniform(0.15, 0.35), n_rows)
    seen = quality + rng.normal(rng.uniform(-0.1, 0.1), rng.uniform(0.05, 0.3), n_rows)
    human, judge = (np.rint(low + (high - low) * x.clip(0, 1)) for x in (quality, seen))
    if code is not None:
        judge[rng.random(n_rows) < 0.05] = code
    has_label = np.arange(n_rows) < n_labels
    labels, theirs = human[has_label], judge[has_label]
    of_judge = grades_of(judge, human, has_label, cut)
    of_people = grades_of(labels, theirs, has_label[has_label], cut)
    sides = ((of_judge, labels), (of_people, judge))
    return [c for own, other in sides for c in codes_among(own, Ends(other.min(), other.max()), 1)]


@pytest.mark.long
def test_clean_grades_are_hardly_ever_taken_for_codes():
    rng = np.random.default_rng(0)
    audits = [(*scale, n) for scale in SCALES for n in (50, 200, 1000)] * 250
    stopped = [audit for audit in audits if codes_in_an_audit(rng, *audit)]
    print(f"{len(stopped)} of {len(audits)} clean audits stopped: {stopped}")
    assert len(stopped) < len(audits) / 1000


@pytest.mark.parametrize(
    ("scale", "code", "least"),
    [((1, 5), -1, 1), ((1, 5), 99, 1), ((1, 5), 0, 0.6), ((0, 10), -1, 1), ((-2, 2), -99, 1)],
)
def test_a_code_on_one_verdict_in_twenty_is_found(scale, code, least):
    rng = np.random.default_rng(0)
    share = np.mean([codes_in_an_audit(rng, *scale, 500, code) == [code] for _ in range(200)])
    print(f"{code} among {scale} was found in {share:.0%}")
    assert share >= least


def test_a_count_with_a_long_tail_is_no_code():
    rng, n_stopped = np.random.default_rng(0), 0
    for _ in range(2000):
        counts = rng.geometric(rng.uniform(0.5, 0.8), 500) - 1
        grades = grades_of(counts, counts, counts >= 0, 1)
        n_stopped += bool(codes_among(grades, Ends(np.nan, np.nan), 1))
    assert n_stopped < 2


@pytest.mark.parametrize("table", [[[1, 9], [8, 2]], [[0, 0], [3, 4]], [[40, 360], [300, 90]]])
def test_the_p_value_is_scipys(table):
    found = first_is_lower([row[0] for row in table], [sum(row) for row in table])
    assert found == pytest.approx(fisher_exact(table, alternative="less")[1], rel=1e-9)


@pytest.mark.long
def test_independent_rows_are_hardly_ever_taken_for_clusters():
    rng, evidence = np.random.default_rng(0), []
    for n_clusters, size, prevalence in np.ndindex(3, 3, 3):
        for _ in range(400):
            n = 1 + rng.poisson((1, 9, 40)[size], (15, 80, 400)[n_clusters])
            x = rng.binomial(n, (0.005, 0.05, 0.3)[prevalence])
            evidence.append(evidence_of_clusters(n, x, np.ones(len(n)))[0])
    n_found = (np.array(evidence) > np.log(1000)).sum()
    print(f"{n_found} of {len(evidence)} clean audits were clustered")
    assert n_found < len(evidence) / 1000
