"""The sentences of the report, against synthetic traffic whose truth is known."""

import re

import numpy as np
import pandas as pd
import pytest

from spec_metrics.analysis.findings.fitness import better_thresholds
from spec_metrics.analysis.findings.view import Selection
from spec_metrics.rates import ALL_RATES
from spec_metrics.settings.gates import GATED_COUNTS
from spec_metrics.tables.agreement import AGREEMENT
from spec_metrics.tables.differences import DIFFERENCE_STATUSES
from spec_metrics.tables.metrics import PREVALENCE_STATUSES, RATES_STATUSES
from spec_metrics.words import CAVEATS, MEASURES
from tests.support.decision_cases import evaluated, scored_traffic
from tests.support.report_cases import cell, day, evaluation, unlabelled
from tests.support.report_pages import Page


def card(cells, **settings):
    return Page(evaluation(cells, **settings)._repr_html_())


def test_every_status_and_measure_has_plain_words():
    assert {*RATES_STATUSES, *PREVALENCE_STATUSES, *DIFFERENCE_STATUSES} == {*CAVEATS, "ok"}
    assert not re.search(r"[`_]|provisional|strat(um|a)", " ".join(CAVEATS.values()))
    assert {*ALL_RATES, *GATED_COUNTS} == {*MEASURES}


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        ((900, 100, 200, 8800), "Fit to count failures and to filter them."),
        ((450, 550, 50, 8950), "Fit to count failures, not to filter them."),
        ((620, 29, 231, 20), "Fit neither to count failures nor to filter them."),
        ((97, 1290, 10, 766), "Fit neither to count failures nor to filter them."),
        ((190, 10, 5000, 95_000), "Fit to filter failures, not to count them."),
        ((3, 0, 0, 12), "Not yet shown fit to count failures or to filter them."),
    ],
)
def test_fitness(counts, verdict):
    page = card([cell(*counts)])
    assert page.text("*[@data-fitness]").startswith(verdict)
    # Nobody asked whether it could filter.
    is_fine = verdict.startswith("Fit to count")
    assert ("Nothing needs action" in page.section("action")) is is_fine


def test_a_gate_replaces_the_default_of_its_own_judge():
    cells = [cell(450, 550, 50, 8950, model=model) for model in "ab"]
    page = card(cells, gates=[{"metric": "sensitivity", "at_least": 0.4, "model": "a"}])
    assert page.texts("*[@data-fitness]/b") == [
        "Fit to count failures and to filter them, by the job's own gates.",
        "Fit to count failures, not to filter them.",
    ]
    assert "at least 40% of failures" in page.answer("bars")[0]
    assert "which differ by judge" in page.answer("bars")[0]


def test_a_filter_that_fails_in_one_stratum_is_not_passed():
    cells = [cell(1900, 100, 200, 8800, site="a"), cell(30, 70, 20, 880, site="b")]
    action = card(cells, strata=["site"]).section("action")
    assert "Not in every segment, though. Misses 8.1% of failures (70% in site “b”)" in action


def test_ranks_tell_a_lead_from_a_tie():
    caught = {"a": 900, "b": 895, "c": 500, "d": 200}
    page = card([cell(n, 1000 - n, 200, 8800, model=model) for model, n in caught.items()])
    assert page.texts("*[@data-rank]") == ["Rank 1 to 2", "Rank 1 to 2", "Rank 3", "Rank 4"]


def test_the_strata_with_the_most_failures_and_the_highest_rate_are_named():
    cells = [cell(400, 100, 570, 8930, site="large"), cell(80, 20, 20, 380, site="bad")]
    assert card(cells, strata=["site"]).answer("segments") == [
        "The most are in site “large” (about 5,000). The rate stands out in site “bad”, at 20.0%."
    ]
    (alike,) = card([cell(site=site) for site in "abc"], strata=["site"]).answer("segments")
    assert alike == "No segment clearly has the most; site “a” (about 500) leads."


def test_a_lone_type_is_not_called_after_its_column_and_unused_labels_are_counted():
    row = cell(failure_type="label", n_no_verdict_negatives=190, n_rows=10_190, n_no_verdict=190)
    page = card([row])
    assert page.texts("h3") == ["Failures"]
    assert "1,000 of 1,190 labels used" in page.section("judges")


def test_a_judge_that_stopped_does_not_give_the_headline():
    cells = [cell(48, 2, 10, 940, day=day(1), model="gone")]
    cells += [cell(160, 40, 48, 752, day=day(n)) for n in (1, 2, 3)]
    page = card(cells, periods=["day", "all"])
    assert page.answer("prevalence") == ["20.0%"]
    assert "gone: No rows in the latest period." in page.section("action")


@pytest.mark.parametrize(
    ("last_day", "finding"),
    [
        (
            unlabelled(0, 0) | {"n_rows": 500, "n_no_verdict": 500},
            "judge: Over a tenth of the rows got no verdict.",
        ),
        (unlabelled(), "Labels are overdue. No row after 2 March 2026"),
    ],
)
def test_trouble_on_the_last_day_of_a_window_is_not_passed_as_fine(last_day, finding):
    cells = [cell(day=day(1)), cell(day=day(2)), last_day | {"day": day(3)}]
    action = card(cells, periods=["day", "28d"]).section("action")
    assert finding in action
    assert "Nothing needs action" not in action


@pytest.mark.parametrize("design", ["random", "by_flag", "by_class"])
def test_a_period_without_a_verdict_has_a_page(tmp_path, design):
    for row in (cell(times=0), unlabelled(0, 0) | {"n_rows": 500, "n_no_verdict": 500}):
        file = evaluation([row], design=design).report(tmp_path / "r.html")
        assert Page(file.read_text(encoding="utf-8")).answer("prevalence") == ["Unknown"]


def test_a_report_of_one_judge_names_another_whose_margin_it_quotes(tmp_path):
    cells = [cell(400, 100, 570, 8930, model="a"), cell(4, 1, 6, 89, model="b", times=100)]
    file = evaluation(cells).report(tmp_path / "r.html", model="b")
    (advice,) = Page(file.read_text(encoding="utf-8")).answer("label")
    assert re.match("Label .* the failure rate of a from", advice)


def test_a_threshold_is_advised_only_beyond_noise_and_within_the_gates():
    rows = scored_traffic(4000)

    def advice(cut, **settings):
        rule = {"column": "score", "positive_when": f">= {cut}"}
        result = evaluated(rows.assign(flag=rows["score"] >= cut), prediction=rule, **settings)
        return better_thresholds(result._view(Selection(), pd.DataFrame()))

    # Two unit normal curves at 0 and 2 are best told apart at 1.
    assert advice(1) == advice(1.2) == []
    (better,) = advice(2.5)
    cut = better.point["threshold"]
    assert cut == pytest.approx(1, abs=0.25)
    caught = (rows["score"][rows["truth"]] >= cut).mean()
    assert f"≥ {cut:g}, not ≥ 2.5. It would catch {caught:.0%} of failures" in better.sentence
    (careful,) = advice(2.5, gates=[{"metric": "specificity", "at_least": 0.95}])
    assert (rows["score"][~rows["truth"]] < careful.point["threshold"]).mean() >= 0.95


@pytest.mark.parametrize("design", ["random", "by_flag", "by_class"])
def test_the_promised_margin_is_the_one_that_those_labels_give(design):
    audit = {"by_flag": (82, 3, 118, 297), "by_class": (160, 40, 48, 752)}
    tp, fn, fp, tn = audit.get(design, (40, 10, 57, 893))
    traffic = {"n_flagged": 97_000, "n_passed": 903_000, "n_rows": 1_000_000}
    action = card([cell(tp, fn, fp, tn, **traffic)], design=design).section("action")
    found = re.search(r"Label ([\d,]+) more rows(?:: ([\d,]+))?.* about ±([\d.]+)", action)
    n, n_first = (int((text or "0").replace(",", "")) for text in found.groups()[:2])
    counts = np.array([tp, fn, fp, tn], float)
    is_first = np.array({"by_flag": [1, 0, 1, 0], "by_class": [1, 1, 0, 0]}.get(design, [0] * 4))
    for kind, more in ((is_first == 1, n_first), (is_first == 0, n - n_first)):
        counts[kind] *= 1 + more / max(counts[kind].sum(), 1)
    after = evaluation([cell(*counts.round(), **traffic)], design=design).metrics.iloc[0]
    margin = (after["corrected_prevalence_high"] - after["corrected_prevalence_low"]) * 50
    assert margin == pytest.approx(float(found[3]), rel=0.1)


def test_a_draw_that_sample_would_refuse_says_what_to_mend(tmp_path):
    page = Page(evaluation([cell()]).report(tmp_path / "r.html").read_text(encoding="utf-8"))
    assert "First mend this: id is missing" in page.section("labels")


@pytest.mark.parametrize(
    ("alpha", "verdict"),
    [(0.9, "high enough to rely on"), (0.75, "tentative conclusions"), (0.5, "too low to rely on")],
)
def test_agreement_is_put_in_words(tmp_path, alpha, verdict):
    row = {"period": "all", "period_start": None, "failure_type": "error", "annotator": None}
    row |= {"is_judge": False, "n_items": 400, "n_ties": 0, "agreement": 0.93, "status": "ok"}
    row |= {"alpha": alpha, "alpha_low": alpha - 0.05, "alpha_high": alpha + 0.05}
    result = evaluation([cell()], id="item", annotator="who")._with_table(
        AGREEMENT, pd.DataFrame([row])
    )
    page = Page(result.report(tmp_path / "r.html").read_text(encoding="utf-8"))
    assert "agree 93% of the time, on 400 rows" in page.answer("agreement")[0]
    assert verdict in page.answer("agreement")[0]
    assert ("Settle what counts as a failure" in page.section("action")) is (alpha == 0.5)
