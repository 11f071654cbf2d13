import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_curve
from statsmodels.stats.proportion import proportion_confint

import spec_metrics as sm
from tests.support.decision_cases import audited, evaluated, scored_traffic

ROWS = scored_traffic(1500, decimals=4)
F, S, THRESHOLDS = roc_curve(ROWS["label"], ROWS["score"], drop_intermediate=False)


@pytest.fixture(scope="module")
def result():
    return evaluated(ROWS, strata=["lang"])


def chosen(result, **goal):
    (row,) = result.best_threshold(**goal).to_dict("records")
    return row


def test_youden_is_the_default_and_warns_of_optimism(result):
    row = chosen(result)
    assert row["threshold"] == THRESHOLDS[np.argmax(S - F)]
    assert row["positive_when"] == f">= {row['threshold']}"
    assert row["youden_j"] == pytest.approx((S - F).max())
    assert row["status"] == "ok"
    assert "looks better here than it is" in row["note"]


def test_a_floor_on_one_rate_maximises_the_other(result):
    assert chosen(result, min_specificity=0.95)["sensitivity"] == pytest.approx(S[F <= 0.05].max())
    assert chosen(result, min_sensitivity=0.9)["threshold"] == THRESHOLDS[S >= 0.9][0]


def test_a_floor_on_the_lower_bound_is_stricter(result):
    n = ROWS["truth"].sum()
    lows, _ = proportion_confint(np.rint(S * n), n, method="wilson")
    row = chosen(result, min_sensitivity=0.9, on="lower_bound")
    assert row["threshold"] == THRESHOLDS[lows >= 0.9][0] < THRESHOLDS[S >= 0.9][0]


@pytest.mark.parametrize("prevalence", [None, 0.02])
def test_costs_are_weighed_at_the_prevalence(result, prevalence):
    share = prevalence or ROWS["truth"].mean()
    costs = 10 * share * (1 - S) + (1 - share) * F
    row = chosen(result, false_flag_cost=1, miss_cost=10, prevalence=prevalence)
    assert row["threshold"] == THRESHOLDS[np.argmin(costs)]
    assert row["expected_cost"] == pytest.approx(costs.min())


def test_costs_use_the_traffics_mix_and_not_the_audits():
    rows = audited(scored_traffic(20_000, prevalence=0.03, decimals=4), 300, ["flag"])
    labelled = rows.dropna().sort_values("score", ascending=False)
    gains = (labelled["weight"] * np.where(labelled["truth"], 3, -1)).cumsum()
    row = chosen(evaluated(rows, design="by_flag"), false_flag_cost=1, miss_cost=3)
    assert row["threshold"] == labelled["score"][gains.idxmax()]


@pytest.mark.parametrize(
    ("goal", "reason"),
    [
        ({"min_sensitivity": 0.99, "min_specificity": 0.99}, "sensitivity 0.99 and specificity"),
        ({"min_sensitivity": 0.999, "on": "lower_bound"}, "More labels"),
    ],
)
def test_it_says_when_no_threshold_qualifies(result, goal, reason):
    row = chosen(result, **goal)
    assert row["status"] == "none_qualifies"
    assert np.isnan(row["threshold"])
    assert reason in row["note"]


def test_a_reversed_score_has_no_threshold_worth_having():
    rows = pd.DataFrame({"score": [3, 2, 1, 0], "flag": [True, True, False, False]})
    result = evaluated(rows.assign(label=[0, 0, 1, 1]))
    assert "direction" in chosen(result)["note"]
    assert "flagging nothing" in chosen(result, false_flag_cost=1, miss_cost=1)["note"]
    assert chosen(result, min_sensitivity=1)["status"] == "none_qualifies"


def test_each_stratum_gets_a_row_even_without_a_curve():
    rows = ROWS[(ROWS["lang"] == "en") | ~ROWS["truth"]]
    best = evaluated(rows, strata=["lang"]).best_threshold(stratum_by="lang")
    assert dict(zip(best["lang"], best["status"], strict=True)) == {"de": "no_curve", "en": "ok"}
    unlabelled = evaluated(rows.assign(label=np.nan))
    assert chosen(unlabelled, false_flag_cost=1, miss_cost=2)["status"] == "no_curve"


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({"min_specificity": 95}, "`min_specificity` is 95"),
        ({"miss_cost": 1}, "both `false_flag_cost` and `miss_cost`"),
        ({"prevalence": 0.1}, "only costs"),
        ({"on": "lower_bound"}, "no limit"),
        ({"stratum_by": "langs"}, "Did you mean 'lang'"),
    ],
)
def test_unclear_goals_are_refused(result, goal, message):
    with pytest.raises(sm.SettingsError, match=message):
        result.best_threshold(**goal)


def test_verdicts_without_scores_have_no_threshold():
    with pytest.raises(sm.SettingsError, match="`positive_when`"):
        evaluated(ROWS.assign(label=np.nan), prediction="flag").best_threshold()
