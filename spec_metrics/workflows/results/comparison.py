"""What `compare` returns."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from spec_metrics.analysis.findings.comparison import Standings
from spec_metrics.analysis.findings.finding import as_frame
from spec_metrics.days import Span
from spec_metrics.settings.arguments import CompareGoal
from spec_metrics.settings.job import Settings
from spec_metrics.storage.files_for_people import report_file, write_page
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.differences import UNTRUSTED_DIFFERENCES

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

MOST_DISAGREEMENTS = 100_000


@dataclass(frozen=True, eq=False)
class Comparison:
    """Every difference is the first's rate minus the second's.

    They are judges, or with `by` arms. A ranking of all has no `first` and `second`, and a row of
    `differences` for each pair. Only two named judges have disagreements.
    """

    first: str | None
    second: str | None
    differences: pd.DataFrame = field(repr=False)
    disagreements: pd.DataFrame = field(repr=False)
    all_disagreements: DataFrame | None = field(repr=False)
    warnings: tuple[str, ...]
    settings: Settings = field(repr=False)
    ranking: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    margin: float | None = None
    by: str | None = None
    # The first and the last day that were compared, if the job has dates.
    days: Span | None = None

    @property
    def totals(self) -> pd.DataFrame:
        """The rows of `differences` that no stratum splits."""
        return self.differences[self.differences["stratum_by"] == TOTAL]

    def summary(self) -> str:
        """The text of the `findings`, a line for each."""
        return "\n".join(own.text for own in self._words.findings)

    @property
    def findings(self) -> pd.DataFrame:
        """The verdict on each failure type, and any judge that says otherwise than the lead."""
        return as_frame(self._words.findings)

    def meets(self, require: str) -> bool:
        """Whether the first is shown to be `better`, or `no_worse` by more than `margin`.

        That must hold for every failure type and, with arms, goes by the lead. Labels that cannot
        tell do not meet it, and nor does an advantage that the mix of strata gave.
        """
        CompareGoal(first=self.first, second=self.second, margin=self.margin).refuse_unfit(require)
        totals, is_better, method = self._words.deciding, require == "better", self.settings.method
        if self.by:
            worse, gap = -method.direction, f"{method.outcome}_difference"
            loss = (worse * totals[[f"{gap}_low", f"{gap}_high"]]).max(axis=1)
            loss = loss - (worse * totals["mix_effect"]).fillna(0).clip(upper=0)
            holds = loss < 0 if is_better else loss <= self.margin
        else:
            loss = -totals[[f"{rate}_difference_low" for rate in method.judged_by]].min(axis=1)
            holds = is_better or loss <= self.margin
        holds &= ~totals["status"].isin(UNTRUSTED_DIFFERENCES)
        return bool((holds & ((totals["verdict"] == "better") | (not is_better))).all())

    def report(self, path: str | os.PathLike[str]) -> Path | str:
        """Writes the verdicts, and the differences drawn against zero, as one HTML file."""
        from spec_metrics.report.rendering import rendered

        file = report_file(path)
        html = rendered("comparison.html", compared=self._words, warnings=self.warnings)
        return write_page(html, file)

    @cached_property
    def _words(self) -> Standings:
        asked = (self.by, self.margin, self.first is None, self.days)
        return Standings(self.differences, self.ranking, self.settings, *asked)

    def __str__(self) -> str:
        return self.summary()
