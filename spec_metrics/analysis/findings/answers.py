"""All that is said of one view, each part worked out once."""

from dataclasses import dataclass
from functools import cached_property

from spec_metrics.analysis.findings import changes, faults, gates, traffic
from spec_metrics.analysis.findings.finding import Finding, Urgency
from spec_metrics.analysis.findings.fitness import Fitness, fitness, unfit_judges
from spec_metrics.analysis.findings.judges import Judge
from spec_metrics.analysis.findings.labelling import doubtful_labels, next_labels, obstacle_to_draw
from spec_metrics.analysis.findings.thresholds import better_thresholds, thresholds_to_move
from spec_metrics.analysis.findings.view import View
from spec_metrics.settings.scoring import lines_to_paste


@dataclass(frozen=True, eq=False)
class Answers:
    view: View

    @cached_property
    def findings(self) -> list[Finding]:
        """The most urgent first."""
        view = self.view
        found = [*gates.findings(view), *self.changes, *faults.findings(view)]
        found += [*traffic.findings(view), *doubtful_labels(view)]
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
        """For all better thresholds. A model has one rule, and takes that with the largest gain."""
        better = reversed(better_thresholds(self.view))
        rules = {own.judge.model: own.as_setting for own in better}
        models = self.view.results.metrics["model"].dropna().unique()
        return lines_to_paste(self.view.settings, rules, models) if rules else ""
