import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom
from statsmodels.stats.multitest import multipletests

import spec_metrics as sm
from spec_metrics.settings.gates import GATED_COUNTS
from spec_metrics.stats.gaps import discoveries
from spec_metrics.stats.grouping import Grouping
from spec_metrics.tables.metrics import METRICS
from tests.support.cells import REFERENCE_VALUES
from tests.support.gate_cases import AT_LEAST_80, TEXTBOOK, alerts_for, figures_of, job, outcomes_of
from tests.support.nightly_cases import cell


def test_the_adjusted_p_values_of_r():
    cases = REFERENCE_VALUES
    (case,) = (case for case in cases if case["method"] == "benjamini_hochberg")
    p = np.array(case["inputs"]["p"])
    for position in range(len(p)):
        adjusted = case["expected"][f"adjusted_{position}"]
        for step, is_found in ((case["abs_tol"], True), (-case["abs_tol"], False)):
            level, one_family = adjusted + step, Grouping.by(np.zeros(len(p), int))
            found = discoveries(lambda share, level=level: p <= share * level, one_family)
            assert found[position] == is_found


def test_the_failing_groups_are_those_of_statsmodels_on_exact_tests():
    rng = np.random.default_rng(0)
    positives = rng.integers(20, 300, 5000)
    hits = rng.binomial(positives, np.where(np.arange(5000) < 250, 0.65, 0.8))
    expected = multipletests(np.minimum(2 * binom.cdf(hits, positives, 0.8), 1), 0.05, "fdr_bh")[0]
    assert expected.sum() > 100
    assert ((outcomes_of(hits, positives) == "fail") == expected).all()


def test_one_really_bad_group_is_caught_among_5000_at_the_limit():
    positives = np.full(5000, 100)
    hits = np.random.default_rng(1).binomial(positives, 0.8)
    hits[1234] = 55
    assert list(np.flatnonzero(outcomes_of(hits, positives) == "fail")) == [1234]


@pytest.mark.parametrize(
    ("gate", "outcome", "ending"),
    [
        ({"at_least": 0.6}, "pass", "which meets the minimum of 60%."),
        ({"at_least": 0.8}, "inconclusive", "does not settle whether it meets the minimum of 80%."),
        ({"at_least": 0.95}, "fail", "below the minimum of 95%."),
        ({"at_most": 0.9}, "pass", "which meets the maximum of 90%."),
        ({"at_most": 0}, "fail", "above the maximum of 0%."),
    ],
)
def test_the_interval_decides_and_the_sentence_says_why(gate, outcome, ending):
    alert = alerts_for([cell(1, **TEXTBOOK)], {"metric": "sensitivity"} | gate).iloc[0]
    assert (alert["outcome"], alert["fails_gate"]) == (outcome, outcome == "fail")
    assert alert["message"].startswith(
        "judge / wrong, 2026-01-15: sensitivity is 80.0% [67.0, 88.8]"
    )
    assert alert["message"].endswith(ending)


def test_an_inconclusive_group_can_be_made_to_fail():
    alerts = alerts_for([cell(1)], AT_LEAST_80 | {"inconclusive": "fail"})
    assert (alerts["outcome"][0], alerts["fails_gate"][0]) == ("inconclusive", True)
    assert "sensitivity is n/a" in alerts["message"][0]
    assert "no_labels" in alerts["message"][0]
    assert not sm.GateResult(alerts)


@pytest.mark.parametrize("limit", [0.5, 0.9999])
def test_an_audit_that_does_not_fit_its_design_neither_passes_nor_fails(limit):
    skewed = [cell(1, tp=80, fp=120, fn=2, tn=198)]
    alerts = alerts_for(skewed, {"metric": "sensitivity", "at_least": limit}, design="random")
    assert alerts["outcome"][0] == "inconclusive"


def test_a_provisional_surge_fails_a_prevalence_gate():
    cells = [cell(1, **TEXTBOOK), cell(2, n_flagged=1710)]
    alerts = alerts_for(
        cells, {"metric": "corrected_prevalence", "at_most": 0.08}, calibration_days=7
    )
    assert alerts["outcome"][0] == "fail"
    assert "provisional" in alerts["message"][0]
    assert alerts["message"][0].endswith("nobody has looked at these rows.")


FEW = {"tp": 1, "fp": 1, "tn": 8}
HALF = {"tp": 20, "fn": 5, "fp": 28, "tn": 447}


@pytest.mark.parametrize(
    ("today", "limit", "outcome", "told"),
    [
        ({}, {"at_most": 0.08}, "inconclusive", "cannot pass: nobody has looked"),
        ({}, {"at_least": 0.01}, "inconclusive", "cannot pass: nobody has looked"),
        ({"n_skipped": 3}, {"at_most": 0.02}, "fail", "no label so far can be used"),
        (FEW, {"at_most": 0.08}, "inconclusive", "by the period's own labels"),
        (HALF, {"at_most": 0.08}, "pass", "by the period's own labels"),
        (HALF, {"at_most": 0.02}, "fail", "by the period's own labels"),
        (FEW | {"n_flagged": 1710}, {"at_most": 0.08}, "fail", "the 10 labels so far cannot"),
    ],
)
def test_only_a_groups_own_labels_pass_it(today, limit, outcome, told):
    cells = [*(cell(n, **TEXTBOOK) for n in range(1, 8)), cell(8, **today)]
    gate = {"metric": "corrected_prevalence"} | limit
    more = {"design": "by_flag", "calibration_days": 7}
    shown = figures_of(pd.DataFrame(cells), job(gate, **more))["day"].rows
    assert list(shown["prevalence_status"]) == ["provisional"]
    alert = alerts_for(cells, gate, **more).iloc[0]
    assert alert["outcome"] == outcome
    assert told in alert["message"]
    assert ("nobody has looked" in alert["message"]) == (not today)
    if "own labels" in told:
        alone = alerts_for(cells[-1:], gate, design="by_flag").iloc[0]
        assert alert["estimate_high"] == alone["estimate_high"]


def test_groups_with_and_without_labels_are_judged_side_by_side():
    today = {"bare": {}, "surging": {"n_flagged": 1710}, "labelled": HALF}
    today["missed"] = {"tp": 20, "fn": 60, "fp": 28, "tn": 392}
    cells = [cell(n, model, **TEXTBOOK) for n in range(1, 8) for model in today]
    cells += [cell(8, model, **counts) for model, counts in today.items()]
    gate = {"metric": "corrected_prevalence", "at_most": 0.08}
    gates = [gate | {"model": model} for model in today]
    alerts = alerts_for(cells, gates, design="by_flag", calibration_days=7).set_index("model")
    assert list(alerts["outcome"][list(today)]) == ["inconclusive", "fail", "pass", "fail"]


def test_a_count_is_held_to_its_limit_as_it_is():
    cells = [cell(1, "a", **TEXTBOOK), cell(1, "b", tn=999)]
    alerts = alerts_for(cells, {"metric": "n_labelled", "at_least": 1000})
    assert list(alerts["outcome"]) == ["fail", "pass"]
    assert alerts["message"][0].endswith("n_labelled is 999, below the minimum of 1,000.")


@pytest.mark.parametrize("level", [["outcome", "My Lang"], "my_lang, outcome"])
def test_a_gate_finds_its_level_by_either_name_and_keeps_the_strata_as_text(level):
    cells = [cell(1, stratum_0="a\nb", stratum_1="won", **TEXTBOOK)]
    alerts = alerts_for(cells, AT_LEAST_80 | {"stratum_by": level}, strata=["My Lang", "outcome"])
    assert alerts[["My_Lang", "stratum_outcome", "outcome"]].to_numpy().tolist() == [
        ["a\nb", "won", "inconclusive"]
    ]
    assert "My_Lang=a\\nb, outcome=won" in alerts["message"][0]


def test_a_gate_that_matches_nothing_fails():
    alerts = alerts_for([cell(1, **TEXTBOOK)], AT_LEAST_80 | {"model": "jugde"})
    assert list(alerts["outcome"]) == ["fail"]
    assert "Did you mean 'judge'?" in alerts["message"][0]


@pytest.mark.parametrize(
    ("silent_days", "model", "fails"),
    [(7, None, True), (8, None, False), (8, "gone", True), (1, "here", False)],
)
def test_a_silent_model_fails_for_a_week_and_for_good_if_it_is_named(silent_days, model, fails):
    cells = [cell(1, "gone", **TEXTBOOK), cell(1 + silent_days, "here", **TEXTBOOK)]
    gate = {"metric": "sensitivity", "at_least": 0.5, "model": model}
    alerts = alerts_for(cells, gate, periods=["28d"])
    assert alerts["fails_gate"].any() == fails
    assert ("gone / wrong has vanished" in alerts["message"][0]) == fails


@pytest.mark.parametrize(
    ("gates", "message"),
    [
        ([{"metric": "sensitivty", "at_least": 0.8}], "Did you mean 'sensitivity'"),
        ([{"metric": "sensitivity", "at_least": 80}], "Write 80% as 0.8"),
        ([{"metric": "sensitivity", "at_least": "nan"}], "finite number"),
        ([{"metric": "sensitivity"}], "one of `at_least` and `at_most`"),
        ([AT_LEAST_80 | {"at_most": 0.9}], "write two gates"),
        ([AT_LEAST_80 | {"period": "week"}], "`periods` has only 'day'"),
        ([{"metric": "npv", "atleast": 0.8}], "Did you mean 'at_least'"),
        ([], "`gates` is missing"),
    ],
)
def test_a_bad_gate_is_refused_before_spark_starts(gates, message):
    with pytest.raises(sm.SettingsError, match=message):
        sm.gate({"design": "random", "date": "d", "output": "./out", "gates": gates})


def test_gates_know_the_columns_of_metrics():
    assert set(GATED_COUNTS) <= {column.name for column in METRICS.columns()}
