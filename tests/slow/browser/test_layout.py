"""The report's layout in Chromium: narrow, dark, printed and copied."""

import re

import pytest

from tests.support.browser import COPY_ROWS, FIND_FAULTS, WIDTHS, assert_laid_out, assert_rows_paste
from tests.support.report_cases import HOSTILE_NAMES, cell, evaluation, hostile, nightly

SMALLEST_PRINT = """() => Math.min(...[...document.querySelectorAll("main *")]
  .filter(part => part.checkVisibility() && [...part.childNodes].some(node => node.data?.trim()))
  .map(part => parseFloat(getComputedStyle(part).fontSize) * part.currentCSSZoom * 0.75))"""


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    return nightly(baseline_days=14).report(tmp_path_factory.mktemp("night") / "report.html")


def test_hostile_names_run_nothing_and_break_no_layout(tmp_path, open_page):
    page = open_page(hostile().report(tmp_path / "report.html"))
    assert page.title() == "Judge report, 1 to 2 March 2026"
    assert page.locator("[data-answer=judge]").inner_text() == HOSTILE_NAMES[0]
    assert_laid_out(page)


def test_long_figures_break_no_layout(night, tmp_path, open_page):
    assert_laid_out(open_page(night))
    huge = evaluation([cell(1_234_567, 12, 3, 98_765_432, site="a")], strata=["site"])
    assert_laid_out(open_page(huge.report(tmp_path / "huge.html")))


def test_every_table_keeps_its_heads_at_every_width(night, open_page):
    page = open_page(night)
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        for table in page.locator("table").all():
            assert "Failures" in table.locator("thead").inner_text()


def test_a_copied_row_pastes_as_one_row_with_its_names_and_units(night, open_page):
    assert_rows_paste(open_page(night).evaluate(COPY_ROWS), "current|candidate|coin")


def test_a_phone_says_that_a_table_scrolls(night, open_page):
    page = open_page(night)
    page.set_viewport_size({"width": 390, "height": 800})
    hints = page.evaluate("""[...document.querySelectorAll(".sm-scroll")]
      .filter(box => box.scrollWidth > box.clientWidth)
      .map(box => getComputedStyle(box, "::before").content)""")
    assert hints and all("Scroll sideways" in hint for hint in hints)


def test_print_is_unfolded_and_no_smaller_than_eight_points(night, open_page):
    page = open_page(night)
    page.reload()
    last = page.locator("tr[data-stratum]").last
    assert not last.evaluate("row => row.checkVisibility()")
    page.emulate_media(media="print")
    # A4, less its margins.
    page.set_viewport_size({"width": 703, "height": 1000})
    assert page.evaluate("[...document.querySelectorAll('tr')].every(r => r.checkVisibility())")
    assert page.evaluate(SMALLEST_PRINT) >= 8
    assert page.evaluate(FIND_FAULTS) == []


def test_the_dark_theme_is_for_the_screen_only(night, open_page):
    page = open_page(night)

    def lightness(part):
        colour = page.locator("main").evaluate(f"main => getComputedStyle(main).{part}")
        return int(re.search(r"\d+", colour)[0])

    page.emulate_media(color_scheme="dark")
    assert lightness("backgroundColor") < 50 < 200 < lightness("color")
    page.emulate_media(media="print")
    assert lightness("color") < 50 < 200 < lightness("backgroundColor")


def test_the_layout_check_can_fail(tmp_path, open_page):
    page = open_page(evaluation([cell()]).report(tmp_path / "report.html"))
    page.add_style_tag(content="h1 { margin-right: -90px !important } dd { width: 2000px }")
    faults = " ".join(page.evaluate(FIND_FAULTS))
    assert "overlap: " in faults
    assert "scrolls sideways" in faults
