"""How verdicts are read, and which rows count."""

import pandas as pd
import pytest

import spec_metrics as sm
from tests.support.traffic import counts_by_sklearn, counts_in, random_traffic

LISTS = {"positive": ["fail", "NA"], "negative": ["Pass"]}


def readings(spark, literals, **settings):
    """What becomes of each SQL literal as a verdict, seen in a stratum of its own."""
    values = ", ".join(f"({position}, {literal})" for position, literal in enumerate(literals))
    rows = spark.sql(f"SELECT *, true AS label FROM VALUES {values} AS t(stratum, prediction)")
    metrics = sm.evaluate(rows, design="random", max_invalid=1, **settings).metrics
    names = {"n_flagged": "flag", "n_invalid": "invalid", "n_no_verdict": "missing", "fn": "pass"}
    return {
        literals[int(row["stratum"])]: next(name for count, name in names.items() if row[count])
        for row in metrics[metrics["stratum_by"] == "stratum"].to_dict("records")
    }


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        ({}, {"true": "flag", "false": "pass", "NULL": "missing"}),
        ({}, {"1d": "flag", "0d": "pass", "2d": "invalid", "double('nan')": "missing"}),
        (
            {},
            {"' Yes'": "flag", "'1.0'": "flag", "'FALSE'": "pass", "'0'": "pass"}
            | {"'fail'": "invalid", "'-1'": "invalid", "''": "missing", "'N/A'": "missing"},
        ),
        (
            LISTS,
            {"'FAIL '": "flag", "'na'": "flag", "'pass'": "pass", "'true'": "invalid"}
            | {"'failed'": "invalid", "'null'": "missing", "NULL": "missing"},
        ),
        (
            {"positive_when": ">= 0.7"},
            {"float(0.7)": "flag", "float(0.69)": "pass", "float('nan')": "missing"},
        ),
        (
            {"positive_when": "< 3"},
            {"' 2.5'": "flag", "'3'": "pass", "'1e1'": "pass", "'low'": "invalid", "''": "missing"},
        ),
    ],
    ids=["booleans", "numbers", "default words", "lists", "float scores", "text scores"],
)
def test_each_value_is_read_as_documented(spark, outcome, expected):
    assert readings(spark, list(expected), prediction=outcome or "prediction") == expected


def test_each_model_may_have_its_own_threshold(spark):
    rows = pd.DataFrame({"model": ["a"] * 3 + ["b"] * 3, "p": [0.2, 0.5, 0.8] * 2, "label": True})
    rows = spark.createDataFrame(rows)
    rules = {"a": "> 0.5", "b": "<= 0.5"}
    result = sm.evaluate(rows, design="random", prediction={"column": "p", "positive_when": rules})
    assert result.metrics.set_index("model")["n_flagged"].to_dict() == {"a": 1, "b": 2}
    with pytest.raises(sm.SettingsError, match="none for the model 'b'"):
        only_a = {"column": "p", "positive_when": {"a": "> 0.5"}}
        sm.evaluate(rows, design="random", prediction=only_a)


@pytest.fixture
def with_gaps(spark):
    """Of 100 verdicts 2 are unreadable, and 10 more rows have none."""
    kinds = [("yes", "yes")] * 20 + [("no", "yes")] * 5 + [("yes", "no")] * 3 + [("no", "no")] * 70
    kinds += [("maybe", "yes")] * 2 + [(None, "yes")] * 4 + [(None, "no")] * 6
    return spark.createDataFrame(pd.DataFrame(kinds, columns=["prediction", "label"]))


@pytest.mark.parametrize(
    ("no_verdict", "confusion", "flag_rate"),
    [
        ("exclude", [20, 5, 3, 70], 23 / 98),
        ("negative", [20, 11, 3, 76], 23 / 110),
        ("positive", [26, 5, 9, 70], 35 / 110),
    ],
)
def test_rows_without_a_verdict_are_always_counted(with_gaps, no_verdict, confusion, flag_rate):
    with pytest.warns(sm.SpecMetricsWarning, match="2 unrecognised values"):
        result = sm.evaluate(with_gaps, design="random", no_verdict=no_verdict, max_invalid=0.02)
    row = result.metrics.iloc[0]
    assert row[["tp", "fn", "fp", "tn"]].tolist() == confusion
    assert row["flag_rate"] == pytest.approx(flag_rate)
    gaps = ["n_rows", "n_no_verdict", "n_invalid", "n_no_verdict_positives"]
    assert row[gaps].tolist() == [110, 12, 2, 6]


def test_too_many_invalid_verdicts_stop_the_run_and_are_listed(with_gaps):
    with pytest.raises(sm.InputError, match=r"2 of 100 verdicts.*`max_invalid`.*'maybe' \(2\)"):
        sm.evaluate(with_gaps, design="random", max_invalid=0.019)


def test_where_picks_the_rows(spark):
    traffic = random_traffic()
    where = "language <> 'ja' AND item < 900"
    result = sm.evaluate(spark.createDataFrame(traffic), design="random", where=where)
    picked = traffic[(traffic["language"] != "ja") & (traffic["item"] < 900)]
    keys = ["model", "failure_type"]
    assert counts_in(result.metrics, keys) == counts_by_sklearn(picked, keys)


@pytest.mark.parametrize("where", ["langauge = 'en'", "language = = 'en'", "language"])
def test_a_wrong_where_is_a_settings_error(spark, where):
    with pytest.raises(sm.SettingsError, match="`where`") as caught:
        sm.evaluate(spark.createDataFrame(random_traffic()), design="random", where=where)
    assert "\n" not in str(caught.value)
