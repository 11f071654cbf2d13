"""Findings that stand against the figures: a failed run, labels that do not fit or are missing."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from spec_metrics.errors import counted
from spec_metrics.report.answers.finding import Finding, Urgency, naming
from spec_metrics.report.judges import Standing
from spec_metrics.report.periods import Period, day_name
from spec_metrics.report.strata import is_misfit
from spec_metrics.report.view import View
from spec_metrics.report.words import CAVEATS
from spec_metrics.tables.metrics import METRICS

# With fewer labels of a class, a sound judge falls to chance in some of many strata by luck.
_TELLING_LABELS = 20
_MOST_WITHOUT_VERDICT = 0.1


def faults(view: View) -> Iterator[Finding]:
    for check in (_run, _misfits, _lately, _overdue, _chance, _blind_spots, _silent, _labels):
        yield from check(view)


def _run(view: View) -> Iterator[Finding]:
    if run := view.results.failed_run:
        lead = f"The last run failed on {day_name(run['started_at'])}."
        yield Finding(Urgency.ACT, lead, "These figures may be out of date.", section="notes")
    elif view.results.run.get("outcome") == "unfinished":
        lead = "The run that wrote these figures has not finished."
        advice = "It is still going, or was cut short. The next run mends that."
        yield Finding(Urgency.CHECK, lead, advice)
    if warnings := view.results.warnings:
        lead = f"The run left {counted(len(warnings), 'note')} on these figures,"
        yield Finding(Urgency.NOTE, lead, "for whoever runs the job.", section="notes")


def _totals(view: View, standing: Standing) -> pd.DataFrame:
    return pd.DataFrame([judge.row for judge in view.judges if judge.standing is standing])


def _chance(view: View) -> Iterator[Finding]:
    yield from naming(
        view,
        _totals(view, Standing.UNINFORMATIVE),
        Urgency.ACT,
        "No better than chance:",
        "Failures are flagged no more often than good rows. Do not act on these flags.",
    )
    yield from naming(
        view,
        _totals(view, Standing.DOUBTFUL),
        Urgency.CHECK,
        "May be guessing:",
        "The labels do not show these flags to beat chance.",
    )


def _blind_spots(view: View) -> Iterator[Finding]:
    strata, useful = view.strata, _totals(view, Standing.INFORMATIVE)
    is_telling = (
        np.minimum(strata["tp"] + strata["fn"], strata["fp"] + strata["tn"]) >= _TELLING_LABELS
    )
    blind = strata[(strata["youden_j"] <= 0) & is_telling & ~is_misfit(strata)]
    if len(useful) and len(blind):
        yield from naming(
            view,
            blind.merge(useful[["model", "failure_type"]]),
            Urgency.CHECK,
            "Blind spots:",
            "The judge did no better than chance there.",
        )


def _has_status(rows: pd.DataFrame, status: str) -> pd.Series:
    return (rows["rates_status"] == status) | (rows["prevalence_status"] == status)


def _outermost(view: View, in_totals: pd.Series, in_strata: pd.Series) -> pd.DataFrame:
    """The totals that have a fault, and the strata that have it where their total does not."""
    sound = view.totals.loc[~in_totals, ["model", "failure_type"]]
    parts = [view.totals[in_totals], view.strata[in_strata].merge(sound)]
    return pd.concat([part for part in parts if len(part)] or parts[:1])


def _misfits(view: View) -> Iterator[Finding]:
    advice = {
        "design_mismatch": f"The job assumes that {view.settings.audit_design.meaning}, but the "
        "labels show otherwise. Do not use these figures. Find out how the rows were picked, and "
        "have the job's settings corrected.",
        "inconsistent": f"{CAVEATS['inconsistent']} Label rows drawn from this traffic.",
    }
    for status, what_to_do in advice.items():
        yield from naming(
            view,
            _outermost(view, _has_status(view.totals, status), _has_status(view.strata, status)),
            Urgency.ACT,
            "The labels do not fit the traffic:",
            what_to_do,
        )


def _lately(view: View) -> Iterator[Finding]:
    """Trouble after the headline period, or in so small a part of it that it does not show."""
    last = view.last_totals
    if last.empty or view.period.end is None:
        return
    already = {(j.model, j.failure_type) for j in view.judges if j.standing is Standing.MISFIT}
    is_new = [key not in already for key in zip(last["model"], last["failure_type"], strict=True)]
    yield from naming(
        view,
        last[is_misfit(last) & np.array(is_new)],
        Urgency.ACT,
        f"The labels do not fit the traffic of {Period.of(last.iloc[0])}:",
        "The judge, the traffic or the picking of rows may have changed. Label recent rows.",
    )


def _overdue(view: View) -> Iterator[Finding]:
    labelled = view.trend["period_end"][view.trend["n_labelled"] > 0]
    if view.selection.date is None and len(labelled):
        since = view.trend[view.trend["period_start"] > labelled.max()]
        if since["is_final"].any():
            advice = f"No row after {day_name(labelled.max())} has one."
            yield Finding(Urgency.CHECK, "Labels are overdue.", advice)


def _silent(view: View) -> Iterator[Finding]:
    """Judges whose rows have stopped, or come without a verdict."""
    advice = "There were rows earlier. Check that verdicts still arrive."
    yield from naming(view, view.stopped, Urgency.CHECK, "No rows in the latest period:", advice)
    rows = pd.concat([view.totals, view.last_totals] if len(view.last_totals) else [view.totals])
    rows = rows[rows["n_no_verdict"] > _MOST_WITHOUT_VERDICT * rows["n_rows"]]
    yield from naming(
        view,
        rows.drop_duplicates(["model", "failure_type"]),
        Urgency.CHECK,
        "Over a tenth of the rows got no verdict:",
        "Check that the judge works.",
    )


def _labels(view: View) -> Iterator[Finding]:
    def unmeasured(rows: pd.DataFrame) -> pd.Series:
        """A stratum whose every row is labelled has no more to give."""
        tied = rows.reindex(columns=[METRICS.name_of("n_tied", view.settings.breakdown)])
        has_more = rows["n_labelled"] + tied.sum(axis=1) < rows["n_rows"]
        has_more |= rows["n_rows"] == 0
        return rows["youden_j"].isna() & has_more

    def partly(rows: pd.DataFrame) -> pd.Series:
        """Labels that are merely yet to come need no action."""
        is_awaited = rows["prevalence_status"] == "provisional"
        return (rows["rates_status"] == "partly_audited") & ~is_awaited

    advice = "It takes both failures and good rows among them."
    lacking = _outermost(view, view.totals["youden_j"].isna(), unmeasured(view.strata))
    yield from naming(view, lacking, Urgency.CHECK, "Too few labels to measure:", advice)
    if lacking.empty:
        rows = _outermost(view, partly(view.totals), partly(view.strata))
        yield from naming(view, rows, Urgency.CHECK, "Part of the traffic has no labels:", "")
