"""A week whose last two days have no labels yet. The judge's rates are 0.80 and 0.94."""

import datetime as dt

import pandas as pd
import pytest
from pytest import approx

from spec_metrics.analysis.cautions import cautions
from spec_metrics.settings.loading import load_settings
from tests.support.cells import metrics_of

MONDAY = dt.date(2026, 3, 2)
AUDIT = {"tp": 40, "fn": 10, "fp": 57, "tn": 893}
USUAL, TRIPLED = 9_700, 17_100
COMPARED = ["corrected_prevalence_low", "corrected_prevalence_high", "specificity_low"]


def days(last_flagged, **keys):
    flagged = [USUAL] * 6 + [last_flagged]
    return [
        {"day": MONDAY + dt.timedelta(days=n), "n_flagged": count, "n_passed": 100_000 - count}
        | (AUDIT if n < 5 else {})
        | keys
        for n, count in enumerate(flagged)
    ]


def week(cells, design, **options):
    metrics, warnings = metrics_of(cells, design=design, date="day", periods="week", **options)
    assert warnings == []
    return metrics


@pytest.mark.parametrize("design", ["random", "by_flag"])
def test_days_like_the_others_change_nothing(design):
    row = week(days(USUAL + 100), design).iloc[0]
    pooled = pd.DataFrame(days(USUAL + 100)).drop(columns="day").sum()
    expected = metrics_of([pooled], design=design)[0].iloc[0]
    assert list(row[COMPARED]) == approx(list(expected[COMPARED]))
    assert (row.prevalence_status, row.unaudited_share) == ("ok", 0)


@pytest.mark.parametrize("design", ["random", "by_flag"])
def test_a_surge_makes_the_unlabelled_days_unaudited(design):
    row = week(days(TRIPLED), design).iloc[0]
    assert row.rates_status == row.prevalence_status == "partly_audited"
    assert (row.corrected_prevalence, row.unaudited_share) == approx((0.05, 2 / 7))
    assert (row.sensitivity, row.specificity) == approx((0.80, 0.94))
    assert row.flag_rate == approx((6 * USUAL + TRIPLED) / 700_000)
    assert row.corrected_prevalence_low < (6 * 0.05 + 0.15) / 7 < row.corrected_prevalence_high


def test_a_change_too_slight_to_matter_keeps_the_status():
    row = week(days(USUAL + 600), "by_flag").iloc[0]
    assert (row.prevalence_status, row.unaudited_share) == ("ok", 0)
    assert row.corrected_prevalence_high < 0.06


def test_a_surge_in_one_stratum_leaves_the_others_alone():
    cells = days(TRIPLED, language="de") + days(USUAL, language="en")
    metrics = week(cells, "by_flag", strata="language", stratified_by="language")
    found = dict(zip(metrics.language, metrics.prevalence_status, strict=True))
    assert found == {None: "partly_audited", "de": "partly_audited", "en": "ok"}


def test_rogan_gladen_follows_the_surge_without_its_labels():
    row = week(days(TRIPLED), "by_class").iloc[0]
    assert (row.corrected_prevalence, row.prevalence_status) == (approx(0.45 / 7), "ok")


@pytest.mark.parametrize(
    ("labelled", "is_warned"),
    [(range(23), False), ([n for n in range(30) if n % 7 < 5], False), (range(3), True)],
)
def test_only_a_history_mostly_without_labels_is_warned_of(labelled, is_warned):
    daily = pd.DataFrame(
        {"day": MONDAY + dt.timedelta(days=n), "n_labelled": 100 * (n in labelled)}
        for n in range(30)
    ).assign(n_rows=10_000, n_no_verdict=0)
    settings = load_settings({"design": "random", "date": "day", "periods": "28d"})
    assert any("days without labels" in text for text in cautions(daily, settings)) == is_warned
