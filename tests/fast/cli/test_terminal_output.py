"""What is printed for people and for programs, from hand-made frames."""

import csv
import datetime as dt
import io
import json
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import spec_metrics as sm
from spec_metrics.cli.printing import Format, print_records
from spec_metrics.cli.summary import print_summary
from spec_metrics.formatting import percent, with_limits
from spec_metrics.settings.arguments import Window

DAY = dt.date(2026, 3, 1)
ROW = {
    **{"period": "all", "period_start": None, "period_end": None, "stratum_by": "total"},
    **{"model": "strict", "failure_type": "refusal", "language": None},
    **{"n_rows": 10_000, "n_labelled": 1000, "n_no_verdict": 0, "flag_rate": 0.097},
    **{"tp": 40, "fn": 10, "fp": 57, "tn": 893, "rates_status": "ok", "prevalence_status": "ok"},
    **{"sensitivity": 0.8, "sensitivity_low": 0.6696, "sensitivity_high": 0.8876},
    **{"specificity": 0.94, "specificity_low": 0.9231, "specificity_high": 0.9534},
    **{"corrected_prevalence": 0.05, "corrected_prevalence_low": 0.0267},
    **{"corrected_prevalence_high": 0.0728, "is_final": True},
}


@pytest.fixture
def summary(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")

    def printed(*changes):
        metrics = pd.DataFrame([ROW | change for change in changes])
        settings = sm.Settings(
            source="./verdicts",
            output="./results",
            design="by_flag",
            strata=["language"],
            prediction={"column": "p_fail", "positive_when": ">= 0.5"},
            label={"column": "human", "positive": ["fail"], "negative": ["pass"]},
        )
        counts = metrics[metrics["stratum_by"] == "total"]
        window = Window.of(settings)
        print_summary(
            SimpleNamespace(metrics=metrics, counts=counts, settings=settings, window=window), []
        )
        text = capsys.readouterr().out
        assert all(len(line) <= 100 and line == line.rstrip() for line in text.splitlines())
        return text

    return printed


def in_language(name, **changes):
    return {"stratum_by": "language", "language": name, **changes}


def test_the_summary_echoes_the_job_and_puts_flagged_beside_corrected(summary):
    text = summary({})
    for line in (
        r"Flagged +p_fail >= 0\.5",
        r"Failure +human is fail",
        r"Design +by_flag: flagged and unflagged rows .*",
        r"strict +10,000 +9\.7% +5\.0% \[2\.7, 7\.3\] +ok",
        r"strict +1,000 +80\.0% \[67\.0, 88\.8\] +94\.0% \[92\.3, 95\.3\] +ok",
    ):
        assert re.search(f"^{line}$", text, re.M), line


def test_strata_follow_their_total_and_statuses_are_explained(summary):
    unknown = {"corrected_prevalence": np.nan, "prevalence_status": "not_estimable"}
    unknown |= {"corrected_prevalence_low": 0.0, "corrected_prevalence_high": 1.0}
    other = {"model": "tolerant"}
    text = summary({}, other, in_language(None, **unknown), in_language("de", **other))
    names = re.findall(r"^ *(\S+) +10,000 +9", text, re.M)
    assert names == ["strict", "language=(missing)", "tolerant", "language=de"]
    assert re.search(r"9\.7% +n/a +not_estimable$", text, re.M)
    assert re.search(r"^not_estimable +the labels needed .*\(1 of 4 rows\)$", text, re.M)


def test_long_names_give_way_and_figures_stay_whole(summary):
    worst = {"n_rows": 12_345_678_901, "prevalence_status": "uninformative_judge"}
    text = summary({"model": "org/" + "very-long-name-" * 20, **worst})
    assert re.search(r"12,345,678,901 +9\.7% +5\.0% \[2\.7, 7\.3\] +uninformative_judge", text)


def test_names_from_the_data_stay_text(summary):
    text = summary({"model": "[bold]a[/bold] :smile:"}, in_language("two\nlines\x1b[2J"))
    assert "[bold]a[/bold] :smile:" in text
    assert r"two\nlines\x1b[2J" in text


def test_many_strata_fold_into_their_total_and_their_statuses_still_show(summary):
    strata = [in_language(f"l{i}", rates_status="no_labels") for i in range(500)]
    text = summary({}, *strata)
    assert "language=" not in text
    assert "501 rows (1 shown here)" in text
    assert "(500 of 501 rows)" in text


def test_of_many_days_the_latest_is_shown(summary):
    days = [DAY + dt.timedelta(days=n) for n in range(100)]
    text = summary(*({"period": "day", "period_start": d, "period_end": d} for d in days))
    assert "How many failures there are, 8 June 2026" in text
    assert len(text.splitlines()) < 24


@pytest.mark.parametrize(
    ("rate", "text"),
    [
        (0, "0%"),
        (1, "100%"),
        (0.097, "9.7%"),
        (0.000123, "0.012%"),
        (0.99996, "99.996%"),
        (1e-10, "<0.000001%"),
        (-0.25, "-25.0%"),
        (0.1 + 0.2 - 0.3, "0%"),
        (np.nan, "n/a"),
    ],
)
def test_only_zero_and_one_are_printed_as_such(rate, text):
    assert percent(rate) == text


def test_an_undefined_rate_keeps_limits_that_say_something():
    assert with_limits({"x": np.nan, "x_low": 0.01, "x_high": 0.9}, "x") == "n/a [1.0, 90.0]"
    assert with_limits({"x": np.nan, "x_low": np.nan, "x_high": np.nan}, "x") == "n/a"


RECORDS = pd.DataFrame(
    {"name": ["=1+1", "-5", 'a,"b"\n語'], "day": [DAY, None, DAY], "rate": [-1 / 3, np.nan, 0]}
)


def test_json_is_exact_with_null_for_undefined(capsys):
    print_records(RECORDS, Format.JSON)
    assert json.loads(capsys.readouterr().out) == [
        {"name": "=1+1", "day": "2026-03-01", "rate": -1 / 3},
        {"name": "-5", "day": None, "rate": None},
        {"name": 'a,"b"\n語', "day": "2026-03-01", "rate": 0},
    ]


def test_csv_holds_no_formula_and_keeps_its_numbers(capsys):
    print_records(RECORDS, Format.CSV)
    assert list(csv.reader(io.StringIO(capsys.readouterr().out))) == [
        ["name", "day", "rate"],
        ["'=1+1", "2026-03-01", str(-1 / 3)],
        ["-5", "", ""],
        ['a,"b"\n語', "2026-03-01", "0.0"],
    ]
