"""An event in words: a level before, a level after, and what to do about it."""

import datetime as dt
import re
from dataclasses import replace

import pandas as pd

from spec_metrics.analysis.findings.events import Event, EventKind
from spec_metrics.analysis.findings.finding import Finding, Urgency
from spec_metrics.analysis.findings.labelling import to_explain
from spec_metrics.analysis.findings.periods import Period, day_name
from spec_metrics.analysis.findings.view import View
from spec_metrics.formatting import percent
from spec_metrics.tables.differences import CAUSE_UNKNOWN, of_outcomes
from spec_metrics.tables.metrics import UNTRUSTED
from spec_metrics.words import CAVEATS, segment

# A change that is older than this is taken to be known.
RECENT = dt.timedelta(days=28)
_DEEDS = {"sensitivity": ("missed", "failures"), "specificity": ("flagged", "good rows")}
_HINTS = {
    True: " Another judge's flags moved too, which points to the traffic.",
    False: " No other judge's flags moved, which points to this judge.",
    None: "",
}


def in_words(view: View, event: Event) -> Finding:
    told = {
        EventKind.FAILURES: _failures,
        EventKind.JUDGE: _judge,
        EventKind.FLAGS: _flags,
        EventKind.VERSION: _version,
    }
    own = told[event.kind](view, event)
    is_of_traffic = event.kind is EventKind.FAILURES or (
        event.kind is EventKind.FLAGS and event.is_shared
    )
    own = view.about(own, None if is_of_traffic else event.model, event.failure_type)
    is_old = view.days[-1] - (event.back or event.settled) > RECENT
    if own.urgency is Urgency.ACT and bool(event.back) != is_old:
        own = replace(own, urgency=Urgency.CHECK)
    elif is_old or event.back:
        own = replace(own, urgency=Urgency.NOTE)
    return replace(own, since=event.start, section="trend")


def _when(event: Event) -> str:
    where = f" in {segment(event.where)}" * bool(event.where)
    if event.is_slow:
        return f"slowly{where} from {Period('all', event.start, event.settled)}"
    days = Period("all", event.start, event.after.end if event.back else event.start)
    return f"{'on' if days.start == days.end else 'from'} {days}{where}"


def _course(event: Event) -> str:
    if event.back:
        return f" It had passed by {day_name(event.back)}."
    return " It has lasted." * (event.after.start != event.after.end and not event.is_slow)


def _from_to(view: View, event: Event, rate: str) -> str:
    before, after = (
        view.outcomes.plain(event.figures[f"{rate}_{side}"], rate) for side in ("second", "first")
    )
    of_rows = " of rows" * (not rate.endswith("_mean"))
    return f"from {before}{of_rows} to {after}" + f" in {event.after}" * event.is_slow


def _failures(view: View, event: Event) -> Finding:
    words, figures = view.outcomes, event.figures
    outcome = words.method.outcome or ""
    gap = figures[f"{outcome}_difference"]
    _, *limits = re.findall(r"[\d.]+", shown := words.gap(figures, outcome))
    least, most = limits if gap > 0 else limits[::-1]
    subject = "Failures" if outcome == "corrected_prevalence" else f"The {words.noun}"
    title = f"{subject} {'rose' if gap > 0 else 'fell'}"
    detail = f"{_when(event)}, {_from_to(view, event, outcome)}: by "
    detail += f"{least} to {most}{' points' * shown.endswith('points')}.{_course(event)}"
    detail += f" {CAVEATS['mix_differs']}" * pd.notna(figures["mix_effect"])
    if gap * words.method.direction > 0:
        return Finding(event.kind, Urgency.GOOD, title, detail)
    advice = "The labels confirm it. Find out what changed then in the product or its traffic."
    return Finding(event.kind, Urgency.ACT, title, detail, advice)


def _judge(view: View, event: Event) -> Finding:
    figures, uncorrected = event.figures, view.settings.method.uncorrected
    rates = [rate for rate in _DEEDS if rate in event.rates]
    how = ", and ".join(
        f"{_DEEDS[rate][0]} {percent(1 - figures[f'{rate}_first'])} of {_DEEDS[rate][1]}, against "
        f"{percent(1 - figures[f'{rate}_second'])} before"
        for rate in rates
    )
    if not rates:
        how = "judged like rows otherwise than before, and its own figure went "
        how += _from_to(view, event, uncorrected)
    is_better = bool(rates) and all(figures[f"{rate}_difference"] > 0 for rate in rates)
    advice = "Find out what changed then in its prompt or its model."
    advice += " Go by the corrected figures: its flags before and after cannot be compared."
    return Finding(
        event.kind,
        Urgency.CHECK if is_better else Urgency.ACT,
        "The judge drifted" + ", for the better," * is_better,
        f"{_when(event)}: it {how}.{_course(event)}",
        of_outcomes(advice, view.settings.method.is_graded),
    )


def _flags(view: View, event: Event) -> Finding:
    method, figures = view.settings.method, event.figures
    rest = CAVEATS[figures["status"]] if figures["status"] in UNTRUSTED else f"{CAUSE_UNKNOWN}."
    rest = of_outcomes(rest + _HINTS[event.is_shared], method.is_graded)
    before = figures["corrected_prevalence_second"]
    more = (figures["flag_rate_first"] - figures["flag_rate_second"]) * figures["failures_a_flag"]
    is_plausible = event.is_shared is not False and figures["status"] not in UNTRUSTED
    if is_plausible and not method.is_graded and 0 <= before + more <= 1:
        rest += (
            f" Unless the judge drifted, failures went from {percent(before)} to about "
            f"{percent(before + more)}."
        )
    return Finding(
        event.kind,
        Urgency.CHECK,
        of_outcomes("The flags moved", method.is_graded),
        f"{_when(event)}, {_from_to(view, event, method.uncorrected)}.{_course(event)} {rest}",
        *to_explain(view, event.after, figures["labels_to_tell"]),
    )


def _version(view: View, event: Event) -> Finding:
    method = view.settings.method
    own = "Its own figure" if method.is_graded else "The share flagged"
    detail = f"{_when(event)}. {own} went {_from_to(view, event, method.uncorrected)}."
    if event.figures["is_labelled"]:
        return Finding(event.kind, Urgency.NOTE, "A new version came", detail)
    advice = "Have some of its rows labelled. Those of earlier versions cannot correct it."
    return Finding(event.kind, Urgency.CHECK, "A new version came", detail, advice)
