"""Findings on synthetic days whose events are known."""

import re

import numpy as np
import pytest

import spec_metrics as sm
from spec_metrics.formatting import with_limits
from tests.support.report_cases import cell, day, drawn, evaluation, month, unlabelled
from tests.support.report_pages import Page

CHANGES = ["failures_changed", "judge_changed", "flags_moved", "new_version"]
USUAL, DOUBLED = (0.05, 0.8, 0.94), (0.1, 0.8, 0.94)


def told(result):
    """Each change's kind, judge, day of the month and text, the earliest first."""
    found = result.findings.query("kind in @CHANGES").sort_values("since")
    return [(f.kind, f.model, f.since.day, f.text) for f in found.itertuples()]


def numbers(pattern, text):
    return [float(number) for number in re.search(pattern, text).groups()]


def six_weeks(**settings):
    """Failures double on day 30, the judge `a` drifts on day 15, and two days have no labels."""
    rng, cells = np.random.default_rng(1), []
    for n in range(1, 46):
        judges = {"a": (0.6, 0.8 if n >= 15 else 0.88), "b": (0.85, 0.96)}
        for model, rates in judges.items():
            for language, size, p in (("en", 18_000, 0.04), ("ja", 2000, 0.12)):
                own = drawn(rng, size, size // 50 * (n < 44), p * (1 + (n >= 30)), *rates)
                cells.append(own | {"day": day(n), "model": model, "language": language})
    given = {"periods": ["day", "28d"], "calibration_days": 14, "baseline_days": 14} | settings
    return evaluation(cells, today=day(46), strata=["language"], **given)


def test_each_event_is_told_once_and_each_gate_blames_the_right_side():
    gates = [
        {"metric": "corrected_prevalence", "at_most": 0.08, "period": "day"},
        {"metric": "specificity", "at_least": 0.85, "period": "28d", "stratum_by": "total"},
    ]
    result = six_weeks(gates=gates)
    drift, rise = told(result)
    assert (drift[:3], rise[:3]) == (("judge_changed", "a", 15), ("failures_changed", None, 30))
    assert numbers(r"flagged (\S+)% of good rows, against (\S+)%", drift[3]) == pytest.approx(
        [20, 12], abs=1
    )
    before, after, least, most = numbers(
        r"from (\S+)% of rows to (\S+)%: by (\S+) to (\S+) ", rise[3]
    )
    assert (before, after) == pytest.approx((4.8, 9.6), abs=0.5)
    assert least < after - before < most

    found = result.findings.set_index("kind")
    assert found["text"]["headline"].startswith(f"{after}% of rows fail")
    assert "30 March to 12 April 2026, since the change, through b" in found["text"]["headline"]
    assert "language “ja”" in found["text"]["worst_segment"]
    of_traffic, of_judge = found.loc["gate_failed"].to_dict("records")
    assert (of_traffic["model"], of_traffic["since"]) == (None, day(30))
    assert re.match("The traffic is at fault.*30 March.*“ja”", of_traffic["advice"])
    assert of_judge["model"] == "a"
    assert re.match("The judge is at fault.*15 March.*misjudged", of_judge["advice"])

    page = Page(result._repr_html_())
    assert page.answer("prevalence") == [f"{after}%"]
    for text in found["text"][found["urgency"] == "act"]:
        assert text in page.section("action")
    assert set(result.metrics.query("is_lead and period_end > @day(3)")["model"]) == {"b"}


@pytest.mark.parametrize("wobble", [0, 0.03, 0.15])
def test_nothing_is_a_change_in_a_quiet_month(wobble):
    result = month(wobble=wobble, judges="abcd")
    assert (result.changes["cause"] != "none").any()
    assert told(result) == []


def test_weekends_are_no_change():
    weekends = [n for n in range(1, 31) if day(n).weekday() > 4]
    assert told(month([(weekends, (0.08, 0.8, 0.94))])) == []


def test_a_day_of_drift_within_a_lasting_rise():
    rise, drift = told(month([(range(20, 31), DOUBLED), ([25], (0.1, 0.8, 0.8))], judges="a"))
    assert (rise[:3], drift[:3]) == (("failures_changed", None, 20), ("judge_changed", "a", 25))
    assert rise[3].endswith("It has lasted.")
    assert drift[3].endswith("It had passed by 26 March 2026.")


def test_a_release_and_its_rollback_at_noon_are_one_event():
    events = [(range(11, 20), DOUBLED), ([10, 20], (0.075, 0.8, 0.94))]
    ((kind, _, start, text),) = told(month(events, judges="a"))
    assert (kind, start, "It had passed" in text) == ("failures_changed", 10, True)


def test_a_second_spike_does_not_make_the_first_one_last():
    first, second = told(month([([12, 30], DOUBLED)], judges="a"))
    assert (first[2], second[2]) == (12, 30)
    assert "It had passed" in first[3]


def test_a_rise_has_not_passed_because_the_judge_went_blind():
    events = [(range(10, 20), DOUBLED), (range(20, 31), (0.1, 0.43, 0.94))]
    rise, drift = told(month(events, judges="a"))
    assert (rise[:3], drift[:3]) == (("failures_changed", None, 10), ("judge_changed", "a", 20))
    assert "passed" not in rise[3]


def test_a_rise_that_the_flags_do_not_show_is_found_in_the_labels():
    # Twice the failures, of which the judge catches 43%, give the same 9.7% of flags.
    found = told(month([(range(18, 31), (0.1, 0.43, 0.94))], judges="a"))
    assert ("failures_changed", None, 18) in [own[:3] for own in found]


def test_a_slow_climb_is_one_finding():
    ((kind, _, _, text),) = told(month([([n], (0.05 + n / 600, 0.8, 0.94)) for n in range(1, 31)]))
    assert (kind, text[:20]) == ("failures_changed", "Failures rose slowly")
    # The first ten days' mean, and the last ten days'.
    assert numbers(r"from (\S+)% of rows to (\S+)%", text) == pytest.approx([5.9, 9.25], abs=0.4)


def test_a_change_that_only_one_stratum_shows_is_told_of_it():
    usual, worse, better = (200, 50, 285, 4465), (400, 100, 270, 4230), (0, 0, 300, 4700)
    cells = [cell(*usual, day=day(n), site=site) for n in range(1, 8) for site in "ab"]
    cells += [cell(*worse, day=day(8), site="a"), cell(*better, day=day(8), site="b")]
    assert [text[:42] for *_, text in told(evaluation(cells, strata=["site"]))] == [
        "Failures rose on 8 March 2026 in site “a”,",
        "Failures fell on 8 March 2026 in site “b”,",
    ]


@pytest.mark.parametrize(
    ("movers", "model", "hint"), [("ab", None, "traffic"), ("b", "b", "this judge")]
)
def test_a_move_without_labels_is_told_once_and_asks_for_that_days_labels(movers, model, hint):
    cells = [cell(day=day(n), model=judge) for n in range(1, 8) for judge in "ab"]
    for judge in "ab":
        flagged = 1710 if judge in movers else 970
        cells.append(unlabelled(flagged, 10_000 - flagged, day=day(8), model=judge))
    result = evaluation(cells, today=day(9), calibration_days=7, periods=["day", "28d"])
    ((kind, whose, _, text),) = told(result)
    assert (kind, whose) == ("flags_moved", model)
    assert "from 9.7% of rows to 17.1%" in text
    assert f"points to {'the ' * (hint == 'traffic')}{hint}" in text
    assert ("failures went from 5.0% to about 15.0%" in text) == (model is None)
    (advice,) = result.findings.query("kind == 'flags_moved'")["advice"]
    assert "start='2026-03-08', end='2026-03-08'" in advice


def test_days_without_labels_do_not_hide_the_worst_segment():
    sites = {"en": (40, 10, 57, 893), "ja": (96, 24, 53, 827)}
    cells = [cell(*own, day=day(n), site=s) for n in range(1, 8) for s, own in sites.items()]
    cells += [unlabelled(3000, 7000, day=day(n), site=s) for n in (8, 9) for s in sites]
    result = evaluation(cells, today=day(10), strata=["site"], periods=["day", "28d"])
    assert result.totals.query("period == '28d'")["corrected_prevalence_high"].iloc[-1] > 0.2
    found = result.findings.set_index("kind")["text"]
    assert re.match(
        r"8\.5% of rows fail .* 1 to 7 March 2026, the days with labels", found["headline"]
    )
    assert found["worst_segment"].startswith("The failure rate is worst in site “ja”: 12.0%")


def leads_of(cells, **settings):
    rows = evaluation(cells, **settings).totals
    return list(rows["model"][rows["is_lead"]])


def test_the_lead_follows_the_stated_rule():
    weak, good, lucky = cell(20, 30, model="a"), cell(model="b"), cell(42, 8, model="c")
    assert leads_of([weak, good, lucky]) == ["b"]
    assert leads_of([weak, cell(times=2, model="part")]) == ["a"]
    assert leads_of([cell(20, 2, 28, 450, times=20, model="a"), good]) == ["b"]
    drawn_on_a = {"tp_drawn_flagged": 20, "fp_drawn_flagged": 57}
    assert leads_of([weak, good | drawn_on_a], design="by_flag", flagged_by="a") == ["a"]


def test_a_days_lead_goes_by_the_days_before_it_too():
    cells = [cell(day=day(1), model="b"), cell(15, 35, day=day(1), model="a")]
    cells += [cell(4, 1, 6, 89, times=100, day=day(2), model=model) for model in "ab"]
    assert leads_of(cells) == ["b", "a"]
    assert leads_of(cells, baseline_days=7) == ["b", "b"]


def test_a_gate_on_the_failures_holds_the_lead_and_any_other_traffic():
    cells = [cell(20, 30, model="a"), cell(model="b"), cell(times=3, model="other traffic")]
    result = evaluation(cells, gates=[{"metric": "corrected_prevalence", "at_most": 0.01}])
    assert sorted(result._answers.view.alerts["model"]) == ["b", "other traffic"]


def test_no_internal_name_or_row_of_nines_is_shown():
    cells = [cell(400, 100, 570, 8930, outcome="x"), cell(80, 20, 20, 380, outcome="y")]
    (text,) = evaluation(cells, strata=["outcome"]).findings.query("kind == 'worst_segment'")[
        "text"
    ]
    assert "in outcome “y”" in text
    assert with_limits({"x": 0.9, "x_low": 0.623, "x_high": 1 - 1e-9}, "x") == "90.0% [62.3, 100]"
    settings = sm.Settings(
        design="random", prediction={"columns": ["p", "q"], "positive_when": "<.5"}
    )
    assert settings.prediction.describe_positive() == "each of p, q <.5"


def test_a_result_and_rates_print_as_a_few_lines():
    assert repr(evaluation([cell()], design="by_class")).splitlines()[:2] == [
        "5.0% of rows fail (2.7 to 7.3).",
        "judge: sensitivity 80.0% (67.0 to 88.8), specificity 94.0% (92.3 to 95.3), 1,000 labels "
        "on 10,000 rows.",
    ]
    lines = str(sm.from_counts(tp=40, fn=10, fp=57, tn=893)).splitlines()
    assert (lines[0].split(), len(lines)) == (["sensitivity", "80.0%", "[67.0,", "88.8]"], 5)


def test_a_gate_that_sets_a_provisional_figure_aside_says_so():
    cells = [*(cell(day=day(n)) for n in range(1, 8)), cell(20, 5, 28, 447, times=20, day=day(8))]
    gates = [{"metric": "corrected_prevalence", "at_most": 0.02}]
    result = evaluation(cells, today=day(9), design="by_flag", calibration_days=7, gates=gates)
    assert result.totals["prevalence_status"].iloc[-1] == "provisional"
    [text] = result.findings.query("kind == 'gate_failed'")["text"]
    assert "by its own labels, and not the provisional figure" in text
