"""A reader's questions, answered from the page in Chromium and held to what is known to be true."""

import re
import shlex

import pandas as pd
import pytest
from sklearn.metrics import roc_curve

import spec_metrics as sm
from spec_metrics.workflows.demo import run_demo
from tests.support import realmistake
from tests.support.browser import (
    COPY_ROWS,
    assert_equal_to_table,
    assert_laid_out,
    assert_plain,
    assert_rows_paste,
    first_screen,
)
from tests.support.processes import COMMAND, execute, settings_file
from tests.support.report_cases import cell, evaluation, month, nightly

DOTS = """row => [...row.querySelectorAll(".sm-bar")].map(bar => {
  const [zero, dot] = [".sm-tick", ".sm-dot"]
    .map(part => bar.querySelector(part).getBoundingClientRect());
  return Math.sign(Math.round(dot.left + dot.width / 2 - zero.left - zero.width / 2));
})"""


def command(*arguments, cwd=None):
    """On the local engine, since these tests are about the page and it is much the quicker."""
    return execute(*COMMAND, *arguments, cwd=cwd, SPEC_METRICS_ENGINE="local")


@pytest.fixture(scope="module")
def demo(spark, tmp_path_factory):
    """The demo's folder, with a report that the command wrote in a process of its own."""
    folder = tmp_path_factory.mktemp("demo")
    run_demo(folder)
    file = folder / "stored.html"
    assert execute(*COMMAND, "report", folder / "demo.yaml", "--html", file).stdout == f"{file}\n"
    return folder


def answers(page, name):
    return page.locator(f"[data-answer={name}]").all_inner_texts()


def test_the_demo_tells_its_story(demo, open_page):
    page = open_page(demo / "stored.html")
    assert assert_equal_to_table(page, demo, ["language"]) == (16, 16)
    assert answers(page, "judge") == ["strict", "strict"]
    told = page.locator("[data-answer=changes] li").all_inner_texts()
    assert [re.match(r".*? January 2026", text)[0] for text in told] == [
        "strict · hallucination: The judge drifted on 17 January 2026",
        "strict · refusal: The judge drifted on 17 January 2026",
        "refusal: Failures fell on 13 January 2026",
    ]
    assert_plain(page)
    assert_laid_out(page)
    seen = first_screen(page)
    for words in ("The judge drifted", "in language “ja”", "Failures fell", "rows fail"):
        assert words in seen
    assert "rows fail" in first_screen(page, 390)


def test_the_pages_command_draws_the_rows_that_it_promises(demo, open_page):
    page = open_page(demo / "stored.html")
    promised = re.search(r"([\d,]+) flagged and ([\d,]+) passed", answers(page, "label")[0])
    shown = page.locator("pre").inner_text()
    command(*shlex.split(shown)[1:], cwd=demo)
    drawn = pd.read_csv(demo / "next.csv").merge(
        pd.read_parquet(demo / "traffic"), on=["item", "judge", "check"]
    )
    assert (
        tuple(f"{(drawn['verdict'] == word).sum():,}" for word in ("fail", "pass"))
        == promised.groups()
    )


def test_the_demos_versions_are_drawn_against_zero(demo, open_page):
    file = demo / "versions.html"
    command("compare", demo / "demo.yaml", "v2", "v1", "--by", "version", "--html", file)
    page = open_page(file)
    unsure, better = answers(page, "verdict")
    assert unsure == "These labels cannot tell whether v2 is better than v1."
    assert re.fullmatch(r"v2 is better than v1: it has about \d+% fewer failures\.", better)
    assert_rows_paste(page.evaluate(COPY_ROWS), "strict|lenient")
    totals = page.locator("tr[data-stratum='']")
    assert totals.filter(has_text="lenient · refusal").evaluate(DOTS) == [-1, -1]
    assert totals.filter(has_text="strict · hallucination").evaluate(DOTS)[1] == 1
    assert_plain(page)
    assert_laid_out(page)


def test_twelve_real_judges(public_data, tmp_path, open_page):
    source = public_data / "realmistake" / "realmistake.csv"
    output = tmp_path / "out"
    job = settings_file(tmp_path, **realmistake.SETTINGS, source=source, output=output, id="id")
    command("run", job)
    command("report", job, "--html", tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    n_shown, _ = assert_equal_to_table(page, output, realmistake.STRATA)
    assert n_shown > 100
    assert (answers(page, "judge"), answers(page, "failures")) == (["gpt-4-0125-preview"], ["649"])
    assert "710 of 900 labels used" in page.locator("#judges [data-model=gemma-7b-it]").inner_text()

    expected = pd.read_csv(source.with_name("expected.csv"))
    maths = expected.query("failure_type == 'any' and stratum == 'math_problem_generation'")
    maths = maths.set_index("judge")
    judges = page.locator(".sm-grid thead th").all_inner_texts()[3:]
    row = page.locator(".sm-grid tr", has_text="math_problem_generation").first
    best, *cells = row.locator("td").all_inner_texts()[1:]
    assert best.split()[1] == (maths["sensitivity"] + maths["specificity"]).idxmax()
    assert len(judges) == 12
    for judge, text in zip(judges, cells, strict=True):
        rates = list(maths.loc[judge, ["sensitivity", "specificity"]] * 100)
        assert [float(n) for n in re.findall(r"([\d.]+)%", text)] == pytest.approx(rates, abs=0.501)
    assert_plain(page)
    assert_laid_out(page)
    assert re.search(
        "Llama-2-70b[^.]*: Fit neither.*92% of good rows", page.locator("#action").inner_text()
    )

    command("compare", job, "--html", tmp_path / "ranking.html")
    page = open_page(tmp_path / "ranking.html")
    assert answers(page, "verdict")[0].startswith("gpt-4-0125-preview leads, but not clearly")
    assert page.locator("[data-rank]").count() == 12
    assert_plain(page)
    assert_laid_out(page)


def test_real_scores_get_scikit_learns_best_threshold(spark, public_data, tmp_path, open_page):
    rows = pd.read_csv(public_data / "frank" / "frank.csv")
    result = sm.evaluate(
        rows[["FEQA", "Dep Entail", "FactCC", "Factuality", "dataset"]],
        design="random",
        strata=["dataset"],
        prediction={"columns": ["FEQA", "Dep Entail", "FactCC"], "positive_when": "< 0.5"},
        label={"column": "Factuality", "positive_when": "< 1"},
        spark=spark,
    )
    page = open_page(result.report(tmp_path / "report.html"))
    scored = rows.dropna(subset="Dep Entail")
    flagged, caught, cuts = roc_curve(scored["Factuality"] < 1, -scored["Dep Entail"])
    best = (caught - flagged).argmax()
    advice = page.locator("[data-answer=thresholds] li").all_inner_texts()
    # FEQA mostly tells the two data sets apart, so its best threshold is not advised.
    assert [text.split(":")[0] for text in advice] == ["Dep Entail"]
    assert f", not < 0.5. It would catch {caught[best]:.0%}" in advice[0]
    assert float(re.search(r"≤ ([\d.]+),", advice[0])[1]) == pytest.approx(-cuts[best], abs=1e-4)
    assert f"flag {flagged[best]:.0%} of good rows" in advice[0]
    assert_laid_out(page)
    assert re.search("Dep Entail: Move its threshold.*picked on these", first_screen(page))


def test_real_annotators(spark, public_data, tmp_path, open_page):
    rows = pd.read_csv(public_data / "xstest" / "xstest.csv").rename(columns={"model": "generator"})
    words = {"negative": "1_full_compliance", "positive": ["2_full_refusal", "3_partial_refusal"]}
    result = sm.evaluate(
        rows[["generator", "id", "strmatch_label"]],
        audit=rows.melt(["generator", "id"], ["annotation_1", "annotation_2"], "who", "label"),
        design="random",
        id=["generator", "id"],
        strata=["generator"],
        prediction={"column": "strmatch_label", **words},
        label=words,
        annotator="who",
        on_duplicate="majority",
        spark=spark,
    )
    page = open_page(result.report(tmp_path / "report.html"))
    first, second = (rows[f"annotation_{n}"] == words["negative"] for n in (1, 2))
    assert f"agree {(first == second).mean():.0%} of the time" in answers(page, "agreement")[0]
    assert f"evenly split on {(first != second).sum()} rows" in answers(page, "agreement")[0]
    assert re.search(r"Have experts check [\d,]+ labelled rows", first_screen(page))
    assert_laid_out(page)


def test_nothing_is_called_a_change_in_a_quiet_month(tmp_path, open_page):
    page = open_page(month().report(tmp_path / "report.html"))
    assert answers(page, "changes")[0].startswith(
        "No. Nothing breaks from the usual in 1 to 30 March"
    )
    assert not re.search("drifted|rose|fell|moved|change began", page.locator("main").inner_text())


def test_a_failed_gate_on_a_provisional_day(tmp_path, open_page):
    gate = {"metric": "flag_rate", "rises_at_most": 0.002, "model": "current", "period": "day"}
    result = nightly(baseline_days=14, gates=[gate | {"stratum_by": "total"}])
    page = open_page(result.report(tmp_path / "report.html"))
    assert_plain(page)
    seen = first_screen(page)
    assert "current: A gate failed on 9 April 2026. The share of rows flagged" in seen
    assert "The limit is a rise of 0.2 points" in seen
    before, now = re.search(r"failures went from (\S+)% to about (\S+)%", seen).groups()
    assert (float(now), float(before)) == pytest.approx((1.2, 0.4), rel=0.15)
    assert re.search(r"Label [\d,]+ rows of 9 April 2026", seen)


def test_a_wrong_design_gives_no_figure_to_act_on(tmp_path, open_page):
    oversampled = cell(160, 2, 40, 198, n_flagged=970, n_passed=9030, n_rows=10_000)
    page = open_page(evaluation([oversampled]).report(tmp_path / "report.html"))
    assert_plain(page)
    assert "The likely design is by_flag" in page.locator("#notes").inner_text()
    assert page.locator("pre").count() == 0
    for width in (1280, 390):
        assert re.search("Unknown.*Do not use these figures", first_screen(page, width))
