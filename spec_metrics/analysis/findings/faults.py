"""What stands against the figures: a failed run, or labels that do not fit or are missing."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from spec_metrics.analysis.findings.finding import Finding, Urgency
from spec_metrics.analysis.findings.judges import Standing, is_misfit
from spec_metrics.analysis.findings.periods import Period, day_name
from spec_metrics.analysis.findings.view import View
from spec_metrics.errors import counted
from spec_metrics.tables.columns import SERIES_KEYS
from spec_metrics.tables.differences import of_outcomes
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.strata import stratum_parts
from spec_metrics.words import CAVEATS, segment, some_of, stratum_name

# With fewer labels of a class, a sound judge falls to chance in some of many strata by luck.
_TELLING_LABELS = 20
_MOST_WITHOUT_VERDICT = 0.1
_MISFIT = "The labels do not fit the traffic"


def findings(view: View) -> Iterator[Finding]:
    checks = [_run, _misfits, _lately, _overdue, _chance, _silent]
    checks += [_unlabelled_verdicts] if view.settings.method.is_graded else [_blind_spots, _labels]
    for check in checks:
        yield from check(view)


def _of_each(view: View, rows: pd.DataFrame, found: Finding) -> Iterator[Finding]:
    """Yields `found` for each judge in `rows`, with its largest strata at the end of the title."""
    if rows.empty:
        return
    if view.settings.failure_tags:
        rows = _without_echoes(view, rows)
    largest = rows.sort_values("n_rows", ascending=False, kind="stable")
    for (model, failure_type), own in largest.groupby(SERIES_KEYS, sort=False):
        places = [segment(stratum_parts(row)) for row in own.head(3).to_dict("records")]
        where = f" in {some_of(places, len(own))}" * all(places)
        yield view.about(replace(found, title=f"{found.title}{where}."), model, failure_type)


def _without_echoes(view: View, rows: pd.DataFrame) -> pd.DataFrame:
    """What is said of all types together is not said again of each tag."""
    places = [(row["model"], stratum_name(row)) for row in rows.to_dict("records")]
    is_tag = [view.is_tag(failure_type) for failure_type in rows["failure_type"]]
    said = {place for place, tag in zip(places, is_tag, strict=True) if not tag}
    return rows.loc[[not (tag and p in said) for p, tag in zip(places, is_tag, strict=True)]]


def _run(view: View) -> Iterator[Finding]:
    if run := view.results.failed_run:
        title = f"The last run failed on {day_name(run['started_at'])}."
        detail, advice = "These figures may be out of date.", "Read its error, and run it again."
        yield Finding("run_failed", Urgency.ACT, title, detail, advice, section="notes")
    elif view.results.run.get("outcome") == "unfinished":
        title = "The run that wrote these figures has not finished."
        detail, advice = "It is still going, or was cut short.", "The next run mends that."
        yield Finding("run_unfinished", Urgency.CHECK, title, detail, advice)
    if warnings := view.results.warnings:
        title = f"The run left {counted(len(warnings), 'note')} on these figures,"
        yield Finding("notes", Urgency.NOTE, title, "for whoever runs the job.", section="notes")


def _totals(view: View, standing: Standing) -> pd.DataFrame:
    return pd.DataFrame([judge.row for judge in view.judges if judge.standing is standing])


def _chance(view: View) -> Iterator[Finding]:
    for standing, urgency, advice in (
        (Standing.UNINFORMATIVE, Urgency.ACT, "Do not act on its flags."),
        (Standing.DOUBTFUL, Urgency.CHECK, f"{view.how_to_narrow} before you rely on it."),
    ):
        advice = of_outcomes(advice, view.settings.method.is_graded)
        found = Finding("judge_guesses", urgency, standing.value, advice=advice, section="judges")
        yield from _of_each(view, _totals(view, standing), found)


def _blind_spots(view: View) -> Iterator[Finding]:
    strata, useful = view.strata, _totals(view, Standing.INFORMATIVE)
    n_labels = np.minimum(strata["tp"] + strata["fn"], strata["fp"] + strata["tn"])
    blind = strata[(strata["youden_j"] <= 0) & (n_labels >= _TELLING_LABELS) & ~is_misfit(strata)]
    if len(useful) and len(blind):
        advice = "Do not rely on its flags there."
        found = Finding("blind_spot", Urgency.CHECK, "No better than chance", advice=advice)
        yield from _of_each(view, blind.merge(useful[SERIES_KEYS]), found)


def _has_status(rows: pd.DataFrame, status: str) -> pd.Series:
    return (rows["rates_status"] == status) | (rows["prevalence_status"] == status)


def _outermost(view: View, in_totals: pd.Series, in_strata: pd.Series) -> pd.DataFrame:
    """The totals that have a fault, and the strata that have it where their total does not."""
    parts = [
        view.totals[in_totals],
        view.strata[in_strata].merge(view.totals[~in_totals][SERIES_KEYS]),
    ]
    return pd.concat([part for part in parts if len(part)] or parts[:1])


def _misfits(view: View) -> Iterator[Finding]:
    meaning = of_outcomes(view.settings.audit_design.meaning, view.settings.method.is_graded)
    said = {
        "design_mismatch": (
            f"The job assumes that {meaning}, but the labels show otherwise.",
            "Do not use these figures. Find out how the rows were picked, and have the job's "
            "settings corrected.",
        ),
        "inconsistent": (CAVEATS["inconsistent"], "Label rows drawn from this traffic."),
    }
    for status, (detail, advice) in said.items():
        rows = _outermost(view, _has_status(view.totals, status), _has_status(view.strata, status))
        found = Finding("labels_misfit", Urgency.ACT, _MISFIT, detail, advice)
        yield from _of_each(view, rows, found)


def _lately(view: View) -> Iterator[Finding]:
    """Trouble after the headline period, or in so small a part of it that it does not show."""
    last = view.last_totals
    if last.empty or view.period.end is None:
        return
    already = {(j.model, j.failure_type) for j in view.judges if j.standing is Standing.MISFIT}
    is_new = [key not in already for key in zip(last["model"], last["failure_type"], strict=True)]
    title = f"{_MISFIT} of {Period.of(last.iloc[0])}"
    detail = "The judge, the traffic or the picking of rows may have changed."
    found = Finding("labels_misfit", Urgency.ACT, title, detail, "Label recent rows.")
    yield from _of_each(view, last[is_misfit(last) & np.array(is_new)], found)


def _overdue(view: View) -> Iterator[Finding]:
    labelled = view.trend["period_end"][view.trend["n_labelled"] > 0]
    if view.selection.date is None and len(labelled):
        since = view.trend[view.trend["period_start"] > labelled.max()]
        if since["is_final"].any():
            detail = f"No row after {day_name(labelled.max())} has one."
            advice = "Check on the labellers."
            yield Finding("labels_overdue", Urgency.CHECK, "Labels are overdue.", detail, advice)


def _silent(view: View) -> Iterator[Finding]:
    """Judges whose rows have stopped, or come without a verdict."""
    found = Finding("judge_silent", Urgency.CHECK, "", advice="Check that the judge works.")
    yield from _of_each(view, view.stopped, replace(found, title="No rows in the latest period"))
    rows = pd.concat([view.totals, view.last_totals] if len(view.last_totals) else [view.totals])
    rows = rows[rows["n_no_verdict"] > _MOST_WITHOUT_VERDICT * rows["n_rows"]]
    found = replace(found, title="Over a tenth of the rows got no verdict")
    yield from _of_each(view, rows.drop_duplicates(SERIES_KEYS), found)


def _unlabelled_verdicts(view: View) -> Iterator[Finding]:
    is_short = view.totals["prevalence_status"].isin(["not_estimable", "partly_audited"])
    advice = "Have rows of every verdict labelled, on every day."
    found = Finding("labels_missing", Urgency.CHECK, "Labels are missing", advice=advice)
    yield from _of_each(view, view.totals[is_short], found)


def _labels(view: View) -> Iterator[Finding]:
    def unmeasured(rows: pd.DataFrame) -> pd.Series:
        """A stratum whose every row is labelled has no more to give."""
        tied = rows.reindex(columns=[METRICS.name_of("n_tied", view.settings.breakdown)])
        has_more = rows["n_labelled"] + tied.sum(axis=1) < rows["n_rows"]
        return rows["youden_j"].isna() & (has_more | (rows["n_rows"] == 0))

    def partly(rows: pd.DataFrame) -> pd.Series:
        """Labels that are merely yet to come need no action."""
        is_awaited = rows["prevalence_status"] == "provisional"
        is_awaited |= ~rows["is_final"].astype(bool) & view.has_unlabelled_days
        return (rows["rates_status"] == "partly_audited") & ~is_awaited

    rows = _outermost(view, view.totals["youden_j"].isna(), unmeasured(view.strata))
    title, advice = "Too few labels to measure", "It takes both failures and good rows among them."
    if rows.empty:
        rows = _outermost(view, partly(view.totals), partly(view.strata))
        title, advice = "Part of the traffic has no labels", "Have rows drawn from all of it."
    yield from _of_each(view, rows, Finding("labels_missing", Urgency.CHECK, title, advice=advice))
