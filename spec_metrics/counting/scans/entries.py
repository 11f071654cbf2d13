"""The scan that turns standard rows into the tally's entries."""

import operator
from functools import reduce
from itertools import product

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.outcomes import (
    GRADE_ENDS,
    doubt_of,
    grade_ends,
    has_bands,
    is_flagged,
    named,
    trimmed,
)
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.rows.repeats import is_audited
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.counting.rows.votes import HAS_OWN_VOTES, IS_COPY, VOTES
from spec_metrics.errors import InputError, counted, listed, shown
from spec_metrics.settings.job import Settings
from spec_metrics.settings.outcome import SPACES
from spec_metrics.tables.daily import (
    BAND_EDGES,
    BUCKETS,
    CLUSTER_KEY,
    IS_RERUN,
    MOST_CELLS,
    MOST_ENTRIES,
    NO_CLUSTER,
    OF_A_LABEL,
    OF_PIECES,
    PLAIN,
    QUEUE_WEIGHT,
    SCORE_BAND,
)
from spec_metrics.tally.counts import with_reviews
from spec_metrics.tally.scale import AWAITED, INVALID, MISSING, NO_DOUBT

LEAST_WEIGHT, GREATEST_WEIGHT = 1e-9, 1e12

# Counted on the way to the tallied rows, where the input's shape calls for them.
TALLIES = (
    *("n_matched", "n_duplicated", "n_conflicts", "n_ties", "n_undrawn", "n_on_other_day"),
    *("n_repeats", "n_unlabelled_repeats", "n_split", "n_verdict_ties", "n_shared", "n_unlike"),
    *("n_unweighable", "n_of_other_version"),
)
# What the checks of the input read. They are no part of the tally.
FOR_CHECKS = (*TALLIES, *GRADE_ENDS, "n_bad_dates", "n_bad_weights")

# Every key slows the scan, so the states of a row are packed into one, as digits to this base.
_BASE = 32
# Each digit, with its value where a row has none.
_DIGITS = {
    "verdict": MISSING,
    "label": MISSING,
    "drawn_on": MISSING,
    "doubt": NO_DOUBT,
    "has_bad_date": 0,
    SCORE_BAND: PLAIN[SCORE_BAND],
    IS_RERUN: 0,
    "drawn_as": INVALID,
}
# The keys that only labelled rows have.
OF_LABELS = (*OF_A_LABEL, QUEUE_WEIGHT, VOTES, IS_COPY, HAS_OWN_VOTES)


def packed_states(columns: list[str], is_dated: bool) -> Column:
    present = set(columns) - (set() if is_dated else {"has_bad_date"})
    digits = (
        f"coalesce(int({n}), {none})" if n in present else none for n, none in _DIGITS.items()
    )
    terms = [f"{digit} * {_BASE**place}L" for place, digit in enumerate(digits)]
    # The constant terms come first, so that they are added up once.
    return F.expr(" + ".join(sorted(terms)))


def with_states(found: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Unpacks `states` into columns. Rows without a label or a doubt count only as traffic."""
    packed = found.pop("states").to_numpy("int64")
    states = {name: packed // _BASE**place % _BASE for place, name in enumerate(_DIGITS)}
    found = found.assign(n_bad_dates=found["n_rows"] * states.pop("has_bad_date"), **states)
    if "n_labels" not in found:
        found["n_labels"] = found["n_rows"]
    is_asked = (found["label"] != MISSING) | (found["doubt"] != NO_DOUBT)
    drawn_on = found["drawn_on"].where(is_asked | bool(settings.drawing_rule), MISSING)
    found = found.assign(n_labels=found["n_labels"] * is_asked, drawn_on=drawn_on)
    return found.astype({IS_RERUN: bool})


def entry_sums(tallied: DataFrame) -> dict[str, Column]:
    """The tally's sums and those `FOR_CHECKS`. Without `n_labels`, each row stands for itself."""
    columns = tallied.columns
    sums = {name: F.sum(name) for name in TALLIES if name in columns} | grade_ends(columns)
    if "n_duplicated" in columns:
        sums |= {name: F.sum(name) for name in ("n_rows", "n_labels")}
    else:
        sums["n_rows"] = F.count(F.lit(1))
    if "weight" in columns:
        weight, size, is_labelled = F.col("weight"), F.col("n_labels"), F.col("label") < MISSING
        # Most rows have no label, and exact sums are slow.
        is_asked = is_audited(tallied)
        usable = is_asked & F.coalesce(weight.between(LEAST_WEIGHT, GREATEST_WEIGHT), F.lit(False))
        sums["n_bad_weights"] = F.sum(F.when(is_labelled & ~usable, size).otherwise(0))
        sums["weight"] = exact_sum(F.when(usable, weight * size))
        sums["weight_squared"] = exact_sum(F.when(usable, weight * weight * size))
    return sums


def exact_sum(value: Column) -> Column:
    """A sum of doubles depends on the order of the rows, and one of decimals does not."""
    fraction = value % 1
    parts = ((value - fraction).cast("decimal(38,0)"), fraction.cast("decimal(38,26)"))
    wholes, fractions = (F.sum(part).cast("double") for part in parts)
    return F.coalesce(wholes + fractions, F.lit(0.0))


# Running the scan, and bringing its entries to the driver.

_CELL = "day x judge x failure type x strata"


def collect_entries(rows: Rows) -> pd.DataFrame:
    """Two entries may share their keys. They also have the sums `FOR_CHECKS`."""
    settings, tallied = rows.settings, rows.tallied
    states = packed_states(tallied.columns, bool(settings.date)).alias("states")
    if settings.cluster:
        found = _collected(by_cluster(tallied, states, settings, trims=False), settings)
        # Trimming every row is slow, and seldom needed.
        names = settings.breakdown.series_keys
        if not found[names].equals(tidy_keys(found, settings)[names]):
            found = _collected(by_cluster(tallied, states, settings, trims=True), settings)
        found = with_pieces(found, settings)
    else:
        found = with_states(_collected(_by_cell(tallied, states, settings), settings), settings)
    found = with_reviews(found)
    # The shape of the input may leave these with nothing to count.
    absent: dict[str, object] = {**dict.fromkeys(TALLIES, 0), **PLAIN}
    absent |= {"weight": 0.0, "weight_squared": 0.0} if settings.weight_column else {}
    absent |= dict.fromkeys(settings.label_keys)
    found = found.assign(**{name: zero for name, zero in absent.items() if name not in found})
    return tidy_keys(found, settings)


def _by_cell(tallied: DataFrame, states: Column, settings: Settings) -> DataFrame:
    # A key that is always NULL still slows the scan by a fifth.
    keys = settings.breakdown.cell_keys if settings.date else settings.breakdown.series_keys
    keys += [key for key in OF_LABELS if key in tallied.columns]
    found = tallied.select("*", states).groupBy(*keys, "states").agg(*named(entry_sums(tallied)))
    return found if settings.date else found.select(F.lit(None).cast("date").alias("day"), "*")


def _collected(grouped: DataFrame, settings: Settings) -> pd.DataFrame:
    found: pd.DataFrame = grouped.limit(MOST_ENTRIES + 1).toPandas()
    if len(found) > MOST_CELLS:
        if len(found[settings.breakdown.cell_keys].drop_duplicates()) > MOST_CELLS:
            raise _too_many(found, f"{MOST_CELLS:,} cells ({_CELL})", settings)
        if len(found) > MOST_ENTRIES:
            split = f", and by `cluster` into its labelled clusters and up to {BUCKETS} buckets"
            label = "votes" if settings.annotator else "label"
            what = f"{_CELL}, each split by verdict and {label}{split * bool(settings.cluster)}"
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
    columns = [("date", settings.date), ("model", settings.model_column)]
    columns += [("failure_type", settings.failure_type), *(("strata", name) for name in strata)]
    n_values = [cells[key].nunique() for key in strata.cell_keys]
    most = max(n_values)
    setting, name = columns[n_values.index(most)]
    fixes = {
        "date": "Run over fewer days at a time, with `start` and `end`.",
        "strata": "Take it out of `strata`, group its values, or run over fewer days at a time.",
    }
    return InputError(
        f"The source has more than {what}, "
        f"which is the limit. The column {shown(name)} in `{setting}` has the most values, at "
        f"least {most:,}. {fixes.get(setting, 'Name a column with fewer values.')}"
    )


# The scans for rows that come in clusters. Only labelled clusters reach the driver.

_UNSPLIT = {IS_RERUN: False, SCORE_BAND: len(BAND_EDGES), "drawn_as": INVALID}


def by_cluster(tallied: DataFrame, states: Column, settings: Settings, trims: bool) -> DataFrame:
    """Counts each cell's traffic by labelled cluster, and the other clusters' by bucket.

    Rows that have `states` hold the labels, apart from the traffic. A piece's squares cannot be
    added up afterwards, so names with outer spaces need `trims`.
    """
    strata, number, label = settings.breakdown, F.col(CLUSTER_KEY), F.col("label")
    is_asked = (label != MISSING) | doubt_of(tallied).isNotNull()
    is_seen = (label < MISSING) | (doubt_of(tallied) != AWAITED)
    # A row with a label counts twice, so that each piece of traffic stays in one group.
    copies = F.when(is_asked, F.expr("array(false, true)")).otherwise(F.expr("array(false)"))
    of_labels = [*(key for key in OF_LABELS if key in tallied.columns), "states"]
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
    pieces = tallied.select("*", states).withColumn("is_label", F.explode(copies))
    found = pieces.groupBy("day", *keys, *reruns, CLUSTER_KEY).agg(*named(sums))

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
    return buckets.agg(*named(totals))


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
    """Counts the distinct values of one id column."""
    value = source.ids()[id_keys(source.settings.id)[source.settings.id.index(name)]]
    return source.frame.select(value).distinct().count()
