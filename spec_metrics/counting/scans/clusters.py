"""The scans for rows that come in clusters. Only labelled clusters reach the driver."""

import operator
from functools import reduce
from itertools import product

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.rows.bands import has_bands
from spec_metrics.counting.rows.ids import id_keys
from spec_metrics.counting.rows.outcomes import GRADE_ENDS, is_flagged, trimmed
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.scans.aggregates import FOR_CHECKS, OF_LABELS, entry_sums, with_states
from spec_metrics.errors import counted, listed
from spec_metrics.settings.job import Settings
from spec_metrics.tables.tally import (
    BAND_EDGES,
    BUCKETS,
    CLUSTER_KEY,
    IS_RERUN,
    NO_CLUSTER,
    OF_PIECES,
    SCORE_BAND,
)
from spec_metrics.tally.scale import AWAITED, INVALID, MISSING, NO_DOUBT

_UNSPLIT = {IS_RERUN: False, SCORE_BAND: len(BAND_EDGES), "drawn_as": INVALID}


def by_cluster(tallied: DataFrame, settings: Settings, trims: bool) -> DataFrame:
    """In each cell, the traffic of each labelled cluster, and that of the others of each bucket.

    Rows that have `states` hold the labels, apart from the traffic. A piece's squares cannot be
    added up afterwards, so names with outer spaces need `trims`.
    """
    strata, number, label = settings.breakdown, F.col(CLUSTER_KEY), F.col("label")
    is_asked, is_seen = label != MISSING, label < MISSING
    if "doubt" in tallied.columns:
        is_asked |= F.col("doubt").isNotNull()
        is_seen |= F.col("doubt") != AWAITED
    # A row with a label counts twice, so that each piece of traffic stays in one group.
    copies = F.when(is_asked, F.expr("array(false, true)")).otherwise(F.expr("array(false)"))
    of_labels = [key for key in (*OF_LABELS, "states") if key in tallied.columns]
    keys = [F.when(F.col("is_label"), F.col(key)).alias(key) for key in of_labels]
    keys += [
        F.coalesce(trimmed(F.col(key)), F.lit("")).alias(key) if trims else F.col(key)
        for key in strata.series_keys
    ]
    sums, size = entry_sums(tallied), F.col("n_rows")
    kinds = _kinds(settings)
    for name, kind in kinds.items():
        is_kind = reduce(operator.and_, (F.col(key) == state for key, state in kind.items()))
        sums[name] = F.sum(F.when(is_kind, size).otherwise(0))
    reruns = [IS_RERUN] if IS_RERUN in tallied.columns else []
    sums["n_bad_dates"] = F.sum(F.when(F.col("has_bad_date"), size).otherwise(0))
    sums["has_label"] = F.count(F.when(is_seen, 1))
    pieces = tallied.withColumn("is_label", F.explode(copies)).groupBy(
        "day", *keys, *reruns, CLUSTER_KEY
    )
    found = pieces.agg(*(sum_.alias(name) for name, sum_ in sums.items()))

    scale, none = settings.method.scale, F.lit(0)
    classes = {name: min(kind["verdict"], scale.none) for name, kind in kinds.items()}
    flagged, passed = (
        sum((F.col(name) for name, own in classes.items() if own in scale.places_of(value)), none)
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
    buckets = found.groupBy(*strata.cell_keys, *of_labels, *reruns, *keys)
    return buckets.agg(*(total.alias(name) for name, total in totals.items()))


def with_pieces(found: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The entries for the rows of `by_cluster`.

    A row without `states` is traffic, and has a count for each kind. `place` says which of the
    cell's buckets it lies in, and that bucket is named after its lowest cluster.
    """
    cell, by_state = settings.breakdown.cell_keys, _kinds(settings)
    found = found.rename(columns={"labelled": CLUSTER_KEY})
    buckets = found.groupby([*cell, "place"], dropna=False)["bucket"]
    found["bucket"] = buckets.transform("min").clip(lower=NO_CLUSTER)
    pieces = found.groupby([*cell, CLUSTER_KEY], dropna=False)["is_beside_flags"]
    found["is_beside_flags"] |= pieces.transform("any") & (found[CLUSTER_KEY] != NO_CLUSTER)
    is_label, found = found["states"].notna(), found.drop(columns="place")
    # Sums of the traffic that are not by verdict.
    once = [n for n in (*FOR_CHECKS, *(column.name for column in OF_PIECES)) if n in found]

    labels = with_states(found[is_label].drop(columns=[*by_state, *once]), settings)
    frames = [labels.drop(columns="n_bad_dates").assign(n_rows=0)]
    traffic = found[~is_label].drop(columns=["states", "weight", "weight_squared"], errors="ignore")
    traffic = traffic.assign(label=MISSING, drawn_on=MISSING, doubt=NO_DOUBT, n_labels=0)
    traffic = traffic.assign(**{k: x for k, x in _UNSPLIT.items() if k not in traffic})
    for place, (name, state) in enumerate(by_state.items()):
        own = traffic.assign(**state, n_rows=traffic[name]).drop(columns=list(by_state))
        if place:
            frames.append(own[own["n_rows"] > 0].drop(columns=once))
        else:  # The first kind's entries hold them.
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


def _kinds(settings: Settings) -> dict[str, dict[str, int]]:
    """The states that split a piece's traffic, under the name of each kind's count."""
    verdicts = [*range(len(settings.method.scale)), MISSING, INVALID]
    states = {"verdict": verdicts}
    if settings.drawing_rule:
        states["drawn_on"] = verdicts
    if has_bands(settings):
        states[SCORE_BAND] = [*range(len(BAND_EDGES) + 1)]
    kinds = (dict(zip(states, own, strict=True)) for own in product(*states.values()))
    return {f"n_{place}": kind for place, kind in enumerate(kinds)}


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
    scale = labels.settings.label.classes
    fails = is_flagged(F.col("label"), scale)
    if not any(scale.flags):
        fails = F.col("label").isin(_half_of(rows, bool(scale.values)))
    each = items.agg(F.max(fails.cast("int")).alias("label")).select(
        series.alias("series"), "label", F.posexplode(values).alias("place", "value")
    )
    bunches = each.groupBy("series", "place", "value").agg(
        F.count(F.lit(1)).alias("n"), F.sum("label").alias("n_failures")
    )
    found: pd.DataFrame = bunches.groupBy("series", "place", "n", "n_failures").count().toPandas()
    return found


def _half_of(rows: DataFrame, are_ordered: bool) -> list[int]:
    """The first classes, or the commonest, that together have nearest to half of the labels."""
    found: pd.DataFrame = rows.groupBy("label").count().toPandas()
    counts = found.set_index("label")["count"].sort_index()
    counts = counts if are_ordered else counts.sort_values(ascending=False, kind="stable")
    gaps = (counts.cumsum() - counts.sum() / 2).abs().tolist()
    return [*map(int, counts.index[: gaps.index(min(gaps)) + 1])] if gaps else [MISSING]


def n_values_of(source: Reader, name: str) -> int:
    """Of one id column."""
    value = source.ids()[id_keys(source.settings.id)[source.settings.id.index(name)]]
    return source.frame.select(value).distinct().count()
