import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import spec_metrics as sm
from spec_metrics.analysis.curves import curves as tallies
from tests.support.decision_cases import SCORED, assert_curve_is, audited, scored_traffic
from tests.support.executed import COSTLY, executed
from tests.support.processes import stored


def test_frank(spark, public_data):
    frank = pd.read_csv(public_data / "frank" / "frank.csv", float_precision="round_trip")
    expected = pd.read_csv(public_data / "frank" / "expected.csv")
    kinds = list(expected["failure_type"].unique())
    rules = {
        judge: f"< {cut}" for judge, cut in expected[["judge", "flag_if_score_below"]].to_numpy()
    }
    # For each type, the expected figures leave out the failures of other types.
    labels = {
        kind: frank[kind].where((frank[kind] < 1) | (frank["Factuality"] == 1)) for kind in kinds
    }
    strata = ["dataset", "model_name", "split"]
    metrics = sm.evaluate(
        frank.assign(**labels),
        spark=spark,
        design="by_class",
        strata=strata,
        prediction={"columns": list(rules), "positive_when": rules},
        label={"columns": kinds, "positive_when": "< 1"},
    ).metrics
    found = {
        (row["model"], row["failure_type"], row.get(row["stratum_by"], "ALL")): row["auc"]
        for row in metrics.to_dict("records")
        if "," not in row["stratum_by"]
    }
    ours = [found[tuple(key)] for key in expected[["judge", "failure_type", "stratum"]].to_numpy()]
    assert expected["auc"].notna().sum() > 200
    np.testing.assert_allclose(ours, expected["auc"], atol=1e-9)


def test_given_weights_on_any_partitioning(spark):
    rows = audited(scored_traffic(3000, decimals=2), 70, ["flag", "lang"])
    frame = spark.createDataFrame(rows)
    one, other = (sm.evaluate(frame.repartition(n), design="weighted", **SCORED) for n in (1, 7))
    pd.testing.assert_frame_equal(
        one.roc.drop(columns="run_id"), other.roc.drop(columns="run_id"), check_exact=True
    )
    assert one.metrics["auc"][0] == other.metrics["auc"][0]
    labelled = rows.dropna()
    assert_curve_is(one.full_roc(), labelled["label"], labelled["score"], labelled["weight"])


@pytest.mark.usefixtures("generated_code")
def test_a_wide_table_audited_on_one_models_flags_with_tags(spark):
    rows = scored_traffic(4000)
    noise = np.random.default_rng(1).normal(size=len(rows))
    rows["quality"] = np.round(noise - rows["truth"], 1).astype("float32")
    rows["kinds"] = np.where(rows["item"] % 3 == 0, '["tone", "facts"]', "facts")
    labelled = audited(rows, 200, ["flag"]).dropna()
    audit = labelled[["item", "label"]].assign(kinds=labelled["kinds"].where(labelled["truth"]))
    result = sm.evaluate(
        rows[["item", "score", "quality"]],
        audit=pd.concat([audit, audit[:50]]),
        spark=spark,
        id="item",
        design="by_flag",
        flagged_by="score",
        failure_tags="kinds",
        prediction={
            "columns": ["score", "quality"],
            "positive_when": {"score": ">= 1.5", "quality": "<= -0.7"},
        },
    )
    areas = result.metrics.set_index(["model", "failure_type"])["auc"]
    tone = labelled[~labelled["truth"] | (labelled["item"] % 3 == 0)]
    for kind, own in (("any", labelled), ("facts", labelled), ("tone", tone)):
        for model, sign, tolerance in (("score", 1, 1e-12), ("quality", -1, 0.02)):
            # The second model's own flag rate in the traffic refines its weights a little.
            expected = roc_auc_score(own["label"], sign * own[model], sample_weight=own["weight"])
            assert areas[model, kind] == pytest.approx(expected, abs=tolerance)
    in_use = result.roc[result.roc["in_use"]]
    assert set(in_use["positive_when"]) == {">= 1.5", "<= -0.7"}
    assert not result.roc.duplicated(["model", "failure_type", "threshold"]).any()


@pytest.mark.parametrize(("no_verdict", "auc"), [("exclude", 3 / 4), ("negative", 3 / 6)])
def test_a_missing_score_follows_no_verdict(spark, no_verdict, auc):
    rows = pd.DataFrame({"score": ["3", "1", "2", "0", "NA"], "label": [1, 1, 0, 0, 1]})
    result = sm.evaluate(rows, spark=spark, design="random", no_verdict=no_verdict, **SCORED)
    assert result.metrics["auc"][0] == pytest.approx(auc)


def test_a_score_beside_the_verdicts_of_a_reference_set(spark):
    rows = scored_traffic(300).assign(day="2026-03-01")
    reference = rows[["flag", "score", "label"]][:200].assign(score=-rows["score"])
    reference.loc[0, "score"] = np.nan
    result = sm.evaluate(
        rows[["day", "flag", "score"]],
        audit=reference,
        spark=spark,
        design="by_class",
        date="day",
        prediction="flag",
        score={"column": "score", "higher_is": "negative"},
    )
    expected = roc_auc_score(rows["label"][1:200], rows["score"][1:200])
    assert result.metrics["auc"][0] == pytest.approx(expected, abs=1e-3)
    assert any("ROC curves: 1 labelled row with" in warning for warning in result.warnings)


def test_a_large_table_is_binned_says_so_and_stays_close(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(tallies, "MOST_EXACT", 1000)
    monkeypatch.setattr(tallies, "_AMPLE_BINS", 200)
    rows = scored_traffic(40_000, decimals=9)
    # Crowded far from zero, with a long tail and a heavy tie: no fixed grid would do.
    rows["score"] = 1e6 + np.exp(4 * rows["score"].where(rows["item"] % 5 > 0, 0.5))
    rows.to_parquet(tmp_path / "rows.parquet")
    frame = spark.read.parquet(str(tmp_path / "rows.parquet"))
    rule = {"column": "score", "positive_when": "> 1000400"}
    one, other = (
        sm.evaluate(frame.repartition(n), design="random", strata="lang", prediction=rule)
        for n in (1, 5)
    )
    assert len(one.curves.scores) < 2000
    assert one.roc["is_binned"].all()
    assert any("were binned" in warning for warning in one.warnings)
    assert list(one.metrics["auc"]) == list(other.metrics["auc"])
    parts = (rows, rows[rows["lang"] == "de"], rows[rows["lang"] == "en"])
    exact = [roc_auc_score(part["label"], part["score"]) for part in parts]
    np.testing.assert_allclose(one.metrics["auc"], exact, atol=1e-4)
    assert (
        one.roc[one.roc["in_use"]]["tp"].iloc[0]
        == (rows["truth"] & (rows["score"] > 1000400)).sum()
    )


@pytest.mark.jvm_only("it asks the JVM what was executed")
def test_scores_take_one_more_scan_however_many_groups(spark, tmp_path):
    rows, path = scored_traffic(3000), str(tmp_path / "rows.parquet")
    rows.assign(many=rows["item"] % 200).to_parquet(path)
    settings = {"spark": spark, "design": "random", "id": "item", **SCORED}
    few, many = (
        executed(spark, lambda name=name: sm.evaluate(path, strata=name, **settings))
        for name in ("lang", "many")
    )
    assert few.n_jobs == many.n_jobs
    assert few.n_scans == many.n_scans == 2
    assert not [name for name in many.operators if COSTLY.search(name)]


@pytest.mark.local_only
def test_a_week_is_restated_from_stored_tallies(spark, tmp_path):
    rows = scored_traffic(900)
    rows["day"] = [f"2026-03-0{2 + item % 3}" for item in rows["item"]]
    source = tmp_path / "rows.parquet"
    job = {"source": source, "output": tmp_path / "out", "design": "random", **SCORED}
    job |= {"date": "day", "periods": ["week"], "late_label_days": 0}
    rows[rows["day"] < "2026-03-04"].to_parquet(source)
    sm.run(job, spark=spark)
    # Were the earlier days read again, their scores would now say nothing.
    rows.assign(score=rows["score"].where(rows["day"] == "2026-03-04", 0)).to_parquet(source)
    sm.run(job, spark=spark, date="2026-03-04")
    metrics, roc = (stored(tmp_path / "out", name) for name in ("metrics", "roc"))
    assert list(metrics["auc"]) == pytest.approx([roc_auc_score(rows["label"], rows["score"])])
    assert_curve_is(roc.sort_values("point"), rows["label"], rows["score"])
