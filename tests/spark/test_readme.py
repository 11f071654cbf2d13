import re
import shlex

import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

import spec_metrics as sm
from spec_metrics.cli.main import app
from tests.support.processes import stored
from tests.support.readme import blocks


@pytest.fixture
def folder(tmp_path, monkeypatch, spark):
    """Half of the 200 flags are failures, and 2% of the 1,800 passes: 6.8% in all."""
    rows = [(0.9, "fail")] * 50 + [(0.8, "pass")] * 50 + [(0.9, None)] * 100
    rows += [(0.3, "fail")] * 2 + [(0.1, "pass")] * 98 + [(0.1, None)] * 1700
    verdicts = pd.DataFrame(rows, columns=["p_fail", "human"]).assign(
        judge="j", language=["en", "de"] * 1000
    )
    verdicts.to_csv(tmp_path / "verdicts.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.local_only
def test_the_commands_run_on_the_settings(folder):
    init, *commands = re.findall(r"^spec-metrics (.*)", "".join(blocks("sh")), re.MULTILINE)
    proposed = CliRunner().invoke(app, shlex.split(init.partition(">")[0])).stdout
    (settings,) = blocks("yaml")
    filled = (
        proposed.replace('positive_when: "?"', 'positive_when: ">= 0.5"')
        .replace("positive: []", "positive: [fail]")
        .replace("negative: []", "negative: [pass]")
        .replace("design:", "design: by_flag")
    )
    assert (
        sm.Settings(**yaml.safe_load(filled)).model_dump()
        == sm.Settings(**yaml.safe_load(settings)).model_dump()
    )
    (folder / "job.yaml").write_text(filled)
    for command in commands:
        result = CliRunner().invoke(app, shlex.split(command, comments=True))
        assert result.exit_code == 0, result.output
    assert list(stored(folder / "results")["corrected_prevalence"]) == pytest.approx([0.068] * 3)
    assert "6.8%" in (folder / "judges.html").read_text(encoding="utf-8")


def test_the_python_example_prints_what_it_says(capsys):
    (code,) = blocks("python")
    names = {}
    exec(code, names)
    assert names["result"].totals["corrected_prevalence"].item() == pytest.approx(0.06 + 0.88 / 100)
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*  # (.*)", code)
