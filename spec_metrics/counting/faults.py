"""What the cells say about the input: refusals, and warnings of what was left out."""

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.counting.aggregates import GREATEST_WEIGHT, LEAST_WEIGHT, has_bad_date
from spec_metrics.counting.outcomes import INVALID, trimmed
from spec_metrics.errors import InputError, SettingsError, counted, listed, shown
from spec_metrics.settings.job import Settings
from spec_metrics.settings.outcome import Outcome
from spec_metrics.settings.window import Window
from spec_metrics.tables.counts import CONFUSION

_MOST_EXAMPLES = 10


def refuse_faults(
    cells: pd.DataFrame, rows: DataFrame, settings: Settings, window: Window, may_be_empty: bool
) -> None:
    """Scans `rows` again only to show the values behind a refusal."""
    if settings.date:
        _refuse_bad_dates(cells, rows, settings)
        cells = cells[cells["day"].notna()]
    if cells.empty and not may_be_empty:
        limits = [f" for {window}"] if not window.is_everything else []
        limits += [f" that pass `where`, {shown(settings.where, 200)}"] if settings.where else []
        limits += [f" with a date in {shown(settings.date)}"] if settings.date else []
        raise InputError(
            f"The source has no rows{''.join(limits)}. Check `source` and any filter. "
            "Nothing was changed."
        )
    _refuse_models_without_rule(cells, settings)
    _refuse_invalid_verdicts(cells, rows, settings)
    n_invalid = cells["n_invalid_labels"].sum()
    n_labels = n_invalid + cells["n_labelled"].sum()
    if n_invalid > settings.max_invalid * n_labels:
        examples = commonest(rows, F.col("label") == INVALID, "raw_label")
        found = _too_many(n_invalid, n_labels, "label", settings)
        raise InputError(f"`label`: {found}: {examples}. {_how_to_read(settings.label, 'label')}")
    if n_bad := sum(cells.get("n_bad_weights", [])):
        raise InputError(
            f"`weight`: {shown(settings.weight)} is zero, negative, missing or outside "
            f"{LEAST_WEIGHT:g} to {GREATEST_WEIGHT:g} on {counted(n_bad, 'labelled row')}. "
            "Give each labelled row 1 / its chance of being labelled."
        )


def warn_of_faults(cells: pd.DataFrame, n_undated: int, settings: Settings) -> list[str]:
    warnings = []
    if n_undated:
        warnings.append(
            f"Left out: {counted(n_undated, 'row')} with no readable date in "
            f"{shown(settings.date)}."
        )
    if n_invalid := cells["n_invalid"].sum():
        warnings.append(
            f"Counted as no verdict: {counted(n_invalid, 'unrecognised value')} in "
            f"{shown(settings.prediction.column)}. `max_invalid: 0` lists them."
        )
    if n_invalid := cells["n_invalid_labels"].sum():
        warnings.append(
            f"Counted as unlabelled: {counted(n_invalid, 'unrecognised value')} in "
            f"{shown(settings.label.column)}. `max_invalid: 0` lists them."
        )
    if settings.design == "weighted":
        n_labels = sum(cells[cell].sum() for cell in CONFUSION)
        if sum(cells[f"{cell}_weight"].sum() for cell in CONFUSION) < 0.9 * n_labels:
            warnings.append(
                f"The weights in {shown(settings.weight)} average below 1. If they are chances "
                "of being labelled, the figures are wrong: give 1 / the chance."
            )
    return warnings


def commonest(rows: DataFrame, condition: Column, raw: str) -> str:
    value = F.substring(raw, 1, 200).alias("value")
    tallies = rows.filter(condition).groupBy(value).count()
    top = tallies.orderBy(F.desc("count"), "value").limit(_MOST_EXAMPLES + 1).collect()
    examples = [f"{shown(text)} ({count:,})" for text, count in top[:_MOST_EXAMPLES]]
    return ", ".join(examples) + (" and others" if len(top) > _MOST_EXAMPLES else "")


def _too_many(n_invalid: int, n_all: int, noun: str, settings: Settings) -> str:
    return (
        f"{n_invalid:,} of {counted(n_all, noun)} ({n_invalid / n_all:.1%}) cannot be read, "
        f"which is more than `max_invalid`, {settings.max_invalid:g}"
    )


def _how_to_read(outcome: Outcome, key: str) -> str:
    if outcome.positive_when:
        return "`positive_when` needs numbers: correct them, or raise `max_invalid`."
    return (
        f"List them under `{key}.positive` or `{key}.negative`, read scores with "
        f"`{key}.positive_when`, or raise `max_invalid`."
    )


def _refuse_bad_dates(cells: pd.DataFrame, rows: DataFrame, settings: Settings) -> None:
    n_bad, n_rows = cells["n_bad_dates"].sum(), cells["n_rows"].sum()
    if n_bad > settings.max_invalid * n_rows:
        raise InputError(
            f"`date`: in {shown(settings.date)}, {_too_many(n_bad, n_rows, 'date', settings)}: "
            f"{commonest(rows, has_bad_date(), 'raw_date')}. Write them as YYYY-MM-DD."
        )


def _refuse_models_without_rule(cells: pd.DataFrame, settings: Settings) -> None:
    for key, outcome in (("prediction", settings.prediction), ("label", settings.label)):
        rules = outcome.positive_when
        if isinstance(rules, dict) and (unruled := set(cells["model"]) - set(rules)):
            raise SettingsError(
                f"`{key}.positive_when` has rules for {listed(rules)}, but none for the model "
                f"{listed(sorted(unruled, key=str))}. Add one, or leave it out with `where`."
            )


def _refuse_invalid_verdicts(cells: pd.DataFrame, rows: DataFrame, settings: Settings) -> None:
    if not cells["n_invalid"].any():
        return
    counts = cells[["n_rows", "n_no_verdict", "n_invalid"]].groupby(cells["model"].fillna("")).sum()
    n_verdicts = counts["n_rows"] - counts["n_no_verdict"] + counts["n_invalid"]
    shares = counts["n_invalid"] / n_verdicts
    if shares.max() > settings.max_invalid:
        model = shares.idxmax()
        is_worst = trimmed(F.coalesce("model", F.lit(""))) == model
        examples = commonest(rows, is_worst & (F.col("verdict") == INVALID), "raw_verdict")
        found = _too_many(counts["n_invalid"][model], n_verdicts[model], "verdict", settings)
        raise InputError(
            f"`prediction`: for the model {shown(model)}, {found}: {examples}. "
            + _how_to_read(settings.prediction, "prediction")
        )
