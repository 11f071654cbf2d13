import datetime as dt
import json

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.power import NormalIndPower
from statsmodels.stats.proportion import proportion_confint, proportion_effectsize
from typer.testing import CliRunner

import spec_metrics as sm
from spec_metrics.cli.main import app
from tests.support.decision_cases import evaluated, scored_traffic

JUDGE = {"prevalence": 0.05, "sensitivity": 0.80, "specificity": 0.94}
TRAFFIC = {"n_rows": 1_000_000, "n_flagged": 97_000}
# Flagged failures, missed failures, false flags and the rest.
CHANCES = np.array([0.04, 0.01, 0.057, 0.893])
N_AUDITS = 4000


def planned(**goal):
    return sm.plan(**JUDGE, **goal).set_index("design")


def simulated(design, plan):
    rng = np.random.default_rng(0)
    counts = rng.multinomial(plan["n_labels"], CHANCES, N_AUDITS).T
    if design == "by_flag":
        sizes = plan["n_flagged"], plan["n_passed"]
        tp, fn = rng.binomial(sizes, [0.04 / 0.097, 0.01 / 0.903], (N_AUDITS, 2)).T
        counts = tp, fn, sizes[0] - tp, sizes[1] - fn
    if design == "by_class":
        sizes = plan["n_positives"], plan["n_negatives"]
        tp, fp = rng.binomial(sizes, [0.80, 0.06], (N_AUDITS, 2)).T
        counts = tp, sizes[0] - tp, fp, sizes[1] - fp
    tp, fn, fp, tn = counts
    return sm.from_counts(tp=tp, fn=fn, fp=fp, tn=tn, **TRAFFIC, design=design)


def half_width(estimate):
    return np.mean(estimate.high - estimate.low) / 2


def test_550_labels_by_flag_are_worth_1000_random_ones():
    failures = np.random.default_rng(0).binomial(1000, 0.05, N_AUDITS)
    low, high = proportion_confint(failures, 1000, method="wilson")
    plain = np.mean(high - low) / 2
    plan = planned(half_width=plain).loc["by_flag"]
    prevalence = simulated("by_flag", plan).corrected_prevalence
    assert plan["n_labels"] <= 550
    assert half_width(prevalence) <= plain
    assert np.mean((prevalence.low <= 0.05) & (prevalence.high >= 0.05)) > 0.94


@pytest.mark.parametrize("design", ["random", "by_flag", "by_class"])
@pytest.mark.parametrize(
    ("metric", "wanted"), [("prevalence", 0.01), ("sensitivity", 0.08), ("specificity", 0.005)]
)
def test_planned_audits_come_out_as_narrow_as_promised(design, metric, wanted):
    plan = planned(metric=metric, half_width=wanted).loc[design]
    rates = simulated(design, plan)
    found = rates.corrected_prevalence if metric == "prevalence" else getattr(rates, metric)
    assert half_width(found) == pytest.approx(wanted, rel=0.07)


def test_with_no_judge_it_is_the_least_n_for_wilson():
    n = planned(half_width=0.01).loc["no_judge", "n_labels"]
    fewer, enough = (np.ptp(proportion_confint(0.05 * m, m, method="wilson")) for m in (n - 1, n))
    assert enough <= 0.02 < fewer


def test_a_budget_buys_the_width_that_needs_it():
    needed = planned(half_width=0.01)
    for design, row in needed.iterrows():
        bought = planned(budget=row["n_labels"]).loc[design]
        assert bought["prevalence_half_width"] == row["prevalence_half_width"] <= 0.01


def test_small_traffic_limits_the_plan():
    plans = planned(half_width=0.02, metric="sensitivity", n_rows=2000)
    assert list(plans["status"]) == ["needs_judge", *["unreachable"] * 3]
    assert plans["n_labels"].isna().all()
    assert planned(budget=1500, n_rows=2000).loc["by_flag", "n_flagged"] == 194


@pytest.mark.parametrize("rates", [(1, 1), (0.5, 0.5), (0.2, 0.3), (1, 0.9)])
@pytest.mark.parametrize("budget", [2, 500])
def test_odd_judges_still_get_a_plan(rates, budget):
    plans = sm.plan(prevalence=0.1, sensitivity=rates[0], specificity=rates[1], budget=budget)
    assert plans["prevalence_half_width"].between(0, 0.5, inclusive="right").all()


def test_results_give_the_rates_and_guesses_override_them():
    rows = scored_traffic(3000)
    result = evaluated(rows)
    rates = {
        "prevalence": rows["truth"].mean(),
        "sensitivity": rows["flag"][rows["truth"]].mean(),
        "specificity": 1 - rows["flag"][~rows["truth"]].mean(),
    }
    for given in ({}, {"prevalence": 0.01}):
        expected = sm.plan(**rates | given, half_width=0.005)
        found = sm.plan(result, **given, half_width=0.005)
        pd.testing.assert_frame_equal(found[expected.columns], expected)


def test_a_thinly_labelled_last_day_is_not_planned_from():
    rows = scored_traffic(3000)
    rows["day"] = [dt.date(2026, 3, 1 + item % 3) for item in rows["item"]]
    rows.loc[(rows["item"] % 3 == 2) & (rows["item"] > 200), "label"] = np.nan
    plans = sm.plan(evaluated(rows, date="day").metrics, budget=100)
    assert set(plans["period_end"]) == {dt.date(2026, 3, 2)}


def test_an_audit_that_saw_no_miss_does_not_plan_for_a_perfect_judge():
    rows = scored_traffic(300)
    plans = sm.plan(evaluated(rows[rows["flag"] | ~rows["truth"]]), budget=100)
    assert 0.9 < plans["sensitivity"][0] < 1


def test_results_without_labels_say_so():
    plans = sm.plan(evaluated(scored_traffic(50).assign(label=np.nan)), budget=100)
    assert set(plans["status"]) == {"no_rates"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (JUDGE, "either `half_width`"),
        (JUDGE | {"half_width": 0.01, "budget": 5}, "either `half_width`"),
        (JUDGE | {"half_width": 2}, "`half_width` is 2"),
        (JUDGE | {"half_width": float("nan")}, "`half_width` is nan"),
        (JUDGE | {"budget": 50, "prevalence": 5}, "`prevalence` is 5"),
        (JUDGE | {"budget": 50, "n_rows": 10}, "more than `n_rows`"),
        (JUDGE | {"budget": 50, "metric": "auc"}, "`metric` is 'auc'"),
        (JUDGE | {"budget": 50, "sensitivity": 0, "specificity": 1}, "one verdict"),
        ({"budget": 50, "prevalence": 0.1}, "'sensitivity', 'specificity'"),
        ({"budget": 50, "results": 0.05}, "`results` is 0.05"),
    ],
)
def test_unclear_questions_are_refused(arguments, message):
    with pytest.raises(sm.SettingsError, match=message):
        sm.plan(**arguments)


def test_command_line():
    command = ["plan", *(f"--{name}={rate}" for name, rate in JUDGE.items()), "--half-width=0.01"]
    plan = planned(half_width=0.01).loc["by_flag"]
    text = CliRunner().invoke(app, command).stdout
    assert f"{plan['n_flagged']} flagged" in text
    assert max(map(len, text.splitlines())) <= 100
    records = json.loads(CliRunner().invoke(app, [*command, "--format=json"]).stdout)
    assert records[2]["n_labels"] == plan["n_labels"]
    assert records[0]["n_flagged"] is None
    assert CliRunner().invoke(app, command[:-1]).exit_code == 2


JUDGE_AT_5 = {"prevalence": 0.05, "sensitivity": 0.8, "specificity": 0.94}


@pytest.mark.parametrize("fall", [0.01, -0.02])
def test_without_a_judge_a_difference_needs_the_labels_of_the_textbook(fall):
    effect = proportion_effectsize(0.05, 0.05 - fall)
    labels = NormalIndPower().solve_power(abs(effect), power=0.9, alpha=0.05)
    plans = sm.plan(**JUDGE_AT_5, difference=fall, power=0.9).set_index("design")
    assert plans["n_labels"]["no_judge"] == pytest.approx(labels, rel=0.06)
    assert plans["n_labels"]["by_flag"] < plans["n_labels"]["random"] < labels
    assert list(plans["other_prevalence"]) == pytest.approx([0.05 - fall] * 4)


def test_a_budget_has_a_power():
    power = NormalIndPower().power(proportion_effectsize(0.05, 0.04), 3000, alpha=0.05)
    plans = sm.plan(**JUDGE_AT_5, difference=0.01, budget=3000)
    assert plans["power"][0] == pytest.approx(power, abs=0.03)


@pytest.mark.parametrize(
    ("goal", "said"),
    [
        ({"power": 0.8}, "`difference` is missing"),
        ({"difference": 0.06}, "a rise is negative"),
        ({"difference": 0.01, "power": 80}, "`power`"),
        ({"difference": 0.01, "power": 0.8, "budget": 100}, "or `budget`"),
        ({"difference": 0.01, "metric": "sensitivity"}, "one in prevalence"),
    ],
)
def test_a_difference_that_cannot_be_planned(goal, said):
    with pytest.raises(sm.SettingsError, match=said):
        sm.plan(**JUDGE_AT_5, **goal)
