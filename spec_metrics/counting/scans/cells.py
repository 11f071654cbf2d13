"""One scan that turns standard rows into cells on the driver."""

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.rows.outcomes import grade_ends
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.counting.scans.aggregates import TALLIES, cell_aggregates
from spec_metrics.counting.scans.clusters import by_cluster
from spec_metrics.engine.names import LOCAL, engine_of
from spec_metrics.errors import InputError, shown
from spec_metrics.settings.job import Settings
from spec_metrics.settings.outcome import SPACES
from spec_metrics.tables.cluster_counts import BUCKETS, MOST_CLUSTER_CELLS
from spec_metrics.tables.counts import MOST_CELLS
from spec_metrics.tables.sums import DOUBTED, DRAWN, WEIGHTS

_STATES = ("verdict", "label", "drawn_flagged", "doubt")


def collect_cells(rows: Rows) -> pd.DataFrame:
    """Two cells may share their keys. `failure_tags` and `cluster` split them further."""
    settings, tallied = rows.settings, rows.tallied
    if settings.cluster:
        aggregates = cell_aggregates(settings, tallied.columns)
        cells = _collected(by_cluster(tallied, aggregates, settings, trims=False), settings)
        # Trimming every row is slow, and seldom needed.
        names = settings.breakdown.series_keys
        if not cells[names].equals(tidy_keys(cells, settings)[names]):
            cells = _collected(by_cluster(tallied, aggregates, settings, trims=True), settings)
    else:
        cells = _collected(_by_cell(tallied, settings), settings)
    # The shape of the input may leave these with nothing to count.
    absent: dict[str, object] = dict.fromkeys([*(s.name for s in (*DRAWN, *DOUBTED)), *TALLIES], 0)
    if settings.audit_design.has_given_weights:
        absent |= {sum_.name: 0.0 for sum_ in WEIGHTS}
    absent |= {"tags": None} if settings.failure_tags else {}
    cells = cells.assign(**{name: zero for name, zero in absent.items() if name not in cells})
    return tidy_keys(cells, settings)


def _by_cell(tallied: DataFrame, settings: Settings) -> DataFrame:
    # A key that is always NULL still slows the scan by a fifth.
    keys = settings.breakdown.cell_keys if settings.date else settings.breakdown.series_keys
    if "tags" in tallied.columns:
        tallied, keys = tallied.withColumn("tags", F.to_json("tags")), [*keys, "tags"]
    names = tallied.columns
    if engine_of(tallied.sparkSession) == LOCAL and not {"n_duplicated", "weight"} & {*names}:
        # Sail pays more for each sum than for each key, so it first counts the rows that are alike.
        states = [n for n in _STATES if n in names] + (["has_bad_date"] if settings.date else [])
        totals = {"count": F.count(F.lit(1))} | grade_ends(names)
        alike = tallied.groupBy(*keys, *states).agg(*(t.alias(n) for n, t in totals.items()))
        tallied = alike.withColumns({"n_rows": F.col("count"), "n_labels": F.col("count")})
    aggregates = cell_aggregates(settings, tallied.columns)
    cells = tallied.groupBy(*keys).agg(*(sum_.alias(name) for name, sum_ in aggregates.items()))
    return cells if settings.date else cells.select(F.lit(None).cast("date").alias("day"), "*")


def _collected(grouped: DataFrame, settings: Settings) -> pd.DataFrame:
    most = MOST_CLUSTER_CELLS if settings.cluster else MOST_CELLS
    cells: pd.DataFrame = grouped.limit(most + 1).toPandas()
    if len(cells) > most:
        raise _too_many_cells(cells, settings)
    return cells


def tidy_keys(cells: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Keys are trimmed on the driver, where it is cheap. Empty text is missing."""
    keys = {}
    for key in settings.breakdown.series_keys:
        codes, values = pd.factorize(cells[key])
        tidy = pd.Series([*(value.strip(SPACES) or None for value in values), None], dtype=object)
        keys[key] = tidy.to_numpy()[codes]
    return cells.assign(**keys)


def _too_many_cells(cells: pd.DataFrame, settings: Settings) -> InputError:
    strata = settings.breakdown
    named = [("date", settings.date), ("model", settings.model)]
    named += [("failure_type", settings.failure_type), *(("strata", name) for name in strata)]
    n_values = [cells[key].nunique() for key in strata.cell_keys]
    most = max(n_values)
    setting, name = named[n_values.index(most)]
    fixes = {
        "date": "Run over fewer days at a time, with `start` and `end`.",
        "strata": "Take it out of `strata`, group its values, or run over fewer days at a time.",
    }
    what = f"{MOST_CELLS:,} cells (day x model x failure type x strata)"
    if settings.cluster:
        what = (
            f"{MOST_CLUSTER_CELLS:,} cells (day x model x failure type x strata, each split by "
            f"`cluster` into its labelled clusters and up to {BUCKETS} buckets)"
        )
    return InputError(
        f"The source has more than {what}, "
        f"which is the limit. The column {shown(name)} in `{setting}` has the most values, at "
        f"least {most:,}. {fixes.get(setting, 'Name a column with fewer values.')}"
    )
