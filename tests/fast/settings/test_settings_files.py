"""Settings files as people type them, and the errors that they get."""

import pytest

import spec_metrics as sm
from spec_metrics.settings.loading import load_settings
from tests.support.processes import ROOT

CLEAN = """\
source: ./verdicts
design: by_flag
strata: [language]
label: {column: étiquette, positive: ["yes"], negative: ["no", "007"]}
max_invalid: 0.05
"""
LOOSE = """\
---
# A comment.
source:   "./verdicts"   # Another.
design: by_flag

strata: language
where:
label:
    column: étiquette
    positive: yes
    negative:
    - no
    - 007
max_invalid: 5e-2
"""


@pytest.fixture
def load(tmp_path):
    def from_content(content):
        path = tmp_path / "job.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_settings(path)

    return from_content


@pytest.mark.parametrize(
    "content",
    [LOOSE, CLEAN.replace("\n", "\r\n"), CLEAN.encode("utf-8-sig"), CLEAN.encode("utf-16")],
    ids=["loosely typed", "CRLF", "BOM", "UTF-16"],
)
def test_a_file_as_typed_or_saved_means_the_same(load, content):
    settings = load(content)
    assert settings == load(CLEAN)
    assert (settings.label.positive, settings.label.negative) == (("yes",), ("no", "007"))
    assert settings.max_invalid == 0.05


def test_names_that_yaml_would_convert_stay_text(load):
    settings = load("design: random\nmodel: 1.10\nstrata: [no, on, 2026-01-01]")
    assert (settings.model, settings.strata) == ("1.10", ("no", "on", "2026-01-01"))


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "holds no settings"),
        ("design:random", "key: value"),
        ("design: random\nlabel:\n\tcolumn: a", "line 3.*Indent with spaces"),
        ("design: random\nprediction:\n  positive_when: >= 0.5", "line 3.*in quotes"),
        ("design: random\ndesign: by_flag", "line 2.*'design' is set twice"),
        (CLEAN.encode("cp1252"), "Save it as UTF-8"),
        ("design: random\n" + "#" * 1_000_000, "over 1 MB"),
    ],
    ids=["empty", "no space", "tab", "bare rule", "repeated key", "cp1252", "data"],
)
def test_an_unreadable_file_is_named_with_the_cause(load, content, complaint):
    with pytest.raises(sm.SettingsError, match=f"job.yaml.*{complaint}"):
        load(content)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("stratas: [language]", ["`stratas`", "Did you mean 'strata'"]),
        ("label: {colum: human}", ["`label.colum`", "Did you mean 'column'"]),
        ("confidence: 95", ["`confidence`", "95", "0.999999"]),
        ("max_invalid: 5%", ["`max_invalid`", "'5%'", "number"]),
        ("no_verdict: skip", ["`no_verdict`", "'skip'", "'exclude'"]),
        ("strata: [language, Language]", ["`strata`", "'language'", "twice"]),
        ("strata: {language: en}", ["`strata`", "list"]),
        ("stratified_by: [language]", ["`stratified_by`", "'language'", "`strata`"]),
        ("periods: [day]", ["`periods`", "'day'", "`date`"]),
        ("date: day\nperiods: [hourly]", ["`periods`", "'hourly'", "day"]),
        ("weight: w", ["`weight`", "'w'", "`design: weighted`"]),
        ("prevalence_interval: lang_reiczigel", ["`prevalence_interval`", "by_class"]),
        ("source: ${DATA}/verdicts", ["`source`", "${DATA}", "not expanded"]),
        ("label: {positive: [fail]}", ["`label`", "`negative`"]),
        ("label: {positive: [Fail], negative: [fail]}", ["`label`", "'fail'", "both"]),
        ("prediction: {positive_when: 0.5}", ["`prediction.positive_when`", "0.5", '">= 0.5"']),
        ("prediction: {positive_when: '=> 0.5'}", ["`prediction.positive_when`", "'=> 0.5'"]),
    ],
)
def test_an_error_names_the_setting_the_value_and_the_fix(load, lines, words):
    with pytest.raises(sm.SettingsError) as caught:
        load(f"design: random\n{lines}")
    message = str(caught.value)
    assert [word for word in words if word not in message] == [], message
    assert "\n" not in message


@pytest.mark.parametrize("line", ["source: ./verdicts", "design: stratified"])
def test_the_design_is_never_guessed(load, line):
    with pytest.raises(sm.SettingsError, match=r"`design`.*random.*by_flag.*by_class.*weighted"):
        load(line)


def test_all_mistakes_are_told_at_once(load):
    with pytest.raises(sm.SettingsError) as caught:
        load("design: random\nintervall: exact\nconfidence: 2")
    assert len(str(caught.value).splitlines()) == 2


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: sm.run("absent.yaml"), "'absent.yaml' cannot be read"),
        (lambda: sm.run({"design": "random", "output": "./out"}), "`source` is missing"),
        (lambda: sm.run({"design": "random", "source": "./in"}), "`output` is missing"),
        (lambda: sm.evaluate("./in", design="random", stratum="a"), "Did you mean 'strata'"),
        (lambda: sm.evaluate([1, 0], design="random"), "`source` is a list"),
        (lambda: sm.evaluate("./in", design="random", start="2026-01-01"), "`date` setting"),
        (lambda: sm.evaluate("./in", design="random", date="d", end="1/2/26"), "YYYY-MM-DD"),
    ],
)
def test_calls_are_checked_before_spark_is_needed(call, complaint):
    with pytest.raises(sm.SettingsError, match=complaint):
        call()


@pytest.mark.parametrize("name", ["minimal", "oversampled", "reference_set", "nightly"])
def test_the_examples_are_complete_jobs(name):
    settings = load_settings(ROOT / "conf" / f"{name}.yaml")
    assert settings.source and settings.output


def test_a_day_and_a_date_column_are_not_taken_for_each_other():
    with pytest.raises(sm.SettingsError, match="is a day, but this setting names the date column"):
        sm.evaluate("rows.csv", design="random", date="2026-03-02")
    with pytest.raises(sm.SettingsError, match="Here it picks a day"):
        sm.run("rows.csv", design="random", output="./out", date="judged_on")
