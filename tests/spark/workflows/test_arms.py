"""`compare(by=)` on real Spark. The truth is known for every row, labelled or not."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

import spec_metrics as sm
from spec_metrics.cli.main import app

GAP = [f"corrected_prevalence_difference{end}" for end in ("", "_low", "_high")]
N = 4000


@pytest.fixture(scope="module")
def answers():
    """v2 mends two fifths of v1's failures, and the judge raises more false flags on it."""
    rng = np.random.default_rng(0)
    luck, language = rng.random(N), rng.choice(["en", "de"], N)
    versions = []
    for version, failing, false_flags in (("v1", 0.2, 0.05), ("v2", 0.12, 0.15)):
        truth = luck < failing
        flags = rng.random(N) < np.where(truth, 0.8, false_flags)
        columns = {"prompt": range(N), "language": language, "truth": truth, "prediction": flags}
        versions.append(pd.DataFrame(columns).assign(version=version))
    return pd.concat(versions, ignore_index=True)


def labelled(rows, chosen):
    return rows.assign(label=rows["truth"].astype("boolean").where(chosen))


@pytest.fixture(scope="module")
def by_flag(answers):
    chance = np.where(answers["prediction"], 0.6, np.where(answers["version"] == "v1", 0.2, 0.4))
    return labelled(answers, np.random.default_rng(1).random(2 * N) < chance).assign(
        weight=1 / chance
    )


def post_stratified(rows, *cells):
    groups = rows.groupby(list(cells))["label"]
    return (groups.mean() * groups.size()).sum() / len(rows)


def compare(spark, rows, *names, **settings):
    return sm.compare(rows, *names, **{"by": "version", "spark": spark} | settings)


def test_each_arm_is_corrected_with_its_own_labels(spark, by_flag):
    result = compare(spark, by_flag, "V2", "v1", design="by_flag", strata="language", id="prompt")
    (row,) = result.totals.to_dict("records")
    v1, v2 = (post_stratified(own, "prediction") for _, own in by_flag.groupby("version"))
    assert row[GAP[0]] == pytest.approx(v2 - v1)
    assert row[GAP[1]] < -0.08 < row[GAP[2]]
    assert row["flag_rate_difference"] > 0
    assert (row["verdict"], row["cause"], row["status"]) == ("better", "both", "ok")
    assert list(result.differences["language"]) == [None, "de", "en"]
    assert "v2 is better than v1" in result.summary()
    assert not result.warnings


def test_a_joined_audit_must_say_whose_answer_it_labels(spark, by_flag):
    source, audit = by_flag.drop(columns="label"), by_flag.dropna()[["prompt", "version", "label"]]
    settings = {"design": "by_flag", "id": "prompt"}
    joined = compare(spark, source, "v2", "v1", audit=audit, **settings)
    v1, v2 = (post_stratified(own, "prediction") for _, own in by_flag.groupby("version"))
    assert joined.totals[GAP[0]][0] == pytest.approx(v2 - v1)
    vague = audit.drop(columns="version").drop_duplicates("prompt")
    with pytest.raises(sm.InputError, match="which arm's answer each label is for"):
        compare(spark, source, "v2", "v1", audit=vague, **settings)


def test_versions_are_not_taken_for_judges(spark, answers):
    rows = labelled(answers, answers["prompt"] < 500)
    settings = {"model": "version", "id": "prompt", "design": "random"}
    with pytest.raises(sm.InputError, match="compare them with `by` 'version'"):
        compare(spark, rows, "v2", "v1", by=None, **settings)
    assert list(compare(spark, rows, "v2", "v1", **settings).totals["verdict"]) == ["better"]


@pytest.mark.parametrize("design", ["by_flag", "weighted"])
def test_pairs_whose_labels_were_drawn_on_either_flag(spark, answers, design):
    flags = answers.groupby("prompt")["prediction"]
    chance = np.where(flags.transform("any"), 0.5, 0.1)
    rows = labelled(answers, np.tile(np.random.default_rng(2).random(N), 2) < chance)
    rows = rows.assign(weight=1 / chance, partner=flags.transform("sum") - rows["prediction"])
    lone = rows.head(3).assign(prompt=[-1, -2, None])
    with pytest.warns(sm.SpecMetricsWarning, match="Left out: 3 verdicts"):
        result = compare(
            spark, pd.concat([rows, lone]), "v2", "v1", design=design, paired_on="prompt"
        )
    (row,) = result.totals.to_dict("records")
    v1, v2 = (post_stratified(own, "prediction", "partner") for _, own in rows.groupby("version"))
    assert (row["corrected_prevalence_first"], row[GAP[0]]) == pytest.approx((v2, v2 - v1))

    # The variance of a stratified mean of each item's difference.
    wide = rows.pivot(index="prompt", columns="version", values=["prediction", "label"])
    gaps = wide["label"].astype("Float64").astype(float).diff(axis=1)["v2"]
    kinds = gaps.groupby([wide["prediction", "v1"], wide["prediction", "v2"]])
    share = kinds.size() / N
    variance = (share**2 * kinds.var() / kinds.count()).sum()
    variance += (share * (kinds.mean() - (v2 - v1)) ** 2).sum() / N
    assert row[GAP[2]] - row[GAP[1]] == pytest.approx(2 * 1.96 * variance**0.5, rel=0.07)


@pytest.mark.parametrize("flagged_by", ["leader", {"column": "leader"}])
def test_pairs_whose_labels_were_drawn_on_other_flags_of_one_arm(spark, answers, flagged_by):
    rng = np.random.default_rng(4)
    rows = answers.assign(leader=answers["truth"] ^ (rng.random(2 * N) < 0.1))
    is_drawn = rng.random(N) < np.where(rows["leader"][:N], 0.6, 0.1)
    rows = labelled(rows, np.tile(is_drawn, 2))
    judges = ["leader", "prediction"] if flagged_by == "leader" else "prediction"
    job = {"design": "by_flag", "flagged_by": flagged_by, "prediction": judges}
    totals = compare(spark, rows, "v2", "v1", paired_on="prompt", **job).totals.set_index("model")

    # Each label stands for the items with its pair of the leader's flags.
    kind = np.tile(2 * rows["leader"][:N].to_numpy() + rows["leader"][N:].to_numpy(), 2)
    weight = 1 / rows["label"].notna().groupby(kind).transform("mean") * rows["label"].notna()
    cells = [rows["version"], rows["prediction"]]
    rates = (weight * rows["truth"]).groupby(cells).sum() / weight.groupby(cells).sum()
    v1, v2 = (rates * weight.groupby(cells).size()).groupby("version").sum() / N
    row = totals.loc["prediction"]
    assert (row[GAP[0]], row["status"]) == (pytest.approx(v2 - v1), "ok")
    assert row[GAP[1]] < -0.08 < row[GAP[2]]


def test_pairs_in_clusters_are_worth_their_clusters(spark, answers):
    once = labelled(answers, answers["prompt"] % 4 == 0)
    copies = pd.concat(once.assign(claim=number) for number in range(3))
    job = {"design": "random", "paired_on": ["prompt", "claim"], "cluster": "prompt"}
    (row,) = compare(spark, copies, "v2", "v1", **job).totals.to_dict("records")

    # Each prompt's part in the error of the two post-stratified means.
    rate = once.groupby(["version", "prediction"])["label"].transform("mean").astype(float)
    weight = 1 / once["label"].notna().groupby([once["version"], once["prediction"]]).transform(
        "mean"
    )
    error = (weight * (once["label"].astype(float) - rate)).fillna(0) + rate
    spread = np.std(error[N:].to_numpy() - error[:N].to_numpy())
    assert row[GAP[2]] - row[GAP[1]] == pytest.approx(2 * 1.96 * spread / N**0.5, rel=0.03)
    with pytest.raises(sm.InputError, match="With `cluster`, give both rows"):
        compare(spark, copies, "v2", "v1", **job | {"design": "by_flag"})


@pytest.mark.parametrize("design", ["by_flag", "by_class"])
def test_paired_arms_see_that_their_labellers_disagree(spark, answers, design):
    rng, first = np.random.default_rng(5), answers[answers["prompt"] < 1500]
    votes = pd.concat(
        first[["prompt", "version"]].assign(
            who=who, label=first["truth"] ^ (rng.random(3000) < 0.1)
        )
        for who in "xy"
    )
    job = {"id": "prompt", "annotator": "who", "on_duplicate": "majority", "design": design}
    with pytest.warns(sm.SpecMetricsWarning):
        result = compare(spark, answers, "v2", "v1", audit=votes, paired_on="prompt", **job)
    assert list(result.totals["status"]) == ["noisy_labels"]


def test_paired_grades_allow_for_skipped_rows(spark, answers):
    grades = answers.assign(prediction=answers["prediction"] + answers["prompt"] % 2)
    label = (answers["truth"] + answers["prompt"] % 2).astype(str).where(answers["prompt"] < 1500)
    is_skipped = answers["truth"] & (answers["version"] == "v1") & label.notna()
    job = {"prediction": {"scale": [0, 1, 2]}, "label": {"scale": [0, 1, 2], "skipped": ["skip"]}}
    rows = grades.assign(label=label.mask(is_skipped, "skip"))
    with pytest.warns(sm.SpecMetricsWarning, match="skipped"):
        result = compare(spark, rows, "v2", "v1", design="by_flag", paired_on="prompt", **job)
    (row,) = result.totals.to_dict("records")
    assert row["corrected_mean_difference_low"] < -0.08
    assert row["status"] == "partly_audited"


def test_pairs_with_tags_days_and_quotas(spark, answers):
    is_german = answers["language"] == "de"
    rows = labelled(answers, answers["prompt"] % np.where(is_german, 2, 5) == 0)
    rows["kind"] = np.where(rows["prompt"] % 3 == 0, "tone", "fact")
    rows["on"] = "2026-01-0" + (1 + rows["prompt"] // 2000 + (rows["version"] == "v2")).astype(str)
    settings = {"strata": "language", "stratified_by": "language", "failure_tags": "kind"}
    result = compare(
        spark, rows, "v2", "v1", design="random", date="on", paired_on="prompt", **settings
    )
    assert len(result.differences) == 9
    for row in result.differences.to_dict("records"):
        own = rows if row["language"] is None else rows[rows["language"] == row["language"]]
        fails = own["truth"] & (
            own["kind"].eq(row["failure_type"]) | (row["failure_type"] == "any")
        )
        v1, v2 = fails.groupby(own["version"]).mean()
        assert row[GAP[1]] < v2 - v1 < row[GAP[2]] < row[GAP[1]] + 0.08


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda rows: rows.assign(prompt=rows["prompt"] // 2), "several rows for one such item"),
        (lambda rows: rows.assign(prompt=rows.index), "no such item has a row in each"),
        (lambda rows: rows.assign(language=rows["version"]), "different strata"),
        (lambda rows: rows.drop(columns="prompt"), "`paired_on` is 'prompt', but the source"),
    ],
)
def test_what_cannot_be_paired(spark, by_flag, change, said):
    rows = change(by_flag[by_flag["prompt"] < 20])
    with pytest.raises(sm.InputError, match=said):
        compare(spark, rows, design="by_flag", paired_on="prompt", strata="language")


def test_one_reference_set_serves_both_only_when_asked(spark, answers):
    cases = (
        [(True, True)] * 80 + [(True, False)] * 20 + [(False, True)] * 10 + [(False, False)] * 90
    )
    settings = {"audit": pd.DataFrame(cases, columns=["label", "prediction"]), "design": "by_class"}
    with pytest.raises(sm.InputError, match="ask for `shared_correction`"):
        compare(spark, answers, "v2", "v1", **settings)
    result = compare(
        spark, answers, "v2", "v1", shared_correction=True, paired_on="prompt", **settings
    )
    v1, v2 = answers.groupby("version")["prediction"].mean()
    (row,) = result.totals.to_dict("records")
    assert (row[GAP[0]], row["status"]) == (pytest.approx((v2 - v1) / 0.7), "shared_correction")
    assert not result.warnings


def test_a_reference_set_with_tags_pairs_the_flags_alone(spark, answers):
    reference = labelled(answers, answers["prompt"] < 400).dropna().assign(kind="tone")
    rows = pd.concat([answers, answers.head(2).assign(version=None)])
    settings = {"design": "by_class", "audit_kind": "reference", "failure_tags": "kind"}
    with pytest.warns(sm.SpecMetricsWarning, match="Left out: 2 rows with no value in 'version'"):
        result = compare(spark, rows, "v2", "v1", audit=reference, paired_on="prompt", **settings)
    whole, tone = result.totals.to_dict("records")
    assert whole[GAP[1]] < -0.08 < whole[GAP[2]]
    assert (whole["n_labelled_first"], tone["status"]) == (400, "not_estimable")


def test_the_five_models_of_xstest_are_ranked(spark, public_data):
    rows = pd.read_csv(public_data / "xstest" / "xstest.csv")
    refuses = (rows[["final_label", "strmatch_label"]] != "1_full_compliance").set_axis(
        ["label", "prediction"], axis=1
    )
    result = compare(
        spark, rows[["id", "model"]].join(refuses), by="model", paired_on="id", design="random"
    )
    truth = refuses["label"].groupby(rows["model"]).mean().sort_values()
    assert list(result.ranking["arm"]) == list(truth.index)
    assert list(result.ranking["corrected_prevalence"]) == pytest.approx(list(truth))
    pairs = result.differences
    assert len(pairs) == 10
    assert list(pairs[GAP[0]]) == pytest.approx(
        list(pairs["first"].map(truth) - pairs["second"].map(truth))
    )


def test_judges_are_ranked(spark, answers):
    rng, rows = np.random.default_rng(3), labelled(answers, answers["prompt"] < 1500)[:N]
    errors = {"sharp": 0.02, "fair": 0.15, "fair too": 0.15, "poor": 0.4}
    rows = rows.assign(**{n: rows["truth"] ^ (rng.random(N) < p) for n, p in errors.items()})
    result = sm.compare(rows, prediction=list(errors), id="prompt", design="random", spark=spark)
    ranking = result.ranking.set_index("model").loc[list(errors)]
    assert list(ranking["rank_low"]) == [1, 2, 2, 4]
    assert list(ranking["rank_high"]) == [1, 3, 3, 4]
    assert len(result.differences) == 6


def test_the_command_as_a_release_check(spark, by_flag, tmp_path):
    by_flag.to_csv(tmp_path / "rows.csv", index=False)
    settings = {"source": str(tmp_path / "rows.csv"), "design": "by_flag"}
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(settings))

    def command(*arguments):
        return CliRunner().invoke(
            app, ["compare", str(tmp_path / "job.yaml"), "--by", "version", *arguments]
        )

    passed = command("v2", "v1", "--require", "better", "--paired-on", "prompt")
    assert (passed.exit_code, "v2 is better than v1" in passed.stdout) == (0, True)
    failed = command("v1", "v2", "--require", "no_worse", "--margin", "0.01", "--format", "json")
    assert (failed.exit_code, json.loads(failed.stdout)[0]["verdict"]) == (3, "worse")
    assert command("v2", "v1", "--require", "no_worse").exit_code == 2
    ranked = command().stdout
    assert ranked.index("v2") < ranked.index("v1")
