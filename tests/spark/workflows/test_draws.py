"""Labels whose verdicts or rows have changed since the draw, and rows without an answer.

All traffic is synthetic. The expected figures are worked out here, from the rows and their chances.
"""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import expit

import spec_metrics as sm
from tests.support.nightly_cases import assert_same_metrics

DAYS = [dt.date(2026, 3, day) for day in range(2, 6)]
pytestmark = pytest.mark.long
local_only = pytest.mark.local_only


def scored(n=8000, prevalence=0.1, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.random(n) < prevalence
    p, other = expit(rng.normal(size=(2, n)) - 1.5 + [[2.2], [3]] * truth).round(3)
    days = np.repeat(DAYS, n // len(DAYS))
    return pd.DataFrame({"id": range(n), "day": days, "p": p, "other": other, "truth": truth})


def at(threshold):
    return {"prediction": {"column": "p", "positive_when": f">= {threshold}"}}


class Loop:
    """A job whose rows, and whose labels, can be replaced."""

    def __init__(self, folder, spark, **settings):
        self.folder, self.spark = folder, spark
        places = {"source": "rows.parquet", "audit": "labels", "output": "out"}
        self.job = {key: folder / name for key, name in places.items()}
        self.job |= {"design": "by_flag", "id": ["id"], **at(0.5), **settings}

    def put(self, rows):
        self.rows = rows
        rows.drop(columns="truth").to_parquet(self.job["source"])

    def label(self, budget, name="first", answer=lambda sheet: sheet["truth"], job=(), **options):
        file = self.job["audit"] / f"{name}.csv"
        sm.sample(self.job | dict(job), budget, file=file, spark=self.spark, **options)
        sheet = pd.read_csv(file)[["id"]].merge(self.rows.drop_duplicates("id"))
        sheet[["id"]].assign(label=answer(sheet)).to_csv(file, index=False)
        return sheet

    def run(self, **settings):
        return sm.run(self.job | settings, spark=self.spark)

    def total(self, **settings):
        return self.run(**settings).totals.iloc[-1]


@pytest.fixture
def loop(tmp_path, spark):
    return lambda **settings: Loop(tmp_path, spark, **settings)


def with_weights(sheet, rows):
    """Of a draw on the threshold 0.5."""
    cell = sheet["p"] >= 0.5
    return sheet.assign(w=cell.map((rows["p"] >= 0.5).value_counts() / cell.value_counts()))


def by_hand(sheet, flags_of, rows):
    """Prevalence and sensitivity, from each verdict's weighted failure rate and its traffic."""
    rate = (sheet["w"] * sheet["truth"]).groupby(flags_of(sheet)).sum()
    rate /= sheet["w"].groupby(flags_of(sheet)).sum()
    failures = rate * flags_of(rows).value_counts(normalize=True)
    return failures.sum(), failures[True] / failures.sum()


def figures(total):
    return total["corrected_prevalence"], total["sensitivity"]


@pytest.mark.parametrize("threshold", [0.7, pytest.param(0.3, marks=local_only)])
def test_labels_keep_the_weights_of_their_draw(loop, threshold):
    job, rows = loop(), scored()
    job.put(rows)
    sheet = with_weights(job.label(800, flagged_share=0.5), rows)
    expected = by_hand(sheet, lambda own: own["p"] >= threshold, rows)
    result = job.run(**at(threshold))
    assert figures(result.totals.iloc[0]) == pytest.approx(expected)
    assert result.totals["prevalence_status"].item() == "ok"
    assert result.roc.query("in_use")["sensitivity"].item() == pytest.approx(expected[1])


@local_only
def test_a_judge_that_was_run_again(loop):
    job, rows = loop(), scored()
    job.put(rows)
    sheet = with_weights(job.label(800), rows)
    job.put(rows.assign(p=rows["other"]))
    expected = by_hand(sheet, lambda own: own["other"] >= 0.5, rows)
    assert figures(job.total()) == pytest.approx(expected)


@local_only
def test_labels_from_elsewhere_need_the_old_rule(evaluate):
    rows = scored(20_000)
    sheet = with_weights(rows.groupby(rows["p"] >= 0.5).head(1500), rows)
    source = rows.assign(label=sheet["truth"].astype("boolean")).drop(columns="truth")
    unnamed = evaluate(source, design="by_flag", **at(0.7))
    assert unnamed.totals["prevalence_status"].item() == "design_mismatch"
    assert any("`flagged_by: {column" in text for text in unnamed.warnings)

    advice = evaluate(source, design="by_flag", **at(0.5)).best_threshold(min_specificity=0.98)
    pasted = evaluate(source, design="by_flag", **yaml.safe_load(advice["settings"].item()))
    expected = by_hand(sheet, lambda own: own["p"] >= advice["threshold"].item(), rows)
    assert advice["threshold"].item() > 0.5
    assert figures(pasted.totals.iloc[0]) == pytest.approx(expected)
    assert pasted.totals["prevalence_status"].item() == "ok"


@local_only
def test_labels_from_elsewhere_on_one_rule_and_then_on_another(evaluate):
    rows = scored(20_000)
    then = rows["p"] >= np.where(rows["day"] < DAYS[2], 0.5, 0.7)
    cells = rows.groupby([rows["day"], then])
    sheet = cells.head(150).assign(w=cells["id"].transform("size") / 150)
    source = rows.assign(label=sheet["truth"].astype("boolean")).drop(columns="truth")
    job = {"design": "by_flag", "date": "day", **at(0.7)}
    stale = evaluate(source, flagged_by=at(0.5)["prediction"], **job).totals
    assert list(stale["prevalence_status"]) == ["ok", "ok", "design_mismatch", "design_mismatch"]
    query = f"SELECT *, p >= if(day < DATE '{DAYS[2]}', 0.5, 0.7) AS flagged_then FROM input"
    found = evaluate(source, query=query, flagged_by={"column": "flagged_then"}, **job).totals
    expected = [
        by_hand(sheet[sheet["day"] == day], lambda own: own["p"] >= 0.7, rows[rows["day"] == day])[
            0
        ]
        for day in DAYS
    ]
    assert list(found["corrected_prevalence"]) == pytest.approx(expected)
    assert set(found["prevalence_status"]) == {"ok"}


@local_only
def test_a_second_draw_after_the_threshold_moved(loop):
    """Both take the rows with the lowest hashes, so a row's chance is the higher of its two."""
    job, rows = loop(), scored(20_000)
    job.put(rows)
    first = job.label(1000, flagged_share=0.5)
    second = job.label(1500, "second", job=at(0.3), flagged_share=0.3)
    assert not set(first["id"]) & set(second["id"])
    total = job.total(**at(0.3), confidence=0.99)
    assert (total["n_labelled"], total["prevalence_status"]) == (2500, "ok")
    assert total["corrected_prevalence_low"] < rows["truth"].mean()
    assert total["corrected_prevalence_high"] > rows["truth"].mean()


@local_only
def test_rows_that_came_after_the_draw(loop):
    job, early = loop(), scored(prevalence=0.05)
    late = scored(4000, 0.4, seed=1).assign(id=range(8000, 12_000))
    job.put(early)
    sheet = with_weights(job.label(800), early)
    job.put(pd.concat([early, late]))
    total = job.total()
    assert total["prevalence_status"] == "partly_audited"
    assert total["unaudited_share"] == pytest.approx(1 / 3)
    assert figures(total) == pytest.approx(by_hand(sheet, lambda own: own["p"] >= 0.5, early))
    assert total["corrected_prevalence_high"] > job.rows["truth"].mean()

    job.label(1200, "second")
    total = job.total(confidence=0.99)
    assert total["prevalence_status"] == "ok"
    assert total["corrected_prevalence_low"] < job.rows["truth"].mean()
    assert total["corrected_prevalence_high"] > job.rows["truth"].mean()


@local_only
@pytest.mark.parametrize("change", ["a new version", "a new name", "as many have left"])
def test_late_rows_that_the_counts_alone_do_not_show(loop, change):
    job, early = loop(**VERSIONS), scored(prevalence=0.05)
    late = scored(4000, 0.4, seed=1).assign(id=range(8000, 12_000))
    job.put(under(early, "v1"))
    job.label(800)
    both = pd.concat([early, late])
    changed = {
        "a new version": under(both, "v2"),
        "a new name": under(both, "v1").assign(judge="renamed"),
        "as many have left": under(both[both["id"] >= 4000], "v1"),
    }
    job.put(changed[change])
    total = job.total()
    assert total["prevalence_status"] == "partly_audited"
    assert total["unaudited_share"] == pytest.approx(len(late) / len(job.rows), abs=0.05)
    assert total["corrected_prevalence_high"] > job.rows["truth"].mean()

    job.put(job.rows[job.rows["id"] < 8000])
    assert job.total()["prevalence_status"] == "ok"


@local_only
def test_labels_from_elsewhere_beside_a_draw(loop):
    job, rows = loop(), scored()
    job.put(rows)
    drawn = job.label(800)
    others = rows[(rows["p"] >= 0.5) & ~rows["id"].isin(drawn["id"])][:400]
    others[["id"]].assign(label=others["truth"]).to_csv(job.job["audit"] / "own.csv", index=False)
    result = job.run(**at(0.3))
    assert result.totals["prevalence_status"].item() == "design_mismatch"
    assert ["not from its draws" in text for text in result.warnings] == [True]
    sheet = with_weights(pd.concat([drawn, others]), rows)
    total = job.total(**at(0.3), flagged_by=at(0.5)["prediction"])
    assert figures(total) == pytest.approx(by_hand(sheet, lambda own: own["p"] >= 0.3, rows))


@local_only
def test_nights_equal_one_run_after_a_move(loop, spark):
    job = loop(date="day", periods=["day", "week"], late_label_days=0, strata=["language"])
    rows = scored().assign(language=["en", "de"] * 4000)
    job.put(rows)
    job.label(800, end=DAYS[2])
    for day in DAYS:
        sm.run(job.job | at(0.7), date=day, spark=spark)
    nights = sm.load(job.job, spark=spark).metrics
    assert_same_metrics(nights, job.run(**at(0.7)).metrics)


@local_only
@pytest.mark.parametrize("design", ["random", "by_flag", "weighted"])
def test_rows_without_a_verdict_are_drawn_and_count(loop, design):
    job, rows = loop(design=design), scored()
    rows.loc[rows["truth"] & (rows["id"] % 3 == 0), "p"] = np.nan
    job.put(rows)
    file = job.job["audit"] / "first.csv"
    drawn = sm.sample(job.job, 1000, file=file, spark=job.spark).sheet.astype({"id": int})
    drawn.assign(label=drawn["id"].map(rows["truth"])).to_csv(file, index=False)
    sheet = drawn[["id"]].merge(rows)

    def verdict(own):
        return (own["p"] >= 0.5).astype(int).mask(own["p"].isna(), 2)

    failures = sheet.groupby(verdict(sheet))["truth"].mean() * verdict(rows).value_counts()
    assert len(failures.dropna()) == 3
    sensitivities = []
    for no_verdict in ("exclude", "negative"):
        total = job.total(no_verdict=no_verdict)
        assert total["corrected_prevalence"] == pytest.approx(failures.sum() / len(rows))
        assert total["prevalence_status"] == "ok"
        sensitivities.append(total["sensitivity"])
    if design != "random":
        expected = [failures[1] / failures[:2].sum(), failures[1] / failures.sum()]
        assert sensitivities == pytest.approx(expected)


@local_only
@pytest.mark.parametrize("design", ["random", "by_flag", "by_class"])
@pytest.mark.parametrize("no_verdict", ["exclude", "positive"])
def test_rows_without_a_verdict_or_a_label_may_be_anything(evaluate, design, no_verdict):
    rows = scored(4000)
    rows = rows.assign(prediction=rows["p"] >= 0.5, label=rows["truth"])[["prediction", "label"]]
    unjudged = pd.DataFrame(None, range(1000), rows.columns, "boolean")
    judged = evaluate(rows, design=design).totals.iloc[0]
    total = evaluate(pd.concat([rows, unjudged]), design=design, no_verdict=no_verdict).totals
    ends = ["corrected_prevalence_low", "corrected_prevalence_high"]
    assert list(total[ends].iloc[0]) == pytest.approx(0.8 * judged[ends].to_numpy() + [0, 0.2])
    assert (total["prevalence_status"].item(), total["unaudited_share"].item()) == (
        "partly_audited",
        pytest.approx(0.2),
    )


@local_only
def test_skipped_rows_may_be_anything(loop):
    job, rows = loop(), scored()
    job.put(rows)

    def skipping(sheet):
        return sheet["truth"].mask(sheet["truth"] & (sheet.index % 2 == 0) & (sheet.index < 790))

    sheet = with_weights(job.label(800, answer=skipping), rows)
    total, is_skipped = job.total(), skipping(sheet).isna()
    assert (total["n_skipped"], total["prevalence_status"]) == (is_skipped.sum(), "partly_audited")
    assert total["unaudited_share"] == pytest.approx(sheet["w"][is_skipped].sum() / len(rows))
    for value, end in ((False, "low"), (True, "high")):
        filled = sheet[["id"]].assign(label=sheet["truth"].mask(is_skipped, value))
        alone = sm.evaluate(job.job["source"], audit=filled, design="by_flag", id="id", **at(0.5))
        name = f"corrected_prevalence_{end}"
        assert total[name] == pytest.approx(alone.totals[name].item())


@local_only
def test_a_word_for_skips_tells_them_from_work_in_another_order(loop):
    job = loop(label={"column": "label", "skipped": ["skip"]})
    job.put(scored())
    job.label(200, answer=lambda sheet: sheet["truth"].sample(120, random_state=0))
    total = job.total()
    assert list(total[["n_skipped", "n_awaited", "prevalence_status"]]) == [0, 80, "ok"]

    sheet = pd.read_csv(job.job["audit"] / "first.csv")
    sheet.loc[sheet.index[sheet["label"].isna()][:5], "label"] = "Skip"
    sheet.to_csv(job.job["audit"] / "first.csv", index=False)
    total = job.total()
    assert list(total[["n_skipped", "n_awaited", "prevalence_status"]]) == [5, 75, "partly_audited"]


VERSIONS = {"model": {"column": "judge", "version": "prompt"}}


def under(rows, prompt):
    return rows.assign(judge="j", prompt=prompt, p=rows["p" if prompt == "v1" else "other"])


@local_only
def test_each_version_is_corrected_with_its_own_labels(evaluate):
    rows = scored()
    parts = [under(rows[:6000], "v1"), under(rows[6000:], "v2")]
    sheets = [with_weights(part.groupby(part["p"] >= 0.5).head(150), part) for part in parts]
    labels = pd.concat(sheets)[["id", "truth"]].rename(columns={"truth": "label"})
    result = evaluate(pd.concat(parts), labels, design="by_flag", id="id", **at(0.5), **VERSIONS)
    old, new = (
        by_hand(sheet, lambda own: own["p"] >= 0.5, part)[0]
        for sheet, part in zip(sheets, parts, strict=True)
    )
    assert list(result.metrics["corrected_prevalence"]) == pytest.approx(
        [0.75 * old + 0.25 * new, old, new]
    )


@local_only
def test_calibration_never_crosses_versions(evaluate):
    rows = scored(16_000)
    is_new, has_label = rows["day"] >= DAYS[2], rows["day"].isin(DAYS[:1]) & (rows["id"] % 2 == 0)
    job = {"date": "day", "calibration_days": 7, "baseline_days": 7, **at(0.5)}

    def by_day(has_label, **settings):
        source = pd.concat([under(rows[~is_new], "v1"), under(rows[is_new], "v2")])
        source["label"] = source["truth"].astype("boolean").where(has_label)
        return evaluate(source, **job | settings)

    result = by_day(has_label, **VERSIONS)
    statuses = ["ok", "provisional", "not_estimable", "not_estimable"]
    assert list(result.totals["prevalence_status"]) == statuses
    assert result.changes.query("stratum_by == 'total'")["cause"].iloc[1] == "new_version"

    has_label |= (rows["day"] == DAYS[2]) & (rows["id"] % 2 == 0)
    alone = by_day(has_label, where="prompt = 'v2'").totals.iloc[-1]
    last = by_day(has_label, **VERSIONS).totals.iloc[-1]
    assert last["prevalence_status"] == "provisional"
    ends = ["corrected_prevalence_low", "corrected_prevalence_high"]
    assert list(last[ends]) == pytest.approx(list(alone[ends]))


@local_only
def test_an_item_that_two_versions_judged_counts_once(evaluate):
    rows = scored().assign(label=lambda own: own["truth"].astype("boolean").where(own["id"] < 900))
    job = {"id": "id", **at(0.5)}
    old = evaluate(under(rows, "v1"), **job).totals
    both = evaluate(pd.concat([under(rows, "v1"), under(rows[:4000], "v2")]), **job, **VERSIONS)
    names = ["n_rows", "n_labelled", "corrected_prevalence", "sensitivity_low", "auc"]
    assert list(both.totals[names].iloc[0]) == pytest.approx(list(old[names].iloc[0]))
    assert list(both.metrics["n_rows"]) == [8000, 8000, 4000]


@local_only
def test_a_second_judge_has_versions_of_its_own(evaluate):
    rows = scored()
    sheet = with_weights(rows.groupby(rows["p"] >= 0.5).head(400), rows)
    labels = sheet[["id", "truth"]].rename(columns={"truth": "label"})
    source = pd.concat([under(rows, "v1"), under(rows, "v2").assign(judge="second")])
    job = {"design": "by_flag", "id": "id", "flagged_by": "j", **at(0.5), **VERSIONS}
    total = evaluate(source, labels, **job).totals.set_index("model").loc["second"]
    assert figures(total) == pytest.approx(by_hand(sheet, lambda own: own["other"] >= 0.5, rows))
    source["prompt"] = source["prompt"].mask(source["id"] % 2 == 0, "v3")
    with pytest.raises(sm.SettingsError, match="labels on the same day"):
        evaluate(source, labels, **job)


def weighted_difference(sheet, failures):
    own = sheet[sheet["truth"] == failures]
    more_flags = (own["other"] >= 0.5) * 1 - (own["p"] >= 0.5)
    return np.average(more_flags, weights=own["w"]) * (1 if failures else -1)


@pytest.mark.parametrize(
    ("has_queue", "judges_all"),
    [(True, False), *(pytest.param(*both, marks=local_only) for both in [(1, 1), (0, 0), (0, 1)])],
)
def test_two_versions_on_the_same_labelled_rows(loop, spark, has_queue, judges_all):
    job, rows = loop(**VERSIONS), scored()
    job.put(under(rows, "v1"))
    sheet = with_weights(job.label(800), rows)
    again = rows if judges_all else rows[rows["id"].isin(sheet["id"])]
    job.put(pd.concat([under(rows, "v1"), under(again, "v2")]))
    settings = job.job if has_queue else job.job | {"output": None, "flagged_by": "v1"}
    row = sm.compare(settings, "v2", "v1", spark=spark).totals.iloc[0]
    assert row["sensitivity_difference"] == pytest.approx(weighted_difference(sheet, True))
    assert row["specificity_difference"] == pytest.approx(weighted_difference(sheet, False))
    assert (row["status"], row["verdict"], row["n_items"]) == ("ok", "better", len(again))
    # The same limits by every route: those of two models, of which the first drew the labels.
    models = pd.concat([under(rows, "v1"), under(rows, "v2")]).drop(columns="truth")
    plain = {"model": "prompt", "flagged_by": "v1", "design": "by_flag", "id": "id", **at(0.5)}
    expected = sm.compare(models, "v2", "v1", audit=job.job["audit"], spark=spark, **plain).totals
    ends = list(expected.filter(regex="ity_difference_"))
    assert list(row[ends]) == pytest.approx(list(expected[ends].iloc[0]))
    result = sm.evaluate(**settings, spark=spark)
    job.put(under(rows, "v1"))
    names = ["n_rows", "corrected_prevalence_low", "sensitivity_high", "specificity_low", "auc"]
    alone = sm.evaluate(**settings, spark=spark).totals
    assert list(result.totals[names].iloc[0]) == pytest.approx(list(alone[names].iloc[0]))
    assert "design_mismatch" not in set(result.metrics["rates_status"])


@local_only
@pytest.mark.parametrize(("n_lacking", "status"), [(3, "ok"), (200, "design_mismatch")])
def test_a_version_that_lacks_some_labelled_rows(loop, spark, n_lacking, status):
    job, rows = loop(**VERSIONS), scored()
    job.put(under(rows, "v1"))
    job.put(pd.concat([under(rows, "v1"), under(job.label(800)[n_lacking:][rows.columns], "v2")]))
    result = sm.compare(job.job, "v2", "v1", spark=spark)
    assert result.totals["status"].item() == status
    assert any("lacks 200 labelled items" in text for text in result.warnings) == (status != "ok")


@local_only
def test_arms_after_the_threshold_moved(loop, spark):
    job, rows = loop(), scored().assign(arm=lambda own: np.where(own["id"] % 2, "a", "b"))
    job.put(rows)
    sheet = with_weights(job.label(800, flagged_share=0.5), rows)
    row = sm.compare(job.job | at(0.7), "a", "b", by="arm", spark=spark).totals.iloc[0]
    expected = [
        by_hand(sheet[sheet["arm"] == arm], lambda own: own["p"] >= 0.7, rows[rows["arm"] == arm])[
            0
        ]
        for arm in "ab"
    ]
    found = row[["corrected_prevalence_first", "corrected_prevalence_second"]]
    assert list(found) == pytest.approx(expected)


@local_only
def test_paired_arms_count_ties_and_rows_without_a_verdict(spark):
    rows = pd.concat([scored(2000, 0.2).assign(arm="a"), scored(2000, 0.1, 1).assign(arm="b")])
    rows["p"] = rows["p"].mask(rows["truth"] & (rows["arm"] == "a") & (rows["id"] % 2 == 0))
    is_tie = (rows["id"] % 10 == 1) & (rows["arm"] == "b")
    votes = pd.concat(
        rows[["id", "arm"]].assign(who=who, label=rows["truth"].mask(is_tie, vote))
        for who, vote in (("x", True), ("y", False))
    )
    job = {"design": "random", "id": ["id", "arm"], "annotator": "who", "on_duplicate": "majority"}
    row = sm.compare(
        rows,
        "a",
        "b",
        by="arm",
        paired_on="id",
        audit=votes,
        spark=spark,
        cluster=[],
        **job,
        **at(0.5),
    ).totals.iloc[0]
    shares = votes.groupby("arm")["label"].mean()
    assert row["corrected_prevalence_difference"] == pytest.approx(shares["a"] - shares["b"])
    assert row["status"] == "noisy_labels"


@local_only
def test_paired_judges_allow_for_skipped_rows(spark):
    rows = scored(2000).assign(label=lambda own: own["truth"].astype(str))
    is_skipped = rows["truth"] & (rows["other"] >= 0.5) & (rows["p"] < 0.5)
    job = {"design": "random", "id": "id", "label": {"column": "label", "skipped": ["skip"]}}
    job |= {"prediction": {"columns": ["p", "other"], "positive_when": ">= 0.5"}}
    whole = sm.compare(rows, "other", "p", spark=spark, **job).totals.iloc[0]
    skipping = rows.assign(label=rows["label"].mask(is_skipped, "skip"))
    row = sm.compare(skipping, "other", "p", spark=spark, **job).totals.iloc[0]
    assert row["status"] == "partly_audited"
    assert row["sensitivity_difference"] < 0 < whole["sensitivity_difference"]
    assert row["sensitivity_difference_high"] == pytest.approx(whole["sensitivity_difference_high"])
