"""The charts as Matplotlib figures: what they draw is held to figures worked out by hand."""

import io

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

from spec_metrics import InputError, SettingsError
from spec_metrics.report.figures import literal
from tests.support.decision_cases import evaluated, scored_traffic
from tests.support.report_cases import HOSTILE_NAMES, cell, day, evaluation, hostile, unlabelled

pytestmark = pytest.mark.filterwarnings("error")


def drawn(figure, label):
    return [line.get_xydata() for line in figure.axes[0].lines if line.get_label() == label]


def words(figure):
    return [text.get_text() for text in figure.findobj(matplotlib.text.Text)]


def test_the_default_chart_has_the_flag_rate_beside_the_prevalence():
    figure = evaluation([cell()], design="by_class").plot()
    assert isinstance(figure, Figure)
    assert drawn(figure, "flagged")[0][0, 0] == pytest.approx(0.097)
    assert drawn(figure, "corrected prevalence")[0][0, 0] == pytest.approx(0.05)
    interval = figure.axes[0].collections[0].get_segments()[0][:, 0]
    assert interval == pytest.approx([0.027, 0.073], abs=5e-4)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_precision_against_prevalence():
    figure = evaluation([cell()]).plot("precision")
    x, y = drawn(figure, "share of flags that are failures")[0].T
    at = np.interp([0.5, 0.2, 0.05, 0.01], x, y)
    assert at == pytest.approx([0.93, 0.77, 0.41, 0.12], abs=0.005)
    assert drawn(figure, "this period")[0][0] == pytest.approx([0.05, 40 / 97])


def test_the_confusion_matrix_has_each_count_in_its_place():
    axes = evaluation([cell()]).plot("confusion").axes[0]
    places = {text.get_text().split()[0]: text.get_position() for text in axes.texts}
    assert places == {"40": (0, 0), "10": (1, 0), "57": (0, 1), "893": (1, 1)}


def test_the_trend_breaks_at_a_missing_day_and_marks_what_may_change():
    cells = [cell(day=day(1)), cell(day=day(2)), cell(day=day(5))]
    cells.append(unlabelled(1710, 8290, day=day(6)))
    result = evaluation(cells, today=day(7), calibration_days=7, late_label_days=2)
    figure = result.plot("trend")
    line = drawn(figure, "corrected prevalence")[0][:, 1]
    assert line == pytest.approx([0.05, 0.05, np.nan, 0.05, 0.15], nan_ok=True)
    assert drawn(figure, "provisional")[0][0] == pytest.approx([day(6).toordinal(), 0.15])
    assert len(figure.axes[0].patches) == 2
    rates = result.plot("rates_trend")
    assert drawn(rates, "specificity")[0][:2, 1] == pytest.approx([0.94, 0.94])


def test_the_strata_chart_is_worst_first_and_says_how_many_more():
    cells = [cell(n, 50 - n, site=f"s{n}", kind="k") for n in (40, 10, 30, 20)]
    result = evaluation(cells, strata=["site", "kind"])
    figure = result.plot("strata", stratum_by="site", top=2)
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert labels == ["judge (2 more)", "site: s10", "site: s20"]
    assert "10 of 50" in words(figure)


def test_an_undefined_rate_is_written_out_and_not_drawn():
    figure = evaluation([cell(0, 0, 5, 95)]).plot("rates")
    assert {"undefined", "no labelled failures"} <= set(words(figure))
    assert not figure.axes[0].collections


@pytest.mark.parametrize("chart", ["prevalence", "strata", "precision"])
def test_names_stay_text_whatever_the_users_style(chart):
    options = {} if chart == "prevalence" else {"model": HOSTILE_NAMES[2]}
    with matplotlib.rc_context({"font.size": 30, "text.parse_math": True}):
        before = dict(matplotlib.rcParams.items())
        figure = hostile().plot(chart, **options)
        assert dict(matplotlib.rcParams.items()) == before
        # Mathematics would fail to parse here, and a missing glyph would warn.
        figure.savefig(io.BytesIO(), format="png")
    assert any(HOSTILE_NAMES[2] in text for text in words(figure))


def test_a_character_that_no_font_has_is_written_as_its_code():
    assert literal("é\U000e0fff")[0] == r"é\U000e0fff"


@pytest.mark.parametrize(
    ("chart", "options", "error", "message"),
    [
        ("trends", {}, SettingsError, "Did you mean 'trend'"),
        ("rates", {"model": "jugde"}, SettingsError, "Did you mean 'judge'"),
        ("rates", {"models": "judge"}, SettingsError, "Did you mean 'model'"),
        ("rates", {"date": "3/1/26"}, SettingsError, "YYYY-MM-DD"),
        ("trend", {}, InputError, "Set `date`"),
        ("strata", {}, InputError, "needs strata"),
        ("roc", {}, InputError, "needs scores"),
    ],
)
def test_a_chart_that_cannot_be_drawn_says_why(chart, options, error, message):
    with pytest.raises(error, match=message):
        evaluation([cell()]).plot(chart, **options)


def test_thresholds_of_a_score_that_is_low_for_failures():
    rows = scored_traffic(500)
    rule = {"column": "score", "positive_when": "<= -1.5"}
    figure = evaluated(rows.assign(score=-rows["score"]), prediction=rule).plot("thresholds")
    assert figure.axes[0].get_xlabel() == "flag when score <= threshold"
    cutoffs, sensitivity = drawn(figure, "sensitivity")[0].T
    failures = -rows["score"][rows["truth"]]
    assert sensitivity == pytest.approx([(failures <= cutoff).mean() for cutoff in cutoffs])
    assert drawn(figure, "in use")[0][0] == pytest.approx([-1.5, (failures <= -1.5).mean()])


def test_a_verdict_that_is_not_the_scores_is_marked_off_the_curve():
    rows = scored_traffic(500)
    rows["flag"] = rows["item"] % 2 == 0
    score = {"column": "score", "higher_is": "positive"}
    result = evaluated(rows, prediction="flag", score=score)
    figure = result.plot("roc")
    assert (np.diff(drawn(figure, "every threshold")[0], axis=0) >= 0).all()
    in_use = [rows["flag"][rows["truth"] == is_failure].mean() for is_failure in (False, True)]
    assert drawn(figure, "in use")[0][0] == pytest.approx(in_use)
    assert drawn(result.plot("thresholds"), "in use") == []
