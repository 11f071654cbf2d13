"""What the lead says of the traffic: how much of it fails, where, and who says otherwise."""

from collections.abc import Iterator

import pandas as pd

from spec_metrics.analysis.findings.finding import Finding, Urgency
from spec_metrics.analysis.findings.judges import FailureType, Standing
from spec_metrics.analysis.findings.view import View
from spec_metrics.tables.strata import stratum_parts
from spec_metrics.words.meanings import CAVEATS
from spec_metrics.words.text import in_words, isolated, name, segment

RATE, WORST = "headline", "worst_segment"


def findings(view: View) -> Iterator[Finding]:
    for type_ in view.types:
        if type_.lead.standing is not Standing.MISFIT:
            for own in (*_headline(view, type_), *_worst(view, type_)):
                yield view.about(own, None, type_.name)
            yield from _contradictions(view, type_)


def _headline(view: View, type_: FailureType) -> Iterator[Finding]:
    level, words = view.levels[type_], view.outcomes
    row = level.row
    if words.method.outcome != "corrected_prevalence":
        title = words.headline(row, view.classes_of(type_.lead))
    elif pd.isna(row["corrected_prevalence"]):
        return
    else:
        value, _, limits = words.figure(row, "corrected_prevalence").partition(" ")
        title = f"{value} of rows fail {limits}."
    through = f", through {isolated(name(type_.lead.model, 40))}" * (len(type_.judges) > 1)
    detail = f"That is for {level}{through}." * bool(through or level.period.start)
    detail += f" {CAVEATS.get(row['prevalence_status'], '')}"
    yield Finding(RATE, Urgency.FACT, in_words(title), detail.strip(), since=level.since)


def _worst(view: View, type_: FailureType) -> Iterator[Finding]:
    words, worst = view.outcomes, view.levels[type_].worst
    if worst and words.method.outcome:
        title = f"The {words.noun} is worst in {segment(stratum_parts(worst))}:"
        figure = in_words(words.figure(worst, words.method.outcome))
        yield Finding(WORST, Urgency.FACT, title, f"{figure}.", section="strata")


def _contradictions(view: View, type_: FailureType) -> Iterator[Finding]:
    words, lead = view.outcomes, isolated(name(type_.lead.model, 40))
    for judge in type_.contradicting:
        own, other = (
            in_words(words.figure(row, words.method.outcome or ""))
            for row in (judge.row, type_.lead.row)
        )
        found = Finding(
            "judges_contradict",
            Urgency.CHECK,
            f"It gives a clearly different {words.noun}:",
            f"{own}, against {other} through {lead}.",
            "Check that both judged the same rows, and how the labels of each were picked.",
            section="judges",
        )
        yield view.about(found, judge.model, type_.name)
