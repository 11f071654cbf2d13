"""The first screen: what needs action, how many failures there are, and which judge is best."""

import pytest

from tests.support.report_cases import cell, day, evaluation, unlabelled
from tests.support.report_pages import Page


def card(cells, **settings):
    return Page(evaluation(cells, **settings)._repr_html_())


def test_the_textbook_case():
    page = card([cell()], design="by_class")
    rates = {e.get("data-rate"): "".join(e.itertext()) for e in page.all("*[@data-rate]")}
    assert rates["flag_rate"] == "9.7%"
    assert rates["corrected_prevalence"] == "5.0% (2.7–7.3%)"
    assert rates["sensitivity"] == "80.0% (67.0–88.8%)"
    assert rates["specificity"] == "94.0% (92.3–95.3%)"
    assert rates["accuracy"].startswith("93.3%")
    assert rates["pass_all"] == "95.0%"
    assert "40 caught, 10 missed, 57 false flags, 893 rightly passed" in page.section("judges")
    assert page.answer("failures") == ["500"]
    assert "59% of its flags are false" in page.text("article")
    assert page.answer("range") == ["260 to 730"]
    assert page.answer("flagged") == ["970"]
    assert "Nothing needs action" in page.section("action")


def test_rare_failures_keep_their_digits():
    page = card([cell(tp=9, fn=3, fp=2, tn=999_986, times=1)])
    assert page.answer("prevalence") == ["0.0012%"]
    assert page.text("*[@data-rate='specificity']").startswith("99.9998%")


def test_failures_are_counted_among_all_the_rows():
    page = card([cell(n_rows=14_000, n_no_verdict=4_000)])
    # 5% of the judged rows fail, and from none to all of the 4,000 others.
    assert "About 700 of 14,000, in a range of 390 to 4,700" in page.text("article")


def test_a_judge_that_saw_part_of_the_traffic_gives_no_headline():
    page = card([cell(model="first"), cell(300, 10, 10, 300, times=2, model="second")])
    assert page.answer("judge") == ["second"]
    assert page.answer("prevalence") == ["5.0%"]


def test_a_lucky_judge_with_few_labels_is_not_the_best():
    page = card([cell(2, 0, 0, 3, times=2000, model="lucky"), cell(model="proven")])
    assert page.answer("judge") == ["proven"]
    assert page.rows("judges") == ["proven", "lucky"]


@pytest.mark.parametrize(("caught", "is_close"), [(38, True), (10, False)])
def test_a_close_second_is_named(caught, is_close):
    page = card([cell(model="a"), cell(caught, 50 - caught, model="b")])
    assert page.answer("judge") == ["a"]
    assert ("Too close to call against b" in page.text("article")) is is_close


def test_a_judge_that_passes_everything_is_called_out_despite_its_accuracy():
    page = card([cell(0, 50, 0, 950, model="lazy")])
    assert "lazy: No better than chance." in page.section("action")
    assert page.text("*[@data-rate='accuracy']").startswith("95.0%")
    assert "Do not rely on its flags" in page.text("article")


def test_no_judge_is_best_when_none_beats_chance():
    page = card([cell(6, 44, 95, 855, model="a"), cell(4, 46, 95, 855, model="b")])
    assert page.answer("judge") == ["None"]
    assert "a: May be guessing." in page.section("action")
    assert "b: No better than chance." in page.section("action")


def test_an_audit_that_does_not_fit_gives_no_headline():
    oversampled = cell(160, 2, 40, 198, n_flagged=970, n_passed=9030, n_rows=10_000)
    page = card([oversampled])
    assert "The labels do not fit the traffic" in page.section("action")
    assert page.answer("prevalence") == ["Unknown"]

    page = card([oversampled, cell(20, 30, model="sound")])
    assert page.answer("judge") == ["sound"]
    assert page.answer("prevalence") == ["5.0%"]


def test_a_reference_set_that_cannot_give_the_flag_rate_is_called_out():
    page = card([cell(n_flagged=10, n_passed=9990)], design="by_class")
    assert "could not have flagged this share" in page.section("action")
    assert page.answer("prevalence") == ["Unknown"]


def test_groups_that_need_labels_are_named_once():
    cells = [cell(site="a"), unlabelled(5, 40, site="b")]
    cells += [unlabelled(model="new", site=site) for site in "ab"]
    action = card(cells, strata=["site"], stratified_by=["site"]).section("action")
    assert "new: Too few labels to measure." in action
    assert "judge: Too few labels to measure in site “b”." in action
    assert action.count("Too few") == 2


def test_a_blind_spot_needs_the_labels_to_show_it():
    cells = [cell(400, 100, 570, 8930, site="a"), cell(1, 29, 57, 893, site="b")]
    action = card([*cells, cell(0, 3, 5, 90, site="c")], strata=["site"]).section("action")
    assert "judge: No better than chance in site “b”." in action


def test_a_judge_that_stopped_is_noticed():
    cells = [cell(day=day(1)), cell(day=day(2)), cell(day=day(1), model="gone")]
    assert "gone: No rows in the latest period." in card(cells).section("action")


def test_judges_of_other_traffic_or_other_labels_are_not_passed_off_as_agreeing():
    other_rows = card([cell(model="a"), cell(20, 30, times=3, model="b")])
    assert "saw different rows. This figure is for those of a." in other_rows.text("article")
    other_labels = card([cell(model="a"), cell(100, 200, 50, 650, model="b")])
    assert "b: It gives a clearly different failure rate: 30.0%" in other_labels.section("action")


def test_many_judges_and_types_are_cut_and_counted():
    judges = card([cell(10 + n, 40 - n, model=f"m{n:02}") for n in range(30)])
    assert judges.rows("judges") == [f"m{n:02}" for n in [*range(29, 17, -1), *range(11, -1, -1)]]
    assert "6 more judges" in judges.section("judges")
    types = card([cell(40 + n, failure_type=f"t{n:02}") for n in range(14)])
    assert types.texts("h3") == [f"t{n:02}" for n in range(2, 14)]
    assert "12 commonest of 14" in types.section("answer")


def test_a_tag_gets_no_figure_that_belongs_to_all_types():
    cells = [
        cell(failure_type="any"),
        cell(failure_type="any", model="lazy", tp=0, fn=50, fp=0, tn=950),
    ]
    cells += [
        whole | {"failure_type": "typo", "tp": whole["tp"] // 4, "fn": whole["fn"] // 5}
        for whole in cells
    ]
    page = card(cells, failure_tags="tags")
    assert page.answer("prevalence") == ["5.0%", "1.2%"]
    assert page.texts("*[@data-rate='flag_rate']") == ["9.7%", "0%"]
    assert page.texts("*[@data-rate='pass_all']") == ["95.0%", "95.0%"]
    assert ["of its flags are false" in text for text in page.texts("article")] == [True, False]
    assert "lazy · any failure: No better than chance." in page.section("action")


def test_a_sample_without_failures_does_not_claim_that_there_are_none():
    page = card([cell(0, 0, 0, 1000)])
    # No failure in 1,000 labels: the mid-p limit is 1 - 0.05 ** (1 / 1000), or 0.30%.
    # The traffic's own flag rate adds a little, and the count is rounded up.
    assert "Up to 0.30% of rows fail From none to about 31 of 10,000" in page.text("article")


def test_a_count_is_exact_only_when_every_row_is_labelled():
    assert "649 of 900, all labelled" in card([cell(357, 292, 32, 219, times=1)]).text("article")
    assert "About 1,300 of 1,800" in card([cell(357, 292, 32, 219, times=2)]).text("article")


def test_a_last_day_that_the_judges_rates_cannot_explain_is_not_lost_in_the_window():
    cells = [cell(day=day(n)) for n in range(1, 8)] + [unlabelled(0, 500, day=day(8))]
    page = card(cells, today=day(9), periods=["day", "28d"], calibration_days=7)
    assert "The labels do not fit the traffic of 8 March 2026" in page.section("action")


@pytest.mark.parametrize(("today", "is_overdue"), [(4, False), (20, True)])
def test_labels_that_stopped_are_noticed(today, is_overdue):
    cells = [cell(day=day(1)), unlabelled(day=day(2)), unlabelled(day=day(3))]
    action = card(cells, today=day(today)).section("action")
    assert ("Labels are overdue. No row after 1 March 2026" in action) is is_overdue


@pytest.mark.parametrize(
    ("at_least", "expected"),
    [
        (0.5, "Every gate on these figures passes"),
        (0.8, "A gate is undecided."),
        (0.95, "A gate failed."),
    ],
)
def test_gates_are_reported_by_their_outcome(at_least, expected):
    page = card([cell()], gates=[{"metric": "sensitivity", "at_least": at_least}])
    assert expected in page.section("action")
    assert ("It fails a gate" in page.text("article")) is (at_least == 0.95)
