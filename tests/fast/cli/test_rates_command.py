"""`spec-metrics rates`, on the textbook counts."""

import csv
import io
import json
import re

import pytest
from typer.testing import CliRunner

from spec_metrics.cli.main import app
from tests.support.processes import ROOT

AUDIT = "--tp 40 --fn 10 --fp 57 --tn 893"
TRAFFIC = "--n-rows 10000 --n-flagged 970 --design by_class"


def rates(arguments):
    return CliRunner(env={"COLUMNS": "100"}).invoke(
        app, f"rates {arguments}", catch_exceptions=False
    )


def test_the_table_has_each_rate_with_its_interval():
    text = rates(AUDIT).stdout
    assert re.search(r"^sensitivity +80\.0% \[67\.0, 88\.8\]$", text, re.M)
    assert re.search(r"^specificity +94\.0% \[92\.3, 95\.3\]$", text, re.M)
    assert "add --n-rows" in text
    assert not re.search("^corrected_prevalence", text, re.M)


def test_with_the_traffic_the_flag_rate_is_corrected():
    text = rates(f"{AUDIT} {TRAFFIC}").stdout
    assert re.search(r"^flag_rate +9\.7% ", text, re.M)
    assert re.search(r"^corrected_prevalence +5\.0% \[2\.7, 7\.3\]$", text, re.M)


def test_an_undefined_rate_is_explained_and_null_for_programs():
    arguments = "--tp 0 --fn 0 --fp 0 --tn 4"
    text = rates(arguments).stdout
    assert re.search(r"^sensitivity +n/a$", text, re.M)
    assert re.search(r"^no_positives +no labelled row is a failure", text, re.M)
    (record,) = json.loads(rates(f"{arguments} --format json").stdout)
    (line,) = csv.DictReader(io.StringIO(rates(f"{arguments} --format csv").stdout))
    assert list(record) == list(line)
    assert (record["sensitivity"], line["sensitivity"]) == (None, "")
    assert record["specificity_low"] == float(line["specificity_low"])
    assert record["specificity_low"] == pytest.approx(0.510, abs=5e-4)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--tp -1 --fn 10 --fp 57 --tn 893", "`tp`"),
        (f"{AUDIT} --n-rows 10000", "`n_flagged`"),
        (f"{AUDIT} --n-rows 10000 --n-flagged 970", "`design`"),
        (f"{AUDIT} --n-rows 100 --n-flagged 970 --design random", "`n_rows`"),
        (f"{AUDIT} --design by_flag", "weighted back"),
        (f"{AUDIT} --confidence 95", "`confidence`"),
    ],
)
def test_bad_input_exits_with_2_and_prints_no_result(arguments, complaint):
    result = rates(arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("Error: ")
    assert complaint in result.stderr


def test_the_manual_shows_what_is_printed():
    manual = (ROOT / "docs/reference/command-line.md").read_text()
    arguments, shown = re.search(r"\$ spec-metrics rates (.*?)\n(.*?)```", manual, re.S).groups()
    assert rates(arguments).stdout.split() == shown.split()
