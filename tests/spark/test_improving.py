"""The guide's commands, week by week, on synthetic traffic of which 8% fails throughout."""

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

GUIDE = (ROOT / "docs/guides/improving.md").read_text(encoding="utf-8")
ROWS_A_WEEK = 14_000
# The mean logit of a good row's score, and of a failure's.
PROMPTS = {"v1": (-2.2, 0.0), "v2": (-2.9, 0.9)}


def judged(items, prompt, rng):
    logits = np.take(PROMPTS[prompt], items["truth"].astype(int)) + rng.normal(size=len(items))
    return items.assign(judge="checker", prompt=prompt, p_fail=expit(logits).round(3))


def test_six_weeks(tmp_path, monkeypatch, spark):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "verdicts").mkdir()
    rng, numbers = np.random.default_rng(0), np.arange(6 * ROWS_A_WEEK)
    items = pd.DataFrame({"item": [f"3-{n}" for n in numbers], "answer": "text"})
    items["day"] = (pd.Timestamp("2026-03-02") + pd.to_timedelta(numbers // 2000, "D")).date
    items["truth"] = rng.random(len(items)) < 0.08
    truth, job, labelled = items.set_index("item")["truth"], {}, []

    def arrive(rows, name):
        rows.drop(columns="truth").to_parquet(f"verdicts/{name}.parquet")

    for week, section in enumerate(re.split(r"^## Week", GUIDE, flags=re.MULTILINE)):
        for lines in re.findall(r"```yaml\n(.*?)```", section, re.DOTALL):
            job |= yaml.safe_load(lines)
        (tmp_path / "job.yaml").write_text(yaml.safe_dump(job))
        if week:
            own = items[numbers // ROWS_A_WEEK == week - 1]
            arrive(judged(own, "v1" if week < 4 else "v2", rng), week)
        if week == 6:
            arrive(judged(items[items["item"].isin(pd.concat(labelled[:2]))], "v2", rng), "again")
        for command in re.findall(r"^spec-metrics (.*)", section, re.MULTILINE):
            words = shlex.split(command)
            result = CliRunner().invoke(app, words)
            assert result.exit_code == 0, (week, command, result.output, result.exception)
            if words[0] == "sample":
                sheet = pd.read_csv(words[-1], encoding="utf-8-sig")
                labelled.append(sheet["item"].str.lstrip("'"))
                sheet.assign(label=labelled[-1].map(truth)).to_csv(words[-1], index=False)
        if week == 4:
            shipped = sm.load("job.yaml")
            assert shipped.totals["prevalence_status"].iloc[-1] == "not_estimable"
            assert shipped.changes.query("stratum_by == 'total'")["cause"].iloc[-1] == "new_version"

    assert "flagged_by: {column: p_fail, positive_when: &#39;&gt;= 0.5&#39;}" in (
        (tmp_path / "week1.html").read_text(encoding="utf-8")
    )
    page = (tmp_path / "week6.html").read_text(encoding="utf-8")
    assert "A new version came" in page
    assert "the judge drifted" not in page
    weeks = sm.load("job.yaml").totals.sort_values("period_start")
    assert list(weeks["n_rows"]) == [ROWS_A_WEEK] * 6
    assert (weeks["corrected_prevalence_low"] < 0.08).all()
    assert (weeks["corrected_prevalence_high"] > 0.08).all()
    table = [
        f"| {row.period_start} | {'v1' if number < 3 else 'v2'} | {row.flag_rate:.1%} | "
        f"{row.corrected_prevalence:.1%} [{100 * row.corrected_prevalence_low:.1f}, "
        f"{100 * row.corrected_prevalence_high:.1f}] | `{row.prevalence_status}` |"
        for number, row in enumerate(weeks.itertuples())
    ]
    assert "\n".join(table) in GUIDE, "\n".join(table)
