"""The guides to grades, preferences and experts, run on synthetic rows whose truth is known."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

import spec_metrics as sm
from spec_metrics.cli.main import app
from tests.support.processes import ROOT

pytestmark = [pytest.mark.long, pytest.mark.local_only]

N = 20_000


def follow(guide, folder, label=None):
    """What the commands print. Each block of text in the guide must be among it."""
    text, job, printed = (ROOT / "docs" / guide).read_text(encoding="utf-8"), {}, ""
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if kind == "yaml":
            job |= yaml.safe_load(block)
            (folder / "job.yaml").write_text(yaml.safe_dump(job))
        for command in re.findall(r"^spec-metrics (.*)", block, re.MULTILINE):
            words = shlex.split(command)
            result = CliRunner(env={"COLUMNS": "100"}).invoke(app, words)
            assert result.exit_code == 0, (command, result.output, result.exception)
            printed += result.stdout
            if words[0] == "sample":
                label(pd.read_csv(words[-1], encoding="utf-8-sig")).to_csv(words[-1], index=False)
        if kind == "text":
            assert block in printed, printed
    return printed


def test_grades(tmp_path, monkeypatch, spark):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    version = rng.choice(["v1", "v2"], N)
    quality = rng.normal(3.2 + 0.4 * (version == "v2"))
    truth, judged = (
        np.clip(np.rint(x), 1, 5).astype(int) for x in (quality, rng.normal(quality + 0.5, 0.6))
    )
    rows = {"item": range(N), "version": version, "answer": "text", "judge_grade": judged}
    pd.DataFrame(rows).to_csv("answers.csv", index=False)

    printed = follow("grades.md", tmp_path, lambda sheet: sheet.assign(grade=truth[sheet["item"]]))

    assert "v2 is better than v1" in printed
    page = (tmp_path / "grades.html").read_text(encoding="utf-8").partition("<body>")[2]
    assert "too high" in page
    assert not re.search("failure|fails?\\b", printed.partition("gate")[0] + page, re.IGNORECASE)
    [total] = sm.run("job.yaml").totals.to_dict("records")
    assert total["corrected_mean_low"] < truth.mean() < total["corrected_mean_high"]
    margin = (total["corrected_mean_high"] - total["corrected_mean_low"]) / 2
    assert margin == pytest.approx(0.05, rel=0.1)


def test_preferences(tmp_path, monkeypatch, spark):
    monkeypatch.chdir(tmp_path)
    rng, names = np.random.default_rng(0), np.array(["v1", "tie", "v2"], dtype=object)
    lead, first = rng.normal(0.25, 1, N), rng.choice(["v1", "v2"], N)
    truth = np.digitize(lead, [-0.4, 0.4])
    judged = np.digitize(rng.normal(lead + np.where(first == "v2", 0.7, -0.1), 0.7), [-0.3, 0.3])
    choices = {"judge": names[judged], "human": np.where(np.arange(N) < 1000, names[truth], None)}
    rows = pd.DataFrame(choices).assign(shown_first=first)
    rows.rename(columns={n: f"{n}_choice" for n in choices}).to_csv("pairs.csv", index=False)
    for name, own in choices.items():
        rows[name] = rows[name].mask(np.isin(own, ["v1", "v2"]), np.where(own == first, "A", "B"))
    rows.assign(shown_second=np.where(first == "v1", "v2", "v1")).to_csv("positions.csv")

    printed = follow("preferences.md", tmp_path)

    narrow = CliRunner(env={"COLUMNS": "80"}).invoke(app, ["run", "job.yaml"]).stdout
    assert re.search(r"^tie +█+ +16.6%", narrow, re.MULTILINE)
    assert re.search(r"^  shown_first=v1 +469 .* ok$", narrow, re.MULTILINE)
    by_name, by_position = re.findall("v2 wins .*", printed)
    assert by_name == by_position
    [total] = sm.load("job.yaml").totals.to_dict("records")
    assert total["corrected_mean_low"] < truth.mean() / 2 < total["corrected_mean_high"]


def test_experts(tmp_path, monkeypatch, spark):
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 50_000
    truth = rng.random(n) < 0.05
    flags = rng.random(n) < np.where(truth, 0.85, 0.06)
    pd.DataFrame({"item": range(n), "answer": "text", "prediction": flags}).to_csv("verdicts.csv")
    (tmp_path / "labels").mkdir()
    for name, size in (("bo", 2000), ("cy", 400)):
        votes = {"item": range(size), "label": truth[:size] ^ (rng.random(size) < 0.04)}
        pd.DataFrame(votes).assign(reviewer=name).to_csv(f"labels/{name}.csv", index=False)

    printed = follow("experts.md", tmp_path, lambda sheet: sheet.assign(label=truth[sheet["item"]]))

    page = (tmp_path / "before.html").read_text(encoding="utf-8")
    assert re.search(r"Have experts check \d+ labelled rows", page)
    assert "more rows" not in page
    assert "experts' checks of labelled rows" in printed
    result = sm.load("job.yaml")
    [total] = result.totals.to_dict("records")
    assert total["corrected_prevalence_low"] < 0.05 < total["corrected_prevalence_high"]
    assert total["sensitivity_low"] < 0.85 < total["sensitivity_high"]
    bo = result.agreement.set_index("annotator").loc["bo"]
    assert bo["specificity_low"] < 0.96 < bo["specificity_high"]
