import io

import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

import spec_metrics as sm
from spec_metrics.cli.main import app

ROWS = pd.DataFrame(
    [
        ("a", 0.95, 1, "en", "a hit"),
        ("b", 0.60, 0, "en", "a near thing"),
        ("c", 0.99, 0, "de", "=1+1"),
        ("d", 0.45, 1, "de", "[bold]nearly"),
        ("e", 0.20, 1, None, "far off"),
        ("f", 0.10, 0, "en", "fine"),
        ("g", 0.90, None, "en", "unlabelled"),
        ("h", None, 1, "en", "no verdict"),
    ],
    columns=["item", "p", "label", "language", "answer"],
)
JOB = {
    "design": "random",
    "id": ["item"],
    "strata": ["language"],
    "prediction": {"column": "p", "positive_when": ">= 0.5"},
}


def test_the_most_confident_mistakes_come_first(evaluate):
    found = evaluate(ROWS, **JOB).misjudged(show="answer")
    assert found[["item", "mistake", "score", "answer"]].to_numpy().tolist() == [
        ["c", "false_alarm", 0.99, "=1+1"],
        ["e", "miss", 0.20, "far off"],
        ["b", "false_alarm", 0.60, "a near thing"],
        ["d", "miss", 0.45, "[bold]nearly"],
    ]
    assert list(found["language"].fillna("none")) == ["de", "none", "en", "de"]


def test_a_low_grade_is_a_confident_flag(spark):
    job = JOB | {"prediction": {"column": "p", "positive_when": "<= 5"}}
    found = sm.misjudged(ROWS.assign(p=10 - 10 * ROWS["p"]), spark=spark, **job)
    assert list(found["item"]) == ["c", "e", "b", "d"]


def test_columns_come_from_either_input_after_repeats_are_settled(spark):
    votes = [("b", 0, "x"), ("b", 0, "x"), ("b", 1, "x"), ("c", 1, "y"), ("e", 1, "z")]
    found = sm.misjudged(
        ROWS.drop(columns="label"),
        audit=pd.DataFrame(votes, columns=["item", "label", "note"]),
        show=["answer", "note"],
        on_duplicate="majority",
        spark=spark,
        **JOB,
    )
    assert found[["item", "answer", "note"]].to_numpy().tolist() == [
        ["e", "far off", "z"],
        ["b", "a near thing", "x"],
    ]


def test_only_the_days_asked_for_are_listed(spark):
    dated = ROWS.assign(at=["2026-03-01"] * 3 + ["2026-03-02"] * 5)
    found = sm.misjudged(dated, date="at", start="2026-03-02", spark=spark, **JOB)
    assert list(found["item"]) == ["e", "d"]
    assert set(found["day"].astype(str)) == {"2026-03-02"}


def test_a_wrong_column_is_named(spark):
    with pytest.raises(sm.InputError, match=r"`show` names 'anser'.*'answer'"):
        sm.misjudged(ROWS, show="anser", spark=spark, **JOB)


def test_past_the_limit_each_model_keeps_its_first(spark):
    rows = spark.range(10_010).selectExpr(
        "id AS item", "if(id < 5, 'small', 'large') AS model", "id AS p", "0 AS label"
    )
    rule = {"column": "p", "positive_when": ">= 0"}
    with pytest.warns(sm.SpecMetricsWarning, match="more than 10,000 mistakes"):
        found = sm.misjudged(rows, design="random", id=["item"], prediction=rule, spark=spark)
    assert dict(found["model"].value_counts()) == {"large": 9_995, "small": 5}
    assert found.query("model == 'large'")["score"].min() == 15


def test_text_stays_text_on_the_command_line(spark, tmp_path):
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    job = tmp_path / "job.yaml"
    job.write_text(yaml.safe_dump(JOB | {"source": str(tmp_path / "rows.csv")}))
    command = ["misjudged", str(job), "--show", "answer"]
    assert "[bold]nearly" in CliRunner().invoke(app, command).stdout
    sheet = pd.read_csv(io.StringIO(CliRunner().invoke(app, [*command, "--format", "csv"]).stdout))
    assert list(sheet["answer"]) == ["'=1+1", "far off", "a near thing", "[bold]nearly"]
