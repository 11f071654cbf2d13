import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.stats import binomtest, kstest, mannwhitneyu
from typer.testing import CliRunner

import spec_metrics as sm
from spec_metrics.cli.main import app
from spec_metrics.counting.scans import sampling as drawing
from tests.support.processes import stored

JUDGE = {"prevalence": 0.05, "sensitivity": 0.80, "specificity": 0.94}
BY_FLAG = {"design": "by_flag", "id": "item", "strata": "lang", "stratified_by": "lang"}


def traffic(n, seed=0):
    """Synthetic verdicts, and apart from them the truth."""
    rng = np.random.default_rng(seed)
    truth = rng.random(n) < JUDGE["prevalence"]
    flag = rng.random(n) < np.where(truth, JUDGE["sensitivity"], 1 - JUDGE["specificity"])
    lang = rng.choice(["de", "en"], n, p=[0.3, 0.7])
    return pd.DataFrame({"item": np.arange(n), "lang": lang, "prediction": flag}), truth


def filled(sheet, truth):
    return sheet.assign(label=truth[sheet["item"].astype(int)])


@pytest.mark.local_only
@pytest.mark.long
def test_plan_sample_label_and_run(spark, tmp_path):
    """Forty failure types, each with rows of its own, make forty audits of every draw."""
    n_types, per_type = 40, 4000
    rows, truth = traffic(n_types * per_type)
    rows.assign(failure_type=rows["item"] // per_type).to_parquet(tmp_path / "rows.parquet")
    plan = sm.plan(**JUDGE, half_width=0.015, n_rows=per_type).set_index("design").loc["by_flag"]
    audits = []
    for seed in range(2):
        file = tmp_path / f"labels_{seed}.csv"
        job = {"source": tmp_path / "rows.parquet", **BY_FLAG}
        budget = n_types * plan["n_labels"]
        sm.sample(
            job, budget, flagged_share=plan["flagged_share"], seed=seed, file=file, spark=spark
        )
        filled(pd.read_csv(file), truth).to_csv(file, index=False)
        if seed:
            result = sm.evaluate(**job, audit=file, spark=spark)
        else:
            result = sm.run(job, audit=file, output=tmp_path / "out", spark=spark)
        assert result.warnings == ()
        audits.append(result.metrics[result.metrics["stratum_by"] == "total"])
    totals = pd.concat(audits)
    assert set(totals["n_labelled"]) <= set(plan["n_labels"] + np.arange(-2, 3))
    true_rates = truth.reshape(n_types, -1).mean(axis=1)[totals["failure_type"].astype(int)]
    low, high = totals["corrected_prevalence_low"], totals["corrected_prevalence_high"]
    n_held = int(((low <= true_rates) & (true_rates <= high)).sum())
    assert binomtest(n_held, len(totals), 0.95, alternative="less").pvalue > 0.01
    assert (high - low).mean() / 2 == pytest.approx(plan["prevalence_half_width"], rel=0.2)

    stored = sm.plan(job | {"output": tmp_path / "out"}, budget=500, spark=spark)
    assert len(stored) == 4 * n_types
    assert stored["prevalence"].mean() == pytest.approx(0.05, abs=0.01)


def test_a_seed_repeats_on_any_partitioning_and_the_draw_is_fair(spark):
    rows, _ = traffic(20_000)
    rows.loc[:11, ["lang", "prediction"]] = [("fi", item < 2) for item in range(12)]
    frame = spark.createDataFrame(rows)
    repeated = spark.createDataFrame(pd.concat([rows, rows[:5000]]).astype({"item": str}))
    one = sm.sample(frame.coalesce(1), 800, **BY_FLAG)
    again = sm.sample(repeated.repartition(7), 800, **BY_FLAG)
    pd.testing.assert_frame_equal(
        *(own.queue.drop(columns="traffic_at_draw") for own in (one, again))
    )
    other = sm.sample(frame, 800, seed=1, **BY_FLAG)
    assert len(set(one.queue["item"]) & set(other.queue["item"])) < 100

    queue = one.queue
    items = queue["item"].astype(int)
    assert items.nunique() == 800
    assert list(queue["is_flagged"]) == list(rows["prediction"][items])
    cells = queue.groupby(["lang", "is_flagged"])["weight"]
    assert list(cells.sum()) == pytest.approx(list(rows.groupby(["lang", "prediction"]).size()))
    assert list(cells.size()["fi"]) == [5, 2]
    assert queue["is_flagged"].mean() == pytest.approx(0.25, abs=0.01)
    assert kstest(items / len(rows), "uniform").pvalue > 0.001
    flagged, passed = (queue["position"][queue["is_flagged"] == flag] for flag in (True, False))
    assert mannwhitneyu(flagged, passed).pvalue > 0.001
    assert list(one.sheet.columns) == ["item", "label"]
    assert list(one.sheet["item"]) == list(queue["item"])


def test_awkward_ids_come_back_from_a_partly_filled_file(spark, tmp_path):
    ids = [
        "=1+1",
        "-x",
        "@a",
        "+1",
        "'q",
        "007",
        "7",
        "12345678901234567",
        "1e5",
        "3-4",
        'a,"b"',
        "é",
    ]
    rows = pd.DataFrame({"the id": ids * 2, "part": [1] * 12 + [2] * 12, "failure_type": "=tone"})
    rows = rows.assign(prediction=rows.index % 2 == 0, text="=A1\n" + rows["the id"])
    job = {"spark": spark, "design": "by_flag", "id": ["the id", "part"]}
    file = tmp_path / "labels.csv"
    nameless = rows[:3].assign(**{"the id": " "})
    drawn = sm.sample(pd.concat([rows, nameless]), 30, file=file, show="text", **job)
    assert drawn.warnings[0] == "Left out: 3 rows with no id."
    assert "Only 24 rows could be drawn" in drawn.warnings[1]
    assert list(drawn.sheet["text"]) == list("=A1\n" + drawn.sheet["the id"])
    sheet = pd.read_csv(file, dtype=str)
    assert list(sheet.columns) == ["the id", "part", "failure_type", "text", "label"]
    assert not sheet.stack().str.match("[=+@-]").any()
    sheet.assign(label=np.where(sheet["part"] == "1", "yes", "")).to_csv(file, index=False)
    result = sm.evaluate(rows, audit=file, **job)
    assert list(result.metrics.iloc[0][["tp", "fn", "n_labelled"]]) == [6, 6, 12]

    before = file.read_bytes()
    with pytest.raises(sm.OutputError, match="may hold labels"):
        sm.sample(rows, 30, file=file, **job)
    assert file.read_bytes() == before
    with pytest.raises(sm.SettingsError, match="must not see"):
        sm.sample(rows, 30, show="Prediction", **job)


def test_a_second_draw_skips_labelled_rows_and_serves_every_model(spark):
    rows, truth = traffic(3000)
    wide = rows.rename(columns={"prediction": "a"}).assign(b=truth)
    job = {"spark": spark, "prediction": ["a", "b"], "flagged_by": "a", "id": "item"}
    job |= {"design": "by_flag", "strata": "lang"}
    first = filled(sm.sample(wide, 800, **job).sheet, truth)
    second = sm.sample(wide, 100, audit=first, **job)
    assert not set(first["item"]) & set(second.queue["item"])
    assert set(second.queue["model"]) == {"a"}
    assert second.cells["n_labelled"].sum() == 800
    audit = pd.concat([first, filled(second.sheet, truth)])
    totals = sm.evaluate(wide, audit=audit, **job).metrics.query("stratum_by == 'total'")
    assert list(totals["n_labelled"]) == [900, 900]


@pytest.mark.parametrize(
    ("design", "columns", "n_labelled"),
    [
        ("by_flag", ["item", "model", "label"], 60),
        ("random", ["item", "label"], 120),
        ("weighted", ["item", "label", "weight"], 120),
    ],
)
def test_each_design_reads_its_own_sheet_back(spark, design, columns, n_labelled):
    rows, truth = traffic(2000)
    both = pd.concat([rows.assign(model="a"), rows.assign(model="b", prediction=truth)])
    job = {"spark": spark, "design": design, "id": "item"}
    drawn = sm.sample(both, 120, **job)
    assert list(drawn.sheet.columns) == columns
    assert drawn.queue["weight"].sum() == pytest.approx(2000 * 120 / n_labelled)
    metrics = sm.evaluate(both, audit=filled(drawn.sheet, truth), **job).metrics
    assert list(metrics["n_labelled"]) == [n_labelled] * 2
    assert list(metrics["prevalence_status"]) == ["ok"] * 2
    # The second model is always right, so any labels on both verdicts give the truth exactly.
    assert metrics["corrected_prevalence"][1] == pytest.approx(truth.mean())


@pytest.mark.long
def test_the_command_keeps_one_copy_of_each_draw(spark, tmp_path):
    rows, _ = traffic(2000)
    rows["day"] = np.where(rows["item"] < 1000, "2026-03-01", "2026-03-02")
    rows.loc[1999, "lang"] = "fi"
    rows.to_parquet(tmp_path / "rows.parquet")
    job = {"design": "by_flag", "id": "item", "strata": "lang", "date": "day"}
    paths = {"source": "rows.parquet", "audit": "labels.csv", "output": "out"}
    job |= {key: str(tmp_path / name) for key, name in paths.items()}
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job))
    command = ["sample", str(tmp_path / "job.yaml"), "--budget", "60", "--start", "2026-03-02"]
    for _ in range(2):
        done = CliRunner().invoke(app, [*command, "--file", job["audit"]])
        assert done.exit_code == 0, done.output
    assert "Drew 60 rows" in done.stdout
    assert "were drawn for 'fi'" in done.stderr
    queue = stored(tmp_path / "out", "audit_queue").sort_values("position")
    assert list(queue["item"]) == list(pd.read_csv(job["audit"], dtype=str)["item"])
    assert set(queue["day"].astype(str)) == {"2026-03-02"}
    assert queue["weight"].sum() == pytest.approx(1000)


@pytest.mark.local_only
def test_top_ups_leave_out_what_is_still_out_unless_asked(spark, tmp_path):
    rows = pd.DataFrame({"item": range(2000), "prediction": [True, False, False, False] * 500})
    job = {"design": "by_flag", "id": ["item"], "output": tmp_path / "out", "spark": spark}

    def draw(name, **options):
        return set(sm.sample(rows, 30, file=tmp_path / name, **job, **options).queue["item"])

    first, second = draw("first.csv"), draw("second.csv")
    assert (len(second), first & second) == (30, set())
    assert draw("second.csv") == second
    assert draw("again.csv", reissue=True) == first


def test_a_margin_that_is_met_draws_nothing_and_one_without_labels_is_refused(spark, tmp_path):
    rows = pd.DataFrame({"item": range(2000), "prediction": [True, False, False, False] * 500})
    job = {"design": "random", "id": ["item"], "spark": spark}
    labelled = rows.assign(
        label=(rows["item"] % 3 == 0).astype("boolean").where(rows["item"] < 900)
    )
    result = sm.sample(labelled, half_width=0.05, file=tmp_path / "sheet.csv", **job)
    assert (len(result.sheet), result.file, list(tmp_path.iterdir())) == (0, None, [])
    # A third of the rows fail, whatever their verdict: 1.96^2 * 2/9 / 0.025^2 labels in all.
    assert 900 + len(sm.sample(labelled, half_width=0.025, **job).sheet) == pytest.approx(
        1366, 0.02
    )
    with pytest.raises(sm.InputError, match="Draw a first `budget`"):
        sm.sample(rows, half_width=0.05, **job)
    with pytest.raises(sm.SettingsError, match="not in `stratified_by`"):
        sm.sample(rows, 10, stratum={"language": "de"}, **job)


def test_a_draw_with_too_many_quotas_is_refused(spark, monkeypatch):
    monkeypatch.setattr(drawing, "MOST_CELLS", 3)
    with pytest.raises(sm.InputError, match=r"more than 3 quotas .* fewer `strata`"):
        sm.sample(traffic(200)[0], spark=spark, budget=50, **BY_FLAG)


def test_a_draw_is_recorded_with_its_sheet_or_not_at_all(spark, tmp_path):
    rows, blocked, file = traffic(200)[0], tmp_path / "blocked", tmp_path / "sheets" / "next.csv"
    job = {"spark": spark, "id": "item", "design": "random"}
    blocked.touch()
    with pytest.raises(sm.OutputError, match="Cannot write `file`"):
        sm.sample(rows, 20, file=blocked / "next.csv", output=tmp_path / "out", **job)
    assert not (tmp_path / "out").exists()

    foreign = tmp_path / "foreign" / "audit_queue"
    foreign.mkdir(parents=True)
    (foreign / "notes.txt").write_text("not ours")
    # With `reissue`, the queue is first opened to record the draw.
    with pytest.raises(sm.OutputError, match="did not write"):
        sm.sample(rows, 20, file=file, output=foreign.parent, reissue=True, **job)
    assert list(file.parent.iterdir()) == []
