"""Results for people: a screenful, at 100 columns."""

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd
from rich.console import Console
from rich.text import Text

from spec_metrics.analysis.findings.finding import Finding, Urgency
from spec_metrics.analysis.findings.periods import Period, headline_period
from spec_metrics.analysis.findings.view import Selection
from spec_metrics.cli.printing import (
    MOST_ROWS,
    WIDTH,
    console,
    cut,
    facts,
    legend,
    level_of,
    print_findings,
    print_legend,
    row_name,
    short_name,
    status,
    table,
)
from spec_metrics.days import Span
from spec_metrics.errors import counted
from spec_metrics.formatting import Row, or_missing, percent, printable, series_name, with_limits
from spec_metrics.settings.job import Settings
from spec_metrics.tables.agreement import AGREEMENT_STATUSES
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.daily import CONFUSION, COUNTS, SAME_TRAFFIC
from spec_metrics.tables.differences import of_outcomes
from spec_metrics.tables.metrics import UNTRUSTED
from spec_metrics.tables.strata import Strata, stratum_parts
from spec_metrics.words import NO_VERDICT_FATES, Outcomes, readings
from spec_metrics.workflows.results.evaluation import Evaluation

_MOST_FINDINGS, _MOST_DATED = 5, 4
_MOST_VOTERS = 20
_LONGEST_VOTER = 40


def print_summary(result: Evaluation, findings: Sequence[Finding]) -> None:
    """What was read, the findings, and the figures of the period that the report leads with."""
    out = console()
    print_job(out, result)
    print_findings(
        out, [own for own in findings if own.urgency is not Urgency.NOTE], _MOST_FINDINGS
    )
    totals = Selection().totals_of(result.metrics)
    period = headline_period(totals, None, None)
    shown = _rows_to_show(
        period.rows_of(result.metrics), _MOST_DATED if period.start else MOST_ROWS
    )
    lines, when = list(named_rows(shown, result)), f", {period}" * bool(period.start)
    if result.settings.method.is_graded:
        print_grades(out, result, period, lines)
    if "corrected_prevalence" in result.settings.method.rates:
        _print_failures(out, lines, when, result.settings.method.is_binary)
    print_legend(out, period.rows_of(result.metrics))
    if result.settings.annotator:
        _print_agreement(out, result.agreement, result.settings)
    print_output(out, result, len(shown))


def _print_failures(
    out: Console, lines: list[tuple[Text, Row]], when: str, has_flags: bool
) -> None:
    failures = table(
        f"How many failures there are{when}",
        "",
        ["rows", "flagged"],
        ["corrected prevalence", "status"],
    )
    judges = table(
        "How good the judge is", "", ["labels"], ["sensitivity", "specificity", "status"]
    )
    for name, row in lines:
        failures.add_row(name, *_failure_cells(row))
        judges.add_row(name, *_judge_cells(row))
    out.print(failures, "", *[judges, ""] * has_flags)


def _failure_cells(row: Row) -> list[str | Text]:
    return [
        f"{row['n_rows']:,}",
        percent(row["flag_rate"]),
        with_limits(row, "corrected_prevalence"),
        status(row["prevalence_status"]),
    ]


def _judge_cells(row: Row) -> list[str | Text]:
    return [
        f"{sum(row[cell] for cell in CONFUSION):,}",
        with_limits(row, "sensitivity"),
        with_limits(row, "specificity"),
        status(row["rates_status"]),
    ]


def print_job(out: Console, result: Evaluation) -> None:
    settings = result.settings
    counts = settings.method.once_each(result.counts)
    design = of_outcomes(str(settings.audit_design), settings.method.is_graded)
    if settings.flagged_by:
        design += f" (the flags of {settings.flags_drawn_on})"
    if settings.stratified_by:
        design += f", within each {' and '.join(settings.stratified_by)}"
    rows = f"{counts['n_rows'].sum():,}, of which {counts['n_labelled'].sum():,} labelled"
    if n_no_verdict := counts["n_no_verdict"].sum():
        rows += f" and {n_no_verdict:,} without a verdict ({NO_VERDICT_FATES[settings.no_verdict]})"
    if not result.window.is_everything:
        rows += f", {result.window}"
    audit = _input(settings.audit or settings.source, settings.audit_query, settings.audit_where)
    has_audit = settings.audit or settings.audit_query
    pairs = [
        ("Source", _input(settings.source, settings.query, settings.where)),
        *([("Audit", f"{audit}: {settings.describe_audit()}")] if has_audit else []),
        ("Rows", rows),
        *_blanks(counts, settings.breakdown),
        *_unlike_traffic(counts),
        *readings(settings),
        ("Design", design),
        *(
            [("Clusters", f"the rows of one {' and '.join(settings.cluster)}")]
            * bool(settings.cluster)
        ),
        level_of(settings.confidence),
    ]
    out.print(facts(pairs), "")


def _blanks(counts: pd.DataFrame, strata: Strata) -> list[tuple[str, str]]:
    names = [COUNTS.name_of(name, strata) for name in ("n_skipped", "n_awaited")]
    n_skipped, n_awaited = counts.reindex(columns=names).sum()
    text = f"{n_skipped:,.0f} skipped and {n_awaited:,.0f} not yet reached, of the rows drawn"
    return [("Left empty", text)] if n_skipped or n_awaited else []


def _unlike_traffic(counts: pd.DataFrame) -> list[tuple[str, str]]:
    sizes = counts.groupby(["failure_type", "model"])["n_rows"].sum()
    if (sizes >= SAME_TRAFFIC * sizes.groupby(level=0).transform("max")).all():
        return []
    return [("Traffic", "the judges saw different rows, and each one's figures are of its own")]


def _input(location: str | None, query: str | None, where: str | None) -> str:
    text = f"{location} through its query" if query else f"{location}"
    return f"{text} where {where}" if where else text


def print_output(out: Console, result: Evaluation, n_shown: int) -> None:
    rest = f" ({n_shown:,} shown here)" if n_shown < len(result.metrics) else ""
    settings = result.settings
    is_written = {"agreement": settings.annotator, "changes": settings.baseline_days}
    is_written |= dict.fromkeys(("classes", "confusion"), settings.method.is_graded) | {"counts": 1}
    others = ", ".join(f"`{name}`" for name in is_written if is_written[name])
    out.print(
        f"Wrote {counted(len(result.metrics), 'row')}{rest} to the Delta table `metrics`, "
        f"beside {others} and `runs`, in"
    )
    out.print(printable(settings.output), soft_wrap=True)


def _rows_to_show(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """Returns as much detail as fits: totals before strata, and those before their crossings."""
    single = rows[~rows["stratum_by"].str.contains(",", regex=False)]
    totals = rows[rows["stratum_by"] == TOTAL].head(MOST_ROWS)
    return next((own for own in (rows, single) if len(own) <= most), totals)


def named_rows(rows: pd.DataFrame, result: Evaluation) -> Iterator[tuple[Text, Row]]:
    """One period's rows in reading order: each total, followed by its strata."""
    one_type = result.metrics["failure_type"].nunique(dropna=False) == 1
    series = ["model"] if one_type else ["model", "failure_type"]
    for row in rows.sort_values(["model", "failure_type"], kind="stable").to_dict("records"):
        yield row_name(row, series, stratum_parts(row)), row


def _print_agreement(out: Console, agreement: pd.DataFrame, settings: Settings) -> None:
    """Prints the agreement in the latest of the periods with the most items of several votes."""
    if agreement.empty:
        out.print(facts([("Agreement", "no item has votes from two annotators")]), "")
        return
    fullest = agreement.sort_values(["n_items", "period_end"]).iloc[-1]
    rows = agreement[agreement["period"] == fullest["period"]]
    title = "How well the annotators agree"
    if pd.notna(fullest["period_end"]):
        rows = rows[rows["period_end"] == fullest["period_end"]]
        title += f", {Span(fullest['period_start'], fullest['period_end'])}"
    names = ["sensitivity", "specificity"] * settings.method.is_binary
    grid = table(title, "", ["items", "agreement"], names)
    notes = []
    for row in rows.head(_MOST_VOTERS).to_dict("records"):
        counts = (f"{row['n_items']:,}", percent(row["agreement"]))
        if pd.isna(row["annotator"]):
            name = printable(or_missing(row["failure_type"]))[:_LONGEST_VOTER]
            grid.add_row(Text(name, "bold"), *counts)
            alpha, ties = _agreement_figure(row, "alpha"), counted(row["n_ties"], "tie")
            notes.append(("Alpha", f"{name}: {alpha}, with {ties}"))
        else:
            name = printable(row["annotator"])[:_LONGEST_VOTER] + " (judge)" * row["is_judge"]
            rates = (_agreement_figure(row, rate) for rate in names)
            grid.add_row(Text(f"  {name}"), *counts, *rates)
    against = "the experts, where there are any," if settings.experts else "the other annotators"
    notes.append(
        (
            "Voters",
            f"each is held against {against} {'on' if settings.experts else 'of'} the same items",
        )
    )
    notes += legend(AGREEMENT_STATUSES, rows["status"])
    out.print(grid, facts(notes), "")


def _agreement_figure(row: Row, rate: str) -> str:
    if rate != "alpha":
        return with_limits(row, rate)
    if pd.isna(row["alpha_low"]) and pd.notna(row["alpha"]):
        return f"{row['alpha']:.2f}"
    return with_limits(row, "alpha", "kappa")


# The summary of a job with a `scale`: its figures, the two distributions and their confusion.

_MOST_JUDGES, _MOST_COLUMNS, _BAR = 2, 11, 16


def print_grades(
    out: Console, result: Evaluation, period: Period, lines: Iterable[tuple[Text, Row]]
) -> None:
    method, words = result.settings.method, Outcomes(result.settings.method)
    totals = period.rows_of(result.totals).sort_values(words.kappa, ascending=False)
    # A night's summary must fit one screen, so it leaves the classes to the report.
    for row in totals.head(0 if period.start else _MOST_JUDGES).to_dict("records"):
        classes, confusion = (
            period.rows_of(rows).merge(pd.DataFrame([row])[["model", "failure_type"]])
            for rows in (result.classes[result.classes["stratum_by"] == TOTAL], result.confusion)
        )
        out.print(Text(printable(f"{series_name(row)}, {period}"), "bold"))
        if row["prevalence_status"] in UNTRUSTED:
            out.print("The labels do not fit the traffic, so the figures are not to be used.", "")
            continue
        _print_classes(out, classes, words.is_alike)
        _print_confusion(out, confusion)

    rates = {words.noun: method.outcome} if method.outcome else {}
    if words.is_alike:
        rates |= {words.kappa.replace("_", " "): words.kappa}
        # On a narrow terminal, a third figure would leave the names no room.
        rates |= {"accuracy": "accuracy"} if out.width >= WIDTH or not method.outcome else {}
    own = [method.uncorrected] * (method.uncorrected in method.rates)
    grid = table("Every group", "", ["labels", *["judge"] * len(own)], [*rates, "status"])
    for name, group in lines:
        cells = [f"{group['n_labelled']:,}", *(words.plain(group[n], n) for n in own)]
        cells += [words.figure(group, rate) for rate in rates.values()]
        grid.add_row(name, *cells, status(group["prevalence_status"]))
    out.print(grid, "")


def _print_classes(out: Console, classes: pd.DataFrame, has_rates: bool) -> None:
    most = classes[["verdict_share", "corrected_share"]].max(axis=None)
    block = "#" if out.options.ascii_only else "█"
    longest = _BAR if out.width >= WIDTH else _BAR // 3

    def bar(share: float) -> str:
        return "" if pd.isna(share) else block * round(share / most * longest)

    headings = ["the judge's share", "corrected share", *["sensitivity"] * has_rates]
    grid = table("The two distributions", "class", [], headings)
    for row in classes.to_dict("records"):
        shares = (
            f"{bar(row['verdict_share']):{longest}} {percent(row['verdict_share'])}",
            f"{bar(row['corrected_share']):{longest}} {with_limits(row, 'corrected_share')}",
        )
        rates = [with_limits(row, "sensitivity")] * has_rates
        grid.add_row(Text(short_name(row["class"])), *shares, *rates)
    out.print(grid, "")


def _print_confusion(out: Console, confusion: pd.DataFrame) -> None:
    labels = confusion["label"].unique()
    if len(labels) <= _MOST_COLUMNS:
        headings = [
            cut(short_name(label), max((out.width - 24) // len(labels), 4)) for label in labels
        ]
        grid = table("Percent of all rows", "verdict \\ label", headings, [])
        for verdict, rows in confusion.fillna({"verdict": "(none)"}).groupby("verdict", sort=False):
            shares = ("?" if pd.isna(share) else f"{share * 100:.1f}" for share in rows["share"])
            grid.add_row(Text(short_name(verdict)), *shares)
        out.print(grid, "")
