"""Every status in every design, and the check of the declared design."""

import datetime as dt

import numpy as np
import pytest
from pytest import approx

import spec_metrics as sm
from spec_metrics.tables.daily import CONFUSION
from tests.support.cells import metrics_of

BY_VERDICT = ["random", "by_flag", "weighted"]
DESIGNS = [*BY_VERDICT, "by_class"]
GOOD = (40, 10, 57, 893)


def cell(audit, flagged=9_700, passed=90_300, **keys):
    counts = dict(zip(CONFUSION, audit, strict=True))
    sums = {f"{c}_{s}": n for c, n in counts.items() for s in ("weight", "weight_squared")}
    return {"n_flagged": flagged, "n_passed": passed, **counts, **sums, **keys}


def row_of(design, *counts):
    return metrics_of([cell(*counts)], design=design)[0].iloc[0]


def prevalence(row):
    return [row[f"corrected_prevalence{end}"] for end in ("", "_low", "_high")]


# Designs, audit, traffic, the two statuses, and the prevalence.
STATUSES = [
    (DESIGNS, GOOD, (), "ok", "ok", 0.05),
    (DESIGNS, (0, 0, 0, 0), (), "no_labels", "not_estimable", np.nan),
    (DESIGNS, (0, 0, 0, 0), (0, 0), "no_labels", "no_traffic", np.nan),
    (["random", "weighted", "by_class"], GOOD, (0, 0), "ok", "no_traffic", np.nan),
    (["by_flag"], GOOD, (0, 0), "no_traffic", "no_traffic", np.nan),
    (BY_VERDICT, (0, 0, 10, 90), (), "no_positives", "ok", 0),
    (BY_VERDICT, (10, 90, 0, 0), (), "no_negatives", "ok", 1),
    (["by_class"], (0, 0, 10, 90), (), "no_positives", "not_estimable", np.nan),
    (["by_class"], (10, 90, 0, 0), (), "no_negatives", "not_estimable", np.nan),
    (["random"], (0, 2, 0, 18), (), "partly_audited", "partly_audited", 0.1),
    (["by_flag", "weighted"], (0, 2, 0, 18), (), "partly_audited", "partly_audited", np.nan),
    (["by_flag", "weighted"], (8, 0, 12, 0), (), "partly_audited", "partly_audited", np.nan),
    (BY_VERDICT, (0, 5, 0, 95), (0, 1000), "ok", "ok", 0.05),
    (BY_VERDICT, (5, 0, 95, 0), (1000, 0), "ok", "ok", 0.05),
    (BY_VERDICT, (1, 45, 9, 45), (100, 900), "ok", "ok", 0.46),
    (["by_class"], (1, 45, 9, 45), (100, 900), "ok", "uninformative_judge", np.nan),
    (["by_class"], (0, 5, 0, 95), (0, 1000), "ok", "uninformative_judge", np.nan),
    (["by_class"], GOOD, (100, 9_900), "ok", "inconsistent", 0),
    (["by_class"], GOOD, (9_900, 100), "ok", "inconsistent", 1),
    (["by_class"], (12, 18, 9, 21), (3_400, 6_600), "ok", "weak_judge", 0.4),
    (["by_class"], GOOD, (550, 9_450), "ok", "clipped", 0),
    (["by_class"], GOOD, (8_200, 1_800), "ok", "clipped", 1),
    (["by_class"], GOOD, (600, 9_400), "ok", "ok", 0),
    (["random"], (80, 2, 120, 198), (), "design_mismatch", "design_mismatch", 0.04783),
]


@pytest.mark.parametrize(
    ("design", "audit", "traffic", "rates_status", "prevalence_status", "expected"),
    [(design, *case) for designs, *case in STATUSES for design in designs],
)
def test_status(design, audit, traffic, rates_status, prevalence_status, expected):
    row = row_of(design, audit, *traffic)
    assert (row.rates_status, row.prevalence_status) == (rates_status, prevalence_status)
    assert row.corrected_prevalence == approx(expected, nan_ok=True)
    if np.isnan(expected) and prevalence_status != "partly_audited":
        assert prevalence(row)[1:] == [0, 1]


def test_strata_pooled_by_class_are_approximate():
    cells = [cell(GOOD, stratum=name) for name in "ab"]
    metrics, _ = metrics_of(cells, design="by_class", strata="stratum", stratified_by="stratum")
    found = dict(zip(metrics.stratum, metrics.prevalence_status, strict=True))
    assert found == {None: "approximate", "a": "ok", "b": "ok"}


def test_a_random_audit_without_a_flagged_row_allows_any_rate_among_the_flagged():
    row = row_of("random", (0, 2, 0, 18))
    assert (row.prevalence_method, row.unaudited_share) == ("audit_only", approx(0.097))
    # The mid-p limits of 2 in 20, solved with scipy.stats.binom.
    assert prevalence(row) == approx([0.1, 0.903 * 0.0171, 0.097 + 0.903 * 0.2930], abs=2e-4)


@pytest.mark.parametrize("design", ["by_flag", "weighted"])
def test_a_judge_with_one_verdict_has_direct_rates(design):
    row = row_of(design, (0, 30, 0, 70), 0, 1000)
    assert (row.sensitivity, row.sensitivity_high) == approx((0, 0.1135134))
    assert row.specificity == 1


def test_an_audit_by_flag_is_never_read_as_plain_counts():
    oversampled = (80, 2, 120, 198)
    without_traffic = row_of("by_flag", oversampled, 0, 0)
    assert np.isnan([without_traffic.sensitivity, without_traffic.specificity]).all()
    assert row_of("by_flag", oversampled, 0, 1000).sensitivity == 0


def test_oversampled_flags_declared_random_name_the_likely_design():
    cells = [cell((80, 2, 120, 198), model="skewed"), cell(GOOD, model="fair")]
    metrics, (warning,) = metrics_of(cells, design="random")
    assert list(metrics.sort_values("model").rates_status) == ["ok", "design_mismatch"]
    assert "'skewed / error'" in warning and "`by_flag`" in warning and "fair" not in warning
    assert metrics_of(cells, design="by_flag")[1] == []


@pytest.mark.parametrize(("flagged", "status"), [(74, "ok"), (75, "design_mismatch")])
def test_the_alarm_sounds_at_one_in_a_million(flagged, status):
    # Of 100 fair draws, 74 or more are heads with chance 8.3e-7, and 75 or more with 2.8e-7.
    for tp in (flagged, 100 - flagged):
        traffic = {"n_rows": 10**6, "n_flagged": 500_000, "design": "random"}
        assert sm.from_counts(tp=tp, fn=0, fp=0, tn=100 - tp, **traffic).rates_status == status


def test_labelling_every_row_is_no_mismatch_but_leaving_out_only_passes_is():
    assert row_of("random", (400, 100, 570, 8_930), 970, 9_030).rates_status == "ok"
    assert row_of("random", (400, 100, 570, 8_630), 970, 9_030).rates_status == "design_mismatch"


@pytest.mark.parametrize("design", ["random", "by_flag"])
def test_undeclared_quotas_spoil_only_the_groups_that_pool_them(design):
    cells = [cell(GOOD, language="en"), cell(GOOD, 970, 9_030, language="de")]
    metrics, (warning,) = metrics_of(cells, design=design, strata="language")
    found = dict(zip(metrics.language, metrics.prevalence_status, strict=True))
    assert found == {None: "design_mismatch", "de": "ok", "en": "ok"}
    assert "'language'" in warning and "`stratified_by`" in warning
    declared, warnings = metrics_of(
        cells, design=design, strata="language", stratified_by="language"
    )
    assert (set(declared.prevalence_status), warnings) == ({"ok"}, [])


def test_a_skew_too_slight_for_one_day_is_warned_of_over_many():
    days = [dt.date(2026, 3, 1) + dt.timedelta(days=n) for n in range(30)]
    cells = [cell((4, 1, 4, 31), day=day) for day in days]
    metrics, (warning,) = metrics_of(cells, design="random", date="day")
    assert set(metrics.rates_status) == {"ok"}
    assert warning.startswith("design_mismatch")
