"""What `compare` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pandas as pd

from spec_metrics.formatting import Row, decimals_for
from spec_metrics.settings.job import Settings
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.comparison import COMPARED_RATES

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

MOST_DISAGREEMENTS = 100_000

_SENTENCES = {
    "better": "{first} is better than {second}",
    "worse": "{first} is worse than {second}",
    "trade_off": "it is a trade-off between {first} and {second}",
    "cannot_tell": "these labels cannot tell whether {first} is better than {second}",
}


@dataclass(frozen=True, eq=False)
class Comparison:
    """Every difference is the first model's rate minus the second's."""

    first: str
    second: str
    differences: pd.DataFrame = field(repr=False)
    disagreements: pd.DataFrame = field(repr=False)
    all_disagreements: DataFrame = field(repr=False)
    warnings: tuple[str, ...]
    settings: Settings = field(repr=False)

    def summary(self) -> str:
        """A sentence for each failure type."""
        totals = self.differences[self.differences["stratum_by"] == TOTAL]
        return "\n".join(_sentence(row) for row in totals.to_dict("records"))

    def __str__(self) -> str:
        return self.summary()


def in_points(row: Row, rate: str) -> str:
    """A difference and its limits in percentage points, such as "+3.1 [-0.4, +6.5]"."""
    value, low, high = (row[f"{rate}_difference{end}"] * 100 for end in ("", "_low", "_high"))
    if pd.isna(value):
        return "n/a"
    decimals = decimals_for([high - low], 1, has_top=False)
    return f"{value:+.{decimals}f} [{low:+.{decimals}f}, {high:+.{decimals}f}]"


def _sentence(row: Row) -> str:
    verdict = _SENTENCES[row["verdict"]].format(first=row["first"], second=row["second"])
    changes = ", ".join(f"{rate} {in_points(row, rate)}" for rate in COMPARED_RATES)
    status = "" if row["status"] == "ok" else f" Status: {row['status']}."
    return f"{row['failure_type']}: {verdict}. In points: {changes}.{status}"
