"""All that a page says of one view, each part worked out once."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from spec_metrics.formatting import Row
from spec_metrics.report.answers.changes import Change, Kind, changes
from spec_metrics.report.answers.fitness import Fitness, fitness
from spec_metrics.report.answers.labelling import Advice, next_labels
from spec_metrics.report.answers.thresholds import Threshold, better_thresholds
from spec_metrics.report.judges import Judge
from spec_metrics.report.strata import most_failures, standing_out
from spec_metrics.report.view import View
from spec_metrics.settings.scoring import lines_to_paste


@dataclass(frozen=True, eq=False)
class Answers:
    """`draw` is the proposed draw of labels, and `obstacle` why `sample` would refuse it."""

    view: View
    draw: pd.DataFrame
    obstacle: str = ""

    @cached_property
    def fitness(self) -> dict[Judge, Fitness]:
        return {judge: fitness(self.view, judge) for judge in self.view.judges}

    @cached_property
    def changes(self) -> list[Change]:
        return changes(self.view)

    @cached_property
    def thresholds(self) -> list[Threshold]:
        return better_thresholds(self.view)

    @cached_property
    def lines_to_paste(self) -> str:
        """For all `thresholds`. A model has one rule, and takes that with the largest gain."""
        rules = {own.judge.model: own.as_setting for own in reversed(self.thresholds)}
        models = self.view.results.metrics["model"].dropna().unique()
        return lines_to_paste(self.view.settings, rules, models) if rules else ""

    @cached_property
    def labels(self) -> list[Advice]:
        return next_labels(self.view, self.draw, self.changes)

    def begun(self, row: Row) -> list[Kind]:
        """The changes that began in this row of the trend."""
        keys = ("model", "failure_type", "period_end", "stratum_by")
        return [c.kind for c in self.changes if all(c.episode.first[k] == row[k] for k in keys)]

    def highest_rate(self, judge: Judge) -> Row | None:
        strata = judge.rows_of(self.view.segments)
        return standing_out(strata, judge.row, "corrected_prevalence", upwards=True)

    def most_failures(self, judge: Judge) -> list[Row]:
        """Among the values of the first stratum column."""
        strata, settings = judge.rows_of(self.view.segments), self.view.settings
        first = [name for name in settings.breakdown if name != settings.version][:1]
        level = settings.breakdown.stratum_by(tuple(first))
        return most_failures(strata[strata["stratum_by"] == level])
