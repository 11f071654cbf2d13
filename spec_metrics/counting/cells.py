"""One scan that turns standard rows into cells on the driver."""

import pandas as pd
from pyspark.sql import DataFrame

from spec_metrics.counting.aggregates import cell_aggregates
from spec_metrics.errors import InputError, shown
from spec_metrics.settings.job import Settings
from spec_metrics.settings.outcome import SPACES
from spec_metrics.tables.counts import cell_keys

MOST_CELLS = 1_000_000


def aggregate_cells(rows: DataFrame, settings: Settings) -> DataFrame:
    aggregates = (column.alias(name) for name, column in cell_aggregates(settings).items())
    return rows.groupBy(*cell_keys(settings.strata or ())).agg(*aggregates)


def collect_cells(rows: DataFrame, settings: Settings) -> pd.DataFrame:
    """Keys are trimmed here, where it is cheap, so two cells may come to share them."""
    cells: pd.DataFrame = aggregate_cells(rows, settings).limit(MOST_CELLS + 1).toPandas()
    if len(cells) > MOST_CELLS:
        raise _too_many_cells(cells, settings)
    for key in cell_keys(settings.strata or ())[1:]:
        codes, values = pd.factorize(cells[key])
        tidy = pd.Series([*(value.strip(SPACES) or None for value in values), None], dtype=object)
        cells[key] = tidy.to_numpy()[codes]
    return cells


def _too_many_cells(cells: pd.DataFrame, settings: Settings) -> InputError:
    strata = settings.strata or ()
    named = [("date", settings.date), ("model", settings.model)]
    named += [("failure_type", settings.failure_type), *(("strata", name) for name in strata)]
    n_values = [cells[key].nunique() for key in cell_keys(strata)]
    most = max(n_values)
    setting, name = named[n_values.index(most)]
    fixes = {
        "date": "Run over fewer days at a time, with `start` and `end`.",
        "strata": "Take it out of `strata`, group its values, or run over fewer days at a time.",
    }
    return InputError(
        f"The source has more than {MOST_CELLS:,} cells (day x model x failure type x strata), "
        f"which is the limit. The column {shown(name)} in `{setting}` has the most values, at "
        f"least {most:,}. {fixes.get(setting, 'Name a column with fewer values.')}"
    )
