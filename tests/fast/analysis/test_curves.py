import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from spec_metrics.analysis.curves import curves as curves_module
from spec_metrics.analysis.curves import curves as tallies
from spec_metrics.settings.loading import load_settings
from spec_metrics.stats.effective_sizes import Weights
from spec_metrics.stats.roc import Ranking, auc_interval, delong
from spec_metrics.tables.metrics import MOST_POINTS, ROC
from spec_metrics.workflows.nights.stored_days import Daily
from tests.support.cells import REFERENCE_VALUES as CASES
from tests.support.decision_cases import assert_curve_is, audited, evaluated, scored_traffic

RATES = [f"{r}{end}" for r in ("sensitivity", "specificity") for end in ("", "_low", "_high")]


@pytest.mark.parametrize("case", [case for case in CASES if case["method"].startswith("auc_")])
def test_reference_values(case):
    positives, negatives = (
        Weights(*[np.array(case["inputs"][name][::-1], dtype=float)] * 2)
        for name in ("positives", "negatives")
    )
    none = positives.scaled(0.0)
    ranking = Ranking(positives, none, none, negatives, np.zeros(len(none.total), dtype=int), 1)
    auc = auc_interval(ranking, 0.95)
    variance = sum(mean.variance for mean in delong(ranking))
    found = {"auc": auc.value, "variance": variance, "lower": auc.low, "upper": auc.high}
    for name, expected in case["expected"].items():
        assert found[name][0] == pytest.approx(expected, abs=case["abs_tol"])


@settings(max_examples=20)
@given(st.lists(st.tuples(st.sampled_from([-1e300, -3, 0, 0.25, 1.5, 2, 1e18]), st.booleans())))
def test_any_small_table_agrees_with_scikit_learn(pairs):
    rows = pd.DataFrame([(2.0, True), (0.0, False), *pairs], columns=["score", "label"])
    result = evaluated(rows.assign(flag=rows["score"] >= 1.5))
    row = result.metrics.iloc[0]
    assert row["auc"] == pytest.approx(roc_auc_score(rows["label"], rows["score"]), abs=1e-12)
    assert 0 <= row["auc_low"] <= row["auc"] <= row["auc_high"] <= 1
    assert row["auc_low"] < row["auc_high"]
    assert_curve_is(result.roc, rows["label"], rows["score"])


def test_low_scores_may_be_the_suspect_ones():
    rows = scored_traffic(300)
    rule = {"column": "score", "positive_when": "< -1.45"}
    result = evaluated(rows.assign(score=-rows["score"]), prediction=rule)
    assert result.metrics["auc"][0] == pytest.approx(roc_auc_score(rows["label"], rows["score"]))
    assert_curve_is(result.roc, rows["label"], rows["score"])
    rules = list(result.roc["positive_when"])
    assert rules[rules.index("< -1.45") - 1 :][:3] == ["<= -1.5", "< -1.45", "<= -1.4"]


def test_points_have_their_counts_and_wilson_limits_or_exact_ones_on_a_few_rows():
    rows = scored_traffic(400)
    roc = evaluated(rows).roc
    assert list(roc.columns) == [column.name for column in ROC.columns()]
    methods_met = set()
    for threshold in (0.5, 1.5, 2.5):
        point = roc[roc["threshold"] == threshold].iloc[0]
        (tn, fp), (fn, tp) = pd.crosstab(rows["truth"], rows["score"] >= threshold).to_numpy()
        assert list(point[["tp", "fn", "fp", "tn"]]) == [tp, fn, fp, tn]
        for rate, hits, misses in (("sensitivity", tp, fn), ("specificity", tn, fp)):
            for side, (end, count) in enumerate((("low", hits), ("high", misses))):
                method = "beta" if count <= 6 else "wilson"
                limits = proportion_confint(hits, hits + misses, method=method)
                assert point[f"{rate}_{end}"] == pytest.approx(limits[side])
                methods_met.add(method)
    assert methods_met == {"beta", "wilson"}


@pytest.mark.parametrize(
    ("design", "by"),
    [
        ({"design": "by_flag"}, ["flag"]),
        ({"design": "by_flag", "stratified_by": "lang"}, ["flag", "lang"]),
        ({"design": "random", "stratified_by": "lang"}, ["lang"]),
        ({"design": "weighted"}, ["flag", "lang"]),
    ],
)
def test_weighted_curves_equal_scikit_learns(design, by):
    rows = audited(scored_traffic(6000), 120, by)
    result = evaluated(rows, strata=["lang"], **design)
    labelled = rows.dropna()
    arguments = labelled["label"], labelled["score"]
    expected = roc_auc_score(*arguments, sample_weight=labelled["weight"])
    assert result.metrics["auc"][0] == pytest.approx(expected, abs=1e-12)
    assert abs(expected - roc_auc_score(*arguments)) > 1e-4
    assert_curve_is(result.full_roc(), *arguments, labelled["weight"])


@pytest.mark.parametrize("design", ["random", "by_flag", "by_class", "weighted"])
@pytest.mark.parametrize("stratified_by", [[], ["lang"]])
def test_every_curve_rises_through_its_row_of_metrics(design, stratified_by):
    by = {"random": ["lang"], "by_class": ["truth", "lang"]}.get(design, ["flag", "lang"])
    rows = audited(scored_traffic(9000, decimals=3), 250, by)
    result = evaluated(rows, design=design, strata=["lang"], stratified_by=stratified_by)
    columns = ["tp", "fn", "fp", "tn", *RATES]
    in_use = result.roc[result.roc["in_use"]].reset_index(drop=True)
    pd.testing.assert_frame_equal(in_use[columns], result.metrics[columns])
    assert set(in_use["positive_when"]) == {">= 1.5"}
    for _, curve in result.roc.groupby(result.roc["lang"].fillna("")):
        assert 50 < len(curve) <= MOST_POINTS
        assert list(curve["point"]) == list(range(len(curve)))
        for rate in ("sensitivity", "false_positive_rate"):
            assert (np.diff(curve[rate]) > -1e-12).all()
            assert list(curve[rate].iloc[[0, -1]]) == pytest.approx([0, 1])
            assert curve[rate].between(curve[f"{rate}_low"], curve[f"{rate}_high"]).all()


def test_thinning_keeps_the_shape_and_the_best_point():
    result = evaluated(scored_traffic(5000, decimals=6))
    thin, whole = result.roc, result.full_roc()
    assert len(thin) <= MOST_POINTS < 4000 < len(whole)
    area = (thin["false_positive_rate"].diff() * thin["sensitivity"].rolling(2).mean()).sum()
    assert area == pytest.approx(result.metrics["auc"][0], abs=5e-4)
    assert result.best_threshold()["threshold"][0] in set(thin["threshold"])


def test_one_class_has_no_auc_and_no_curve():
    rows = scored_traffic(200)
    result = evaluated(rows[(rows["lang"] == "en") | ~rows["truth"]], strata=["lang"])
    areas = result.metrics.set_index("lang")[["auc", "auc_low", "auc_high"]]
    assert areas.loc["de"].isna().all()
    assert areas.loc["en"].notna().all()
    assert "de" not in set(result.roc["lang"])


def test_labels_on_flagged_rows_alone_give_no_auc():
    rows = scored_traffic(500)
    result = evaluated(rows.assign(label=rows["label"].where(rows["flag"])), design="by_flag")
    assert result.metrics["auc"].isna().all()
    assert result.roc.empty


def test_infinite_scores_rank_first_and_last_and_are_no_threshold():
    scores = [np.inf, 2, 1, -np.inf]
    rows = pd.DataFrame(
        {"score": scores, "flag": [True, True, False, False], "label": [1, 0, 1, 0]}
    )
    result = evaluated(rows)
    assert result.metrics["auc"][0] == 0.75
    assert list(result.roc["threshold"].dropna()) == [2, 1.5, 1]


def test_a_score_beside_a_stored_verdict():
    rows = scored_traffic(300)
    rows["flag"] = rows["flag"] ^ (rows["item"] % 7 == 0)
    score = {"column": "score", "higher_is": "positive"}
    result = evaluated(rows, prediction="flag", score=score)
    assert_curve_is(result.roc, rows["label"], rows["score"])
    last = result.roc.iloc[-1]
    assert last["in_use"]
    assert np.isnan(last["threshold"])
    assert last["sensitivity"] == pytest.approx(rows["flag"][rows["truth"]].mean())


@pytest.fixture
def over_days():
    rows = scored_traffic(2000)
    return rows.assign(day=[dt.date(2026, 3, 1 + item % 10) for item in rows["item"]])


@pytest.mark.parametrize("batch", [100, 10**6])
def test_periods_add_up_from_daily_tallies(over_days, batch, monkeypatch):
    monkeypatch.setattr(curves_module, "_TALLIES_A_BATCH", batch)
    metrics = evaluated(over_days, date="day", periods=["day", "week", "3d", "all"]).metrics
    assert len(metrics) == 10 + 3 + 10 + 1
    for row in metrics.itertuples():
        own = over_days[over_days["day"].between(row.period_start, row.period_end)]
        assert row.auc == pytest.approx(roc_auc_score(own["label"], own["score"]), abs=1e-12)


def test_a_period_with_a_day_of_tallies_missing_has_no_auc(over_days):
    result = evaluated(over_days, date="day", periods=["week"])
    kept = result.curves.scores[result.curves.scores["day"] != dt.date(2026, 3, 4)]
    metrics, _ = Daily(result.curves.tally, kept).curves(result.settings).add_to(result.metrics)
    assert list(metrics["auc"].isna()) == [False, True, False]


def test_intervals_hold_when_audits_favour_flags_and_often_see_no_miss():
    rows = scored_traffic(400_000, prevalence=0.01, decimals=2)
    rows["audit"] = (rows["item"] // 2000).astype(str)
    rows = audited(rows, 100, ["audit", "flag"])
    result = evaluated(rows, design="by_flag", strata=["audit"], stratified_by=["audit"])
    audits = result.metrics[1:].dropna(subset=["auc"])
    truth = norm.cdf(2 / np.sqrt(2))
    assert (audits["fn"] == 0).mean() > 0.5
    assert ((audits["auc_low"] <= truth) & (truth <= audits["auc_high"])).mean() > 0.92
    points = result.roc[result.roc["threshold"].between(1.0, 1.3)]
    true_rates = norm.sf(points["threshold"] - 0.005 - 2)
    assert (points["sensitivity_low"] <= true_rates).mean() > 0.95


@pytest.mark.parametrize(
    ("n_cells", "per_outcome", "bins"),
    [(1, 250_000, None), (1, 5_000_000, 250_000), (300, 10_000, 2000), (50_000, 500, 100)],
)
def test_bins_share_out_the_room_for_tallies(n_cells, per_outcome, bins):
    daily = pd.DataFrame(per_outcome, range(n_cells), ["tp", "fn", "fp", "tn"])
    assert tallies.bins_needed(daily, load_settings({"design": "random"})) == bins


def test_auc_pooled_over_strata_sampled_by_class_allows_for_their_unknown_mix():
    """Failures gather where all scores are high, which a judge of no use within strata hides."""
    rng = np.random.default_rng(0)
    lang = np.repeat(["de", "en"], 10_000)
    truth = rng.random(len(lang)) < np.where(lang == "de", 0.9, 0.2)
    score = np.round(rng.normal(np.where(lang == "de", 0.0, -3.0)), 1)
    rows = pd.DataFrame({"lang": lang, "score": score, "flag": score >= 1.5, "label": truth * 1.0})
    audit = audited(rows.assign(truth=truth), 500, ["truth", "lang"])
    metrics = evaluated(audit, design="by_class", strata=["lang"], stratified_by=["lang"]).metrics
    assert metrics["auc_low"][0] < roc_auc_score(truth, score) < metrics["auc_high"][0]
    assert (metrics["auc_high"] - metrics["auc_low"])[1:].max() < 0.15


def test_scores_that_were_stored_under_another_spelling_of_their_type_still_count():
    rows = scored_traffic(500)
    result = evaluated(rows)
    respelled = result.curves.scores.assign(failure_type="T")
    metrics, _ = (
        Daily(result.curves.tally, respelled)
        .curves(result.settings)
        .add_to(result.metrics.assign(auc=np.nan))
    )
    assert metrics["auc"][0] == pytest.approx(roc_auc_score(rows["label"], rows["score"]))
