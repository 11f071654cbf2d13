"""A slice of the coverage study. The truth comes from the process that made the audits."""

import numpy as np
import pandas as pd
import pytest

import spec_metrics as sm
from benchmarks.coverage.arms import arms_trial, power_trial
from benchmarks.coverage.audits import Plan
from benchmarks.coverage.changes import cause_trial
from benchmarks.coverage.clusters import AUDITS as CLUSTERED_AUDITS
from benchmarks.coverage.clusters import ClusteredWorld, audited, cluster_trial, estimated
from benchmarks.coverage.draws import moving_trial
from benchmarks.coverage.labels import alpha_trial, first_labels_trial
from benchmarks.coverage.paired_arms import AUDITS as PAIRED_AUDITS
from benchmarks.coverage.paired_arms import paired_trial
from benchmarks.coverage.real import real_worlds
from benchmarks.coverage.studies import BY_FORMULA, DESIGNS, MAIN_RATES, OTHER_RATES, trial
from benchmarks.coverage.weeks import AUDITS, week_trial
from benchmarks.coverage.worlds import following, synthetic

# With 2,000 draws a coverage of 95% is measured to about half a point.
DRAWS = 2000


def coverage(world, plan, rates=MAIN_RATES, draws=DRAWS, **settings):
    results = pd.DataFrame(trial(world, plan, draws, np.random.default_rng(3), rates, **settings))
    assert not results.zero_width.any()
    return results.set_index("rate").coverage


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    ("prevalence", "judge", "rows"), [(0.2, "fair", 10**6), (0.4, "strong", 3000)]
)
def test_with_ample_labels_intervals_are_neither_too_narrow_nor_too_wide(
    design, prevalence, judge, rows
):
    """In the small traffic, the flag rate's own error is most of the prevalence's."""
    held = coverage(
        synthetic(prevalence, judge),
        Plan(design, 1500, rows),
        MAIN_RATES + OTHER_RATES + BY_FORMULA,
    )
    assert held.min() > 0.93
    assert held[list(MAIN_RATES)].max() < (0.985 if design == "weighted" else 0.97)


@pytest.mark.parametrize("design", DESIGNS)
def test_rare_failures_and_few_labels(design):
    assert coverage(synthetic(0.01, "fair"), Plan(design, 100)).min() > 0.925


def test_compound_rates_where_the_prevalence_may_be_nil():
    held = coverage(synthetic(0.002, "weak"), Plan("by_class", 1000), ("f1", "kappa", "mcc"))
    assert held.min() > 0.93


@pytest.mark.parametrize("design", DESIGNS)
def test_a_roll_up_over_uneven_strata(design):
    held = coverage(synthetic(0.2, "fair", strata=20), Plan(design, 3000), draws=500)
    assert held.min() > 0.92


def test_a_roll_up_by_class_of_a_weak_judge():
    world = synthetic(0.002, "weak", strata=5, layout=1)
    assert coverage(world, Plan("by_class", 1000), draws=500).min() > 0.9


def test_a_model_labelled_on_anothers_flags():
    world = following(synthetic(0.05, "near-perfect"), "strong")
    assert coverage(world, Plan("by_flag", 3000)).min() > 0.93


@pytest.mark.parametrize("design", DESIGNS)
def test_auc(design):
    held = coverage(synthetic(0.2, "weak", bands=10), Plan(design, 1000), ("auc",), draws=1000)
    assert 0.93 < held["auc"] < 0.995


def test_audits_redrawn_from_real_labels(public_data):
    worlds = {judge: world for _, judge, world in real_worlds(public_data)}
    # The data sets' own confusion counts.
    assert worlds["FactCC"].truth()["sensitivity"] == pytest.approx(903 / (903 + 533))
    world = worlds["gpt4_label, unsafe compliance"]
    assert world.truth()["sensitivity"] == pytest.approx(84 / 125)
    assert coverage(world, Plan("by_flag", 400), draws=1000).min() > 0.92


@pytest.mark.parametrize("audit", AUDITS)
@pytest.mark.parametrize("week", ["daily quota, quiet weekend", "extra labels on an incident"])
def test_weeks_whose_days_are_labelled_at_different_rates(audit, week):
    results = pd.DataFrame(
        week_trial(audit, week, 0.05, "fair", 400, 500, np.random.default_rng(3))
    )
    assert results.set_index("rate").coverage["corrected_prevalence"] > 0.93


@pytest.mark.parametrize("design", DESIGNS)
def test_arms_that_the_judge_treats_differently(design):
    results = arms_trial(
        Plan(design, 500), (0.04, 0.05), "fair", True, 1000, np.random.default_rng(3)
    )
    held = pd.DataFrame(results).set_index("rate").coverage
    assert held["own labels"] > 0.93 > 0.1 > held["raw flag rates"]


@pytest.mark.parametrize("audit", PAIRED_AUDITS)
def test_paired_arms(audit):
    own, *_ = paired_trial(
        audit, (0.2, 0.3), "fair", 0.9, (500, 5000), 1000, np.random.default_rng(3)
    )
    assert 0.93 < own["coverage"] < 0.995


@pytest.mark.parametrize(
    ("event", "cause"), [("failures double", "failures"), ("the judge over-flags as much", "judge")]
)
def test_the_cause_is_right_nine_times_in_ten(event, cause):
    assert cause_trial("by_flag", 500, event, DRAWS, np.random.default_rng(3))[cause] > 0.9


def test_planned_labels_have_their_power():
    results = pd.DataFrame(power_trial("fair", 0.05, 0.01, 0.8, DRAWS, np.random.default_rng(3)))
    assert len(results) == 3
    assert results["miss"].abs().max() < 0.05


@pytest.mark.parametrize("audit", CLUSTERED_AUDITS)
def test_clusters(audit):
    world = ClusteredWorld("10", 0.3, 0.05, "fair")
    results = pd.DataFrame(cluster_trial(world, audit, 1000, 400, np.random.default_rng(3)))
    held = results.set_index("rate").coverage
    assert held["without cluster"] < 0.93 < held["corrected_prevalence"]
    assert held.drop("without cluster").min() > 0.9
    assert not results["alarms"].any()


def test_what_200_clusters_of_independent_rows_cost():
    world = ClusteredWorld("10", 0, 0.05, "fair")
    metrics = estimated(*audited(world, "whole clusters", 2000, 100, np.random.default_rng(3)))
    assert 1 < np.sqrt(metrics["design_effect"]).mean() <= 1.25


def test_planned_clusters_have_their_margin_and_results_give_their_icc_back():
    world = ClusteredWorld("10", 0.3, 0.3, "fair")
    metrics = estimated(*audited(world, "whole clusters", 1000, 30, np.random.default_rng(3)))
    margin = (metrics["corrected_prevalence_high"] - metrics["corrected_prevalence_low"]) / 2
    guesses = {"prevalence": 0.3, "sensitivity": 0.8, "specificity": 0.94}
    planned = sm.plan(**guesses, cluster_size=10, icc=0.3, budget=1000, n_rows=5000)
    random = planned.set_index("design").loc["random"]
    assert random["prevalence_half_width"] == pytest.approx(margin.mean(), rel=0.1)
    assert random["n_clusters"] == 100
    found = sm.plan(metrics.astype({"failure_type": str}), budget=1000)
    assert set(found["cluster_size"]) == {10}
    assert found["icc"].mean() == pytest.approx(0.3, abs=0.06)


@pytest.mark.parametrize(("prevalence", "votes"), [(0.4, "2"), (0.05, "2 to 6")])
def test_alpha(prevalence, votes):
    held = alpha_trial(prevalence, 0.6, votes, 200, DRAWS, np.random.default_rng(3))["coverage"]
    assert 0.93 < held < 0.995


def test_first_labels_keep_the_provisional_figure_unless_the_judge_has_drifted_far():
    steady, drifted = (
        first_labels_trial(event, labels, "by_flag", 0.1, 4000, np.random.default_rng(3))
        for event, labels in (("nothing", 10), ("false flags double", 1000))
    )
    assert steady["provisional"] > 0.9 > 0.1 > drifted["provisional"]
    assert min(steady["coverage"], drifted["coverage"]) > 0.92


def test_the_default_holds_where_under_one_error_is_expected():
    world, plan = synthetic(0.002, "near-perfect"), Plan("by_class", 200, share=0.25)
    assert coverage(world, plan).min() > 0.93 > 0.9 > coverage(world, plan, interval="wilson").min()


@pytest.mark.parametrize("sees_leader", [True, False])
def test_weights_that_another_judges_flags_set(sees_leader):
    world = following(synthetic(0.05, "near-perfect", 5), "strong")
    plan = Plan("weighted", 1000, sees_leader=sees_leader)
    results = pd.DataFrame(trial(world, plan, 1000, np.random.default_rng(3), MAIN_RATES))
    assert results["coverage"].min() > 0.93


@pytest.mark.parametrize(
    ("situation", "prevalence", "judge"),
    [
        ("judged again, far better", 0.05, "weak"),
        ("threshold raised", 0.3, "strong"),
        ("lowered, old rule named", 0.05, "near-perfect"),
        ("late rows, 1.5 times the failures", 0.05, "weak"),
        ("no verdict on failures", 0.01, "fair"),
        ("failures skipped", 0.3, "fair"),
    ],
)
def test_audits_on_which_something_moved(situation, prevalence, judge):
    rng = np.random.default_rng(3)
    results = moving_trial(situation, "by_flag", prevalence, judge, 3000, 400, rng)
    assert min(result["coverage"] for result in results) > 0.92
