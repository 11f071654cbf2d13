import numpy as np
import pandas as pd
import pytest

from benchmarks.coverage.audits import Plan
from benchmarks.coverage.cells import as_asked, tally_of_counts
from benchmarks.coverage.drift import EVENTS, USUAL, dropped
from benchmarks.coverage.worlds import plain
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.loading import load_settings
from tests.support.nightly_cases import cell, day

TEXTBOOK = {"tp": 40, "fn": 10, "fp": 57, "tn": 893}
# 15% failures, at sensitivity 0.80 and specificity 0.94.
TRIPLED = {"n_flagged": 1710}


def metrics_of(cells, **more):
    given = {"design": "random", "date": "d", "strata": [], "calibration_days": 7} | more
    window = Window(day(1), day(20), day(21))
    settings = load_settings(given)
    return build_metrics(
        *as_asked(tally_of_counts(pd.DataFrame(cells), settings), settings, window, "r")
    )[0]


def last_row(cells, **more):
    return metrics_of(cells, **more).iloc[-1]


@pytest.mark.parametrize("design", ["random", "by_flag", "by_class"])
def test_an_unlabelled_day_is_corrected_with_the_recent_rates(design):
    row = last_row([cell(1, **TEXTBOOK), cell(2, **TRIPLED)], design=design)
    assert row["corrected_prevalence"] == pytest.approx(0.15)
    assert (row["prevalence_status"], row["prevalence_method"]) == ("provisional", "rogan_gladen")
    assert row["rates_status"] == "no_labels"
    assert np.isnan(row["sensitivity"])


def test_earlier_unlabelled_days_of_a_surge_do_not_bend_the_rates():
    surge = [cell(number, **TRIPLED) for number in (2, 3, 4)]
    row = last_row([cell(1, **TEXTBOOK), *surge], design="by_flag")
    assert row["corrected_prevalence"] == pytest.approx(0.15)


def test_a_day_with_labels_on_its_flagged_rows_only_does_not_bend_them_either():
    cells = [cell(1, **TEXTBOOK), cell(2, tp=70, fp=30, **TRIPLED), cell(3, **TRIPLED)]
    assert last_row(cells, design="by_flag")["corrected_prevalence"] == pytest.approx(0.15)


def test_rows_without_a_verdict_stay_out_of_the_flag_rate():
    row = last_row([cell(1, **TEXTBOOK), cell(2, n_rows=15_000, n_no_verdict=5_000, **TRIPLED)])
    assert row["corrected_prevalence"] == pytest.approx(0.15)


@pytest.mark.parametrize(
    ("cells", "status"),
    [
        ([cell(1, **TEXTBOOK), cell(8)], "provisional"),
        ([cell(1, **TEXTBOOK), cell(9)], "not_estimable"),
        ([cell(1, "other", **TEXTBOOK), cell(2)], "not_estimable"),
        ([cell(1, fp=97, tn=903), cell(2)], "not_estimable"),
        ([cell(1, tp=2, fn=48, fp=95, tn=855), cell(2)], "uninformative_judge"),
        ([cell(1, **TEXTBOOK), cell(2, n_flagged=200)], "inconsistent"),
        ([cell(1, tp=80, fp=120, fn=2, tn=198), cell(2)], "design_mismatch"),
        ([cell(1, **TEXTBOOK), cell(2, **TEXTBOOK)], "ok"),
    ],
)
def test_status(cells, status):
    assert last_row(cells)["prevalence_status"] == status


def test_each_stratum_uses_its_own_rates():
    perfect = {"tp": 97, "tn": 903}
    cells = [cell(1, stratum_0="a", **TEXTBOOK), cell(1, stratum_0=None, **perfect)]
    cells += [cell(2, stratum_0=name, **TRIPLED) for name in ("a", None)]
    rows = metrics_of(cells, strata=["s"]).query("stratum_by == 's'")
    assert list(rows["corrected_prevalence"][2:]) == pytest.approx([0.15, 0.171])


def test_a_tag_gets_no_provisional_share_of_the_flags():
    cells = [
        cell(1, failure_type="any", **TEXTBOOK),
        cell(1, failure_type="x", **TEXTBOOK | {"tp": 9}),
    ]
    rows = metrics_of([*cells, cell(2, failure_type="any")], failure_tags="tags")
    assert list(rows["prevalence_status"][2:]) == ["provisional", "not_estimable"]


@pytest.mark.parametrize("design", ["random", "by_flag"])
def test_the_interval_holds_the_new_truth_when_failures_triple(design):
    """Each of 1,000 judges has a labelled week at 4% failures, then two bare days at 12%."""
    rng = np.random.default_rng(0)
    cells = []
    for number in range(1, 10):
        rate = 0.04 if number <= 7 else 0.12
        chances = [rate * 0.8, (1 - rate) * 0.06, rate * 0.2, (1 - rate) * 0.94]
        tp, fp, fn, tn = rng.multinomial(20_000, chances, 1000).T
        flagged = (
            np.full(1000, 50) if design == "by_flag" else rng.binomial(200, (tp + fp) / 20_000)
        )
        flagged, passed = flagged * (number <= 7), (200 - flagged) * (number <= 7)
        hits, misses = rng.hypergeometric(tp, fp, flagged), rng.hypergeometric(fn, tn, passed)
        audit = {"tp": hits, "fp": flagged - hits, "fn": misses, "tn": passed - misses}
        cells.append(
            pd.DataFrame(cell(number, range(1000), n_rows=20_000, n_flagged=tp + fp, **audit))
        )
    metrics = metrics_of(pd.concat(cells, ignore_index=True), design=design)
    rows = metrics[metrics["period_end"] == day(9)]
    low, high = rows["corrected_prevalence_low"], rows["corrected_prevalence_high"]
    assert (rows["prevalence_status"] == "provisional").mean() >= 0.998
    assert ((low <= 0.12) & (high >= 0.12)).mean() >= 0.94
    assert (low > 0.04).mean() >= 0.99


FIRST_FEW = {"tp": 1, "fn": 0, "fp": 1, "tn": 8}


@pytest.mark.parametrize(
    ("number", "labels", "is_kept"),
    [
        (20, FIRST_FEW, True),
        (20, {"tp": 1, "fp": 1}, True),
        (13, FIRST_FEW, False),
        (20, {name: 2 * n for name, n in TEXTBOOK.items()}, False),
        (20, {"tp": 3, "fn": 9, "fp": 0, "tn": 18}, False),
    ],
    ids=["a few", "flagged only", "final", "narrower", "contradicting"],
)
def test_first_labels_replace_the_figure_only_when_they_say_more(number, labels, is_kept):
    before = cell(number - 1, **TEXTBOOK)
    row = last_row([before, cell(number, **labels)], design="by_flag")
    bare = last_row([before, cell(number)], design="by_flag")
    own = last_row([before, cell(number, **labels)], design="by_flag", calibration_days=0)
    columns = [name for name in row.index if "prevalence" in name]
    assert row[columns].equals((bare if is_kept else own)[columns])
    assert row["rates_status"] == own["rates_status"]


# The same 5% failures, with thrice the false flags or with a quarter of the sensitivity.
OVER_FLAGGING = {"tp": 40, "fn": 10, "fp": 171, "tn": 779, "n_flagged": 2110}
MISSING = {"tp": 10, "fn": 40, "fp": 57, "tn": 893, "n_flagged": 670}


def steady(numbers, *names, **keys):
    return [cell(number, *names, **keys, **TEXTBOOK) for number in numbers]


@pytest.mark.parametrize("design", ["random", "by_flag", "by_class"])
@pytest.mark.parametrize("drifted", [OVER_FLAGGING, MISSING])
@pytest.mark.parametrize("days", [[7], [5, 6, 7], [3]], ids=["one", "three", "labels lag"])
def test_a_drift_in_the_latest_labelled_days_leaves_no_figure(design, drifted, days):
    cells = [*steady(range(1, days[0])), *(cell(number, **drifted) for number in days)]
    row = last_row([*cells, cell(8, n_flagged=drifted["n_flagged"])], design=design)
    assert row["prevalence_status"] == "judge_drifted"
    assert np.isnan(row["corrected_prevalence"])
    assert (row["corrected_prevalence_low"], row["corrected_prevalence_high"]) == (0, 1)


def test_the_figure_returns_once_the_old_days_have_left_the_calibration():
    cells = [*steady([1]), *(cell(n, **OVER_FLAGGING) for n in range(2, 8))]
    cells += [cell(n, n_flagged=2110) for n in (8, 9)]
    rows = metrics_of(cells)[-2:]
    assert list(rows["prevalence_status"]) == ["judge_drifted", "provisional"]
    assert rows["corrected_prevalence"].iloc[1] == pytest.approx(0.05)
    assert last_row(cells[1:]).equals(rows.iloc[1])


def test_first_labels_that_show_a_drift_replace_a_figure_that_they_agree_with():
    """More misses and more false flags, which leave the flag rate as it was."""
    today = cell(20, tp=10, fn=40, fp=87, tn=863)
    row = last_row([*steady(range(13, 20)), today])
    assert row.equals(last_row([*steady(range(13, 20)), today], calibration_days=0))
    assert last_row(steady(range(13, 21)))["prevalence_status"] == "provisional"


def test_a_drift_spares_other_judges_and_the_strata_whose_labels_show_none():
    few = {"tp": 1, "fp": 1, "tn": 8}
    cells = [c for name in "ab" for c in steady(range(1, 7), stratum_0=name)]
    cells += [cell(7, stratum_0="a", **OVER_FLAGGING | {"fp": 400, "tn": 550, "n_flagged": 4400})]
    cells += [*steady([7], stratum_0="b"), *steady(range(1, 8), "other", stratum_0="a")]
    cells += [cell(n, stratum_0="c", n_rows=100, n_flagged=10, **few) for n in range(1, 8)]
    cells += [*(cell(8, stratum_0=name) for name in "abc"), cell(8, "other", stratum_0="a")]
    rows = metrics_of(cells, strata=["s"])
    rows = rows[rows["period_end"] == day(8)].fillna({"s": "total"})
    found = rows[rows["prevalence_status"] == "judge_drifted"]
    assert {*zip(found["model"], found["s"], strict=True)} == {
        ("judge", name) for name in ("total", "a", "c")
    }


@pytest.mark.parametrize("number", [8, 20], ids=["final", "open"])
def test_a_stratum_without_labels_loses_its_figure_though_its_total_needs_none(number):
    before, few = range(number - 7, number), {"tp": 1, "fp": 1, "tn": 8}
    cells = [*steady(before[:-1], stratum_0="a"), cell(number, stratum_0="b")]
    cells += [cell(n, stratum_0="a", **OVER_FLAGGING) for n in (number - 1, number)]
    cells += [cell(n, stratum_0="b", n_rows=100, n_flagged=10, **few) for n in before]
    row = last_row(cells, strata=["s"])
    assert (row["s"], row["prevalence_status"]) == ("b", "judge_drifted")


def test_a_steady_judge_keeps_its_figure_and_a_drifted_one_loses_it():
    """Failures that triple are no drift."""
    rng, plan, usual = np.random.default_rng(0), Plan("by_flag", 300, 100_000), [plain(*USUAL)] * 4
    surge, drift = (
        [plain(*EVENTS[name])] * 3 for name in ("failures triple", "false flags double")
    )
    assert dropped(usual + surge, plan, 5000, rng).mean() < 0.001
    assert dropped(usual + drift, plan, 200, rng).mean() > 0.95
