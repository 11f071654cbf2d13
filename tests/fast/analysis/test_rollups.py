"""Weights, and groups made of several sampling cells."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx

import spec_metrics as sm
from spec_metrics.rates import RATES
from spec_metrics.tables.daily import CONFUSION, REPORTED
from tests.support.cells import assert_sound, metrics_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

DESIGNS = ["random", "by_flag", "by_class", "weighted"]
MEASURED = [name for name in RATES if name != "auc"]
STRATA = {"strata": ["language", "product"]}
SEEDS = st.integers(0, 2**32)
# A smaller seed is no simpler a case, so there is nothing to shrink.
few = settings(max_examples=4, phases=[Phase.generate])


def ends(*rates):
    return [rate + end for rate in rates for end in ("", "_low", "_high")]


def uneven_cells(seed, least=0):
    """Sixty judges in six strata, with many counts at `least`."""
    rng = np.random.default_rng(seed)
    keys = {"model": map(str, range(60)), "language": ["de", "en", None], "product": ["x", "y"]}
    cells = pd.MultiIndex.from_product(keys.values(), names=keys).to_frame(index=False)
    for name in CONFUSION:
        cells[name] = least + rng.choice([0, 0, 0, 1, 4, 60], len(cells))
    cells["n_flagged"] = cells.tp + cells.fp + rng.choice([0, 3, 900, 10**7], len(cells))
    cells["n_passed"] = cells.fn + cells.tn + rng.choice([0, 3, 900, 10**7], len(cells))
    return cells.replace({np.nan: None})


def weighing(cells, flagged, passed):
    weights = {"tp": flagged, "fp": flagged, "fn": passed, "tn": passed}
    return cells.assign(
        **{f"{name}_weight": cells[name] * w for name, w in weights.items()},
        **{f"{name}_weight_squared": cells[name] * w**2 for name, w in weights.items()},
    )


def by_traffic(cells):
    return weighing(
        cells,
        cells.n_flagged / (cells.tp + cells.fp).clip(lower=1),
        cells.n_passed / (cells.fn + cells.tn).clip(lower=1),
    )


def total(cells, design, **options):
    options = {"strata": "language", "stratified_by": "language", **options}
    return metrics_of(cells, design=design, **options)[0].set_index("stratum_by").loc["total"]


@pytest.mark.parametrize("design", DESIGNS)
@few
@given(SEEDS, st.sampled_from([[], ["language"], ["language", "product"]]))
def test_every_level_adds_up_and_has_sound_limits(design, seed, stratified_by):
    cells = by_traffic(uneven_cells(seed))
    metrics, _ = metrics_of(cells, design=design, stratified_by=stratified_by, **STRATA)
    sums = metrics.groupby(["stratum_by", "model"])[[sum_.name for sum_ in REPORTED]].sum()
    for level in ("total", "language", "product", "language,product"):
        counts = ["n_flagged", *CONFUSION]
        assert sums.loc[level][counts].equals(cells.groupby("model")[counts].sum())
    for name in MEASURED:
        assert_sound(name, *metrics[ends(name)].to_numpy().T)
    unexplained = metrics.query("rates_status == 'ok' and n_rows > 0")
    assert unexplained[["sensitivity", "specificity"]].notna().all(axis=None)
    assert metrics.query("prevalence_status == 'ok'").corrected_prevalence.notna().all()


@pytest.mark.parametrize("design", ["by_flag", "weighted"])
@few
@given(SEEDS)
def test_the_failures_of_the_strata_add_up_to_the_totals(design, seed):
    cells = by_traffic(uneven_cells(seed, least=1))
    metrics, _ = metrics_of(cells, design=design, stratified_by=STRATA["strata"], **STRATA)
    metrics["failures"] = metrics.corrected_prevalence * metrics.n_rows
    metrics["caught"] = metrics.failures * metrics.sensitivity
    caught = cells.n_flagged * cells.tp / (cells.tp + cells.fp)
    missed = cells.n_passed * cells.fn / (cells.fn + cells.tn)
    expected = pd.DataFrame({"failures": caught + missed, "caught": caught}).groupby(cells.model)
    for _, level in metrics.groupby("stratum_by"):
        assert_allclose(level.groupby("model")[["failures", "caught"]].sum(), expected.sum())


@pytest.mark.parametrize("design", ["random", "by_flag", "by_class"])
@few
@given(SEEDS)
def test_a_single_sampling_cell_is_its_plain_counts(design, seed):
    metrics, _ = metrics_of(
        uneven_cells(seed), design=design, stratified_by=STRATA["strata"], **STRATA
    )
    rows = metrics.query("stratum_by == 'language,product'")
    plain = sm.from_counts(**rows[[*CONFUSION, "n_rows", "n_flagged"]], design=design)
    for name in MEASURED:
        assert_allclose(rows[ends(name)].T, getattr(plain, name), atol=1e-7, err_msg=name)


@few
@given(SEEDS, st.floats(1e-3, 1e6))
def test_equal_weights_are_no_weights(seed, weight):
    cells = uneven_cells(seed)
    weighted, _ = metrics_of(weighing(cells, weight, weight), design="weighted", **STRATA)
    plain, _ = metrics_of(cells, design="by_flag", **STRATA)
    assert_allclose(weighted[ends(*MEASURED)], plain[ends(*MEASURED)], atol=1e-7)


@few
@given(SEEDS, st.floats(1e-6, 1e6))
def test_scaling_the_weights_changes_nothing(seed, factor):
    cells = uneven_cells(seed)
    flagged, passed = np.random.default_rng(seed).lognormal(3, 2, (2, len(cells)))
    before, after = (
        metrics_of(weighing(cells, flagged * k, passed * k), design="weighted", **STRATA)[0]
        for k in (1, factor)
    )
    # A ratio of two rates that are all but 0 would magnify their last digits.
    bounded = ends(*(name for name in MEASURED if RATES[name].highest == 1))
    assert_allclose(before[bounded], after[bounded], atol=1e-7)


@pytest.mark.parametrize("design", DESIGNS)
@few
@given(SEEDS)
def test_swapping_the_classes_mirrors_a_roll_up(design, seed):
    cells = uneven_cells(seed)
    pairs = {"tp": "tn", "fn": "fp", "n_flagged": "n_passed"}
    mirrored = cells.rename(columns=pairs | {b: a for a, b in pairs.items()})
    ours, theirs = (
        metrics_of(by_traffic(c), design=design, stratified_by="language", **STRATA)[0]
        for c in (cells, mirrored)
    )
    exact = 3 if design in ("random", "by_class") else 1  # Begg-Greenes' limits lean to one side.
    assert_allclose(
        ours[ends("sensitivity")[:exact]], theirs[ends("specificity")[:exact]], atol=1e-7
    )
    value, low, high = ends("corrected_prevalence")
    assert_allclose(ours[[value, low, high]], 1 - theirs[[value, high, low]], atol=1e-7)


ENGLISH = {"language": "en", "n_flagged": 9_000, "n_passed": 81_000}
GERMAN = {"language": "de", "n_flagged": 5_000, "n_passed": 5_000}
ENGLISH_AUDIT = {"tp": 8, "fn": 2, "fp": 2, "tn": 88}


def test_equal_quotas_are_weighted_back_to_the_strata():
    german_audit = {"tp": 30, "fn": 30, "fp": 20, "tn": 20}
    row = total([ENGLISH | ENGLISH_AUDIT, GERMAN | german_audit], "random")
    assert row.corrected_prevalence == approx(0.9 * 0.1 + 0.1 * 0.6)
    assert row.sensitivity == approx((7_200 + 3_000) / (9_000 + 6_000))
    assert row.accuracy == approx(0.9 * 0.96 + 0.1 * 0.5)
    assert (row.tp, row.n_labelled, row.prevalence_status) == (38, 200, "ok")


@pytest.mark.parametrize("design", DESIGNS)
def test_a_stratum_without_labels_borrows_nothing(design):
    cells = by_traffic(pd.DataFrame([ENGLISH | ENGLISH_AUDIT, GERMAN]).fillna(0))
    row, alone = total(cells, design), total(cells[:1], design)
    value, low, high = alone[ends("corrected_prevalence")]
    assert list(row[ends("corrected_prevalence")]) == approx([value, 0.9 * low, 0.9 * high + 0.1])
    assert list(row[ends("sensitivity")]) == approx(list(alone[ends("sensitivity")]))
    assert (row.unaudited_share, row.flag_rate) == approx((0.1, 0.14))
    assert row.rates_status == row.prevalence_status == "partly_audited"


def test_by_class_a_stratum_with_one_class_counts_as_unaudited():
    row = total([ENGLISH | ENGLISH_AUDIT, GERMAN | {"tp": 1, "fn": 9}], "by_class")
    assert (row.corrected_prevalence, row.unaudited_share) == approx((0.1, 0.1))
    assert row.prevalence_status == "partly_audited"


def test_by_flag_a_stratum_labelled_on_one_verdict_may_hide_any_number_of_misses():
    english = {name: 50 * count for name, count in ENGLISH_AUDIT.items()}
    row = total([ENGLISH | english, GERMAN | {"tp": 400, "fp": 100}], "by_flag")
    caught, missed = 7_200 + 4_000, 1_800
    for german_misses in (0, 5_000):
        failures = caught + missed + german_misses
        assert row.sensitivity_low < caught / failures < row.sensitivity_high
        assert row.corrected_prevalence_low < failures / 100_000 < row.corrected_prevalence_high
    assert (row.unaudited_share, row.rates_status) == (approx(0.05), "partly_audited")


def test_by_class_the_limits_allow_for_failures_spread_otherwise_than_guessed():
    # Both flag rates equal the false-positive rate, so the few failures may all be in either.
    traffic = {"n_flagged": 10_000, "n_passed": 90_000, "fp": 100, "tn": 900}
    english, german = (
        {"language": "en", "tp": 900, "fn": 100},
        {"language": "de", "tp": 500, "fn": 500},
    )
    row = total([traffic | english, traffic | german], "by_class")
    assert row.sensitivity == approx(0.7)
    assert row.sensitivity_low < 0.5 and row.sensitivity_high > 0.9
    assert row.specificity_high - row.specificity_low < 0.03


@pytest.mark.parametrize("design", ["random", "by_class"])
def test_labels_of_a_stratum_without_traffic_give_its_rates_and_no_others(design):
    cells = [ENGLISH | ENGLISH_AUDIT, {"language": "de", "tp": 1, "fn": 9, "fp": 5, "tn": 5}]
    metrics, _ = metrics_of(cells, design=design, strata="language", stratified_by="language")
    found = dict(zip(metrics.language, metrics.sensitivity, strict=True))
    assert found == approx({None: 0.8, "en": 0.8, "de": 0.1})
    assert set(metrics.rates_status) == {"ok"}


def test_a_follower_takes_the_weights_of_the_model_whose_flags_drew_the_labels():
    # Of the leader's 1,000 flags 100 are labelled, and of its 9,000 passes 100: weights 10 and 90.
    leader = {"n_flagged": 1_000, "n_passed": 9_000, "tp": 60, "fp": 40, "fn": 2, "tn": 98}
    follower = {"n_flagged": 1_040, "n_passed": 8_960, "tp": 51, "fp": 15, "fn": 11, "tn": 123}
    drawn = {"tp": 50, "fp": 10, "fn": 10, "tn": 30}
    follower |= {f"{name}_drawn_flagged": count for name, count in drawn.items()}
    leader |= {"tp_drawn_flagged": 60, "fp_drawn_flagged": 40}
    cells = [leader | {"model": "leader"}, follower | {"model": "follower"}]
    metrics, warnings = metrics_of(cells, design="by_flag", flagged_by="leader")
    row = metrics.set_index("model").loc["follower"]
    caught, missed = 1_040 * 590 / (590 + 550), 8_960 * 190 / (190 + 8_670)
    assert row.corrected_prevalence == approx((caught + missed) / 10_000)
    assert (row.sensitivity, warnings) == (approx(caught / (caught + missed)), [])


def test_a_followers_limits_allow_for_flags_that_no_label_happened_to_reach():
    # A third of the follower's flags are on items that the leader passed, one label to 1,980.
    audit = {"tp": 100, "tn": 100, "tp_drawn_flagged": 100}
    leader = {"model": "leader", "n_flagged": 2_000, "n_passed": 198_000}
    follower = {"model": "follower", "n_flagged": 3_000, "n_passed": 197_000}
    metrics, _ = metrics_of(
        [leader | audit, follower | audit], design="by_flag", flagged_by="leader"
    )
    rows = metrics.set_index("model")
    assert rows.precision_low["follower"] < 2 / 3 and rows.precision_low["leader"] > 0.96
    assert rows.corrected_prevalence_low["follower"] < 0.01
    assert rows.specificity_low["follower"] < 197 / 198
