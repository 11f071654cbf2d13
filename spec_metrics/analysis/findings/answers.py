"""All that is said of one view, each part worked out once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from spec_metrics.analysis.findings import changes, faults, gates
from spec_metrics.analysis.findings.finding import Finding, Urgency
from spec_metrics.analysis.findings.fitness import (
    Fitness,
    better_thresholds,
    fitness,
    thresholds_to_move,
    unfit_judges,
)
from spec_metrics.analysis.findings.judges import FailureType, Judge, Standing
from spec_metrics.analysis.findings.labelling import doubtful_labels, next_labels, obstacle_to_draw
from spec_metrics.analysis.findings.view import View
from spec_metrics.settings.scoring import lines_to_paste
from spec_metrics.tables.strata import stratum_parts
from spec_metrics.words import CAVEATS, in_words, isolated, name, segment


@dataclass(frozen=True, eq=False)
class Answers:
    view: View

    @cached_property
    def findings(self) -> list[Finding]:
        """The most urgent first."""
        view = self.view
        found = [*gates.findings(view), *self.changes, *faults.findings(view)]
        found += [*traffic_findings(view), *doubtful_labels(view)]
        if not view.settings.method.is_graded:
            found += [*unfit_judges(view, self.fitness), *thresholds_to_move(view)]
            found += [own for own in self.labels if own.urgency is Urgency.NEXT]
        return sorted(found, key=lambda finding: list(Urgency).index(finding.urgency))

    @cached_property
    def changes(self) -> list[Finding]:
        return [changes.in_words(self.view, event) for event in self.view.events]

    @cached_property
    def fitness(self) -> dict[Judge, Fitness]:
        return {judge: fitness(self.view, judge) for judge in self.view.judges}

    @cached_property
    def labels(self) -> list[Finding]:
        return next_labels(self.view)

    @cached_property
    def obstacle(self) -> str:
        """Why `sample` would refuse to draw them."""
        return obstacle_to_draw(self.view)

    @cached_property
    def lines_to_paste(self) -> str:
        """Returns the settings for all better thresholds. Each judge takes its largest gain."""
        better = reversed(better_thresholds(self.view))
        rules = {own.judge.model: own.as_setting for own in better}
        models = self.view.results.metrics["model"].dropna().unique()
        return lines_to_paste(self.view.settings, rules, models) if rules else ""


# What the lead says of the traffic: how much of it fails, where, and who says otherwise.

RATE, WORST = "headline", "worst_segment"


def traffic_findings(view: View) -> Iterator[Finding]:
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
