import math

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import spec_metrics as sm
from tests.support.processes import stored as stored_table


def only_row(result):
    (row,) = result.metrics.to_dict("records")
    return row


def test_true_negatives_alone(evaluate):
    row = only_row(evaluate({"prediction": [0] * 4, "label": [0] * 4}))
    assert (row["specificity"], row["specificity_high"]) == (1, 1)
    assert row["specificity_low"] == pytest.approx(0.510, abs=5e-4)
    assert math.isnan(row["sensitivity"])
    assert row["rates_status"] == "no_positives"


def test_a_struct_that_is_null_has_no_verdict(evaluate, tmp_path):
    verdict = pa.struct([pa.field("flag", pa.int64(), nullable=False)])
    rows = {"judge": pa.array([{"flag": 1}, None, None, {"flag": 0}], verdict), "label": [1] * 4}
    pq.write_table(pa.table(rows), tmp_path / "rows.parquet")
    row = only_row(evaluate(str(tmp_path / "rows.parquet"), prediction="judge.flag"))
    assert (row["n_no_verdict"], row["tp"], row["fn"]) == (2, 1, 1)


def test_free_text_verdicts(evaluate):
    verdicts = ["FAIL", " fail", "Pass", "maybe", "Fail, made-up source", None]
    source = {"prediction": verdicts, "label": None}
    reading = {"positive": ["fail"], "negative": ["pass"]}
    row = only_row(evaluate(source, prediction=reading, max_invalid=0.5))
    assert [row[n] for n in ("n_rows", "n_flagged", "n_invalid", "n_no_verdict")] == [6, 2, 2, 3]
    with pytest.raises(sm.InputError, match=r"'Fail, made-up source' \(1\), 'maybe' \(1\)"):
        evaluate(source, prediction=reading)


def test_nan_and_a_score_on_the_threshold(evaluate, spark):
    source = spark.sql(
        "SELECT s AS a, s AS b, 1 AS label FROM VALUES (double('nan')), (0.5D) AS scores(s)"
    )
    rules = {"a": ">= 0.5", "b": "> 0.5"}
    metrics = evaluate(source, prediction={"columns": ["a", "b"], "positive_when": rules}).metrics
    assert (list(metrics["n_flagged"]), list(metrics["n_no_verdict"])) == ([1, 0], [1, 1])


def test_a_label_of_two_is_invalid(evaluate, totals):
    result = evaluate({"prediction": 1, "label": [0, 1, 2]}, max_invalid=0.5)
    assert totals(result) == (1, 0, 1, 0)
    assert result.counts["n_invalid_labels"][0] == 1


def test_a_new_judge_without_labels(evaluate):
    row = only_row(evaluate({"prediction": [1] * 20 + [0] * 80, "label": None}))
    assert (row["flag_rate"], row["prevalence_status"]) == (0.2, "not_estimable")
    assert math.isnan(row["corrected_prevalence"])


def test_a_misspelled_column_is_refused_before_any_scan(evaluate, spark):
    unreadable = spark.range(1).selectExpr("raise_error('scanned') = 1 AS prediction", "id")
    with pytest.raises(sm.InputError, match=r"the audit has no such column.*'id', 'lable'"):
        evaluate(unreadable, {"id": [0], "lable": [1]}, id="id")


def test_stratum_values_are_stored_and_replaced_as_text(spark, tmp_path):
    values = ["it's", 'say "x"', "100%", "a=b/c", "two\nlines", "' OR '1'='1"]
    source = pd.DataFrame({"stratum": values, "day": "2026-01-01", "prediction": 1, "label": 1})
    job = {"source": tmp_path / "v.parquet", "output": tmp_path / "out", "date": "day"}
    for label in (1, 0):
        source.assign(label=label).to_parquet(job["source"])
        sm.run(job, design="random", spark=spark)
    stored = stored_table(tmp_path / "out").query("stratum_by == 'stratum'")
    assert sorted(stored["stratum"]) == sorted(values)
    assert set(stored["fp"]) == {1}


def test_a_time_is_read_whole_with_its_zone_or_not_at_all(evaluate):
    """Each of these is half past midnight on 3 March in Berlin."""
    zoned = [
        "2026-03-02 23:30:00 +0000 UTC",
        "2026-03-02T18:30:00-05:00[America/New_York]",
        "20260302T233000Z",
        "2026-03-02 18:30:00 EST",
        "2026-03-02T23:30Z",
        "2026-03-02 6:30 PM -0500",
    ]
    unreadable = ["2026-03-02 17:30:00 CST", "2026-03-02 or so", "2026-03-02T25:30:00Z"]
    rows = {"at": zoned + unreadable, "prediction": True, "label": True}
    result = evaluate(rows, date="at", timezone="Europe/Berlin", max_invalid=0.5)
    assert result.metrics["period_end"].astype(str).tolist() == ["2026-03-03"]
    assert (result.metrics["n_rows"][0], result.n_undated) == (len(zoned), len(unreadable))


def test_a_stratum_may_be_named_like_a_column_of_the_best_threshold(evaluate):
    rows = {"status": "open", "prediction": [0.9, 0.7, 0.2, 0.1], "label": [1, 1, 0, 0]}
    result = evaluate(rows, strata="status", prediction={"positive_when": ">= 0.5"})
    best = result.best_threshold(stratum_by="status").iloc[0]
    assert (best["stratum_status"], best["status"]) == ("open", "ok")


def test_check_and_run_take_data_as_evaluate_does(spark, tmp_path):
    rows = pd.DataFrame({"prediction": [1, 0], "label": [1, 0]})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    findings = sm.check(tmp_path / "rows.csv", spark=spark, design="random")
    assert "error" not in set(findings["level"])
    result = sm.run(rows, spark=spark, design="random", output=tmp_path / "out")
    assert result.metrics["tp"].tolist() == [1]
