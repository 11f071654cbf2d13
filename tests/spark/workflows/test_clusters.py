"""`cluster`, from rows to figures. benchmarks/coverage shows that the intervals hold."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml

import spec_metrics as sm
from spec_metrics.cli.first_steps import print_findings
from tests.support.cells import REFERENCE_VALUES
from tests.support.clustered import claims, width
from tests.support.nightly_cases import assert_same_metrics
from tests.support.processes import ROOT

OF_CLUSTERS = ["n_labelled_clusters", "design_effect", "flag_design_effect"]
SCORED = {"score": {"column": "score", "higher_is": "positive"}}


def cases(method):
    return [case for case in REFERENCE_VALUES if case["method"] == method]


def test_worked_proportions(evaluate):
    worked = cases("clustered_proportion")
    rows = [
        {"model": f"case {number}", "answer": answer, "prediction": i < x, "label": True}
        for number, case in enumerate(worked)
        for answer, (x, n) in enumerate(zip(*case["inputs"].values(), strict=True))
        for i in range(n)
    ]
    found = evaluate(pd.DataFrame(rows), cluster="answer", interval="midp").metrics
    expected = [[case["expected"][end] for end in ("lower", "upper")] for case in worked]
    for rate in ("sensitivity", "flag_rate"):
        np.testing.assert_allclose(found[[f"{rate}_low", f"{rate}_high"]], expected, atol=2e-6)
    assert list(found["n_labelled_clusters"]) == [8, 6]


def test_a_worked_prevalence(evaluate):
    (case,) = cases("clustered_prevalence")
    rows = []
    for answer, own in pd.DataFrame(case["inputs"]).iterrows():
        flagged = [i < own.tp if own.labelled_flagged else None for i in range(own.flagged)]
        n_passed = own.rows - own.flagged
        passed = [i < own.fn if own.labelled_unflagged else None for i in range(n_passed)]
        rows += [(answer, True, label) for label in flagged]
        rows += [(answer, False, label) for label in passed]
    rows = pd.DataFrame(rows, columns=["answer", "prediction", "label"])
    total, expected = evaluate(rows, cluster="answer").metrics.iloc[0], case["expected"]
    found = [total[f"corrected_prevalence{end}"] for end in ("", "_low", "_high")]
    assert found == pytest.approx([expected[k] for k in ("estimate", "lower", "upper")], abs=2e-6)
    assert 100 / total["flag_design_effect"] == pytest.approx(expected["n_eff_q"])
    assert total["prevalence_status"] == total["rates_status"] == "few_clusters"


@pytest.mark.parametrize("design", ["random", "by_flag", "by_class", "weighted"])
@pytest.mark.long
def test_one_row_a_cluster_changes_nothing(evaluate, design):
    rows = claims(900, size=1, n_days=2)
    rows["weight"] = np.random.default_rng(1).choice([1.5, 4], len(rows))
    rows["kinds"] = np.where(rows["score"] > 1.5, '["a", "b"]', '["a"]')
    job = {"design": design, "strata": ["language"], "stratified_by": ["language"], **SCORED}
    job |= {"date": "judged_on", "periods": ["day", "all"], "failure_tags": "kinds"}
    plain, clustered = evaluate(rows, **job), evaluate(rows, cluster="answer", **job)
    assert_same_metrics(clustered.metrics, plain.metrics, but=["run_id", *OF_CLUSTERS])
    assert (clustered.metrics["n_labelled_clusters"] == plain.metrics["n_labelled"]).all()
    assert set(clustered.metrics["design_effect"].dropna()) == {1}
    assert plain.metrics[OF_CLUSTERS].isna().all(axis=None)


def test_copies_of_a_row_add_nothing_even_in_other_strata_and_on_other_days(evaluate):
    once = claims(2000, size=1, labelled_share=0.3)
    copies = pd.concat(
        once.assign(language=language, judged_on=f"2026-03-0{number}")
        for language in ("en", "de")
        for number in (1, 2)
    )
    alone = evaluate(once, **SCORED).totals.iloc[0]
    job = {"strata": ["language"], "date": "judged_on", "periods": "all", **SCORED}
    total = evaluate(copies, cluster="answer", **job).totals.iloc[0]
    assert total["n_labelled_clusters"] == alone["n_labelled"]
    for rate in ("sensitivity", "specificity", "precision", "auc"):
        assert width(total, rate) == pytest.approx(width(alone, rate), rel=1e-9)
    # These rest on the traffic's clusters, which 32 buckets give to about an eighth.
    assert 0.7 < width(total, "flag_rate") / width(alone, "flag_rate") < 1.4
    assert 0.9 < width(total) / width(alone) < 1.15
    assert 3.2 < total["design_effect"] < 5


@pytest.mark.usefixtures("generated_code")
def test_every_route_gives_the_same_figures(evaluate, tmp_path):
    rows = claims().assign(answer=lambda frame: frame["answer"].str[1:].astype(int))
    job = {"cluster": "answer", "strata": ["language"]}
    expected = evaluate(rows, **job).metrics
    untidy = rows.assign(language=rows["language"] + np.where(rows["claim"] % 2, " ", ""))
    untidy.drop(columns="label").sample(frac=1, random_state=0).to_csv(tmp_path / "rows.csv")
    labels = rows[["answer", "claim", "label"]].dropna()
    found = evaluate(tmp_path / "rows.csv", labels, id=["answer", "claim"], **job).metrics
    assert_same_metrics(found, expected)


@pytest.mark.parametrize("ids", [[], ["claim"]])
def test_rows_without_a_cluster_are_each_their_own(evaluate, ids):
    rows = claims().assign(claim=lambda frame: np.arange(len(frame)))
    is_lone = rows["claim"] < 600
    named = rows.assign(answer=rows["answer"].mask(is_lone, "lone " + rows["claim"].astype(str)))
    result = evaluate(
        rows.assign(answer=rows["answer"].mask(is_lone, " ")), cluster="answer", id=ids
    )
    assert_same_metrics(result.metrics, evaluate(named, cluster="answer").metrics, strata=())
    assert "no value on 600 rows of the source" in result.warnings[0]


def test_a_reference_set_without_the_column_is_warned_of(evaluate):
    rows = claims()
    reference = rows.dropna()[["prediction", "label"]]
    result = evaluate(rows.drop(columns="label"), reference, design="by_class", cluster="answer")
    assert f"no value on {len(reference)} rows of the audit" in " ".join(result.warnings)
    assert result.metrics["flag_design_effect"].iloc[0] > 2


def test_a_cluster_column_that_is_not_there(evaluate):
    with pytest.raises(sm.SpecMetricsError, match=r"`cluster`.*'anwser'.*'answer'"):
        evaluate(claims(5), cluster="anwser")


def test_whole_clusters_that_were_picked_for_their_flags_are_no_audit_by_flag(evaluate):
    rows = claims(1500)
    has_flag = rows.groupby("answer")["prediction"].transform("any")
    picked = rows.assign(
        label=rows["truth"].astype("boolean").where(has_flag & (rows.index < 3000))
    )
    result = evaluate(picked, design="by_flag", cluster="answer")
    assert result.metrics["prevalence_status"].iloc[0] == "design_mismatch"
    assert "`design: weighted`" in result.warnings[0]


def test_frank_agrees_with_a_bootstrap_of_articles(evaluate, public_data):
    rows = pd.read_csv(public_data / "frank" / "frank.csv").dropna(subset=["FactCC", "Dep Entail"])
    rules = {"FactCC": 0.5, "Dep Entail": rows["Dep Entail"].median()}
    for judge, cut in rules.items():
        rows[judge] = rows[judge] < cut
    rows["label"] = rows["Factuality"] < 1
    job = {"prediction": list(rules), "strata": ["model_name"], "cluster": ["hash"]}
    totals = evaluate(rows[["hash", "model_name", "label", *rules]], **job).totals
    rng = np.random.default_rng(0)
    for _, total in totals.iterrows():
        kind = 2 * ~rows["label"] + ~rows[total["model"]]
        articles = pd.crosstab(rows["hash"], kind).to_numpy()
        picks = rng.integers(len(articles), size=(2000, len(articles)))
        tp, fn, fp, tn = articles[picks].sum(axis=1).T
        n = tp + fn + fp + tn
        rates = {"corrected_prevalence": (tp + fn) / n, "flag_rate": (tp + fp) / n}
        rates |= {"sensitivity": tp / (tp + fn), "specificity": tn / (tn + fp)}
        rates |= {"precision": tp / (tp + fp), "accuracy": (tp + tn) / n}
        for rate, values in rates.items():
            low, high = np.quantile(values, [0.025, 0.975])
            assert 0.9 < width(total, rate) / (high - low) < 1.4, rate
        assert total["n_labelled_clusters"] == len(articles)


def test_copies_add_nothing_to_a_comparison(spark):
    once = claims(600, size=1, labelled_share=0.7)
    once = once.assign(other=once["score"] > 1.1, arm=np.where(once.index % 2, "new", "old"))
    copies = pd.concat(once.assign(claim=number) for number in range(4))
    job = {"design": "random", "id": ["answer", "claim"], "spark": spark}
    judges = {"prediction": ["prediction", "other"], **job}
    alone = sm.compare(once, "prediction", "other", **judges).differences.iloc[0]
    found = sm.compare(copies, "prediction", "other", cluster="answer", **judges).differences.iloc[
        0
    ]
    for gap in ("sensitivity_difference", "specificity_difference"):
        assert found[gap] == pytest.approx(alone[gap])
        assert 0.9 < width(found, gap) / width(alone, gap) < 1.3
    assert np.isnan(found["sensitivity_p_value"])

    alone = sm.compare(once, "new", "old", by="arm", **job).differences.iloc[0]
    arms = sm.compare(copies, "new", "old", by="arm", cluster="answer", **job)
    for gap in ("corrected_prevalence_difference", "flag_rate_difference"):
        assert width(arms.differences.iloc[0], gap) == pytest.approx(width(alone, gap))


def test_check_names_the_column_whose_rows_are_labelled_together(spark, capsys):
    rows = claims(400).assign(row=lambda frame: frame.index)
    job = {"design": "random", "id": ["row", "claim", "answer"], "spark": spark}

    def said(rows, **more):
        return sm.check(rows, **job, **more).query("topic == 'clusters'")

    print_findings(said(rows))
    printed = " ".join(capsys.readouterr().out.split())
    assert printed.startswith("Clusters")
    assert "`cluster: [answer]`" in printed
    one_each = rows["truth"].astype("boolean").where(rows["claim"] == rows["row"] // 6 % 6)
    assert said(rows.assign(label=one_each)).empty
    n_answers = rows.dropna()["answer"].nunique()
    assert f"in {n_answers} clusters" in said(rows, cluster="answer")["found"].item()


def test_the_report_marks_rates_that_rest_on_few_clusters(evaluate):
    result = evaluate(claims(60), cluster="answer")
    assert list(result.metrics["rates_status"]) == ["few_clusters"]
    row = re.search(r"<tr data-model.*?</tr>", result._repr_html_(), re.S)
    assert row[0].count("labels from few groups") == 1


def test_the_recipe_for_answers_with_any_failure(evaluate, totals):
    page = (ROOT / "docs/reference/labels.md").read_text(encoding="utf-8")
    (recipe,) = (text for text in re.findall(r"```yaml\n(.*?)```", page, re.S) if "claims" in text)
    answers = {
        "caught": [(True, False), (False, True)],
        "missed": [(False, False), (False, True)],
        "sound": [(False, False), (False, False)],
        "half labelled": [(True, True), (False, None)],
        "half judged": [(None, False), (False, False)],
    }
    rows = [(name, *claim) for name, own in answers.items() for claim in own]
    job = yaml.safe_load(recipe)
    del job["source"]
    result = evaluate(pd.DataFrame(rows, columns=["answer_id", "prediction", "label"]), **job)
    assert totals(result) == (1, 1, 0, 1)
    assert list(result.metrics[["n_rows", "n_no_verdict"]].iloc[0]) == [5, 1]
