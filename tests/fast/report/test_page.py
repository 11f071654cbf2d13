"""The whole page, as a file."""

import base64
import re
from dataclasses import replace
from itertools import product
from xml.etree import ElementTree

import pytest

from spec_metrics import OutputError, SettingsError, SetupError
from tests.support.report_cases import (
    HOSTILE_NAMES,
    cell,
    day,
    evaluation,
    hostile,
    large,
    unlabelled,
)
from tests.support.report_pages import Page, text_of

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def page_of(tmp_path):
    return lambda result, **options: Page(
        result.report(tmp_path / "report.html", **options).read_text(encoding="utf-8")
    )


def test_the_sections_come_in_order_and_the_file_is_the_same_each_time(tmp_path):
    result = evaluation([cell(day=day(n), site="a") for n in (1, 2)], strata=["site"])
    first, second = (result.report(tmp_path / "new" / name) for name in ("a.html", "b.html"))
    assert first.read_bytes() == second.read_bytes()
    page = Page(first.read_text(encoding="utf-8"))
    sections = [section.get("id") for section in page.all("section")]
    assert sections == ["answer", "action", "judges", "trend", "strata", "flags", "labels", "basis"]
    assert {link.get("href") for link in page.all("nav/a")} == {f"#{name}" for name in sections[3:]}
    for image in page.all("img"):
        svg = base64.b64decode(image.get("src").removeprefix("data:image/svg+xml;base64,"))
        assert "%" in "".join(ElementTree.fromstring(svg).itertext())
        assert "judge" in image.get("alt")


def test_strata_are_worst_first_and_an_undefined_rate_has_its_reason(page_of):
    cells = [cell(site="fine"), cell(15, 35, site="bad"), cell(0, 1, 1, 9, site="thin")]
    cells += [cell(0, 0, 1, 19, site="clean"), unlabelled(2, 20, site="bare")]
    page = page_of(evaluation(cells, strata=["site"]))
    rows = {row.get("data-stratum"): text_of(row) for row in page.all("tr[@data-stratum]")}
    assert next(iter(rows)) == "site: bad"
    assert "30.0% (19.1–43.8%) 15 of 50" in rows["site: bad"]
    assert "unknown no labelled failures" in rows["site: clean"]
    assert rows["site: bare"].count("no labels") == 3


def test_weighted_rates_are_not_shown_beside_a_ratio_that_contradicts_them(page_of):
    oversampled = cell(80, 2, 120, 198, n_flagged=1000, n_passed=9000, n_rows=10_000, site="a")
    page = page_of(evaluation([oversampled], design="by_flag", strata=["site"]))
    # 400 failures among the flagged rows and 90 among the rest.
    assert page.text("*[@data-rate='sensitivity']").startswith("81.6%")
    assert page.texts("*[@data-counts]") == ["82 labels", "318 labels"]


def test_what_was_left_out_is_counted(page_of):
    cells = [cell(n_rows=10_300, n_no_verdict=300, n_invalid=20, n_invalid_labels=4)]
    result = evaluation(cells, where="site != 'test'")
    result = replace(result, record=result.record | {"n_undated": 7, "n_unmatched": 1})
    basis = page_of(result).section("basis")
    for fact in (
        "Rows were labelled at random",
        "where site != 'test'",
        "judge: 300 of 10,300, 20 of them not recognised",
        "7 rows left out for a missing or unreadable date",
        "4 labels not recognised",
        "1 label left out for matching no verdict",
    ):
        assert fact in basis


def test_names_stay_text(page_of):
    page = page_of(hostile())
    assert not page.all("script")
    assert all(image.get("src").startswith("data:image/svg+xml") for image in page.all("img"))
    shown = page.texts("section[@id='judges']//th[@scope='row']/bdi")
    for name in (*HOSTILE_NAMES[:4], *HOSTILE_NAMES[5:7], "(missing)"):
        assert name in shown
    assert r"two\nlines\x00\u202eand reversed" in shown
    assert any(re.fullmatch(r"organisation/.{20,60}….{9,30}-v2", name) for name in shown)


@pytest.mark.long
def test_twelve_models_of_two_thousand_strata_fit_in_two_megabytes(tmp_path):
    file = large().report(tmp_path / "report.html")
    assert file.stat().st_size < 2_000_000
    page = Page(file.read_text(encoding="utf-8"))
    assert len(page.rows("judges")) == 12
    assert page.answer("cut")[0].startswith("This page has room for 500 of the 2,000 segments")
    assert len(page.all("table[@data-failure-type]/tbody/tr")) == 500
    blocks = page.all("details[@class='sm-fold sm-strata']")
    assert len(blocks) == 12
    for block in blocks:
        n_more = re.search(r"([\d,]+) more are not listed", text_of(block))[1]
        assert len(block.findall(".//tr[@data-stratum]")) + int(n_more.replace(",", "")) == 2000
        assert "unknown no labelled failures" in text_of(block)


@pytest.mark.parametrize("design", ["random", "by_flag", "by_class"])
def test_every_pattern_of_empty_cells_gives_a_page_without_nan(page_of, design):
    cells = [
        cell(*counts, times=3, model=f"m{position}", day=day(number), site=site)
        for position, counts in enumerate(product((0, 5), repeat=4))
        for number, site in ((1, "a"), (3, None))
    ]
    page = page_of(evaluation(cells, design=design, strata=["site"], periods=["day", "all"]))
    assert len(page.rows("judges")) == 16
    assert "This shows 12 of 16 judges" in page.section("strata")
    assert not re.search(r"\b(nan|None|inf)\b", page.text("main"))
    assert not [e.get("style") for e in page.all("*[@style]") if "nan" in e.get("style")]


def test_a_report_of_one_model_and_day(page_of):
    cells = [cell(40 - n, 10 + n, day=day(n), model=model) for n in (1, 2, 3) for model in "ab"]
    page = page_of(evaluation(cells), model="b", date="2026-03-02")
    assert page.rows("judges") == ["b"]
    assert page.text("*[@data-count='tp']") == "38"
    assert "2 March 2026 (one day), judge b only" in page.text("header")


def test_a_wrong_path_is_refused_and_nothing_is_overwritten(tmp_path):
    result, settings = evaluation([cell()]), tmp_path / "job.yaml"
    settings.write_text("design: random")
    with pytest.raises(SettingsError, match=r"ends in \.html"):
        result.report(settings)
    with pytest.raises(SetupError, match="only this machine's files and s3://"):
        result.report("dbfs:/reports/report.html")
    with pytest.raises(OutputError, match="Cannot write the report"):
        result.report(settings / "report.html")
    assert settings.read_text() == "design: random"


def test_one_flag_for_several_tags_has_one_precision_chart(page_of):
    cells = [cell(failure_type="any", site="a"), cell(10, 2, failure_type="a typo", site="a")]
    result = evaluation(cells, design="by_class", failure_tags="tags", strata=["site"])
    page = page_of(result)
    assert page.texts("article//h3") == ["Any failure", "a typo"]
    assert page.answer("prevalence") == ["5.0%", "Unknown"]
    assert "these labels cannot split it by type" in page.section("judges")
    assert page.texts("figcaption/b") == ["judge · any failure"]
    assert not page_of(result, failure_type="a typo").all("img")
