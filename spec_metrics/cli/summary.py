"""Results for people: a screenful, at 100 columns."""

from collections.abc import Iterator

import pandas as pd
from rich.console import Console
from rich.text import Text

from spec_metrics.cli.layout import (
    Row,
    console,
    facts,
    percent,
    status,
    status_legend,
    table,
    with_limits,
)
from spec_metrics.cli.terminal import printable
from spec_metrics.errors import counted
from spec_metrics.settings.fields import DESIGNS
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.counts import CONFUSION
from spec_metrics.tables.metrics import METRICS, RATES
from spec_metrics.workflows.evaluation import Evaluation

_MOST_ROWS = 40
_LONGEST_NAME = 60


def print_summary(result: Evaluation) -> None:
    out = console()
    _print_job(out, result)
    shown = _rows_to_show(result.metrics)
    failures = table(
        "How many failures there are",
        "",
        ["rows", "flagged"],
        ["corrected prevalence", "status"],
    )
    judges = table(
        "How good the judge is", "", ["labels"], ["sensitivity", "specificity", "status"]
    )
    for name, row in _named(shown, result):
        if row is None:
            failures.add_row(name)
            judges.add_row(name)
            continue
        failures.add_row(
            name,
            f"{row['n_rows']:,}",
            percent(row["flag_rate"]),
            with_limits(row, "corrected_prevalence"),
            status(row["prevalence_status"]),
        )
        judges.add_row(
            name,
            f"{sum(row[cell] for cell in CONFUSION):,}",
            with_limits(row, "sensitivity"),
            with_limits(row, "specificity"),
            status(row["rates_status"]),
        )
    out.print(failures, "", judges, "")
    _print_legend(out, result.metrics)
    _print_output(out, result, len(shown))


def print_demo(result: Evaluation, beside_truth: pd.DataFrame) -> None:
    out = console()
    out.print("Synthetic traffic with known truth. Flagged rows and small languages got more than")
    out.print("their share of the labels, as they do in real audits.\n")
    _print_job(out, result)
    failures = table(
        "How many failures there are",
        "",
        ["rows", "flagged", "truth"],
        ["corrected prevalence", "holds the truth"],
    )
    judges = table(
        "How good the judge is",
        "",
        [],
        ["sensitivity", "truth", "plain counts", "specificity", "truth"],
    )
    for name, row in _named(beside_truth, result):
        assert row is not None
        holds = _holds(row, "corrected_prevalence", "true_prevalence")
        failures.add_row(
            name,
            f"{row['n_rows']:,}",
            percent(row["flag_rate"]),
            percent(row["true_prevalence"]),
            with_limits(row, "corrected_prevalence"),
            "yes" if holds else "no",
        )
        if row["stratum_by"] == TOTAL:
            judges.add_row(
                name,
                with_limits(row, "sensitivity"),
                percent(row["true_sensitivity"]),
                percent(row["tp"] / (row["tp"] + row["fn"])),
                with_limits(row, "specificity"),
                percent(row["true_specificity"]),
            )
    corrected, flagged = (
        _holds(beside_truth, rate, "true_prevalence").sum()
        for rate in ("corrected_prevalence", "flag_rate")
    )
    out.print(failures, "")
    out.print(
        f"The corrected interval holds the truth in {corrected} of {len(beside_truth)} groups; "
        f"the flag rate's own interval does in {flagged}.\n"
    )
    out.print(judges, "")
    out.print('"Plain counts" is tp / (tp + fn), which ignores how the labels were drawn.\n')
    _print_legend(out, beside_truth)
    _print_output(out, result, len(beside_truth))


def print_rates(frame: pd.DataFrame, design: str | None) -> None:
    out = console()
    row = frame.iloc[0].to_dict()
    counts = ", ".join(f"{cell} {row[cell]:,}" for cell in CONFUSION)
    how = f"{design}: {DESIGNS[design]}" if design else "taken to be random; see --design"
    out.print(facts([("Audit", counts), ("Design", how), ("Intervals", _level(row["confidence"]))]))
    grid = table("", "rate", [], ["estimate"])
    left_out = (
        {"auc"} if row["n_rows"] is not None else {"auc", "flag_rate", "corrected_prevalence"}
    )
    for rate in RATES:
        if rate not in left_out:
            grid.add_row(rate, with_limits(row, rate))
    out.print("", grid, "")
    if row["n_rows"] is None:
        frame = frame.assign(prevalence_status="ok")
        out.print("For the corrected prevalence, add --n-rows, --n-flagged and --design.")
    _print_legend(out, frame)


def _holds(rows: Row | pd.DataFrame, rate: str, truth: str) -> pd.Series:
    return (rows[f"{rate}_low"] <= rows[truth]) & (rows[truth] <= rows[f"{rate}_high"])


def _level(confidence: float) -> str:
    return f"{confidence * 100:g}%, in brackets"


def _print_job(out: Console, result: Evaluation) -> None:
    settings, counts = result.settings, result.counts
    design = f"{settings.design}: {DESIGNS[settings.design]}"
    if settings.stratified_by:
        design += f", within each {' and '.join(settings.stratified_by)}"
    rows = f"{counts['n_rows'].sum():,}, of which {counts['n_labelled'].sum():,} labelled"
    if n_no_verdict := counts["n_no_verdict"].sum():
        fate = {
            "exclude": "left out",
            "negative": "taken as passed",
            "positive": "taken as flagged",
        }
        rows += f" and {n_no_verdict:,} without a verdict ({fate[settings.no_verdict]})"
    if not result.window.is_everything:
        rows += f", {result.window}"
    pairs = [
        ("Source", f"{settings.source}" + (f" where {settings.where}" if settings.where else "")),
        ("Rows", rows),
        ("Flagged", settings.prediction.describe_positive()),
        ("Failure", settings.label.describe_positive()),
        ("Design", design),
        ("Intervals", _level(settings.confidence)),
    ]
    out.print(facts(pairs), "")


def _print_legend(out: Console, metrics: pd.DataFrame) -> None:
    if legend := status_legend(metrics):
        out.print(facts(legend), "")


def _print_output(out: Console, result: Evaluation, n_shown: int) -> None:
    rest = f" ({n_shown:,} shown here)" if n_shown < len(result.metrics) else ""
    out.print(
        f"Wrote {counted(len(result.metrics), 'row')}{rest} to the Delta table `metrics`, "
        f"beside `counts` and `runs`, in\n{printable(result.settings.output)}",
        soft_wrap=True,
    )


def _rows_to_show(metrics: pd.DataFrame) -> pd.DataFrame:
    """As much detail as fits: the whole window before single days, and totals before strata."""
    is_total = metrics["stratum_by"] == TOTAL
    is_crossed = metrics["stratum_by"].str.contains(",", regex=False)
    is_whole = (metrics["period"] == "all") | ~(metrics["period"] == "all").any()
    for mask in (is_total | True, ~is_crossed, is_whole & ~is_crossed):
        if mask.sum() <= _MOST_ROWS:
            return metrics[mask]
    totals = metrics[is_whole & is_total]
    return totals.sort_values("period_end", ascending=False, kind="stable").head(_MOST_ROWS)


def _named(rows: pd.DataFrame, result: Evaluation) -> Iterator[tuple[Text, Row | None]]:
    """Rows in reading order: each total followed by its strata, under a heading for its period."""
    strata = METRICS.stratum_names(result.settings.strata or ())
    one_type = result.metrics["failure_type"].nunique(dropna=False) == 1
    one_period = rows["period"].eq("all").all()
    keys = ["period", "period_start", "period_end"]
    for (period, start, end), of_period in rows.groupby(keys, dropna=False):
        if not one_period:
            heading = str(start) if period == "day" else f"{start} to {end}"
            yield Text(heading, "underline"), None
        for row in of_period.sort_values(["model", "failure_type"], kind="stable").to_dict(
            "records"
        ):
            if row["stratum_by"] == TOTAL:
                names = [row["model"]] if one_type else [row["model"], row["failure_type"]]
                yield Text(" / ".join(map(_name, names)), "bold"), row
            else:
                split = [name for name in strata if name in row["stratum_by"].split(",")]
                parts = (f"{_name(name)}={_name(row[name])}" for name in split)
                yield Text("  " + ", ".join(parts)), row


def _name(value: object) -> str:
    text = "(missing)" if pd.isna(value) else printable(value)
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 3] + "..."
