"""Days that are labelled at different rates. Each audit here has just the expected counts."""

import pandas as pd
import pytest

import spec_metrics as sm
from benchmarks.coverage.cells import as_asked, tally_of_counts
from spec_metrics.analysis.estimation import periods
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.loading import load_settings
from tests.support.nightly_cases import cell

# Days 5 to 11 are one week.
MONDAY = 5


def week(days, design, **more):
    settings = load_settings(
        {"design": design, "date": "day", "strata": [], "periods": ["week"]} | more
    )
    daily = pd.DataFrame(cell(MONDAY + number, **counts) for number, counts in enumerate(days))
    daily = daily.assign(stratum_0=daily["day"].astype(str)) if settings.strata else daily
    return build_metrics(
        *as_asked(tally_of_counts(daily, settings), settings, Window.of(settings), "")
    )[0].iloc[0]


def test_a_daily_quota_over_a_quiet_weekend():
    """Weekdays have (tp, fp, fn, tn) = (160, 490, 40, 9310), the weekend (160, 40, 40, 760)."""

    def audited(tp, fp, fn, tn):
        flagged, passed = tp + fp, fn + tn
        # Quotas that every count divides, so that no rounding enters.
        scale = {"tp": tp, "fp": fp, "fn": fn, "tn": tn}
        n_flagged, n_passed = (130, 935) if flagged == 650 else (200, 800)
        labels = {
            name: count * (n_flagged / flagged if name in ("tp", "fp") else n_passed / passed)
            for name, count in scale.items()
        }
        return {"n_rows": flagged + passed, "n_flagged": flagged} | labels

    row = week([audited(160, 490, 40, 9310)] * 5 + [audited(160, 40, 40, 760)] * 2, "by_flag")
    assert row["corrected_prevalence"] == pytest.approx(1400 / 52_000)
    assert row["sensitivity"] == pytest.approx(0.8)
    assert row["specificity"] == pytest.approx((5 * 9310 + 2 * 760) / (52_000 - 1400))
    assert row["prevalence_status"] == "ok"


def test_extra_labels_on_a_bad_day_of_a_random_audit():
    usual = {"n_flagged": 1000, "tp": 8, "fp": 12, "fn": 2, "tn": 178}
    bad = {"n_flagged": 2000, "tp": 320, "fp": 80, "fn": 80, "tn": 1520}
    row = week([usual] * 6 + [bad], "random")
    assert row["corrected_prevalence"] == pytest.approx((6 * 0.05 + 0.2) / 7)
    assert row["specificity"] == pytest.approx((6 * 8900 + 7600) / (6 * 9500 + 8000))
    assert row["rates_status"] == "ok"


def test_too_many_rows_are_refused_before_they_are_built(monkeypatch):
    """A week of one stratum a day has 7 + 7 rows by day, and 1 + 7 for the week."""
    settings = {"strata": ["own"], "periods": ["day", "week"]}
    monkeypatch.setattr(periods, "MOST_RESULT_ROWS", 22)
    assert week([{}] * 7, "random", **settings)["n_rows"] == 10_000
    monkeypatch.setattr(periods, "MOST_RESULT_ROWS", 21)
    with pytest.raises(sm.InputError, match="'own' in `strata` has 7 values"):
        week([{}] * 7, "random", **settings)
