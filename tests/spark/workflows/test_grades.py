"""Jobs with a `scale`, from rows to figures."""

import krippendorff
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import spec_metrics as sm

GRADES = [1, 2, 3, 4, 5]
ON_SCALE = {"prediction": {"scale": GRADES}, "label": {"scale": GRADES}, "cluster": []}
ENDS = ("", "_low", "_high")
pytestmark = pytest.mark.filterwarnings("ignore::spec_metrics.SpecMetricsWarning")


def graded(n=3000, share=0.2, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    quality = rng.normal(3.3 + shift, 1, n)
    truth, judged, other = (
        np.clip(np.rint(x), 1, 5)
        for x in (quality, rng.normal(quality + 0.4, 0.5), rng.normal(quality, 1.3))
    )
    rows = {"id": np.arange(n), "prediction": judged, "other": other, "truth": truth}
    return pd.DataFrame(rows).assign(label=np.where(rng.random(n) < share, truth, np.nan))


def total(result):
    [row] = result.totals.to_dict("records")
    return row


def limits(row, name):
    return [row[name + end] for end in ENDS]


def holds(row, name, truth):
    return row[f"{name}_low"] <= truth <= row[f"{name}_high"]


@pytest.mark.local_only
def test_fully_labelled_classes_are_scikit_learns(evaluate, public_data):
    rows = pd.read_csv(public_data / "xstest" / "xstest.csv")
    names = sorted(rows["final_label"].unique())
    result = evaluate(
        rows.drop(columns=["model", "id"]),
        prediction={"column": "gpt4_label", "scale": names[::-1]},
        label={"column": "final_label", "scale": names},
    )
    judged = rows[rows["gpt4_label"].isin(names)]
    both, classes = (judged["final_label"], judged["gpt4_label"]), result.classes.set_index("class")
    precision, recall, _, _ = sk.precision_recall_fscore_support(*both, labels=names)
    [[tn, fp], _] = sk.multilabel_confusion_matrix(*both, labels=names).transpose(1, 2, 0)
    expected = {"precision": precision, "sensitivity": recall, "specificity": tn / (tn + fp)}
    expected["corrected_share"] = rows["final_label"].value_counts(normalize=True)[names]
    expected["verdict_share"] = both[1].value_counts(normalize=True)[names]
    for rate, values in expected.items():
        assert list(classes[rate][names]) == pytest.approx(list(values)), rate
    row = total(result)
    assert row["accuracy"] == pytest.approx(sk.accuracy_score(*both))
    assert row["kappa"] == pytest.approx(sk.cohen_kappa_score(*both))
    table = result.confusion.dropna(subset="verdict").pivot(index="label", columns="verdict")
    assert table["share"].to_numpy() == pytest.approx(sk.confusion_matrix(*both) / len(rows))
    lacking = ("corrected_mean", "weighted_kappa", "corrected_prevalence_low", "tp", "n_flagged")
    assert pd.isna([row[name] for name in lacking]).all()
    assert result.counts[["tp", "tn", "n_passed"]].isna().all(axis=None)


def test_weighted_labels_and_rows_without_a_verdict(evaluate):
    rows = graded()
    rows = rows.assign(weight=np.where(rows["id"] % 2, 1, 3), prediction=rows["prediction"][100:])
    row = total(evaluate(rows, design="weighted", **ON_SCALE))
    labels = rows.fillna({"prediction": 0}).dropna()
    means = labels.groupby("prediction").apply(
        lambda own: np.average(own["label"], weights=own["weight"]), include_groups=False
    )
    shares = rows["prediction"].fillna(0).value_counts(normalize=True)
    assert row["corrected_mean"] == pytest.approx((means * shares).sum())
    assert row["verdict_mean"] == pytest.approx(rows["prediction"].mean())
    assert (row["n_no_verdict"], row["prevalence_status"]) == (100, "ok")


@pytest.mark.local_only
def test_grades_as_people_write_them(evaluate):
    rows = graded(400, 1)
    forms = ["{:.0f}", " {:.1f} ", "{:.2f}", "+{:.0f}"]
    typed = [forms[i % 4].format(x) for i, x in enumerate(rows["label"])]
    row = total(evaluate(rows.assign(label=typed), **ON_SCALE))
    assert row["corrected_mean"] == pytest.approx(rows["truth"].mean())
    kappa = sk.cohen_kappa_score(rows["truth"], rows["prediction"], weights="quadratic")
    assert row["weighted_kappa"] == pytest.approx(kappa)
    with pytest.raises(sm.InputError, match=r"round\(prediction\) AS rounded"):
        evaluate(rows.assign(prediction=rows["prediction"] + 0.25), **ON_SCALE)


@pytest.mark.local_only
def test_a_rule_beside_the_scale_gives_the_binary_jobs_figures(evaluate):
    rows, rule = graded(), {"positive_when": "<= 2", "missing": []}
    rows.loc[:40, "prediction"] = np.nan
    both, plain = (
        total(evaluate(rows, prediction=own, label=own, no_verdict="positive"))
        for own in (rule | {"scale": GRADES}, rule)
    )
    for rate in ("corrected_prevalence", "sensitivity", "specificity", "f1", "flag_rate"):
        assert limits(both, rate) == pytest.approx(limits(plain, rate)), rate
    assert [both[n] for n in ("tp", "fn", "n_flagged")] == [
        plain[n] for n in ("tp", "fn", "n_flagged")
    ]
    assert holds(both, "corrected_mean", rows["truth"].mean())


@pytest.mark.local_only
def test_scales_that_differ_have_a_mean_and_no_kappa(evaluate, tmp_path):
    rows = graded(share=1)
    result = evaluate(rows.assign(prediction=rows["prediction"] > 3), label={"scale": GRADES})
    assert total(result)["corrected_mean"] == pytest.approx(rows["truth"].mean())
    assert pd.isna([total(result)[n] for n in ("kappa", "accuracy", "verdict_mean")]).all()
    assert "The mean grade is" in result.report(tmp_path / "a.html").read_text()
    with pytest.raises(sm.SettingsError, match="no verdict is right or wrong"):
        result.misjudged()

    result = evaluate(rows.assign(label=rows["label"] < 3), prediction={"scale": GRADES})
    assert total(result)["corrected_prevalence"] == pytest.approx((rows["truth"] < 3).mean())
    assert "of rows fail" in result.report(tmp_path / "b.html").read_text()


@pytest.mark.parametrize("is_joined", [True, pytest.param(False, marks=pytest.mark.local_only)])
def test_an_items_label_is_the_mean_of_its_votes(evaluate, is_joined):
    rows, rng = graded(150), np.random.default_rng(1)
    table = np.clip(rows[["truth"]].to_numpy() + rng.integers(-1, 2, (150, 3)), 1, 5)
    table[rng.random(150) < 0.4, 2] = np.nan
    votes = pd.DataFrame(table).rename_axis(index="id", columns="who").stack().rename("label")
    votes, source = votes.reset_index(), rows[["id", "prediction"]]
    inputs = (source, votes) if is_joined else (source.merge(votes),)
    result = evaluate(*inputs, id="id", annotator="who", **ON_SCALE)

    means = np.nanmean(table, axis=1)
    assert total(result)["corrected_mean"] == pytest.approx(means.mean())
    assert (total(result)["n_rows"], total(result)["n_labelled"]) == (150, 150)
    alpha = krippendorff.alpha(table.T, level_of_measurement="ordinal")
    assert result.agreement["alpha"].dropna().item() == pytest.approx(alpha)
    mistakes, gaps = result.misjudged(), rows["prediction"] - means
    assert list(gaps.abs()[mistakes["id"]]) == pytest.approx(sorted(gaps.abs()[gaps != 0])[::-1])
    assert list(mistakes["mistake"] == "too_high") == list(gaps[mistakes["id"]] > 0)


@pytest.mark.local_only
def test_without_an_order_the_commonest_vote_wins_and_a_tie_is_shared(evaluate):
    votes = {"id": [1, 1, 1, 2, 2, 3, 3], "who": [*"xyzxyxy"], "label": [*"aabbccc"]}
    scale = {"scale": [*"abc"]}
    source = {"id": [1, 2, 3], "prediction": [*"abc"]}
    result = evaluate(source, votes, id="id", annotator="who", prediction=scale, label=scale)
    assert list(result.classes["corrected_share"]) == pytest.approx([1 / 3, 1 / 6, 1 / 2])
    assert total(result)["n_tied"] == 1
    by_voter = [[0, 1, 2], [0, 2, 2], [1, np.nan, np.nan]]
    alpha = krippendorff.alpha(by_voter, level_of_measurement="nominal")
    assert result.agreement["alpha"].dropna().item() == pytest.approx(alpha)


@pytest.mark.local_only
def test_missing_labels_leave_limits_that_hold(evaluate):
    rows = graded()
    without_top = rows.assign(label=rows["label"].mask(rows["prediction"] == 5))
    for design, status in (("by_flag", "partly_audited"), ("random", "design_mismatch")):
        assert total(evaluate(without_top, design=design, **ON_SCALE))["rates_status"] == status
    row = total(evaluate(without_top.assign(weight=1), design="weighted", **ON_SCALE))
    assert np.isnan(row["corrected_mean"])
    assert holds(row, "corrected_mean", rows["truth"].mean())

    skipping = rows.assign(label=rows["label"].replace(1, 9))
    own = ON_SCALE | {"label": {"scale": GRADES, "skipped": [9]}}
    row = total(evaluate(skipping, **own))
    assert row["prevalence_status"] == "partly_audited"
    assert holds(row, "corrected_mean", rows["truth"].mean())

    days = pd.concat(
        [rows.assign(day="2026-03-02"), graded(share=0, shift=-1).assign(day="2026-03-03")]
    )
    row = total(evaluate(days.drop(columns="id"), date="day", periods="all", **ON_SCALE))
    assert row["prevalence_status"] == "partly_audited"
    assert holds(row, "corrected_mean", days["truth"].mean())


def test_copies_of_a_row_are_worth_one_in_a_cluster(evaluate):
    rows = graded(1000)
    single = total(evaluate(rows, **ON_SCALE))
    copies = rows.loc[rows.index.repeat(4)].rename(columns={"id": "answer"})
    clustered = total(evaluate(copies, **ON_SCALE | {"cluster": "answer"}))
    for rate in ("corrected_mean", "weighted_kappa", "verdict_mean"):
        assert limits(clustered, rate) == pytest.approx(limits(single, rate), abs=0.01), rate


def test_judges_are_compared_by_kappa(spark, tmp_path):
    rows = graded()
    own = ON_SCALE | {"prediction": {"columns": ["prediction", "other"], "scale": GRADES}}
    result = sm.compare(rows, "prediction", "other", design="random", id="id", spark=spark, **own)
    labels, [row] = rows.dropna(), result.totals.to_dict("records")
    kappas = [
        sk.cohen_kappa_score(labels["label"], labels[name], weights="quadratic")
        for name in ("prediction", "other")
    ]
    assert [row["weighted_kappa_first"], row["weighted_kappa_second"]] == pytest.approx(kappas)
    assert (row["verdict"], list(result.ranking["model"])) == ("better", ["prediction", "other"])
    assert len(result.disagreements) == (rows["prediction"] != rows["other"]).sum()
    assert "failure" not in result.report(tmp_path / "a.html").read_text().partition("<body>")[2]


@pytest.mark.local_only
@pytest.mark.parametrize(("higher_is", "verdict"), [("better", "better"), ("worse", "worse")])
def test_pairing_arms_shows_a_small_gain(spark, tmp_path, higher_is, verdict):
    rows = pd.concat([graded().assign(arm="old"), graded(shift=0.06).assign(arm="new")])
    own = ON_SCALE | {"label": {"scale": GRADES, "higher_is": higher_is}, "design": "random"}
    apart, paired = (
        sm.compare(rows, "new", "old", by="arm", paired_on=ids, margin=0.02, spark=spark, **own)
        for ids in ((), "id")
    )
    gain = -rows.groupby("arm")["truth"].mean().diff()["old"]
    assert (total(apart)["verdict"], total(paired)["verdict"]) == ("cannot_tell", verdict)
    assert holds(total(paired), "corrected_mean_difference", gain)
    assert paired.meets("better") == paired.meets("no_worse") == (verdict == "better")
    assert paired.ranking["arm"][0] == ("new" if verdict == "better" else "old")
    assert "Mean grade" in paired.report(tmp_path / "a.html").read_text()


@pytest.mark.long
@pytest.mark.local_only
def test_nights_give_one_runs_figures_and_tell_the_judge_from_the_traffic(spark, tmp_path):
    days = [graded(seed=n, shift=-0.6 * (n == 3)).assign(day=f"2026-03-0{n + 1}") for n in range(5)]
    days[2]["prediction"] = (days[2]["prediction"] - 1).clip(lower=1)
    rows = pd.concat(days, ignore_index=True).rename_axis("item").reset_index()
    labels = rows.dropna()[["item", "label"]]
    votes = pd.concat([labels.assign(who="a"), labels[::3].assign(who="b", label=3)])
    rows.drop(columns="label").to_parquet(tmp_path / "rows.parquet")
    votes.to_parquet(tmp_path / "votes.parquet")
    job = ON_SCALE | {"source": tmp_path / "rows.parquet", "audit": tmp_path / "votes.parquet"}
    job |= {"design": "random", "id": "item", "annotator": "who", "date": "day", "baseline_days": 2}
    job |= {"periods": ["day", "3d"], "late_label_days": 0}
    job["gates"] = [{"metric": "corrected_mean", "falls_at_most": 0.2, "period": "day"}]
    whole = sm.run(job, output=tmp_path / "whole", spark=spark)
    for day in range(1, 6):
        sm.run(job, output=tmp_path / "nights", date=f"2026-03-0{day}", spark=spark)
    job["output"] = tmp_path / "nights"
    once, nights = (sm.load(job | {"output": tmp_path / n}) for n in ("whole", "nights"))
    for table in ("metrics", "classes", "confusion", "changes", "agreement", "counts"):
        pd.testing.assert_frame_equal(
            *(getattr(own, table).drop(columns="run_id") for own in (once, nights))
        )
    causes = list(whole.changes.query("period == 'day'")["cause"])
    assert causes[:3] == ["none", "judge", "both"]
    assert [sm.gate(job, date=f"2026-03-0{day}").passed for day in (3, 4)] == [True, False]
    assert list(nights.findings["text"]) == list(once.findings["text"])
    told = nights.findings.dropna(subset="since").query("kind != 'headline'")
    assert sorted(zip(told["kind"], map(str, told["since"]), strict=True)) == [
        ("failures_changed", "2026-03-04"),
        ("judge_changed", "2026-03-03"),
    ]
    assert "The mean grade fell" in nights.report(tmp_path / "a.html").read_text()


@pytest.mark.parametrize(
    "design", ["by_flag", pytest.param("weighted", marks=pytest.mark.local_only)]
)
def test_a_draw_goes_by_the_root_of_each_verdicts_rows(spark, design):
    rows = graded().drop(columns="label")
    drawn = sm.sample(rows, 300, design=design, id="id", spark=spark, **ON_SCALE)
    roots = np.sqrt(rows["prediction"].value_counts().sort_index())
    assert list(drawn.cells["drawn_on_class"]) == [*"12345"]
    assert list(drawn.cells["n_drawn"]) == pytest.approx(list(300 * roots / roots.sum()), abs=1)


@pytest.mark.long
@pytest.mark.local_only
@pytest.mark.parametrize("now", ["another judge", "a flag"])
def test_drawn_labels_keep_their_weights_when_the_verdicts_change(spark, tmp_path, now):
    rows = graded(20_000, 0)
    job = ON_SCALE | {"design": "by_flag", "id": "id", "output": tmp_path, "spark": spark}
    queue = sm.sample(rows, 1500, **job).queue
    rows["label"] = rows["truth"].where(rows["id"].isin(queue["id"].astype(int)))
    if now == "a flag":
        rows["prediction"], job["prediction"] = rows["prediction"] >= 4, "prediction"
    else:
        rows["prediction"] = rows["other"]
    row = total(sm.evaluate(rows, **job))
    assert row["corrected_mean"] == pytest.approx(rows["truth"].mean(), abs=0.06)
    assert holds(row, "corrected_mean", rows["truth"].mean())


@pytest.mark.local_only
def test_init_proposes_a_scale(spark):
    rows = graded(300)[["prediction", "label"]].set_axis(["judge_grade", "human_grade"], axis=1)
    assert sm.init(rows, spark=spark).count("  scale: [1, 2, 3, 4, 5]") == 2
    words = rows.map({1: "loss", 2: "loss", 3: "tie", 4: "win", 5: "win"}.get)
    assert sm.init(words, spark=spark).count("  scale: {win: 1, tie: 0.5, loss: 0}") == 2
