"""`spec-metrics report` on real Delta tables, and the charts that need scores."""

import datetime as dt
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import yaml
from deltalake import DeltaTable, write_deltalake
from sklearn.metrics import roc_auc_score, roc_curve
from typer.testing import CliRunner

import spec_metrics as sm
from spec_metrics.cli.main import app
from tests.support.nightly_cases import assert_same_metrics
from tests.support.report_pages import Page


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    label = rng.random(1200) < 0.3
    return pd.DataFrame(
        {
            "day": np.repeat(["2026-03-01", "2026-03-02", "2026-03-03"], 400),
            "site": rng.choice(["north", "south"], 1200),
            "score": np.clip(rng.normal(0.35 + 0.25 * label, 0.15), 0, 1).round(2),
            "label": label,
        }
    )


@pytest.fixture(scope="module")
def job(spark, rows, tmp_path_factory):
    """The settings, and the result of one run on version 1 of the source."""
    folder = tmp_path_factory.mktemp("job")
    for part in (rows[:400], rows[400:]):
        write_deltalake(folder / "source", part.reset_index(drop=True), mode="append")
    settings = {
        "source": str(folder / "source"),
        "output": str(folder / "results"),
        "design": "random",
        "date": "day",
        "periods": ["day", "all"],
        "strata": ["site"],
        "baseline_days": 2,
        "prediction": {"column": "score", "positive_when": ">= 0.5"},
        "gates": [
            {"metric": "sensitivity", "at_least": 0.95, "stratum_by": "total", "period": "all"}
        ],
    }
    return settings, sm.run(settings, spark=spark)


def command(settings, folder, *options):
    (folder / "job.yaml").write_text(yaml.safe_dump(settings))
    arguments = ["report", str(folder / "job.yaml"), "--html", str(folder / "r.html"), *options]
    return CliRunner().invoke(app, arguments)


def test_the_stored_report_is_that_of_the_run(job, rows, tmp_path):
    settings, result = job
    done = command(settings, tmp_path)
    assert (done.exit_code, done.stdout) == (0, f"{tmp_path / 'r.html'}\n"), done.output
    stored = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    result = replace(result, _file=str(tmp_path / "job.yaml"))
    direct = Page(result.report(tmp_path / "direct.html").read_text(encoding="utf-8"))
    for section in ("action", "judges", "strata", "trend", "flags", "labels"):
        assert stored.section(section) == direct.section(section)
    assert [i.get("src") for i in stored.all("img")] == [i.get("src") for i in direct.all("img")]

    assert stored.answer("failures") == [str(rows["label"].sum())]
    assert "A gate failed on 3 March 2026" in stored.section("action")
    assert stored.answer("changes")[0].startswith("No. Nothing breaks from the usual in 1 to 3")
    assert "Fails a gate" in stored.section("judges")
    assert f"AUC {roc_auc_score(rows['label'], rows['score']):.3f}" in stored.section("flags")
    assert "In use: score >= 0.5" in stored.section("flags")
    for page in (stored, direct):
        assert "Delta version 1" in page.section("basis")


def test_one_day_of_the_stored_results_after_a_failed_run(job, rows, tmp_path):
    output = shutil.copytree(job[0]["output"], tmp_path / "results")
    runs = DeltaTable(output / "runs").to_pyarrow_dataset().to_table()
    failed = runs.to_pylist()[-1] | {"run_id": "later", "outcome": "failed", "error": "Disk full."}
    failed["finished_at"] += dt.timedelta(minutes=1)
    write_deltalake(output / "runs", pa.Table.from_pylist([failed], runs.schema), mode="append")

    settings = job[0] | {"gates": [], "output": str(output)}
    done = command(settings, tmp_path, "--period", "day", "--date", "2026-03-02")
    assert done.exit_code == 0, done.output
    page = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert page.text("*[@data-period]") == "2 March 2026"
    assert page.answer("failures") == [str(rows["label"][400:800].sum())]
    assert "The last run failed on" in page.section("action")
    assert "Disk full" in page.section("notes")
    assert "gate" not in page.section("action")


def test_an_output_without_results_is_an_error(job, tmp_path):
    done = command(job[0], tmp_path, "--output", str(tmp_path / "nothing"))
    assert done.exit_code == 2
    assert "holds no finished run" in done.stderr
    assert not (tmp_path / "r.html").exists()


def test_the_curves_are_scikit_learns_with_the_threshold_in_use_marked(job, rows):
    def points(chart, label):
        lines = job[1].plot(chart).axes[0].lines
        return np.concatenate([line.get_xydata() for line in lines if line.get_label() == label])

    fpr, tpr, cutoffs = roc_curve(rows["label"], rows["score"], drop_intermediate=False)
    assert points("roc", "every threshold") == pytest.approx(np.c_[fpr, tpr])
    assert points("thresholds", "sensitivity") == pytest.approx(np.c_[cutoffs, tpr][1:])
    flagged = rows["score"] >= 0.5
    s, f = flagged[rows["label"]].mean(), flagged[~rows["label"]].mean()
    assert points("roc", "in use") == pytest.approx(np.array([[f, s]]))
    assert points("thresholds", "in use") == pytest.approx(np.array([[0.5, s], [0.5, 1 - f]]))


def test_what_is_loaded_is_what_the_run_gave(job):
    settings, result = job
    loaded = sm.load(settings)
    assert_same_metrics(loaded.metrics, result.metrics, ["site"], but=())
    keys = ["period", "period_end"]
    for ask in (lambda r: r.best_threshold(), lambda r: sm.plan(r, budget=300)):
        found, expected = (ask(r) for r in (loaded, result))
        if "period" in found:
            found, expected = (f.sort_values(keys, ignore_index=True) for f in (found, expected))
        pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    assert "A gate failed" in loaded._repr_html_()


def test_some_days_are_loaded_with_the_periods_that_hold_them(job):
    loaded = sm.load(job[0], start="2026-03-02", end="2026-03-02")
    assert dict(zip(loaded.totals["period"], loaded.totals["n_rows"], strict=True)) == {
        "all": 1200,
        "day": 400,
    }
    assert loaded.counts["n_rows"].sum() == 400
    with pytest.raises(sm.InputError, match="holds results from 2026-03-01 to 2026-03-03"):
        sm.load(job[0], start="2026-04-01")
