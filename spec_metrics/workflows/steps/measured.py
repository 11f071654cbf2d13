"""What measuring gives: the data of an `Evaluation`, for the steps that go on from it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from spec_metrics.analysis.curves.curves import Curves
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.tables.columns import Table

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from spec_metrics.workflows.steps.inputs import Inputs


@dataclass(frozen=True, eq=False)
class Measured:
    metrics: pd.DataFrame
    counts: pd.DataFrame = field(repr=False)
    warnings: tuple[str, ...]
    settings: Settings = field(repr=False)
    window: Window = field(repr=False)
    n_undated: int = field(repr=False)
    n_duplicated: int = field(repr=False)
    n_unmatched: int = field(repr=False)
    run_id: str
    spark: SparkSession = field(repr=False)
    roc: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    curves: Curves | None = field(default=None, repr=False)
    record: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # The cells behind `metrics`. Its periods may reach beyond the days of `counts`.
    _cells: Mapping[Table, pd.DataFrame] = field(default_factory=dict, repr=False)
    _inputs: Inputs | None = field(default=None, repr=False)
    changes: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    agreement: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
