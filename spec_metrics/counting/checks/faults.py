"""What the cells say about an input's values: refusals, and warnings of what was left out."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import Window as SparkWindow
from pyspark.sql import functions as F

from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.outcomes import trimmed
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.rows.repeats import has_id
from spec_metrics.counting.rows.schema import reach_into_json, sql_name
from spec_metrics.counting.rows.standard import Rows, verdict_rows
from spec_metrics.counting.rows.votes import of_experts
from spec_metrics.counting.scans.entries import GREATEST_WEIGHT, LEAST_WEIGHT
from spec_metrics.errors import InputError, SettingsError, counted, listed, shown
from spec_metrics.formatting import percent
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.settings.outcome import Outcome, is_numeric
from spec_metrics.tables.daily import CONFUSION
from spec_metrics.tally.scale import INVALID, MISSING

# Standard errors.
_MOST_ERRORS = 4


def no_rows(settings: Settings, window: Window) -> InputError:
    limits = [f" for {window}"] if not window.is_everything else []
    limits += [" from `query`"] if settings.query else []
    limits += [f" that pass `where`, {shown(settings.where, 200)}"] if settings.where else []
    limits += [f" with a date in {shown(settings.date)}"] if settings.date else []
    return InputError(
        f"The source has no rows{''.join(limits)}. Check `source` and any filter. "
        "Nothing was changed."
    )


def check_dates(cells: pd.DataFrame, rows: Rows) -> list[str]:
    settings = rows.settings
    n_bad, n_rows = cells["n_bad_dates"].sum(), cells["n_rows"].sum()
    if n_bad > settings.max_invalid * n_rows:
        is_bad = F.col("day").isNull() & (trimmed(F.col("raw_date")) != "")
        raise InputError(
            f"`date`: in the {rows.role}'s {shown(settings.date)}, "
            f"{_too_many(n_bad, n_rows, 'date', settings)}: "
            f"{commonest(rows.each, is_bad, 'raw_date')}. Write them as YYYY-MM-DD, and a "
            "time's zone as an offset, such as -06:00."
        )
    n_undated = cells["n_rows"][cells["day"].isna()].sum()
    left_out = f"Left out: {counted(n_undated, 'row')} of the {rows.role} with no readable date"
    return [f"{left_out} in {shown(settings.date)}."] if n_undated else []


def check_verdicts(cells: pd.DataFrame, rows: Rows) -> list[str]:
    settings = rows.settings
    _refuse_unruled("prediction", settings.prediction, "model", cells["model"])
    if not (n_invalid := cells["n_invalid"].sum()):
        return []
    counts = cells[["n_rows", "n_no_verdict", "n_invalid"]].groupby(cells["model"].fillna("")).sum()
    n_verdicts = counts["n_rows"] - counts["n_no_verdict"] + counts["n_invalid"]
    shares = counts["n_invalid"] / n_verdicts
    if shares.max() > settings.max_invalid:
        model = shares.idxmax()
        is_worst = trimmed(F.coalesce("model", F.lit(""))) == model
        invalid = rows.each.filter(is_worst & (F.col("verdict") == INVALID))
        found = _too_many(counts["n_invalid"][model], n_verdicts[model], "verdict", settings)
        raise InputError(
            f"`prediction`: in the {rows.role}, for the judge {shown(model)}, {found}: "
            + _how_to_read(invalid, "raw_verdict", rows.role, "prediction", settings.prediction)
        )
    return [_unrecognised("no verdict", n_invalid, rows.role, settings.prediction)]


def check_labels(cells: pd.DataFrame, rows: Rows) -> list[str]:
    settings = rows.settings
    _refuse_unruled("label", settings.label, "failure type", cells["failure_type"])
    if table := rows.label_table:
        n_invalid, n_all = table.tallies["n_invalid"], table.tallies["n_rows"]
        return _check_invalid_labels(n_invalid, n_all, "audit", table.rows, settings)
    n_invalid = cells["n_invalid_labels"].sum()
    n_all = n_invalid + cells["n_labelled"].sum() + cells["n_duplicated"].sum()
    return _check_invalid_labels(n_invalid, n_all, rows.role, rows.each, settings)


def check_experts(labels: Reader) -> list[str]:
    """Refuses an expert who has no label. All days count, so a night without checks goes on."""
    settings = labels.settings
    rows = labels.select(None, [labels.voter()], labels.labels()).filter(F.col("label") != MISSING)
    seen = rows.filter(of_experts(F.col("voter"), settings)).select(F.lower("voter")).distinct()
    found = {name for (name,) in seen.collect()}
    if absent := [name for name in settings.experts if name.lower() not in found]:
        raise SettingsError(
            f"`annotator.experts` has {listed(absent)}, who gave no label. The annotators are "
            f"{commonest(rows, F.col('voter').isNotNull(), 'voter') or 'all unnamed'}. Correct the "
            "name, or leave it out until its labels are there."
        )
    return []


def check_weights(cells: pd.DataFrame, rows: Rows) -> list[str]:
    """`cells` have the traffic too, also where `rows` are a reference set's."""
    if "n_bad_weights" not in cells:
        return []
    name = shown(rows.settings.weight)
    if n_bad := cells["n_bad_weights"].sum():
        raise InputError(
            f"`weight`: {name} is zero, negative, missing, not a number, or outside "
            f"{LEAST_WEIGHT:g} to {GREATEST_WEIGHT:g} on {counted(n_bad, 'labelled row')}. "
            "Give each labelled row 1 / its chance of being labelled."
        )
    n_labels, total, squares = (
        sum(cells[cell + end].sum() for cell in CONFUSION)
        for end in ("", "_weight", "_weight_squared")
    )
    if not squares <= total < n_labels:  # Then some weight is over 1, or all are 1.
        return []
    weight, size = F.col("weight"), F.col("n_labels")
    least, most, inverses = rows.labelled.agg(
        F.min(weight), F.max(weight), F.sum(size / weight)
    ).collect()[0]
    if least == most or most > 1:
        return []
    # Weights that were only scaled give the traffic's flag rate. Chances do not, or else their
    # inverses add up to the traffic.
    n_judged = (cells["n_flagged"] + cells["n_passed"]).sum()
    rate = cells["n_flagged"].sum() / max(n_judged, 1)
    off = (cells["tp_weight"] + cells["fp_weight"]).sum() - rate * total
    found = f"The weights in {name} are all 1 or less"
    # Half of a draw may still be out, but weights scaled to a greatest of 1 also fall short.
    least_share = 0.8 if most == 1 else 0.5
    add_up = least_share < inverses / max(n_judged, 1) < 1.5 and round(total, 3) != 1
    if add_up or off**2 > _MOST_ERRORS**2 * rate * (1 - rate) * squares:
        query = setting_for("audit" if rows.label_table else rows.role, "query")
        raise InputError(
            f"{found}, and fit the traffic only as chances of being labelled. Give 1 / the chance, "
            f"as with `{query}: SELECT *, 1 / {sql_name(rows.settings.weight)} AS inverse FROM "
            "input` and `weight: inverse`."
        )
    return [f"{found}. If they are chances of being labelled, give 1 / the chance."]


def _check_invalid_labels(
    n_invalid: int, n_all: int, role: str, each: DataFrame, settings: Settings
) -> list[str]:
    if n_invalid > settings.max_invalid * n_all:
        invalid = each.filter(F.col("label") == INVALID)
        raise InputError(
            f"`label`: in the {role}, {_too_many(n_invalid, n_all, 'label', settings)}: "
            + _how_to_read(invalid, "raw_label", role, "label", settings.label)
        )
    return [_unrecognised("unlabelled", n_invalid, role, settings.label)] if n_invalid else []


def _unrecognised(fate: str, number: int, role: str, outcome: Outcome) -> str:
    return (
        f"Counted as {fate}: {counted(number, 'unrecognised value')} in the {role}'s "
        f"{listed(outcome.names, 3)}. `spec-metrics check` lists them."
    )


def _too_many(n_invalid: int, n_all: int, noun: str, settings: Settings) -> str:
    return (
        f"{n_invalid:,} of {counted(n_all, noun)} ({percent(n_invalid / n_all)}) cannot be read, "
        f"which is more than `max_invalid`, {settings.max_invalid:g}"
    )


def _how_to_read(invalid: DataFrame, raw: str, role: str, key: str, outcome: Outcome) -> str:
    """Some of the values, and the fix."""
    examples = commonest(invalid, F.lit(True), raw)
    words = frozenset(word for word, state in outcome.states.items() if state < MISSING)
    nested = invalid.select(raw).filter(F.col(raw).rlike(r"^\s*[\[{`]") & (F.length(raw) < 20_000))
    for (value,) in nested.orderBy(raw).limit(5).collect() if outcome.column else ():
        name = outcome.names[0]
        column = sql_name(*name.split("."))
        if reach := reach_into_json(column, value, words):
            return f"{examples}. They are JSON. {reach.advice(role, key, name, is_taken=True)}"
    fix = "`positive_when` needs numbers, such as 0.5: correct them"
    if outcome.scale:
        fix = f"`{key}.scale` has {listed(outcome.scale, 20)}. Add them there"
        if is_numeric(outcome.scale):
            query = (
                f"SELECT *, round({sql_name(*outcome.names[0].split('.'))}) AS rounded FROM input"
            )
            fix += f", round finer numbers with `{setting_for(role, 'query')}: {query}` and "
            fix += "`column: rounded`"
    elif not outcome.positive_when:
        fix = f"List them under `{key}.positive` or `{key}.negative`, or as classes under "
        fix += f"`{key}.scale`, "
        fix += f"read scores with `{key}.positive_when`"
    fix += f", list those that mean no answer under `{key}.missing`, or raise `max_invalid`"
    return f"{examples}. {fix}."


def _refuse_unruled(key: str, outcome: Outcome, noun: str, names: pd.Series) -> None:
    rules = outcome.positive_when
    if isinstance(rules, dict) and not outcome.columns and (unruled := set(names) - set(rules)):
        raise SettingsError(
            f"`{key}.positive_when` has rules for {listed(rules)}, but none for the {noun} "
            f"{listed(sorted(unruled, key=str))}. Add one, or leave it out with `where`."
        )


# The values that messages and `check` quote from an input. Each call scans its rows again.

_MOST_VALUES = 5
_MOST_QUOTED = 10
_MOST_ITEMS = 3


class Repeats(NamedTuple):
    n_rows: int
    n_repeats: int
    n_without_id: int
    examples: str


def commonest(rows: DataFrame, condition: Column, raw: str) -> str:
    value = F.substring(raw, 1, 200).alias("value")
    tallies = rows.filter(condition).groupBy(value).count()
    top = tallies.orderBy(F.desc("count"), "value").limit(_MOST_QUOTED + 1).collect()
    examples = [f"{shown(text)} ({count:,})" for text, count in top[:_MOST_QUOTED]]
    return ", ".join(examples) + (" and others" if len(top) > _MOST_QUOTED else "")


def some_items(rows: DataFrame, keys: Sequence[str]) -> str:
    """The first few values of `keys`, the parts of each joined by slashes."""
    items = rows.select(*keys).orderBy(*map(F.asc_nulls_last, keys)).limit(100).collect()
    distinct = dict.fromkeys(" / ".join(shown(part, 100) for part in item) for item in items)
    return ", ".join(list(distinct)[:_MOST_ITEMS])


def values_read(reader: Reader, setting: str, window: Window | None) -> pd.DataFrame:
    """Returns the rows and the commonest values of each state, in each column of an outcome.

    Scores that were read are given as their range, in `least` and `greatest`.
    """
    outcome = getattr(reader.settings, setting)
    key = "verdict" if setting == "prediction" else "label"
    read = reader.verdicts(if_unnamed=" ") if key == "verdict" else reader.labels()
    parts = [
        {"column": F.lit(name), "state": part[key], "raw": F.substring(part[f"raw_{key}"], 1, 200)}
        for name, part in zip(outcome.names, read, strict=True)
    ]
    is_score = (F.col("state") < MISSING) & F.lit(outcome.is_scored)
    number = F.when(is_score, F.expr("try_cast(raw AS double)"))
    tallies = (
        reader.select(window, parts)
        .groupBy("column", "state", F.when(~is_score, F.col("raw")).alias("value"))
        .agg(
            F.count(F.lit(1)).alias("n"),
            F.min(number).alias("least"),
            F.max(number).alias("greatest"),
        )
    )
    state = SparkWindow.partitionBy("column", "state")
    ranked = tallies.withColumns(
        {
            "n_state": F.sum("n").over(state),
            "rank": F.row_number().over(state.orderBy(F.desc("n"), "value")),
        }
    )
    return ranked.filter(F.col("rank") <= _MOST_VALUES).orderBy("state", "rank").toPandas()


def values_by(frame: DataFrame, key: str, column: str) -> dict[str, list[str]]:
    """The commonest values of `key`, each with the commonest of `column` beside it."""
    tallies = frame.select(key, F.substring(column, 1, 100).alias(column)).dropna()
    tallies = tallies.groupBy(key, column).count()
    order = (F.desc("count"), key, column)
    rank = F.row_number().over(SparkWindow.partitionBy(key).orderBy(*order))
    ranked = tallies.withColumn("rank", rank).filter(F.col("rank") <= _MOST_VALUES)
    found: dict[str, list[str]] = {}
    for name, value, *_ in ranked.orderBy("rank", *order).limit(_MOST_VALUES**2).collect():
        found.setdefault(name, []).append(value)
    return found


def repeated_verdicts(source: Reader, window: Window) -> Repeats:
    """Rows that share their id, judge and failure type. It shuffles all the traffic."""
    settings = source.settings
    ids = id_keys(settings.id)
    # Where the types come from the labels, one verdict serves them all.
    rows = verdict_rows(source, window, types=[""])
    items = rows.groupBy(*ids, "model", "failure_type").count()
    known, size = has_id(settings), F.col("count")
    sums = (size, F.when(known, size - 1), F.when(~known, size))
    totals = [total or 0 for total in items.agg(*map(F.sum, sums)).collect()[0]]
    examples = some_items(items.filter(known & (size > 1)), ids) if totals[1] else ""
    return Repeats(totals[0], totals[1], totals[2], examples)
