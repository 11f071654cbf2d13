import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from spec_metrics.cli.main import app

SETTINGS = """\
source: {folder}/verdicts.csv
audit: {folder}/labels.csv
output: {folder}/results
design: random
id: item
strata: [language]
prediction: {{column: score, positive_when: ">= 0.5"}}
label: {{column: human, positive: [bad], negative: [good]}}
"""


@pytest.fixture
def job(tmp_path, spark):
    """1,000 items with 100 flags, of which 60 are labelled, and 20 of the 900 others."""
    items = pd.DataFrame({"item": range(1000), "language": ["en"] * 950 + ["de"] * 50, "note": ""})
    items["score"] = ["0.9"] * 100 + ["0.1"] * 895 + ["", "", "", "timeout", "0.2"]
    pd.concat([items, items.iloc[[500, 501]]]).to_csv(tmp_path / "verdicts.csv", index=False)
    labels = {
        "item": [*range(40, 120), 5000, 40, 200],
        "human": ["bad"] * 30 + ["good"] * 52 + ["?"],
    }
    pd.DataFrame(labels).to_csv(tmp_path / "labels.csv", index=False)
    (tmp_path / "job.yaml").write_text(SETTINGS.format(folder=tmp_path))
    return tmp_path / "job.yaml"


def test_check_reports_every_fault_at_once_and_writes_nothing(job):
    result = CliRunner().invoke(app, ["check", str(job), "--format", "json"])
    assert result.exit_code == 2
    findings = pd.DataFrame(json.loads(result.stdout))

    def found(topic, subject):
        return list(findings.query("topic == @topic and subject == @subject")["found"])

    assert found("columns", "source: not used") == ["'note'"]
    assert found("values", "source: score") == [
        "100 (10.0%) flagged: scores from 0.9 to 0.9",
        "898 (89.6%) passed: scores from 0.1 to 0.2",
        "3 (0.30%) missing: empty",
        "1 (0.100%) invalid: 'timeout'",
    ]
    assert found("duplicates", "traffic") == [
        "2 of 1,002 verdicts repeat another's id, judge and type: '500', '501'"
    ]
    # Item 40's two labels conflict, which leaves 79 of the 80 and the stray one.
    assert found("join", "matched") == ["79 of 80 labels (98.8%)"]
    assert found("join", "unmatched") == ["1, such as '5000'"]
    assert found("make-up", "score / human") == [
        "flagged: 10.0% of the traffic, 74.7% of 79 labels"
    ]
    assert found("labels", "score / human / language=de") == [
        "50 rows; labelled: 0 failures, 0 others"
    ]
    unreadable, conflicting = found("run", "refusal")
    assert "1 of 83 labels" in unreadable
    assert "1 item conflict, such as '40'" in conflicting
    assert any("likely design is `by_flag`" in text for text in found("run", "warning"))
    assert findings.query("level == 'warning' and topic != 'run'")["advice"].notna().all()
    assert not (job.parent / "results").exists()


def test_check_passes_once_the_settings_settle_the_faults(job):
    fixes = "max_invalid: 0.05\non_duplicate: any_positive\n"
    job.write_text(job.read_text().replace("random", "by_flag") + fixes)
    result = CliRunner().invoke(app, ["check", str(job)])
    assert result.exit_code == 0
    assert "A run would go through." in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 100
    print(result.stdout)
