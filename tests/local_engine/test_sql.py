"""What the local engine does with SQL, apart from its answers: those are held to Spark's."""

import datetime as dt
import re

import pandas as pd
import pyarrow as pa
import pytest
import yaml
from deltalake import write_deltalake

import spec_metrics as sm
from spec_metrics.engine.sail.sql.aggregates import AGGREGATES
from spec_metrics.engine.sail.sql.functions import FUNCTIONS, SYNONYMS
from spec_metrics.engine.sail.sql.queries import GENERATORS
from spec_metrics.engine.sail.sql.scope import WITH_LAMBDAS
from tests.support.processes import ROOT
from tests.support.sql_forms import EXPRESSIONS, QUERIES

NAMES = {*FUNCTIONS, *SYNONYMS, *AGGREGATES, *GENERATORS, *WITH_LAMBDAS, "from_json", "struct"}
NAMES -= {"count distinct"}
ROWS = {
    "prediction": [1, 1, 0, 0],
    "label": [1, 0, 1, 0],
    "who": ["O'Brien", "{given}", "a -> b", "1) OR (true"],
    "x": [0.5, float("nan"), None, 2.0],
    "d": [dt.date(2026, 1, day) for day in (2, 3, 4, 5)],
    "ep": [1767312000, 1767398400, 1767484800, 1767571200],
    "tn": [dt.datetime(2026, 1, 2)] * 4,
    "tags": [["a"], ["b"], [], None],
    "js": ['{"a": 1}', "{'a': 1}", '{"a": 2, "a": 1}', "no JSON"],
    "group": ["a", "a", "a", "b"],
}


@pytest.fixture(scope="module")
def n_rows(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    write_deltalake(folder, pa.table(ROWS))

    def counted(**sql):
        return sm.evaluate(str(folder), design="random", spark=spark, **sql).totals["n_rows"].item()

    return counted


def test_every_function_is_compared_with_sparks():
    assert NAMES - {*re.findall(r"(\w+)\(", " ".join(EXPRESSIONS + QUERIES))} == set()


def test_the_manual_lists_the_functions_that_run():
    page = (ROOT / "docs/reference/engines.md").read_text(encoding="utf-8")
    table = page.partition("| Functions |")[2].partition("\n\n")[0]
    assert {*re.findall(r"`(\w+)`", table)} == NAMES - {*SYNONYMS}


@pytest.mark.parametrize(
    ("condition", "n_kept"),
    [
        ("weekday(d) < 5", 2),
        ("who <> 'O''Brien'", 3),
        ("to_timestamp(ep) >= '2026-01-03'", 3),
        ("NOT isnan(x)", 2),
        ("exists(tags, tag -> tag = 'a')", 1),
        ("get_json_object(js, '$.a') = 1", 2),
        ("from_json(js, 'a int').a = 1", 3),
        ("group = 'b'", 1),
        ("who IN ('{given}', 'a -> b', '1) OR (true')", 3),
    ],
)
def test_a_condition_keeps_the_same_rows_in_where_and_in_a_query(n_rows, condition, n_kept):
    assert n_rows(where=condition) == n_kept
    assert n_rows(query=f"SELECT * FROM input WHERE {condition}") == n_kept
    marked = f"SELECT *, {condition} AS is_kept FROM input"
    assert n_rows(query=marked, where="is_kept") == n_kept


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("log(x) > 0", "the function `log`. Keep to the SQL that docs/reference/engines.md lists"),
        ("decode(who, 'a', 1, 0) = 1", "the function `decode`. Write CASE"),
        ("who RLIKE '^(?!O)'", "the regular expression '^(?!O)'. Write it without look-arounds"),
        ("date_format(d, 'u') = '1'", "`date_format` with the date format 'u'"),
        ("datediff(hour, tn, d) > 1", "`datediff` with a unit"),
        ("tn > '2026-01-02T00:00:00+02:00'", "where its own zone would be lost"),
        ("true = NOT label > 0", "Put brackets around the inner comparison"),
        ("(" * 5000 + "x" + ")" * 5000 + " > 0", "does not run"),
        ("x" + " + x" * 300 + " > 0", "nested so deeply"),
        ("SELECT * FROM input WHERE x > 0 OR x NOT IN (SELECT x FROM input)", "Write a LEFT JOIN"),
        ("SELECT (SELECT max(x) FROM input WHERE d = a.d) FROM input a", "uses the outer 'a.d'"),
        ("SELECT * FROM input LIMIT 2", "LIMIT without ORDER BY"),
        ("SELECT * FROM input JOIN prod.labels USING (who)", "does not run 'prod.labels'"),
        ("SELECT * FROM input EXCEPT SELECT * FROM input", "Write LEFT ANTI JOIN"),
    ],
    ids=lambda text: text[:30],
)
def test_other_sql_is_refused_by_name_with_the_way_out(n_rows, sql, named):
    setting = "query" if sql.startswith("SELECT") else "where"
    with pytest.raises(sm.SettingsError) as raised:
        n_rows(**{setting: sql})
    assert all(part in str(raised.value) for part in (f"`{setting}`", named, "or use Spark"))


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        ("who > 1", "needs a value of type bigint, and has 'O'Brien'"),
        (
            "from_json(js, 'a array<int>') IS NULL",
            """a key twice as Spark does on the value '{"a": 2, "a""",
        ),
        ("tags[1] = 'a'", "An array has no place '1'"),
        ("1 / label > 0", "Division by zero"),
    ],
)
def test_a_value_that_does_not_fit_ends_the_run(n_rows, condition, said):
    with pytest.raises(sm.InputError, match=re.escape(said)):
        n_rows(where=condition)


def test_a_lambda_survives_the_filters_that_follow_it(spark, tmp_path):
    rows = pd.DataFrame({"n": range(4), "kind": "a", "word": None, "score": [1.0, 0.0, 1.0, 0.0]})
    rows.assign(other="x", source="people").astype({"word": "string"}).to_parquet(
        tmp_path / "rows.parquet"
    )
    query = "SELECT n, kind, coalesce(word, string(score)) AS flag FROM input WHERE source > ''"
    reading = {"column": "flag", "positive": ["1"], "negative": ["0"]}
    settings = {"query": query, "audit_query": query, "prediction": reading, "label": reading}
    settings |= {"id": ["n"], "failure_type": "kind", "audit_where": "kind = 'a'"}
    path = str(tmp_path / "rows.parquet")
    result = sm.evaluate(path, audit=path, design="random", spark=spark, **settings)
    assert result.totals[["tp", "tn"]].to_numpy().tolist() == [[2, 2]]


def test_a_long_list_of_conditions_runs(n_rows):
    assert n_rows(where=" OR ".join(f"ep = {1767312000 + n}" for n in range(500))) == 1


@pytest.mark.parametrize("setting", ["query", "where"])
def test_with_json_a_night_still_opens_no_file_of_another_day(spark, tmp_path, setting):
    for day in (1, 2):
        rows = pd.DataFrame(ROWS)[["prediction", "label", "js"]].assign(day=dt.date(2026, 3, day))
        write_deltalake(tmp_path, rows, mode="append")
        if day == 1:
            [first] = tmp_path.glob("*.parquet")
    first.unlink()
    condition = "get_json_object(js, '$.a') = '1'"
    sql = {
        "where": condition,
        "query": f"SELECT day, prediction, label FROM input WHERE {condition}",
    }
    settings = {"design": "random", "date": "day", "start": "2026-03-02", setting: sql[setting]}
    assert sm.evaluate(str(tmp_path), spark=spark, **settings).totals["n_rows"].item() == 2


def test_the_query_in_the_manual_of_inputs(spark):
    page = (ROOT / "docs/reference/inputs.md").read_text(encoding="utf-8")
    settings = yaml.safe_load(re.search(r"```yaml\n(query:.*?)```", page, re.DOTALL)[1])
    scores = [{"name": "facts", "answer": f'{{"verdict": {flag}}}'} for flag in (1, 0, 0)]
    rows = pd.DataFrame([{"data": {"item": "a"}, "day": "2026-01-02", "scores": scores}])
    labels = pd.DataFrame({"verdict": [1, 0], "label": [1, 0]})
    settings |= {"design": "by_class", "prediction": "verdict"}
    totals = sm.evaluate(rows, audit=labels, spark=spark, **settings).totals
    assert totals[["n_rows", "n_flagged"]].to_numpy().tolist() == [[3, 1]]
