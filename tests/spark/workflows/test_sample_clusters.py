"""`sample` with `cluster`."""

import pandas as pd
import pytest

import spec_metrics as sm
from tests.support.clustered import claims

JOB = {"id": ["answer", "claim"], "cluster": "answer", "strata": ["language"]}


@pytest.fixture(scope="module")
def rows():
    return claims(2000, size=5).drop(columns="label")


@pytest.fixture
def draw(spark, rows, tmp_path):
    rows.to_parquet(tmp_path / "rows.parquet")

    def call(budget=1000, **settings):
        job = JOB | {"source": tmp_path / "rows.parquet"} | settings
        return sm.sample(job, budget, file=tmp_path / "sheet.csv", spark=spark)

    return call


def test_whole_clusters_are_drawn_favouring_flags_and_read_back(draw, evaluate, rows, tmp_path):
    draw(design="weighted")
    sheet = pd.read_csv(tmp_path / "sheet.csv").drop(columns="label").merge(rows)
    assert 990 <= len(sheet) <= 1000
    assert set(sheet.groupby("answer").size()) == {5}
    # An answer's claims stand together, in order.
    assert list(sheet["claim"]) == [0, 1, 2, 3, 4] * (len(sheet) // 5)
    drawn, all_ = (frame.groupby("answer")["prediction"].any() for frame in (sheet, rows))
    assert drawn.mean() > all_.mean() + 0.15
    weights = sheet.groupby("answer")["weight"].first().groupby(drawn).sum()
    assert dict(weights) == pytest.approx(dict(all_.value_counts()))

    audit = sheet[["answer", "claim", "weight"]].assign(label=sheet["truth"])
    total = evaluate(rows, audit, design="weighted", **JOB).totals.iloc[0]
    assert total["corrected_prevalence_low"] < rows["truth"].mean()
    assert total["corrected_prevalence_high"] > rows["truth"].mean()
    assert (total["prevalence_status"], total["n_labelled_clusters"]) == ("ok", len(drawn))


def test_a_budget_below_one_cluster_gets_one_and_a_warning(spark, rows):
    job = JOB | {"design": "random", "strata": []}
    result = sm.sample(rows, 3, min_per_cell=1, spark=spark, **job)
    assert (len(result.sheet), result.sheet["answer"].nunique()) == (5, 1)
    assert "one whole cluster" in result.warnings[0]


def test_by_flag_draws_single_rows_and_their_limits_allow_for_the_clusters(draw, evaluate, rows):
    sheet = draw(design="by_flag").sheet[["answer", "claim"]].astype({"claim": int}).merge(rows)
    assert len(sheet) == 1000
    assert sheet.groupby("answer").size().median() == 1
    audit = sheet[["answer", "claim"]].assign(label=sheet["truth"])
    total = evaluate(rows, audit, design="by_flag", **JOB).totals.iloc[0]
    assert total["corrected_prevalence_low"] < rows["truth"].mean()
    assert total["corrected_prevalence_high"] > rows["truth"].mean()
    assert total["prevalence_status"] == "ok"
    assert total["n_labelled_clusters"] == sheet["answer"].nunique()


def test_quotas_that_would_cut_clusters_are_refused(draw):
    with pytest.raises(sm.SpecMetricsError, match="`design: weighted`"):
        draw(design="random", stratified_by=["language"])
