"""One scan that turns standard rows into the tally's entries, on the driver."""

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.rows.standard import Rows
from spec_metrics.counting.scans.aggregates import (
    OF_LABELS,
    TALLIES,
    entry_sums,
    packed_states,
    with_states,
)
from spec_metrics.counting.scans.clusters import by_cluster, with_pieces
from spec_metrics.errors import InputError, shown
from spec_metrics.settings.job import Settings
from spec_metrics.settings.outcome import SPACES
from spec_metrics.tables.counts import MOST_CELLS
from spec_metrics.tables.tally import BALLOTS, BUCKETS, MOST_ENTRIES, PLAIN
from spec_metrics.tally.counts import with_reviews

_CELL = "day x model x failure type x strata"


def collect_entries(rows: Rows) -> pd.DataFrame:
    """Two entries may share their keys. They also have the sums `FOR_CHECKS`."""
    settings, tallied = rows.settings, rows.tallied
    tallied = tallied.withColumn("states", packed_states(tallied.columns, bool(settings.date)))
    if "tags" in tallied.columns:
        tallied = tallied.withColumn("tags", F.to_json("tags"))
    if settings.cluster:
        found = _collected(by_cluster(tallied, settings, trims=False), settings)
        # Trimming every row is slow, and seldom needed.
        names = settings.breakdown.series_keys
        if not found[names].equals(tidy_keys(found, settings)[names]):
            found = _collected(by_cluster(tallied, settings, trims=True), settings)
        found = with_pieces(found, settings)
    else:
        found = with_states(_collected(_by_cell(tallied, settings), settings), settings)
    found = with_reviews(found)
    # The shape of the input may leave these with nothing to count.
    absent: dict[str, object] = {**dict.fromkeys(TALLIES, 0), **PLAIN}
    absent |= {"weight": 0.0, "weight_squared": 0.0} if settings.weight_column else {}
    absent |= {"tags": None} if settings.failure_tags else {}
    absent |= {BALLOTS: None} if settings.label.scale else {}
    found = found.assign(**{name: zero for name, zero in absent.items() if name not in found})
    return tidy_keys(found, settings)


def _by_cell(tallied: DataFrame, settings: Settings) -> DataFrame:
    # A key that is always NULL still slows the scan by a fifth.
    keys = settings.breakdown.cell_keys if settings.date else settings.breakdown.series_keys
    keys += [key for key in (*OF_LABELS, "states") if key in tallied.columns]
    sums = entry_sums(tallied)
    found = tallied.groupBy(*keys).agg(*(sum_.alias(name) for name, sum_ in sums.items()))
    return found if settings.date else found.select(F.lit(None).cast("date").alias("day"), "*")


def _collected(grouped: DataFrame, settings: Settings) -> pd.DataFrame:
    found: pd.DataFrame = grouped.limit(MOST_ENTRIES + 1).toPandas()
    if len(found) > MOST_CELLS:
        if len(found[settings.breakdown.cell_keys].drop_duplicates()) > MOST_CELLS:
            raise _too_many(found, f"{MOST_CELLS:,} cells ({_CELL})", settings)
        if len(found) > MOST_ENTRIES:
            split = f", and by `cluster` into its labelled clusters and up to {BUCKETS} buckets"
            what = f"{_CELL}, each split by verdict and label{split * bool(settings.cluster)}"
            raise _too_many(found, f"{MOST_ENTRIES:,} entries ({what})", settings)
    return found


def tidy_keys(cells: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Keys are trimmed on the driver, where it is cheap. Empty text is missing."""
    keys = {}
    for key in settings.breakdown.series_keys:
        codes, values = pd.factorize(cells[key])
        tidy = pd.Series([*(value.strip(SPACES) or None for value in values), None], dtype=object)
        keys[key] = tidy.to_numpy()[codes]
    return cells.assign(**keys)


def _too_many(cells: pd.DataFrame, what: str, settings: Settings) -> InputError:
    strata = settings.breakdown
    named = [("date", settings.date), ("model", settings.model_column)]
    named += [("failure_type", settings.failure_type), *(("strata", name) for name in strata)]
    n_values = [cells[key].nunique() for key in strata.cell_keys]
    most = max(n_values)
    setting, name = named[n_values.index(most)]
    fixes = {
        "date": "Run over fewer days at a time, with `start` and `end`.",
        "strata": "Take it out of `strata`, group its values, or run over fewer days at a time.",
    }
    return InputError(
        f"The source has more than {what}, "
        f"which is the limit. The column {shown(name)} in `{setting}` has the most values, at "
        f"least {most:,}. {fixes.get(setting, 'Name a column with fewer values.')}"
    )
