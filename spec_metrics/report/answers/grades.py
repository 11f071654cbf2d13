"""What the page of a job with a `scale` says beside its figures: what changed, and what to do."""

from collections.abc import Iterator

import pandas as pd

from spec_metrics.formatting import Row
from spec_metrics.report.answers.answers import Answers
from spec_metrics.report.answers.changes import UNPROMPTED, is_clear_among
from spec_metrics.report.answers.findings import Finding, Urgency, in_any_job, naming, saying
from spec_metrics.report.judges import Standing
from spec_metrics.report.periods import Period
from spec_metrics.report.text import in_words
from spec_metrics.report.view import View
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.differences import CAUSES, of_outcomes


def graded_findings(answers: Answers) -> list[Finding]:
    view = answers.view
    found = [*in_any_job(answers), *_changes(view)]
    guessing = [
        j.row for j in view.judges if j.standing in (Standing.DOUBTFUL, Standing.UNINFORMATIVE)
    ]
    advice = (
        "The labels do not show these verdicts to beat chance. The corrected figures still hold."
    )
    found += naming(view, pd.DataFrame(guessing), Urgency.CHECK, "May be guessing:", advice)
    is_short = view.totals["prevalence_status"].isin(["not_estimable", "partly_audited"])
    advice = "Have rows of every verdict labelled, on every day."
    found += naming(view, view.totals[is_short], Urgency.CHECK, "Labels are missing:", advice)
    return sorted(found, key=lambda finding: list(Urgency).index(finding.urgency))


def _changes(view: View) -> Iterator[Finding]:
    """A lasting change shows until the baseline holds it, and is told where it first does."""
    told: dict[tuple[Urgency, str], list[tuple[str, str]]] = {}
    latest: dict[tuple[object, ...], Row] = {}
    for row in _beyond_chance(view):
        for urgency, lead, sentence in _of_period(view, row):
            kind = (row["model"], row["failure_type"], lead)
            if kind not in latest or latest[kind]["period_end"] < row["baseline_start"]:
                said = (view.title(row, 40), f"From {Period.of(row)}: {sentence}")
                told.setdefault((urgency, lead), []).insert(0, said)
                latest[kind] = row
    for (urgency, lead), sentences in told.items():
        yield from saying(urgency, lead, sentences, "trend")


def _beyond_chance(view: View) -> list[Row]:
    """The totals' changes, without those that chance would give among this many periods.

    A drift that leaves the judge's own figure alone must show in two periods running.
    """
    method, rows = view.settings.method, view.changes
    if rows.empty or not method.outcome:
        return []
    rows = rows[rows["stratum_by"] == TOTAL]
    moved = is_clear_among(rows, method.uncorrected, 2 * len(rows))
    strict, lenient = (is_clear_among(rows, method.outcome, n * len(rows)) for n in (UNPROMPTED, 1))
    drifts = rows["cause"].isin(["judge", "both"])
    goes_on = drifts.groupby([rows["model"], rows["failure_type"]]).shift(-1, fill_value=False)
    verdict = rows["verdict"].where(strict | (moved & lenient))
    return rows.assign(verdict=verdict, drifts=drifts & (moved | goes_on)).to_dict("records")


def _of_period(view: View, row: Row) -> Iterator[tuple[Urgency, str, str]]:
    words, method = view.outcomes, view.settings.method

    def moved(rate: str) -> str:
        now, before = (words.plain(row[f"{rate}_{side}"], rate) for side in ("first", "second"))
        return f"{now} against {before} before, a change of {in_words(words.gap(row, rate))}."

    verdicts = moved(method.uncorrected) if method.uncorrected in method.rates else ""
    if method.outcome and row["verdict"] in ("better", "worse"):
        urgency = Urgency.ACT if row["verdict"] == "worse" else Urgency.GOOD
        yield urgency, f"The {words.noun} got {row['verdict']}.", moved(method.outcome)
    if row["drifts"]:
        said = f"it treats rows of one class otherwise than before. Its own figure is {verdicts}"
        yield Urgency.ACT, "The judge drifted.", said if verdicts else said.partition(" Its")[0]
    if row["cause"] == "new_version":
        yield (
            Urgency.NOTE,
            "The judge has a new version.",
            f"{of_outcomes(CAUSES[row['cause']], True)}.",
        )
