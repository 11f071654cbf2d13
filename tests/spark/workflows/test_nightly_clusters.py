"""`cluster` in stored results, where clusters span midnight."""

import numpy as np
import pandas as pd
import pytest

import spec_metrics as sm
from tests.support.clustered import claims, width
from tests.support.nightly_cases import assert_same_metrics, day


@pytest.mark.long
@pytest.mark.local_only
def test_night_by_night_equals_one_run_and_stored_results_serve(spark, tmp_path):
    rows = claims(400, n_days=3)
    rows["judged_on"] = [day(1 + n // 800 + int(n % 6 > 3 and n < 1600)) for n in rows.index]
    # The second type first shows on the last day that has labels.
    rows["kind"] = np.where((rows["judged_on"] == day(3)) & (rows.index % 2 == 0), "leak", "toxic")
    today = rows[:600].assign(answer=lambda own: "new " + own["answer"], judged_on=day(4))
    rows = pd.concat([rows, today.drop(columns="label")])
    job = {"design": "random", "cluster": "answer", "strata": ["language"], "date": "judged_on"}
    job |= {"periods": ["day", "3d"], "failure_tags": "kind", "late_label_days": 0}
    job |= {"calibration_days": 3, "baseline_days": 2}
    job["score"] = {"column": "score", "higher_is": "positive"}
    stored = job | {"output": tmp_path / "results"}
    for night in (2, 4):
        so_far = rows[rows["judged_on"] <= day(night)]
        sm.run(stored, source=so_far, start=day(night - 1), end=day(night), spark=spark)

    by_night, at_once = sm.load(stored, spark=spark), sm.evaluate(rows, spark=spark, **job)
    assert_same_metrics(by_night.metrics, at_once.metrics)
    assert_same_metrics(by_night.changes, at_once.changes)
    limits, expected = (sorted(own.full_roc()["sensitivity_low"]) for own in (by_night, at_once))
    # Weights are sums of doubles, whose last digit may differ by the route.
    assert limits == pytest.approx(expected, rel=1e-12, abs=0)

    def last_day(result):
        totals = result.totals.query("period == 'day' and failure_type == 'any'")
        return totals[totals["period_end"] == day(4)].iloc[0]

    clustered = last_day(by_night)
    plain = last_day(sm.evaluate(rows, spark=spark, **job | {"cluster": []}))
    assert clustered["prevalence_status"] == "provisional"
    assert width(clustered) > 1.4 * width(plain)

    # Single rows would be shown to break this limit.
    limit = {"metric": "flag_rate", "at_most": clustered["flag_rate_low"], "period": "day"}
    gates = [limit | {"failure_type": "any", "stratum_by": "total"}]
    assert plain["flag_rate_low"] > limit["at_most"]
    assert (
        sm.gate(stored | {"gates": gates}, spark=spark).alerts["outcome"].item() == "inconclusive"
    )
