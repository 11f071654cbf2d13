"""A change is found in every kind of job, from synthetic rows."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

import spec_metrics as sm

pytestmark = [pytest.mark.local_only, pytest.mark.long]

CHANGES = ["failures_changed", "judge_changed", "flags_moved", "new_version"]
FIRST, N = dt.date(2026, 3, 1), 60_000
ON = FIRST + dt.timedelta(12)


def rows_of(failures=0.1, false_flags=0.05):
    """20 days, which have these rates from the 13th, and 10% and 5% before it."""
    rng, number = np.random.default_rng(5), np.arange(N) * 20 // N
    is_after = number >= 12
    truth = rng.random(N) < np.where(is_after, failures, 0.1)
    flag = rng.random(N) < np.where(truth, 0.8, np.where(is_after, false_flags, 0.05))
    rows = pd.DataFrame({"id": np.arange(N), "day": [FIRST + dt.timedelta(int(n)) for n in number]})
    rows["prediction"], rows["truth"], rows["chat"] = flag, truth, rows["id"] // 3
    rows["label"] = rows["truth"].astype("boolean").where(rows["chat"] % 10 == 0)
    return rows.assign(prompt=np.where(is_after, "v2", "v1"), weight=10.0)


def told(spark, rows, **settings):
    given = {"design": "random", "date": "day", "spark": spark} | settings
    found = sm.evaluate(rows.drop(columns="truth"), **given).findings
    found = found[found["kind"].isin(CHANGES)]
    return sorted(zip(found["kind"], found["since"], strict=True))


@pytest.mark.parametrize(
    "settings",
    [{"design": "weighted"}, {"design": "by_class"}, {"cluster": "chat"}, {"periods": ["week"]}],
)
def test_a_doubling_and_a_drift(spark, settings):
    assert told(spark, rows_of(failures=0.2), **settings) == [("failures_changed", ON)]
    assert told(spark, rows_of(false_flags=0.15), **settings) == [("judge_changed", ON)]


def test_a_new_version_is_no_drift(spark):
    found = told(spark, rows_of(false_flags=0.15), model={"version": "prompt"})
    assert found == [("new_version", ON)]


def test_only_the_tag_that_grew_is_told_beside_all_failures(spark):
    rows = rows_of(failures=0.2)
    is_rude = (rows["day"] >= ON) & (rows["id"] // 30 % 2 == 0)
    rows["tags"] = pd.Series(np.where(is_rude, "rude", "wrong")).where(rows["label"].fillna(False))
    found = sm.evaluate(
        rows, design="random", date="day", failure_tags="tags", spark=spark
    ).findings
    assert sorted(found["failure_type"][found["kind"].isin(CHANGES)]) == ["any", "rude"]


def test_a_reference_set_without_dates_cannot_say_why_the_flags_moved(spark):
    rows = rows_of(failures=0.2)
    audit = rows.dropna(subset="label")[["prediction", "label"]]
    traffic = rows[["day", "prediction", "truth"]]
    assert told(spark, traffic, audit=audit, design="by_class") == [("flags_moved", ON)]


@pytest.mark.parametrize(
    ("changed", "kind"), [("truth", "failures_changed"), ("judge", "judge_changed")]
)
def test_grades(spark, changed, kind):
    rng, rows = np.random.default_rng(6), rows_of()
    drop = (rows["day"] >= ON) & (rng.random(N) < 0.5)
    grade = (rng.integers(2, 6, N) - drop * (changed == "truth")).clip(1, 5)
    verdict = (grade + rng.integers(-1, 2, N) - drop * (changed == "judge")).clip(1, 5)
    rows = rows.assign(prediction=verdict, label=grade.where(rows["label"].notna()))
    scales = dict.fromkeys(("prediction", "label"), {"scale": [1, 2, 3, 4, 5]})  # noqa: RUF024
    assert told(spark, rows, **scales) == [(kind, ON)]
