"""The scans for rows that come in clusters. Only labelled clusters reach the driver."""

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.rows.ids import id_keys
from spec_metrics.counting.rows.outcomes import GRADE_ENDS, trimmed
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.scans.aggregates import FOR_CHECKS, entry_sums, with_states
from spec_metrics.errors import counted, listed
from spec_metrics.settings.job import Settings
from spec_metrics.tables.tally import BUCKETS, CLUSTER_KEY, NO_CLUSTER, OF_PIECES
from spec_metrics.tally.scale import INVALID, MISSING, NO_DOUBT


def by_cluster(tallied: DataFrame, settings: Settings, trims: bool) -> DataFrame:
    """In each cell, the traffic of each labelled cluster, and that of the others of each bucket.

    Rows that have `states` hold the labels, apart from the traffic. A piece's squares cannot be
    added up afterwards, so names with outer spaces need `trims`.
    """
    strata, number, label = settings.breakdown, F.col(CLUSTER_KEY), F.col("label")
    is_asked = label != MISSING
    if "doubt" in tallied.columns:
        is_asked |= F.col("doubt").isNotNull()
    # A row with a label counts twice, so that each piece of traffic stays in one group.
    copies = F.when(is_asked, F.expr("array(false, true)")).otherwise(F.expr("array(false)"))
    of_labels = [key for key in ("tags", "states") if key in tallied.columns]
    keys = [F.when(F.col("is_label"), F.col(key)).alias(key) for key in of_labels]
    keys += [
        F.coalesce(trimmed(F.col(key)), F.lit("")).alias(key) if trims else F.col(key)
        for key in strata.series_keys
    ]
    sums, size = entry_sums(tallied), F.col("n_rows")
    for state in _verdict_states(settings):
        sums[f"n_{state}"] = F.sum(F.when(F.col("verdict") == state, size).otherwise(0))
    sums["n_bad_dates"] = F.sum(F.when(F.col("has_bad_date"), size).otherwise(0))
    sums["has_label"] = F.count(F.when(label < MISSING, 1))
    pieces = tallied.withColumn("is_label", F.explode(copies)).groupBy("day", *keys, CLUSTER_KEY)
    found = pieces.agg(*(sum_.alias(name) for name, sum_ in sums.items()))

    scale, none = settings.method.scale, F.lit(0)
    classes = {state: scale.read(np.array(state)) for state in _verdict_states(settings)}
    flagged, passed = (
        sum((F.col(f"n_{s}") for s, own in classes.items() if own in scale.places_of(value)), none)
        for value in (1, 0)
    )
    squares = _of_piece(flagged, passed, number >= 0)
    keys = [
        F.when(F.col("has_label") > 0, number).otherwise(NO_CLUSTER).alias("labelled"),
        F.when(number >= 0, number % BUCKETS).otherwise(NO_CLUSTER).alias("place"),
        ((flagged > 0) & (number >= 0)).alias("is_beside_flags"),
    ]
    # Only a labelled piece has weights that are kept, so their order cannot matter here.
    totals = {name: GRADE_ENDS.get(name, F.sum)(name) for name in sums if name != "has_label"}
    totals |= {name: F.sum(square) for name, square in squares.items()} | {"bucket": F.min(number)}
    buckets = found.groupBy(*strata.cell_keys, *of_labels, *keys)
    return buckets.agg(*(total.alias(name) for name, total in totals.items()))


def with_pieces(found: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The entries for the rows of `by_cluster`.

    A row without `states` is traffic, and has a count for each verdict. `place` says which of the
    cell's buckets it lies in, and that bucket is named after its lowest cluster.
    """
    cell, by_state = settings.breakdown.cell_keys, {f"n_{s}": s for s in _verdict_states(settings)}
    found = found.rename(columns={"labelled": CLUSTER_KEY})
    buckets = found.groupby([*cell, "place"], dropna=False)["bucket"]
    found["bucket"] = buckets.transform("min").clip(lower=NO_CLUSTER)
    pieces = found.groupby([*cell, CLUSTER_KEY], dropna=False)["is_beside_flags"]
    found["is_beside_flags"] |= pieces.transform("any") & (found[CLUSTER_KEY] != NO_CLUSTER)
    is_label, found = found["states"].notna(), found.drop(columns="place")
    # Sums of the traffic that are not by verdict.
    once = [n for n in (*FOR_CHECKS, *(column.name for column in OF_PIECES)) if n in found]

    labels = with_states(found[is_label].drop(columns=[*by_state, *once]))
    frames = [labels.drop(columns="n_bad_dates").assign(n_rows=0)]
    traffic = found[~is_label].drop(columns=["states", "weight", "weight_squared"], errors="ignore")
    traffic = traffic.assign(label=MISSING, drawn_on=MISSING, doubt=NO_DOUBT, n_labels=0)
    for place, (name, state) in enumerate(by_state.items()):
        own = traffic.assign(verdict=state, n_rows=traffic[name]).drop(columns=list(by_state))
        if place:
            frames.append(own[own["n_rows"] > 0].drop(columns=once))
        else:  # The first verdict's entries hold them.
            frames.append(own.assign(n_buckets=~own.duplicated([*cell, "bucket"]) * 1))
    entries = pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)
    counts = [name for name in (*once, "n_buckets") if name not in GRADE_ENDS]
    entries = entries.fillna(dict.fromkeys([*counts, "weight", "weight_squared"], 0))
    return entries.astype(dict.fromkeys(counts, "int64"))


def lacking_clusters(entries: pd.DataFrame, role: str, settings: Settings) -> list[str]:
    """A warning of the rows that have no cluster."""
    if not settings.cluster or not (n_rows := entries["n_rows"][entries["bucket"] < 0].sum()):
        return []
    return [
        f"`cluster` is {listed(settings.cluster)}, which has no value on {counted(n_rows, 'row')} "
        f"of the {role}. Each is taken as a cluster of its own; if they belong together, the "
        "intervals are too narrow."
    ]


def _verdict_states(settings: Settings) -> list[int]:
    return [*range(len(settings.method.scale)), MISSING, INVALID]


def _of_piece(flagged: Column, passed: Column, is_one_cluster: Column) -> dict[str, Column]:
    """Rows that have no cluster are each a piece."""
    one, none = F.lit(1), F.lit(0)
    cases = {
        "flagged_squared": (flagged * flagged, flagged),
        "passed_squared": (passed * passed, passed),
        "flagged_by_passed": (flagged * passed, none),
        "n_pieces_flagged": (F.least(flagged, one), flagged),
        "n_pieces_passed": (F.least(passed, one), passed),
    }
    return {name: F.when(is_one_cluster, x).otherwise(y) for name, (x, y) in cases.items()}


def collect_bunches(labels: Reader, columns: list[str], apart: list[str]) -> pd.DataFrame:
    """How the labelled items of all days bunch by each of the id `columns`.

    A row says that `count` values of the column at `place` have `n` items each, of which
    `n_failures` fail. Each `series` is one failure type, and one value of the id columns `apart`.
    """
    ids = dict(zip(labels.settings.id, id_keys(labels.settings.id), strict=True))
    rows = labels.select(None, [labels.ids()], labels.labels()).filter(F.col("label") < MISSING)
    items = rows.dropna(subset=list(ids.values())).groupBy(*ids.values(), "failure_type")
    series = F.concat_ws("\n", "failure_type", *(F.col(ids[n]).cast("string") for n in apart))
    values = F.array(*(F.col(ids[name]).cast("string") for name in columns))
    each = items.agg(F.max("label").alias("label")).select(
        series.alias("series"), "label", F.posexplode(values).alias("place", "value")
    )
    bunches = each.groupBy("series", "place", "value").agg(
        F.count(F.lit(1)).alias("n"), F.sum("label").alias("n_failures")
    )
    found: pd.DataFrame = bunches.groupBy("series", "place", "n", "n_failures").count().toPandas()
    return found


def n_values_of(source: Reader, name: str) -> int:
    """Of one id column."""
    value = source.ids()[id_keys(source.settings.id)[source.settings.id.index(name)]]
    return source.frame.select(value).distinct().count()
