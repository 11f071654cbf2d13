import datetime as dt
import re

import pandas as pd
import pytest

import spec_metrics as sm

RENAMING = "SELECT said AS prediction, truth AS label, at AS day FROM input"
ROWS = {"said": [1, 1, 0, 0, 0], "truth": [1, 0, 1, 0, 0], "at": [dt.date(2026, 3, 1)] * 5}


@pytest.mark.parametrize(
    "query",
    [
        RENAMING,
        f"-- a note; with a bracket (\n{RENAMING}; -- and another",
        f"WITH mine AS ({RENAMING}) SELECT * FROM mine",
        f"{RENAMING} WHERE '{{given}}; DROP' <> '{{0}}'",
    ],
)
def test_a_query_reshapes_the_input_and_leaves_no_view(spark, evaluate, totals, query):
    before = spark.sql("SHOW VIEWS").collect()
    assert totals(evaluate(ROWS, query=query)) == (1, 1, 1, 2)
    assert spark.sql("SHOW VIEWS").collect() == before


def test_the_caller_s_own_view_named_input_is_neither_read_nor_dropped(spark, evaluate, totals):
    spark.range(3).createTempView("input")
    try:
        assert totals(evaluate(ROWS, query=RENAMING, where="label = 0")) == (0, 0, 1, 2)
        assert spark.table("input").count() == 3
    finally:
        spark.catalog.dropTempView("input")


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("DELETE FROM input", "is not a SELECT"),
        ("SELECT * FROM input; DROP TABLE t", "more than one statement"),
        ("SELECT * FROM input) UNION (SELECT 1", "bracket without its partner"),
        ("SELECT 1 AS prediction", "does not read `input`"),
        ("WITH x AS (SELECT * FROM input) INSERT INTO t SELECT * FROM x", "`query`"),
    ],
)
def test_anything_but_one_select_is_refused(evaluate, query, said):
    with pytest.raises(sm.SettingsError, match=said):
        evaluate(ROWS, query=query)


@pytest.mark.parametrize(
    "query",
    ["SELECT said,\n  trut AS label FROM input", "SELECT said,\n  truth = = 1 FROM input"],
)
def test_a_mistake_is_named_with_its_line_and_the_columns(evaluate, query):
    with pytest.raises(sm.SettingsError) as raised:
        evaluate(ROWS, query=query)
    message = str(raised.value)
    assert "line 2" in message
    assert "'said', 'truth', 'at'" in message or "= =" in query
    assert len(message) < 500


def test_a_night_opens_no_file_of_another_day(spark, evaluate, totals, tmp_path):
    for day in (1, 2):
        frame = spark.createDataFrame(pd.DataFrame(ROWS).assign(at=dt.date(2026, 3, day)))
        frame.coalesce(1).write.format("delta").mode("append").save(str(tmp_path))
        if day == 1:
            [first] = tmp_path.glob("*.parquet")
    first.unlink()
    result = evaluate(str(tmp_path), query=RENAMING, date="day", start="2026-03-02")
    assert totals(result) == (1, 1, 1, 2)


def test_spark_runs_what_the_local_engine_refuses(evaluate, is_local):
    how = {"query": RENAMING, "where": "ln(label + 1) > 0"}
    if is_local:
        with pytest.raises(sm.SettingsError, match="does not run the function `ln`"):
            evaluate(ROWS, **how)
    else:
        assert list(evaluate(ROWS, **how).metrics["n_rows"]) == [2]


def test_only_the_meaning_of_a_query_is_in_the_fingerprint():
    def fingerprint(key, query):
        return sm.Settings(design="random", **{key: query}).fingerprint()

    for key in ("query", "audit_query"):
        assert fingerprint(key, RENAMING) == fingerprint(key, f"-- note\n  {RENAMING};")
        assert fingerprint(key, RENAMING) != fingerprint(key, f"{RENAMING} WHERE said = 1")


@pytest.mark.parametrize(
    ("value", "column"),
    [
        ("array(named_struct('flag', said))", "nest.flag"),
        ("array(said)", "nest"),
        ("map('flag', said)", "nest.flag"),
        ("to_json(named_struct('flag', said))", "nest.flag"),
        ("to_json(named_struct('flag', said))", "nest"),
    ],
)
def test_the_query_that_a_refusal_shows_works(spark, evaluate, totals, value, column):
    frame = spark.createDataFrame(pd.DataFrame(ROWS)).selectExpr(
        f"{value} AS nest", "truth AS label"
    )
    with pytest.raises(sm.SpecMetricsError) as raised:
        evaluate(frame, prediction=column)
    advice, _, query = str(raised.value).rpartition(": ")
    renamed = re.search(r"and name '(.*?)' in", advice)
    result = evaluate(frame, query=query, prediction=renamed[1] if renamed else column)
    assert totals(result) == (1, 1, 1, 2)


def test_ids_under_two_names_get_a_query_and_not_a_circle(spark, evaluate):
    source = {"item_id": ["a"], "prediction": [1]}
    audit = spark.sql("SELECT named_struct('item_id', 'a') AS data, 1 AS label")
    for name in ("item_id", "data.item_id"):
        with pytest.raises(sm.InputError, match=r"SELECT \*, .*item_id") as raised:
            evaluate(source, audit, id=[name])
        assert "Did you mean" not in str(raised.value)


@pytest.mark.parametrize("condition", ["cost > 0.3", "0.3 < cost", "cost NOT BETWEEN -.5 AND 0.3"])
def test_fractions_are_compared_as_python_compares_them(spark, evaluate, condition):
    rows = [(1, 1, cost, "> 0.3") for cost in (0.3, 0.1 + 0.2, 1e30, float("inf"))]
    frame = spark.createDataFrame(rows, "prediction int, label int, cost double, note string")
    condition += " AND note = '> 0.3'"
    for how in ({"where": condition}, {"query": f"SELECT * FROM input WHERE {condition}"}):
        assert list(evaluate(frame, **how).metrics["n_rows"]) == [3]


def test_an_apostrophe_in_a_comment_changes_no_text(evaluate):
    rows = {"prediction": [1, 1], "label": [1, 1], "note": ["> 0.3", "other"]}
    query = "SELECT * FROM input -- the judge's own\nWHERE note <> '> 0.3'"
    assert list(evaluate(rows, query=query).metrics["n_rows"]) == [1]
