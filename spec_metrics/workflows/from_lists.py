"""`evaluate` on verdicts and labels that are already in hand. No engine is started."""

import re
import uuid
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from spec_metrics.analysis.cautions import cautions
from spec_metrics.analysis.failure_types import tally_of
from spec_metrics.days import ALL
from spec_metrics.errors import InputError, SettingsError, counted, listed
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.job import Settings
from spec_metrics.settings.loading import load_settings
from spec_metrics.settings.outcome import NUMBER, SPACES, Outcome
from spec_metrics.tally.counts import counts_of
from spec_metrics.tally.scale import INVALID, MISSING, NO_DOUBT
from spec_metrics.workflows.nights.stored_days import Daily
from spec_metrics.workflows.results.evaluation import Evaluation
from spec_metrics.workflows.results.tables import InMemory

_LISTS = ("prediction", "label", "weight")
# The other settings name columns, or files.
_SETTINGS = ("design", "confidence", "interval", "prevalence_interval", "no_verdict", "gates")
_KNOWN = {*Settings.model_fields, "start", "end"}
_USE_A_FRAME = "Put the lists in a pandas DataFrame, and give that first."


def evaluate_lists(given: Mapping[str, Any]) -> Evaluation:
    """Each list stands where its column's name would, also as the `column` of a mapping."""
    given = {key: value for key, value in given.items() if value is not None}
    parts = {key: given[key] for key in _LISTS if key in given}
    parts = {key: dict(x) if isinstance(x, Mapping) else {"column": x} for key, x in parts.items()}
    lists = _as_columns({key: own.pop("column", None) for key, own in parts.items()})
    named = {key: parts[key] | {"column": key} for key in _LISTS[:2]}
    plain = {key: x for key, x in given.items() if key in _SETTINGS or key not in _KNOWN}
    settings = load_settings(plain | named, strata=[])
    _refuse_unfit(settings, given)

    entries = pd.DataFrame(
        {
            state: _states(key, lists[key], getattr(settings, key))
            for state, key in (("verdict", "prediction"), ("label", "label"))
        }
    )
    is_labelled = entries["label"] < MISSING
    entries = entries.assign(n_rows=1, n_labels=1 * is_labelled, drawn_on=MISSING, doubt=NO_DOUBT)
    if settings.weight_column:
        weight = pd.to_numeric(lists["weight"], errors="coerce").where(is_labelled, 0).astype(float)
        if n_unfit := (is_labelled & ~(np.isfinite(weight) & (weight > 0))).sum():
            raise InputError(
                f"`weight` is not a positive number for {counted(n_unfit, 'labelled row')}. Give "
                "each the number of rows that it stands for."
            )
        entries = entries.assign(weight=weight, weight_squared=weight**2)
    entries = entries.groupby(["verdict", "label", "drawn_on", "doubt"], as_index=False).sum()
    tally = tally_of(
        entries.assign(day=None, model="prediction", failure_type="label"), settings.method
    )

    window, run_id, counts = Window.of(settings), str(uuid.uuid4()), counts_of(tally)
    tables, warnings = InMemory.of(Daily(tally), counts, settings, window, {ALL: [None]}, run_id)
    record = {"run_id": run_id, "n_undated": 0, "n_duplicated": 0, "n_unmatched": 0}
    return Evaluation(settings, window, (*warnings, *cautions(counts, settings)), record, tables)


def _as_columns(lists: dict[str, Any]) -> pd.DataFrame:
    for key in dict.fromkeys([*_LISTS[:2], *lists]):
        if not pd.api.types.is_list_like(lists.get(key), allow_sets=False):
            raise SettingsError(
                f"`source` is missing, and `{key}` is not a list. Give a DataFrame, a table or a "
                "path first, or give `label` and `prediction` as two lists of values."
            )
    indexes = [own.index for own in lists.values() if isinstance(own, pd.Series)]
    arrays = {key: np.asarray(list(own), dtype=object) for key, own in lists.items()}
    for key, own in arrays.items():
        if own.shape[1:] not in ((), (1,)) or not len(own):
            raise InputError(
                f"`{key}` has the shape {own.shape}. Give a flat list, one entry a row."
            )
    if len({len(own) for own in arrays.values()}) > 1:
        sizes = " and ".join(f"`{key}` has {len(own):,}" for key, own in arrays.items())
        raise InputError(
            f"The lists differ in length: {sizes}. Give one entry a row, with None for a row that "
            "has no label."
        )
    if not all(index.equals(indexes[0]) for index in indexes):
        raise InputError(
            "The Series have different indexes, so it is not clear which entries belong together. "
            "Align them, as with `label.reindex(prediction.index)`."
        )
    return pd.DataFrame({key: own.ravel() for key, own in arrays.items()})


def _refuse_unfit(settings: Settings, given: Mapping[str, Any]) -> None:
    if others := [key for key in given if key not in (*_LISTS, *_SETTINGS)]:
        raise SettingsError(f"Two lists cannot be measured with {listed(others)}. {_USE_A_FRAME}")
    for key in _LISTS[:2]:
        if getattr(settings, key).is_scored or getattr(settings, key).skipped:
            raise SettingsError(
                f"`{key}` has `positive_when` or `skipped`, which lists do not take. {_USE_A_FRAME}"
            )
    if bool(settings.weight_column) != ("weight" in given):
        raise SettingsError(
            f"`design` is {settings.design!r}. Give `weight` as a third list with `weighted`, and "
            "with no other design."
        )


def _states(key: str, values: pd.Series, outcome: Outcome) -> pd.Series:
    """A list is short enough to mend, so no value that cannot be read is let through."""
    words = values.where(values.notna(), "").astype(str).str.strip(SPACES).str.lower()
    known = outcome.states
    numbers = {float(word): state for word, state in known.items() if re.fullmatch(NUMBER, word)}

    def state(word: str) -> int:
        if word not in known and re.fullmatch(NUMBER, word):
            return numbers.get(float(word), INVALID)
        return known.get(word, INVALID)

    states = words.map({word: state(word) for word in words.unique()})
    if len(unread := words[states == INVALID].unique()):
        raise InputError(
            f"`{key}` has {listed(unread, 5)}, which cannot be read. Give 1 and 0, or say what the "
            f"values mean, as in {key}={{'column': values, 'positive': ['fail'], 'negative': "
            "['pass']}, or with a `scale`. Turn scores into flags first, as in `scores >= 0.5`."
        )
    if key == "prediction" and (states == MISSING).all():
        raise InputError("`prediction` is empty in every row. Give the judge's verdicts.")
    return states
