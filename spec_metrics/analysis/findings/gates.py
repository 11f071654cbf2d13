"""Each gate that failed or is undecided: what it found, who is at fault, and what to do."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from spec_metrics.analysis.findings.changes import RECENT
from spec_metrics.analysis.findings.events import Event, EventKind
from spec_metrics.analysis.findings.finding import Finding, Urgency
from spec_metrics.analysis.findings.labelling import sample_command
from spec_metrics.analysis.findings.periods import Period, day_name
from spec_metrics.analysis.findings.view import View
from spec_metrics.formatting import Row, against_limit, moved_by
from spec_metrics.rates import ALL_RATES
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.differences import of_outcomes
from spec_metrics.tables.records import ALERTS, BY_OWN_LABELS, FAIL, INCONCLUSIVE, UNCONFIRMED
from spec_metrics.tables.strata import stratum_parts
from spec_metrics.words import MEASURES, capital, in_words, segment, some_of

FAILED, UNDECIDED = "gate_failed", "gate_undecided"
_TRAFFIC = "The traffic is at fault"
_JUDGE = "The judge is at fault, not the traffic"
_OF_COUNTS = {
    "n_rows": "The traffic is at fault: check what feeds the job's source.",
    **dict.fromkeys(
        ("n_no_verdict", "n_invalid"),
        "The judge is at fault: check that it answers, and in the usual form.",
    ),
}


def findings(view: View) -> Iterator[Finding]:
    """One for each gate, judge and failure type, however many groups it covers."""
    if view.alerts.empty:
        return
    yield from without_figures(view.alerts)
    alerts = view.alerts[view.alerts["stratum_by"].notna()]
    alerts = alerts[alerts["fails_gate"] | (alerts["outcome"] == INCONCLUSIVE)]
    alerts = alerts.fillna({"model": "", "failure_type": ""})
    for _, rows in alerts.groupby(["gate", "model", "failure_type"], sort=False):
        rows = rows[rows["outcome"] == rows["outcome"].iloc[0]]
        worst, *others = sorted(rows.to_dict("records"), key=lambda a: a["stratum_by"] != TOTAL)
        yield _of_gate(view, worst, others)


def without_figures(alerts: pd.DataFrame) -> Iterator[Finding]:
    """Yields a finding for each gate that failed because there was nothing to judge."""
    for alert in alerts[alerts["stratum_by"].isna()].drop_duplicates("message").to_dict("records"):
        yield Finding(
            FAILED,
            Urgency.ACT,
            _title(alert),
            f"There are no figures by which to judge {MEASURES[alert['metric']]}.",
            "Neither the traffic nor the judge is shown to be at fault. Check that the verdicts "
            f"arrive and that the job runs. {alert['message']}",
            model=alert["model"] if pd.notna(alert["model"]) else None,
            failure_type=alert["failure_type"] if pd.notna(alert["failure_type"]) else None,
        )


def _title(alert: Row) -> str:
    when = f" on {day_name(alert['gate_date'])}" if pd.notna(alert["gate_date"]) else ""
    return f"A gate {'failed' if alert['fails_gate'] else 'is undecided'}{when}."


def _of_gate(view: View, alert: Row, others: list[Row]) -> Finding:
    def where(own: Row) -> str:
        return segment(view.settings.breakdown.parts_in(ALERTS, own))

    subject = capital(MEASURES[alert["metric"]]) + f" in {where(alert)}" * bool(where(alert))
    subject += f", {Period.of(alert)}," if pd.notna(alert["period_start"]) else ""
    detail = f"{subject} {_against_limit(alert)}"
    if BY_OWN_LABELS in alert["message"]:
        detail += " That is by its own labels, and not the provisional figure in the tables."
    if also := [own for own in dict.fromkeys(map(where, others)) if own not in ("", where(alert))]:
        detail += f" The same goes for {some_of(also)}."
    found = Finding(FAILED, Urgency.ACT, _title(alert), detail)
    if not alert["fails_gate"]:
        found = replace(found, kind=UNDECIDED, urgency=Urgency.CHECK)
    is_on_traffic = _basis(alert) == "prevalence"
    if alert["outcome"] != FAIL or UNCONFIRMED in alert["message"]:
        found = _unsettled(view, alert, found)
    elif _basis(alert) == "count":
        others_fault = "Neither the traffic nor the judge is at fault: check on the labellers."
        found = replace(found, advice=_OF_COUNTS.get(alert["metric"], others_fault))
    else:
        found, is_on_traffic = _blamed(view, alert, found)
    return view.about(found, None if is_on_traffic else alert["model"], alert["failure_type"])


def _basis(alert: Row) -> str:
    return ALL_RATES[alert["metric"]].basis if alert["metric"] in ALL_RATES else "count"


def _against_limit(alert: Row) -> str:
    verb = next((verb for verb in ("rise", "fall") if pd.notna(alert[f"{verb}s_at_most"])), None)
    if verb:
        most, is_share = alert[f"{verb}s_at_most"], ALL_RATES[alert["metric"]].is_percentage
        limit = f"The limit is a {verb} of "
        limit += f"{most * 100:.10g} points" if is_share else f"{most:.10g}"
        figure = f"moved by {moved_by(alert, 'estimate', alert['metric'])}"
    else:
        side = "at_least" if pd.notna(alert["at_least"]) else "at_most"
        figure, limit = against_limit(alert, alert["metric"], alert[side])
        figure, limit = f"is {figure}", f"It must be {side.replace('_', ' ')} {limit}"
    if pd.isna(alert["estimate"]):
        figure = "cannot be held against earlier days" if verb else "is not known"
    return f"{in_words(figure)}. {limit}."


def _latest(view: View, alert: Row, *kinds: EventKind) -> Event | None:
    """The last event of those kinds that may lie behind the alert."""
    start = alert["period_start"]
    parts = view.settings.breakdown.parts_in(ALERTS, alert)
    for event in view.events if pd.notna(start) else ():
        is_own = event.kind is EventKind.FAILURES or event.model == alert["model"]
        is_own &= event.failure_type == alert["failure_type"] and event.where in ([], parts)
        is_in_force = start - RECENT <= event.settled and not (event.back and event.back <= start)
        gap = event.figures.get(f"{alert['metric']}_difference", 0)
        is_ceiling = pd.notna(alert["at_most"]) or pd.notna(alert["rises_at_most"])
        is_against = gap < 0 if is_ceiling else gap > 0
        if event.kind in kinds and is_own and is_in_force and not is_against:
            return event
    return None


def _unsettled(view: View, alert: Row, found: Finding) -> Finding:
    """The gate rests on too few labels, or on none."""
    period = Period.of(alert) if pd.notna(alert["period_start"]) else view.period
    fault, event = "The labels do not settle it.", None
    if alert["outcome"] == FAIL:
        event = _latest(view, alert, EventKind.FAILURES, EventKind.FLAGS)
        fault = "The traffic is at fault, unless the judge has just drifted."
    if event and event.kind is EventKind.FAILURES:
        return _of_traffic(view, alert, found, event)
    if event and event.is_shared is False:
        fault = "The judge is probably at fault, since no other judge's flags moved."
    days, step = f", of {period}" * bool(period.start), view.how_to_narrow
    command = sample_command(view, 200, period, recheck="experts" in step or None)
    advice = f"{fault} {step}{days}."
    return replace(found, advice=advice, command=command, since=event.start if event else None)


def _blamed(view: View, alert: Row, found: Finding) -> tuple[Finding, bool]:
    """Returns the finding with its advice, and whether the traffic is at fault."""
    basis = _basis(alert)
    drift = _latest(view, alert, EventKind.JUDGE, EventKind.VERSION)
    rise = _latest(view, alert, EventKind.FAILURES)
    if basis == "prevalence" or (basis != "classes" and not drift and rise):
        return _of_traffic(view, alert, found, rise), True
    if basis == "flags" and not drift and alert["cause"] not in ("judge", "both", "new_version"):
        if alert["cause"] in ("failures", "outcomes"):
            return _of_traffic(view, alert, found, None), True
        advice = (
            "The flags alone cannot say whether the traffic or the judge is at fault. Have more "
            "of these rows labelled, and go by the corrected figure."
        )
        return replace(found, advice=of_outcomes(advice, view.settings.method.is_graded)), False
    advice = f"{_JUDGE}. Read the rows that it gets wrong, and mend its prompt or threshold."
    if drift:
        advice = f"{_JUDGE}: it changed on {day_name(drift.start)}. Undo that change, or read the "
        advice += "rows that it now gets wrong."
    command = view.command("misjudged", start=drift.start if drift else alert["period_start"])
    since = drift.start if drift else None
    return replace(found, advice=advice, command=command, since=since), False


def _of_traffic(view: View, alert: Row, found: Finding, rise: Event | None) -> Finding:
    type_ = next((own for own in view.types if own.name == alert["failure_type"]), None)
    worst = view.levels[type_].worst if type_ and alert["stratum_by"] == TOTAL else None
    step = "Read the failing rows, to find what the product gets wrong"
    if rise:
        step = f"Find out what changed in the product or its users on {day_name(rise.start)}"
    step += f", starting with {segment(stratum_parts(worst))}" if worst else ""
    return replace(found, advice=f"{_TRAFFIC}. {step}.", since=rise.start if rise else None)
