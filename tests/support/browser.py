"""What a page must be like in a browser: its numbers, its layout and its words."""

import re

import pytest
from deltalake import DeltaTable

from spec_metrics.words import CAVEATS, MEASURES

WIDTHS = (1280, 910, 700, 390, 320)
JARGON = [name for name in (*CAVEATS, *MEASURES) if "_" in name]

READ_PROSE = """() => [...document.querySelectorAll("main > :not(#notes)")]
  .map(part => part.innerText).join(" ")"""

READ_FIRST_SCREEN = """() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), seen = [];
  while (texts.nextNode()) {
    const node = texts.currentNode, range = document.createRange();
    range.selectNodeContents(node);
    const isInView = range.getBoundingClientRect().bottom <= innerHeight;
    if (isInView && node.parentElement.checkVisibility()) seen.push(node.data);
  }
  return seen.join("");
}"""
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

# For each table, its number of columns and its last row as the clipboard would have it.
COPY_ROWS = """() => [...document.querySelectorAll("table")].map(table => {
  getSelection().selectAllChildren([...table.querySelectorAll("tbody tr")].at(-1));
  return [table.querySelectorAll("thead th").length, getSelection().toString()];
})"""

# Each line of text, and each picture, must lie inside the window and clear of all the others.
# What a table's own box has scrolled out of sight does not count.
FIND_FAULTS = """() => {
  const boxes = [], faults = [];
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const node = texts.currentNode, range = document.createRange();
    const part = node.parentElement;
    if (!node.data.trim() || !part.checkVisibility() || part.closest("s")) continue;
    range.selectNodeContents(node);
    const frame = node.parentElement.closest(".sm-scroll")?.getBoundingClientRect();
    for (const box of range.getClientRects()) {
      if (frame && (box.right > frame.right || box.bottom > frame.bottom)) continue;
      boxes.push([box, node.data.trim(), node]);
    }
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


def assert_rows_paste(copied, judges):
    """Each is one line with a cell for each column, and says whose figures it has, and of what."""
    assert copied
    for n_columns, text in copied:
        cells = text.strip().split("\t")
        assert (len(cells), "\n" in text.strip()) == (n_columns, False), text
        assert re.search(judges, text) and re.search("%|points|unknown", text), text
        assert all(re.search("[a-z]", own) and own[0] not in "=+-@" for own in cells), text


def assert_laid_out(page):
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(FIND_FAULTS) == [], f"at {width} pixels"


def assert_plain(page):
    """Outside the notes and the commands, nothing is in the words of the tables."""
    text = page.evaluate(READ_PROSE)
    assert not re.search(r"`|\b(nan|None|n/a|provisional|stratum|strata)\b", text)
    assert [word for word in JARGON if word in text] == []


def first_screen(page, width=1280):
    """The text that is in view before any scrolling or unfolding."""
    page.reload()
    page.set_viewport_size({"width": width, "height": 800})
    return " ".join(page.evaluate(READ_FIRST_SCREEN).split())
