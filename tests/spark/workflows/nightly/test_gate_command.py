import json

import pytest
import yaml
from deltalake import DeltaTable
from typer.testing import CliRunner

import spec_metrics as sm
from spec_metrics.cli.main import app
from tests.support.nightly_cases import as_of, day, job, save, stored, traffic

MONTHLY = {"period": "month", "stratum_by": "total"}
PASSING = {"metric": "specificity", "at_least": 0.7, **MONTHLY}
FAILING = {"metric": "sensitivity", "at_least": 0.97, **MONTHLY}


def command(tmp_path, settings, *arguments):
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(settings))
    return CliRunner().invoke(app, ["gate", str(tmp_path / "job.yaml"), *arguments])


def test_the_exit_code_and_the_alerts_follow_the_latest_verdict(nights, tmp_path):
    provisional = {"metric": "corrected_prevalence", "at_least": 0.6, "period": "day"}
    failed = command(tmp_path, nights.settings | {"gates": [PASSING, FAILING, provisional]})
    assert failed.exit_code == 3
    assert "It must be at least 97%. The judge is at fault" in " ".join(failed.stdout.split())
    alerts = stored(nights.settings, "alerts").query("stratum_by == 'total'")
    assert set(alerts["gate_date"]) == {day(30)}
    assert alerts.groupby("metric")["outcome"].agg(list).to_dict() == {
        "specificity": ["pass", "pass"],
        "sensitivity": ["fail", "fail"],
        "corrected_prevalence": ["fail", "fail"],
    }

    passed = command(tmp_path, nights.settings | {"gates": [PASSING]}, "--format", "json")
    assert passed.exit_code == 0
    assert [alert["outcome"] for alert in json.loads(passed.stdout)] == ["pass", "pass"]
    assert list(stored(nights.settings, "alerts")["outcome"]) == ["pass", "pass"]


@pytest.mark.parametrize(("number", "why"), [(12, "it had no traffic"), (31, "no finished run")])
def test_a_day_without_a_result_fails_though_its_month_passes(spark, nights, number, why):
    result = sm.gate(nights.settings, spark=spark, date=day(number), gates=[PASSING])
    assert not result.passed
    with pytest.raises(sm.GateFailed, match=f"no stored result for {day(number)}: {why}"):
        result.raise_if_failed()


def test_a_mistyped_output_fails_and_is_not_created(spark, nights, tmp_path):
    result = sm.gate(nights.settings, spark=spark, output=tmp_path / "typo", gates=[PASSING])
    assert list(result.alerts["outcome"]) == ["fail"]
    assert not (tmp_path / "typo").exists()


@pytest.mark.local_only
def test_a_vanished_model_fails(spark, nights):
    save(nights.rows.query("number < 30 or model == 'new'"), nights.settings["source"])
    sm.run(nights.settings, spark=spark, date=day(30))
    alerts = sm.gate(nights.settings, spark=spark, gates=[PASSING]).alerts
    assert list(alerts["outcome"]) == ["fail", "pass", "pass"]
    assert alerts["message"][0].startswith("old / label has vanished")


def test_figures_that_the_counts_no_longer_give_are_not_judged(spark, nights):
    DeltaTable(f"{nights.settings['output']}/counts").delete(f"day = '{day(20)}'")
    alerts = sm.gate(nights.settings, spark=spark, gates=[FAILING]).alerts
    assert list(alerts["outcome"]) == ["fail"]
    assert "do not match the stored counts" in alerts["message"][0]


@pytest.mark.local_only
@pytest.mark.long
def test_a_gate_on_change_follows_the_labels_as_they_land(spark, tmp_path):
    """On day 4 the judge flags a quarter more of the rows. Its labels come a day later."""
    rows = traffic(range(1, 6), rows_a_day=3000).assign(model="judge", corrected=0)
    rows["prediction"] |= (rows["number"] == 4) & (rows["item"] % 4 == 0)
    rows["arrives"] = rows["arrives"].where(rows["arrives"] > 100, rows["number"] + 1)
    gate = {"metric": "flag_rate", "rises_at_most": 0.05, "stratum_by": "total"}
    settings = job(tmp_path, baseline_days=3, gates=gate)
    for night, cause in ((4, "unknown"), (5, "judge")):
        save(as_of(rows, night), settings["source"])
        result = sm.run(settings, spark=spark, date=day(night))
        (alert,) = sm.gate(settings, spark=spark, date=day(4)).alerts.to_dict("records")
        assert (alert["outcome"], alert["cause"]) == ("fail", cause)
    assert list(stored(settings, "alerts")["rises_at_most"]) == [0.05]
    loaded = sm.load(settings, spark=spark, start=day(4), end=day(4)).changes
    assert set(zip(loaded["period_end"], loaded["cause"], strict=True)) == {(day(4), "judge")}

    (drift,) = result.findings.query("kind == 'judge_changed'").itertuples()
    assert drift.since == day(4)
    page = sm.load(settings, spark=spark, end=day(4)).report(tmp_path / "page.html")
    assert "The judge drifted" in page.read_text(encoding="utf-8")

    sm.run(settings, spark=spark, date=day(5), baseline_days=0, gates=[])
    assert stored(settings, "changes").empty
    assert "has no baseline" in sm.gate(settings, spark=spark).alerts["message"][0]


def test_a_night_has_the_findings_of_the_whole_history_on_every_screen(month_of_nights, tmp_path):
    job_file = tmp_path / "job.yaml"
    job_file.write_text(yaml.safe_dump(month_of_nights.settings))
    printed = CliRunner().invoke(app, ["report", str(job_file), "--format", "json"])
    found = json.loads(printed.stdout)
    assert [row["text"] for row in found] == list(month_of_nights.results[30].findings["text"])
    assert "headline" in {row["kind"] for row in found}
    (advice,) = [row["advice"] for row in found if row["kind"] == "next_labels"]
    assert advice.startswith(f"spec-metrics sample {job_file} --budget")
