import datetime as dt

import pytest

from spec_metrics.analysis.cautions import thin_spot_cautions
from spec_metrics.settings.loading import load_settings
from tests.support.cells import metrics_of

TRAFFIC = {"n_flagged": 970, "n_passed": 9030}
AUDIT = {"tp": 40, "fn": 10, "fp": 57, "tn": 893}


def cautions(counts, **settings):
    return thin_spot_cautions(metrics_of(counts, **settings)[0], load_settings(settings).method)


@pytest.mark.parametrize("interval", ["guarded", "wilson"])
def test_a_few_errors_need_no_warning(interval):
    assert cautions([TRAFFIC | AUDIT | {"fn": 1}], design="random", interval=interval) == []


@pytest.mark.parametrize("false_flags", [0, 5])
def test_pooled_quotas_without_a_false_flag(false_flags):
    counts = [TRAFFIC | AUDIT | {"fp": false_flags, "language": name} for name in ("en", "de")]
    found = cautions(counts, design="by_flag", strata=["language"], stratified_by=["language"])
    assert [text[:14] for text in found] == ([] if false_flags else ["In 1 of 3 rows"])


@pytest.mark.parametrize(("failures", "is_warned"), [(900, True), (40, False)])
def test_pooled_days_without_a_missed_failure(failures, is_warned):
    """With few failures among the flags, the limit of sensitivity is low anyway."""
    audit = TRAFFIC | {"tp": failures, "fn": 0, "fp": 950 - failures, "tn": 893}
    counts = [audit | {"day": dt.date(2026, 3, day)} for day in (2, 3)]
    found = cautions(counts, design="by_flag", date="day", periods=["day", "week"])
    assert [text[:14] for text in found] == ["In 1 of 3 rows"] * is_warned
