"""Experts who check the labellers, and labellers whose second votes show their errors."""

import numpy as np
import pandas as pd
import pytest

import spec_metrics as sm

JOB = {"id": "id", "annotator": {"column": "who", "experts": ["Ana"]}}
pytestmark = pytest.mark.filterwarnings("ignore::spec_metrics.SpecMetricsWarning")


def traffic(n=20_000, seed=0):
    """5% fail. The judge catches 85% of them, and passes 94% of the others."""
    rng = np.random.default_rng(seed)
    truth = rng.random(n) < 0.05
    flags = (rng.random(n) < np.where(truth, 0.85, 0.06) for _ in range(2))
    return pd.DataFrame(
        {"id": range(n), "truth": truth, "prediction": next(flags), "other": next(flags)}
    )


def votes(rows, who, wrong=0.0):
    errs = np.random.default_rng([*who.encode()]).random(len(rows)) < wrong
    return pd.DataFrame({"id": rows["id"], "who": who, "label": rows["truth"] ^ errs})


def total(result):
    [row] = result.totals.to_dict("records")
    return row


def limits(row, name):
    return [row[name + end] for end in ("", "_low", "_high")]


def holds(row, name, truth):
    return row[f"{name}_low"] <= truth <= row[f"{name}_high"]


def test_the_worked_case(evaluate, spark):
    """Its figures were computed apart from this package."""
    cells = {(1, 0): (180, 28, 2), (1, 1): (120, 2, 28), (0, 0): (680, 120, 0), (0, 1): (20, 13, 7)}
    labels = []
    for (verdict, first), (n, n_good, n_failing) in cells.items():
        ids = np.arange(n) + 1000 * first + (0 if verdict else 100_000)
        labels.append(pd.DataFrame({"id": ids, "who": "bo", "label": first}))
        found = [0] * n_good + [1] * n_failing
        labels.append(pd.DataFrame({"id": ids[: len(found)], "who": "ana ", "label": found}))
    source = spark.range(0, 1_000_000, 1, 2).selectExpr("id", "id < 97000 AS prediction")
    result = evaluate(source, pd.concat(labels), design="by_flag", interval="midp", **JOB)
    row = total(result)
    assert limits(row, "precision") == pytest.approx([0.413333, 0.327458, 0.516157], abs=1e-6)
    assert limits(row, "npv") == pytest.approx([0.99, 1 - 0.034898, 1 - 0.002804], abs=1e-6)
    expected = [0.049123, 0.038556, 0.073720]
    assert limits(row, "corrected_prevalence") == pytest.approx(expected, abs=1e-6)
    assert limits(row, "sensitivity") == pytest.approx([0.816177, 0.552251, 0.941265], abs=1e-6)
    assert (row["prevalence_status"], row["n_labelled"]) == ("ok", 1000)

    # Each checked row stands for its cell's labelled rows.
    caught, missed = 120 * 28 / 30 + 7, 180 * 2 / 30
    bo = result.agreement.set_index("annotator").loc["bo"]
    assert (bo["n_items"], bo["sensitivity"]) == (200, pytest.approx(caught / (caught + missed)))


@pytest.mark.local_only
@pytest.mark.parametrize("seen", ["against the judge", "split votes"])
def test_experts_who_see_only_disputes_override_and_no_more(evaluate, seen):
    rows = traffic()
    first, second = (votes(rows[:1500], who, 0.04) for who in ("bo", "cy"))
    other = rows["prediction"][:1500] if seen == "against the judge" else second["label"]
    disputed = rows[:1500][first["label"] != other]
    labels = [first, *[second] * (seen == "split votes"), votes(disputed, "ana")]
    row = total(evaluate(rows, pd.concat(labels), **JOB))
    overridden = first.assign(label=first["label"].mask(first["label"] != other, rows["truth"]))
    plain = total(evaluate(rows, overridden, id="id"))
    assert row["prevalence_status"] == "partly_checked"
    for rate in ("corrected_prevalence", "sensitivity"):
        assert limits(row, rate) == pytest.approx(limits(plain, rate))


@pytest.mark.local_only
def test_a_name_that_never_occurs_is_refused(evaluate):
    rows = traffic(100)
    with pytest.raises(sm.SettingsError, match=r"'Ana', who gave no label.*'anna' \(100\)"):
        evaluate(rows, votes(rows, "anna"), **JOB)
    with pytest.raises(sm.SettingsError, match="picked by their first label"):
        evaluate(rows, votes(rows, "ana"), design="by_class", **JOB)


@pytest.mark.local_only
def test_second_votes_show_noisy_labellers_and_spare_careful_ones(evaluate):
    rows, job = traffic(), {"id": "id", "annotator": "who", "on_duplicate": "majority"}
    noisy, careful = (
        evaluate(rows, pd.concat([votes(rows[:2000], "bo", x), votes(rows[:400], "cy", x)]), **job)
        for x in (0.04, 0)
    )
    assert (total(noisy)["prevalence_status"], total(noisy)["rates_status"]) == (
        "noisy_labels",
    ) * 2
    assert total(noisy)["corrected_prevalence"] > 0.07
    assert holds(total(noisy), "corrected_prevalence", 0.05)
    assert holds(total(noisy), "sensitivity", 0.85)
    assert any("--recheck --budget" in warning for warning in noisy.warnings)
    single = total(evaluate(rows, votes(rows[:2000], "bo"), id="id"))
    assert total(careful)["prevalence_status"] == "ok"
    assert limits(total(careful), "sensitivity") == pytest.approx(limits(single, "sensitivity"))


@pytest.mark.long
def test_one_recheck_corrects_two_judges_and_their_difference(spark):
    rows = traffic()
    first, source = votes(rows[:3000], "bo", 0.04), rows.drop(columns="truth")
    job = JOB | {"design": "random", "prediction": ["prediction", "other"], "spark": spark}
    sheet = sm.sample(source, 800, recheck=True, audit=first, **job).sheet
    assert (list(sheet), len(sheet), set(sheet["who"])) == (["id", "label", "who"], 800, {"Ana"})
    labels = pd.concat([first, votes(rows.loc[sheet["id"].astype(int)], "ana")])
    for row in sm.evaluate(source, audit=labels, **job).totals.to_dict("records"):
        assert row["prevalence_status"] == "ok"
        # What experts would have found on all the labelled rows.
        audit = rows[:3000]
        assert row["corrected_prevalence"] == pytest.approx(audit["truth"].mean(), abs=0.005)
        assert holds(row, "sensitivity", audit[row["model"]][audit["truth"]].mean())
    gap = total(sm.compare(source, "prediction", "other", audit=labels, **job))
    assert gap["sensitivity_first"] > 0.7 < gap["sensitivity_second"]
    assert holds(gap, "sensitivity_difference", 0)


@pytest.mark.long
@pytest.mark.local_only
def test_experts_correct_grades(spark):
    rng, scale = np.random.default_rng(0), {"scale": [1, 2, 3]}
    truth = rng.choice([1, 2, 3], 10_000, p=[0.3, 0.5, 0.2])
    judged, lenient = (
        (truth + rng.choice(x, 10_000)).clip(1, 3) for x in ([-1, 0, 0, 0, 1], [0, 1])
    )
    source = pd.DataFrame({"id": range(10_000), "prediction": judged})
    first = pd.DataFrame({"id": range(1500), "who": "bo", "label": lenient[:1500]})
    job = JOB | {"design": "random", "prediction": scale, "label": scale, "spark": spark}
    sheet = sm.sample(source, 400, recheck=True, audit=first, **job).sheet.astype({"id": int})
    labels = pd.concat([first, sheet.assign(label=truth[sheet["id"]])])
    row = total(sm.evaluate(source, audit=labels, **job))
    assert row["prevalence_status"] == "ok"
    assert row["corrected_mean_low"] < truth.mean() < row["corrected_mean_high"] < lenient.mean()
    assert holds(row, "accuracy", np.mean(judged == truth))


@pytest.mark.long
@pytest.mark.local_only
def test_late_checks_restate_their_days_and_are_no_change(spark, tmp_path):
    rows = traffic().assign(day=lambda own: np.where(own["id"] % 2, "2026-03-03", "2026-03-02"))
    rows.assign(score=rows["prediction"] * 0.5 + rows["other"] * 0.2).to_parquet(
        tmp_path / "rows.parquet"
    )
    (tmp_path / "labels").mkdir()
    votes(rows[:6000], "bo", 0.04).to_parquet(tmp_path / "labels" / "first.parquet")
    job = {"source": tmp_path / "rows.parquet", "audit": tmp_path / "labels", "design": "random"}
    job |= JOB | {"output": tmp_path / "out", "date": "day", "baseline_days": 1}
    job["prediction"] = {"column": "score", "positive_when": ">= 0.5", "missing": []}
    votes(rows[:1], "ana").to_parquet(tmp_path / "labels" / "one.parquet")
    before = sm.run(job, date="2026-03-03", spark=spark).totals
    assert list(before["prevalence_status"]) == ["partly_checked"] * 2

    votes(rows[1:3000:2], "ana").to_parquet(tmp_path / "labels" / "experts.parquet")
    result = sm.run(job, date="2026-03-06", spark=spark)
    monday, tuesday = sm.load(job).totals.to_dict("records")
    assert monday["corrected_prevalence"] > 0.07
    assert (tuesday["prevalence_status"], holds(tuesday, "corrected_prevalence", 0.05)) == (
        "ok",
        True,
    )
    assert list(result.changes[["verdict", "cause", "status"]].iloc[0]) == [
        "cannot_tell",
        "none",
        "partly_checked",
    ]
    assert any("ROC curve" in warning for warning in result.warnings)
    assert "do not correct these curves" in result.report(
        tmp_path / "a.html", date="2026-03-03"
    ).read_text().replace("&#39;", "'")
