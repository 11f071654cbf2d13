"""Periods against their baselines, and the gates on that."""

import pandas as pd
import pytest

import spec_metrics as sm
from benchmarks.coverage.cells import tally_of_counts
from spec_metrics.analysis.differences.changes import build_changes
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.analysis.gates import Figures, build_alerts, with_changes
from spec_metrics.days import span_of
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.loading import load_settings
from tests.support.nightly_cases import cell, day

# 5% failures under a judge of 0.80 and 0.94, with 200 flagged and 300 passed rows labelled.
USUAL = {"n_flagged": 970, "tp": 82, "fp": 118, "fn": 3, "tn": 297}
MORE_FAILURES = {"n_flagged": 1340, "tp": 119, "fp": 81, "fn": 7, "tn": 293}
MORE_FALSE_FLAGS = {"n_flagged": 1340, "tp": 60, "fp": 140, "fn": 3, "tn": 297}
UNLABELLED = {"n_flagged": 1340}
RISE = {"metric": "corrected_prevalence", "rises_at_most": 0.02}


def week_and(last):
    return [*(cell(n, **USUAL) for n in range(1, 8)), cell(8, **last)]


def derived(cells, settings, days, method=None):
    spans = {p: sorted({span_of(p, d) for d in days}) for p in settings.reported_periods}
    window = Window(min(days), max(days), day(30))
    tally = tally_of_counts(pd.DataFrame(cells), settings)
    arguments = (tally, method or settings.method, spans, window.final_through(settings), "run")
    return build_metrics(*arguments)[0], build_changes(*arguments)


def job(**more):
    return load_settings(
        {"design": "by_flag", "date": "d", "strata": [], "baseline_days": 7} | more
    )


def changes_of(cells, **more):
    return derived(cells, job(**more), {c["day"] for c in cells} - {None})[1]


def alerts_for(cells, gate, **more):
    settings = job(gates=gate, **more)

    def derive(method):
        return with_changes(*derived(cells, settings, [day(8)], method), method)

    results = {"day": Figures(derive(settings.method), settings.method, derive)}
    return build_alerts(settings.gates, day(8), results, pd.DataFrame(cells), settings.method)


@pytest.mark.parametrize(
    ("last", "verdict", "cause", "status"),
    [
        (USUAL, "cannot_tell", "none", "ok"),
        (MORE_FAILURES, "worse", "failures", "ok"),
        (MORE_FALSE_FLAGS, "cannot_tell", "judge", "ok"),
        (UNLABELLED, "cannot_tell", "unknown", "not_estimable"),
    ],
)
def test_a_day_against_the_week_before(last, verdict, cause, status):
    changes = changes_of(week_and(last))
    assert list(changes["period_end"]) == [day(n) for n in range(2, 9)]
    row = changes.iloc[-1]
    assert (row["verdict"], row["cause"], row["status"]) == (verdict, cause, status)
    assert (row["baseline_start"], row["baseline_end"]) == (day(1), day(7))
    assert (row["n_rows_first"], row["n_rows_second"]) == (10_000, 70_000)
    assert row["corrected_prevalence_second"] == pytest.approx(0.097 * 0.41 + 0.903 * 0.01)
    assert row["flag_rate_difference"] == pytest.approx(last["n_flagged"] / 10_000 - 0.097)


def test_a_borrowed_correction_names_no_cause():
    carried = changes_of(week_and(UNLABELLED), calibration_days=7).iloc[-1]
    assert (carried["verdict"], carried["cause"]) == ("worse", "unknown")
    assert carried["status"] == "provisional"
    assert 50 < carried["labels_to_tell"] < 500

    reference = cell(None, n_rows=0, n_flagged=0, tp=800, fn=200, fp=240, tn=3760)
    shared = changes_of([reference, cell(1), cell(2, **UNLABELLED)], design="by_class").iloc[0]
    assert (shared["cause"], shared["status"]) == ("unknown", "shared_correction")
    assert pd.isna(shared["sensitivity_difference"])


def test_the_baseline_of_a_week_lies_before_it_and_weighs_its_days():
    """Day 5 is a Monday. Day 4 has nine tenths of the traffic before it, and half the labels."""
    busy = MORE_FAILURES | {"n_rows": 90_000, "n_flagged": 9 * 1340}
    cells = [cell(3, **USUAL), cell(4, **busy), cell(5, **USUAL), cell(6, **USUAL)]
    (row,) = changes_of(cells, periods=["week"]).to_dict("records")
    assert (row["period_start"], row["baseline_end"], row["n_rows_first"]) == (
        day(5),
        day(4),
        20_000,
    )
    failures = 0.1 * (0.097 * 0.41 + 0.903 * 0.01) + 0.9 * (0.134 * 0.595 + 0.866 * 7 / 300)
    assert row["corrected_prevalence_second"] == pytest.approx(failures)


def test_only_groups_with_a_baseline_have_a_row():
    cells = [cell(1, "old", **USUAL), cell(2, "new", **USUAL), cell(20, "new", **USUAL)]
    assert changes_of(cells).empty
    assert changes_of(week_and(USUAL), baseline_days=0).empty


@pytest.mark.parametrize(
    ("last", "gate", "outcome", "cause"),
    [
        (MORE_FAILURES, RISE, "fail", "failures"),
        (MORE_FAILURES, RISE | {"rises_at_most": 0.05}, "inconclusive", "failures"),
        (MORE_FALSE_FLAGS, RISE | {"rises_at_most": 0.03}, "pass", "judge"),
        (MORE_FALSE_FLAGS, {"metric": "flag_rate", "rises_at_most": 0.01}, "fail", "judge"),
        (MORE_FALSE_FLAGS, {"metric": "specificity", "falls_at_most": 0.02}, "fail", "judge"),
        (MORE_FALSE_FLAGS, {"metric": "specificity", "falls_at_most": 0}, "fail", "judge"),
        (USUAL, {"metric": "specificity", "falls_at_most": 0.02}, "pass", "none"),
        (UNLABELLED, RISE, "inconclusive", "unknown"),
    ],
)
def test_a_gate_on_change(last, gate, outcome, cause):
    (alert,) = alerts_for(week_and(last), gate).to_dict("records")
    assert (alert["outcome"], alert["cause"]) == (outcome, cause)
    assert (f"Cause: {cause}." in alert["message"]) == (cause != "none")
    assert {key: alert[key] for key in gate} == gate


def test_the_alert_in_words():
    assert alerts_for(week_and(MORE_FAILURES), RISE)["message"][0].startswith(
        "judge / wrong, 2026-01-22: corrected_prevalence is 10.0% against 4.9% before, +5.1 ["
    )


def test_a_new_model_has_no_baseline_and_fails_nothing():
    alerts = alerts_for(
        [*week_and(USUAL), cell(8, "new", **MORE_FAILURES)], RISE | {"model": "new"}
    )
    new = alerts.set_index("model").loc["new"]
    assert (new["outcome"], new["fails_gate"]) == ("inconclusive", False)
    assert "no baseline" in new["message"]


def test_one_rise_among_many_groups_may_be_chance():
    gate = {"metric": "flag_rate", "rises_at_most": 0}
    cells = week_and(USUAL | {"n_flagged": 1040})
    others = [cell(n, f"other {k}", **USUAL) for n in range(1, 9) for k in range(30)]
    assert alerts_for(cells, gate)["outcome"][0] == "fail"
    assert "fail" not in set(alerts_for(cells + others, gate)["outcome"])


def test_a_stratum_may_be_called_cause():
    cells = [c | {"stratum_0": "x"} for c in week_and(MORE_FAILURES)]
    alert = alerts_for(cells, RISE | {"stratum_by": "cause"}, strata=["cause"]).iloc[0]
    assert (alert["cause"], alert["alerts_cause"]) == ("x", "failures")


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ({"gates": RISE, "baseline_days": 0}, "needs a baseline"),
        ({"date": None}, "`baseline_days` is 7, but there is no `date`"),
        ({"gates": RISE | {"at_most": 0.1}}, "one of"),
        ({"gates": RISE | {"metric": "auc"}}, "`changes` does not have"),
        ({"gates": RISE | {"rises_at_most": 2}}, "one point is 0.01"),
        ({"gates": {"metric": "sensitivity", "falls_at_most": -0.1}}, "a size from 0"),
    ],
)
def test_bad_settings(more, said):
    with pytest.raises(sm.SettingsError, match=said):
        job(**more)


@pytest.mark.parametrize(
    ("cells", "outcome"),
    [
        (week_and({}), "inconclusive"),
        (week_and({"n_flagged": 2500}), "fail"),
        (week_and(USUAL), "pass"),
        # The baseline has no labels either, so the change has a status of its own.
        ([cell(-1, **USUAL), cell(7), cell(8)], "inconclusive"),
    ],
)
def test_a_change_that_rests_on_a_provisional_figure_never_passes(cells, outcome):
    alert = alerts_for(cells, RISE | {"rises_at_most": 0.1}, calibration_days=14).iloc[0]
    assert alert["outcome"] == outcome
    assert ("nobody has looked" in alert["message"]) == (outcome != "pass")
