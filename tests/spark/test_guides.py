"""The guides, run on synthetic rows whose truth is known."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import expit
from typer.testing import CliRunner

import spec_metrics as sm
from spec_metrics.cli.main import app
from tests.support.processes import ROOT

pytestmark = [pytest.mark.long, pytest.mark.local_only]

N = 20_000


def follow(guide, folder, label=None):
    """What the commands print. Each block of text in the guide must be among it."""
    text, job, printed = (ROOT / "docs" / "guides" / guide).read_text(encoding="utf-8"), {}, ""
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if kind == "yaml":
            job |= yaml.safe_load(block)
            (folder / "job.yaml").write_text(yaml.safe_dump(job))
        for command in re.findall(r"^spec-metrics (.*)", block, re.MULTILINE):
            words = shlex.split(command.partition(" > ")[0], comments=True)
            result = CliRunner(env={"COLUMNS": "100"}).invoke(app, words)
            code = 3 if command.endswith("# exits with 3") else 0
            assert result.exit_code == code, (command, result.output, result.exception)
            printed += result.stdout
            if words[0] == "sample":
                label(pd.read_csv(words[-1], encoding="utf-8-sig")).to_csv(words[-1], index=False)
        if kind == "text":
            assert block in printed, printed
        if kind == "python":
            exec(block, {})
    return printed


def judged(truth, rng, sensitivity=0.8, specificity=0.94):
    return rng.random(len(truth)) < np.where(truth, sensitivity, 1 - specificity)


def first_of_each_verdict(flags, n_flagged, n_passed):
    """The rows are in random order, so these are a random draw."""
    return np.where(flags, flags.cumsum() <= n_flagged, (~flags).cumsum() <= n_passed)


def holds(row, rate, truth):
    return row[f"{rate}_low"] < truth < row[f"{rate}_high"]


def test_first_report(tmp_path, monkeypatch, spark):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    truth = rng.random(N) < 0.08
    score = expit(rng.normal(np.where(truth, 0.2, -2))).round(3)
    is_labelled = first_of_each_verdict(score >= 0.5, 300, 700)
    rows = {"item": range(N), "language": rng.choice(["de", "en"], N), "answer": "text"}
    human = np.where(is_labelled, np.where(truth, "fail", "pass"), None)
    pd.DataFrame(rows).assign(p_fail=score, human=human).to_csv("verdicts.csv", index=False)

    printed = follow("first-report.md", tmp_path)

    assert "A run would go through" in printed
    result = sm.load("job.yaml")
    assert holds(result.totals.iloc[0], "corrected_prevalence", 0.08)
    assert "threshold" in set(result.findings["kind"])


def test_labelling(tmp_path, monkeypatch, spark):
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 50_000
    truth, language = rng.random(n) < 0.05, rng.choice(["de", "en"], n, p=[0.1, 0.9])
    rows = {"item": range(n), "language": language, "answer": "text"}
    pd.DataFrame(rows).assign(prediction=judged(truth, rng)).to_csv("verdicts.csv", index=False)

    follow("labelling.md", tmp_path, lambda sheet: sheet.assign(label=truth[sheet["item"]] * 1))

    rows = sm.load("job.yaml").metrics.to_dict("records")
    assert [holds(row, "corrected_prevalence", 0.05) for row in rows] == [True] * 3


def test_comparing(tmp_path, monkeypatch, spark):
    monkeypatch.chdir(tmp_path)
    rng, arms = np.random.default_rng(0), []
    for version, prevalence, specificity in (("v1", 0.07, 0.95), ("v2", 0.04, 0.927)):
        truth = rng.random(N) < prevalence
        flags = judged(truth, rng, specificity=specificity)
        label = np.where(first_of_each_verdict(flags, 400, 1200), truth, None)
        verdicts = {"prediction": flags, "second_opinion": judged(truth, rng, 0.9, 0.98)}
        arms.append(pd.DataFrame(verdicts).assign(version=version, label=label))
    pd.concat(arms).assign(item=range(2 * N)).to_csv("answers.csv", index=False)

    printed = follow("comparing.md", tmp_path)

    assert "v2 is better than v1" in printed
    assert "second_opinion is better than prediction" in printed


def test_nightly(tmp_path, monkeypatch, spark):
    monkeypatch.chdir(tmp_path)
    rng, numbers = np.random.default_rng(0), np.arange(30 * 4000)
    truth = rng.random(len(numbers)) < np.where(numbers < 29 * 4000, 0.05, 0.15)
    days = (pd.Timestamp("2026-03-01") + pd.to_timedelta(numbers // 4000, "D")).date
    rows = {"prediction": judged(truth, rng), "label": np.where(numbers % 4000 < 300, truth, None)}
    pd.DataFrame(rows).assign(day=days).to_parquet("verdicts.parquet")

    follow("nightly.md", tmp_path)

    alerts = sm.gate("job.yaml").alerts
    assert list(alerts["metric"][alerts["fails_gate"]]) == ["corrected_prevalence"]


def test_grades(tmp_path, monkeypatch, spark):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    version = rng.choice(["v1", "v2"], N)
    quality = rng.normal(3.2 + 0.4 * (version == "v2"))
    truth, grades = (
        np.clip(np.rint(x), 1, 5).astype(int) for x in (quality, rng.normal(quality + 0.5, 0.6))
    )
    rows = {"item": range(N), "version": version, "answer": "text", "judge_grade": grades}
    pd.DataFrame(rows).to_csv("answers.csv", index=False)

    printed = follow("grades.md", tmp_path, lambda sheet: sheet.assign(grade=truth[sheet["item"]]))

    assert "v2 is better than v1" in printed
    page = (tmp_path / "grades.html").read_text(encoding="utf-8").partition("<body>")[2]
    assert "too high" in page
    assert not re.search("failure|fails?\\b", printed.partition("gate")[0] + page, re.IGNORECASE)
    [total] = sm.run("job.yaml").totals.to_dict("records")
    assert holds(total, "corrected_mean", truth.mean())
    margin = (total["corrected_mean_high"] - total["corrected_mean_low"]) / 2
    assert margin == pytest.approx(0.05, rel=0.1)


def test_win_rate(tmp_path, monkeypatch, spark):
    monkeypatch.chdir(tmp_path)
    rng, names = np.random.default_rng(0), np.array(["v1", "tie", "v2"], dtype=object)
    lead, first = rng.normal(0.25, 1, N), rng.choice(["v1", "v2"], N)
    truth = np.digitize(lead, [-0.4, 0.4])
    picked = np.digitize(rng.normal(lead + np.where(first == "v2", 0.7, -0.1), 0.7), [-0.3, 0.3])
    choices = {"judge": names[picked], "human": np.where(np.arange(N) < 1000, names[truth], None)}
    rows = pd.DataFrame(choices).assign(shown_first=first)
    rows.rename(columns={n: f"{n}_choice" for n in choices}).to_csv("pairs.csv", index=False)
    for name, own in choices.items():
        rows[name] = rows[name].mask(np.isin(own, ["v1", "v2"]), np.where(own == first, "A", "B"))
    rows.assign(shown_second=np.where(first == "v1", "v2", "v1")).to_csv("positions.csv")

    printed = follow("win-rate.md", tmp_path)

    narrow = CliRunner(env={"COLUMNS": "80"}).invoke(app, ["run", "job.yaml"]).stdout
    assert re.search(r"^tie +█+ +16.6%", narrow, re.MULTILINE)
    assert re.search(r"^  shown_first=v1 +469 .* ok$", narrow, re.MULTILINE)
    by_name, by_position = re.findall("v2 wins .*", printed)
    assert by_name == by_position
    [total] = sm.load("job.yaml").totals.to_dict("records")
    assert holds(total, "corrected_mean", truth.mean() / 2)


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
    assert holds(total, "corrected_prevalence", 0.05)
    assert holds(total, "sensitivity", 0.85)
    bo = result.agreement.set_index("annotator").loc["bo"]
    assert holds(bo, "specificity", 0.96)
