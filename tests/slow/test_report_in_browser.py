"""The report in headless Chromium: its numbers against the Delta table, and its layout."""

import re
import shutil
import subprocess
import sys

import pytest
from deltalake import DeltaTable
from playwright.sync_api import sync_playwright

import spec_metrics as sm
from spec_metrics.workflows.demo import run_demo
from tests.support.report_cases import HOSTILE_NAMES, cell, evaluation, hostile, nightly

WIDTHS = (1280, 910, 390, 320)
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

READ_ROWS = """() => [...document.querySelectorAll("tr[data-model]")].map(row => {
  const read = key => Object.fromEntries([...row.querySelectorAll(`[data-${key}]`)]
    .map(element => [element.dataset[key], element.innerText]));
  const dots = Object.fromEntries([...row.querySelectorAll(".sm-dot")].map(dot => {
    const [at, bar] = [dot, dot.parentElement].map(element => element.getBoundingClientRect());
    const rate = dot.closest("td").querySelector("[data-rate]").dataset.rate;
    return [rate, (at.left + at.width / 2 - bar.left) / bar.width];
  }));
  return {...row.dataset, rates: read("rate"), counts: read("count"), dots};
})"""

# Each line of text, and each picture, must lie inside the window and clear of all the others.
FIND_FAULTS = """() => {
  const boxes = [], faults = [];
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const node = texts.currentNode, range = document.createRange();
    if (!node.data.trim() || !node.parentElement.checkVisibility()) continue;
    range.selectNodeContents(node);
    for (const box of range.getClientRects()) boxes.push([box, node.data.trim(), node]);
  }
  for (const image of document.images) {
    if (!image.naturalWidth) faults.push(`not drawn: ${image.alt}`);
    boxes.push([image.getBoundingClientRect(), image.alt, image]);
  }
  boxes.sort(([a], [b]) => a.top - b.top);
  boxes.forEach(([a, text, node], position) => {
    if (a.left < 0 || a.right > innerWidth) faults.push(`cut off: ${text}`);
    for (const [b, other, otherNode] of boxes.slice(position + 1)) {
      if (b.top > a.bottom - 3) break;
      const shared = Math.min(a.right, b.right) - Math.max(a.left, b.left);
      if (node !== otherNode && shared > 1) faults.push(`overlap: ${text} | ${other}`);
    }
  });
  if (document.documentElement.scrollWidth > innerWidth) faults.push("scrolls sideways");
  return faults;
}"""


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "These tests need Chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def open_page(browser):
    """Opens a file with every fold unfolded, and afterwards checks that it asked for nothing."""
    context, events = browser.new_context(offline=True), []

    def opened(file):
        page = context.new_page()
        own = (file.as_uri(), "data:")
        page.on("request", lambda r: r.url.startswith(own) or events.append(r.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(file.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        return page

    yield opened
    context.close()
    assert events == []


@pytest.fixture(scope="module")
def demo(spark, tmp_path_factory):
    """The demo's folder, with a report that the command wrote in a process of its own."""
    folder = tmp_path_factory.mktemp("demo")
    run_demo(folder)
    file = folder / "stored.html"
    command = [sys.executable, "-m", "spec_metrics", "report", folder / "demo.yaml", "--html", file]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, f"{file}\n"), done.stderr
    return folder


def assert_rounded(text, rates):
    """Each number in the text is its rate, as a percentage, rounded to the digits shown."""
    numbers = re.findall(r"\d+(?:\.\d+)?", text)
    assert len(numbers) == len(rates), text
    for number, rate in zip(numbers, rates, strict=True):
        decimals = max(len(number.partition(".")[2]), 1)
        assert abs(float(number) - rate * 100) <= 0.5001 * 10**-decimals, (text, rates)


def assert_equal_to_table(page, output, strata):
    table = DeltaTable(output / "metrics").to_pyarrow_dataset().to_table().to_pandas()
    stored = {}
    for row in table[table["period"] == "all"].to_dict("records"):
        split = [name for name in strata if name in row["stratum_by"].split(",")]
        stratum = ", ".join(f"{name}: {row[name]}" for name in split)
        stored[row["model"], row["failure_type"], stratum] = row
    seen = page.evaluate(READ_ROWS)
    for shown in seen:
        row = stored[shown["model"], shown["failureType"], shown.get("stratum", "")]
        assert len(shown["rates"]) >= 4
        for rate, text in shown["rates"].items():
            if rate == "pass_all":
                assert_rounded(text, [1 - row["corrected_prevalence"]])
            else:
                ends = [""] if rate == "flag_rate" else ["", "_low", "_high"]
                assert_rounded(text, [row[rate + end] for end in ends])
        assert shown["counts"] == {name: f"{row[name]:,}" for name in shown["counts"]}
        for rate in ("sensitivity", "specificity"):
            assert shown["dots"][rate] == pytest.approx(row[rate], abs=0.01)
    return len(seen), len(stored)


def assert_laid_out(page):
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(FIND_FAULTS) == [], f"at {width} pixels"


def test_the_demos_numbers_are_those_of_the_metrics_table(demo, open_page):
    page = open_page(demo / "stored.html")
    assert assert_equal_to_table(page, demo, ["language"]) == (16, 16)
    assert page.locator("[data-answer=judge]").all_inner_texts() == ["strict", "strict"]
    assert page.locator("[data-chart=trend] img").count() == 4


def test_the_demo_is_laid_out_well_and_answers_on_the_first_screen(demo, open_page):
    page = open_page(demo / "stored.html")
    assert_laid_out(page)
    page.reload()
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        for answer in ("prevalence", "judge"):
            box = page.locator(f"[data-answer={answer}]").first.bounding_box()
            assert box["y"] + box["height"] < 800


def test_twelve_real_judges(spark, public_data, tmp_path, open_page):
    strata, words = (
        ["task_name", "llm_response_model"],
        {"positive": "error", "negative": "no_error"},
    )
    settings = {
        "source": public_data / "realmistake" / "realmistake.csv",
        "output": tmp_path,
        "design": "random",
        "model": "detector",
        "strata": strata,
        "prediction": words,
        "label": words,
    }
    page = open_page(sm.run(settings, spark=spark).report(tmp_path / "report.html"))
    n_shown, _ = assert_equal_to_table(page, tmp_path, strata)
    assert n_shown > 100
    assert page.locator("[data-answer=judge]").inner_text() == "gpt-4-0125-preview"
    assert page.locator("[data-answer=failures]").inner_text() == "649"
    assert "gemma-7b-it: 190 of 900" in page.locator("#basis").inner_text()
    assert_laid_out(page)


def test_hostile_names_run_nothing_and_break_no_layout(tmp_path, open_page):
    page = open_page(hostile().report(tmp_path / "report.html"))
    assert page.title() == "Judge report, 1 to 2 March 2026"
    assert page.locator("[data-answer=judge]").inner_text() == HOSTILE_NAMES[0]
    assert_laid_out(page)


def test_long_figures_break_no_layout(tmp_path, open_page):
    assert_laid_out(open_page(nightly().report(tmp_path / "nightly.html")))
    huge = evaluation([cell(1_234_567, 12, 3, 98_765_432, site="a")], strata=["site"])
    assert_laid_out(open_page(huge.report(tmp_path / "huge.html")))


def test_folded_strata_are_printed(tmp_path, open_page):
    page = open_page(hostile().report(tmp_path / "report.html"))
    page.reload()
    last = page.locator("tr[data-stratum]").last
    assert not last.evaluate("row => row.checkVisibility()")
    page.emulate_media(media="print")
    assert last.evaluate("row => row.checkVisibility()")


def test_the_layout_check_can_fail(tmp_path, open_page):
    page = open_page(evaluation([cell()]).report(tmp_path / "report.html"))
    page.add_style_tag(content="h1 { margin-right: -90px !important } dd { width: 2000px }")
    faults = " ".join(page.evaluate(FIND_FAULTS))
    assert "overlap: " in faults
    assert "scrolls sideways" in faults
