"""The four audit designs, from rows to metrics, against values computed elsewhere."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import (
    class_likelihood_ratios,
    cohen_kappa_score,
    f1_score,
    matthews_corrcoef,
    precision_score,
    recall_score,
)

import spec_metrics as sm
from spec_metrics.tables.daily import CELL_SUMS
from tests.support.traffic import rows_of_counts

pytestmark = pytest.mark.usefixtures("generated_code")

TEXTBOOK = rows_of_counts(n_rows=10_000, n_flagged=970, tp=40, fn=10, fp=57, tn=893)
# True prevalence 4.88%, with 200 labels on the flagged rows and 200 on the rest.
OVERSAMPLED = rows_of_counts(n_rows=100_000, n_flagged=9_700, tp=82, fn=2, fp=118, tn=198)


@pytest.fixture
def metrics_of(spark, tmp_path):
    def evaluate(rows, **settings):
        rows.to_parquet(tmp_path / "rows.parquet", index=False)
        return sm.evaluate(tmp_path / "rows.parquet", spark=spark, **settings).metrics

    return evaluate


def limits(row, rate):
    return [row[rate], row[f"{rate}_low"], row[f"{rate}_high"]]


def test_random_gives_the_textbook_figures(metrics_of):
    row = metrics_of(TEXTBOOK, design="random").iloc[0]
    # The limits are those of statsmodels' proportion_confint.
    assert limits(row, "sensitivity") == pytest.approx([0.8, 0.66962894, 0.88756250])
    assert limits(row, "specificity") == pytest.approx([0.94, 0.92305289, 0.95340304])
    assert row[["accuracy", "precision", "youden_j"]].tolist() == pytest.approx(
        [0.933, 40 / 97, 0.74]
    )
    assert row[["flag_rate", "corrected_prevalence"]].tolist() == pytest.approx([0.097, 0.05])
    assert row[["rates_status", "prevalence_status"]].tolist() == ["ok", "ok"]


def test_by_class_corrects_a_balanced_audit_as_published(metrics_of):
    rows = rows_of_counts(n_rows=1000, n_flagged=400, tp=180, fn=20, fp=60, tn=140)
    row = metrics_of(rows, design="by_class", prevalence_interval="lang_reiczigel").iloc[0]
    # The limits are those of Lee et al.'s llm_judge_reporting, on the inputs of its README.
    assert limits(row, "corrected_prevalence") == pytest.approx([1 / 6, 0.05635072, 0.26273303])
    assert row["prevalence_method"] == "rogan_gladen"
    # In the traffic, where the audit's own 180 of 240 would be wrong.
    assert row["precision"] == pytest.approx(0.9 / 6 / 0.4)


def test_by_flag_undoes_verification_bias_as_r_does(metrics_of):
    rows = rows_of_counts(n_rows=2688, n_flagged=1423, tp=195, fn=5, fp=232, tn=39)
    row = metrics_of(rows, design="by_flag").iloc[0]
    # R's PVBcorrect 0.3.1, acc_bg on cad_pvb. Plain counts would give 0.975 and 0.144.
    assert row[["sensitivity", "specificity"]].tolist() == pytest.approx([0.8188629, 0.5918754])
    assert row["corrected_prevalence"] == pytest.approx((1423 * 195 / 427 + 1265 * 5 / 44) / 2688)


def test_strata_with_their_own_quotas_are_weighted_back_to_the_traffic(metrics_of):
    rows = pd.concat(
        [
            rows_of_counts(80_000, 5000, tp=8, fp=12, fn=0, tn=30, language="en"),
            rows_of_counts(15_000, 900, tp=30, fp=10, fn=2, tn=58, language="de"),
            rows_of_counts(5_000, 300, tp=9, fp=1, fn=1, tn=9, language="ja"),
        ]
    )
    metrics = metrics_of(rows, design="by_flag", strata="language", stratified_by="language")
    failures = metrics.set_index(metrics["language"].fillna("total")).eval(
        "corrected_prevalence * n_rows"
    )
    by_hand = {"en": 2000 + 0, "de": 675 + 470, "ja": 270 + 470, "total": 3885}
    assert failures.to_dict() == pytest.approx(by_hand)
    total = metrics[metrics["stratum_by"] == "total"].iloc[0]
    assert total["sensitivity"] == pytest.approx((2000 + 675 + 270) / 3885)
    assert total[["tp", "fn"]].tolist() == [47, 3]


def test_weighted_equals_scikit_learn_with_sample_weights(metrics_of):
    # Each kind of labelled row stands for the rows of its kind, as its weight says.
    rng = np.random.default_rng(0)
    kinds = [(True, 300, 60, 0.9), (True, 900, 30, 0.3), (False, 800, 80, 0.2)]
    kinds += [(False, 8000, 40, 0.03)]
    parts = []
    for flagged, size, quota, failure_rate in kinds:
        label = pd.Series(rng.random(quota) < failure_rate, dtype="boolean").reindex(range(size))
        parts.append(pd.DataFrame({"prediction": flagged, "label": label, "w": size / quota}))
    rows = pd.concat(parts)
    row = metrics_of(rows, design="weighted", weight="w").iloc[0]

    audit = rows[rows["label"].notna()]
    pair, weights = (audit["label"].astype(bool), audit["prediction"]), audit["w"]
    assert row[["sensitivity", "specificity", "precision", "corrected_prevalence"]].tolist() == (
        pytest.approx(
            [
                recall_score(*pair, sample_weight=weights),
                recall_score(*pair, sample_weight=weights, pos_label=False),
                precision_score(*pair, sample_weight=weights),
                np.average(pair[0], weights=weights),
            ]
        )
    )
    scores = (f1_score, cohen_kappa_score, matthews_corrcoef, class_likelihood_ratios)
    expected = np.hstack([score(*pair, sample_weight=weights) for score in scores])
    assert list(row[["f1", "kappa", "mcc", "lr_positive", "lr_negative"]]) == pytest.approx(
        expected
    )


def test_an_oversampled_audit_declared_random_is_caught(metrics_of):
    with pytest.warns(sm.SpecMetricsWarning, match="by_flag"):
        row = metrics_of(OVERSAMPLED, design="random").iloc[0]
    assert row[["rates_status", "prevalence_status"]].tolist() == ["design_mismatch"] * 2


def test_one_thin_stratum_gets_a_status_and_widens_the_total(metrics_of):
    rows = pd.concat(
        [
            TEXTBOOK.assign(stratum="audited"),
            rows_of_counts(10_000, 2000, tp=0, fn=0, fp=0, tn=0, stratum="new"),
        ]
    )
    metrics = metrics_of(rows, design="by_flag", stratified_by="stratum")
    by_name = metrics.set_index(metrics["stratum"].fillna("total"))
    audited, new, total = (by_name.loc[name] for name in ("audited", "new", "total"))
    assert new[["rates_status", "prevalence_status"]].tolist() == ["no_labels", "not_estimable"]
    assert np.isnan(new["corrected_prevalence"])
    assert total[["prevalence_status", "unaudited_share"]].tolist() == ["partly_audited", 0.5]
    _, low, high = limits(audited, "corrected_prevalence")
    assert limits(total, "corrected_prevalence")[1:] == pytest.approx([low / 2, high / 2 + 0.5])


def test_spark_has_an_aggregate_for_every_stored_sum(spark):
    counts = sm.evaluate(TEXTBOOK.assign(weight=10), design="weighted", spark=spark).counts
    assert [name for name in CELL_SUMS if counts[name].isna().any()] == []
