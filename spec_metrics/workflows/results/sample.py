"""What `sample` returns."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from spec_metrics.settings.job import Settings


@dataclass(frozen=True, eq=False)
class Sample:
    """`queue` has the columns of `audit_queue`. `sheet` is what labellers get, as in `file`."""

    queue: pd.DataFrame = field(repr=False)
    cells: pd.DataFrame
    sheet: pd.DataFrame = field(repr=False)
    file: Path | str | None
    warnings: tuple[str, ...]
    settings: Settings = field(repr=False)
