"""The labelled rows that a judge got wrong, under the user's own column names."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.repeats import SHOWN
from spec_metrics.counting.scans.entries import tidy_keys
from spec_metrics.counting.scans.mistakes import by_class, mistakes
from spec_metrics.engine.errors import spark_errors
from spec_metrics.errors import (
    InputError,
    SettingsError,
    SpecMetricsWarning,
    listed,
    shown,
    suggestion,
)
from spec_metrics.formatting import folded
from spec_metrics.settings.arguments import Window
from spec_metrics.tables.items import MISJUDGED, MOST_MISJUDGED, item_names
from spec_metrics.workflows.count import count
from spec_metrics.workflows.inputs import Inputs

log = logging.getLogger(__name__)


def misjudged_rows(inputs: Inputs, window: Window, show: Sequence[str]) -> pd.DataFrame:
    """They are the `fn` and `fp` of a run, since they are read by the same steps."""
    settings, strata = inputs.settings, inputs.settings.breakdown
    if not (by_class(settings) or settings.method.is_binary):
        raise SettingsError(
            "`prediction` and `label` have other classes, so no verdict is right or wrong. Give "
            "both the same `scale`, or say which of their classes are `positive`."
        )
    there_anyway = {folded(name) for name in (*settings.id, *strata)}
    asked = [name for name in dict.fromkeys(show) if folded(name) not in there_anyway]
    shown_keys = {f"{SHOWN}{position}": name for position, name in enumerate(asked)}
    counted = count(_showing(inputs, shown_keys), window)
    is_dated = bool(settings.date) and not counted.is_timeless

    log.info("Listing the mistakes")
    with spark_errors("list the misjudged rows"):
        models = counted.daily["model"].fillna("").unique()
        found = mistakes(counted.rows, models, is_dated, MOST_MISJUDGED + 1)
    if len(found) > MOST_MISJUDGED:
        found = found.drop(found.groupby("model", dropna=False).cumcount()[::-1].idxmax())
        warnings.warn(
            f"There are more than {MOST_MISJUDGED:,} mistakes, which is the limit, and these are "
            "each judge's first. Narrow them with `where`, or with `start` and `end`.",
            SpecMetricsWarning,
            stacklevel=3,
        )

    ids = id_keys(settings.id)
    own = item_names(MISJUDGED, settings.id, strata)
    names = dict(zip([*ids, *strata.stratum_keys], own, strict=True))
    names |= {key: f"{key}_class" for key in ("verdict", "label") if key in own}
    keys = [*ids, "model", "failure_type", "mistake", "verdict", "label", *strata.stratum_keys]
    keys += ["day", "score", "tags"] if is_dated else ["score", "tags"]
    keys = [key for key in keys if key in found]
    for key, name in shown_keys.items():
        taken = {names.get(key, key) for key in keys}
        while name in taken:
            name = f"show_{name}"
        names[key] = name
        keys.append(key)
    return tidy_keys(found, settings)[keys].rename(columns=names).reset_index(drop=True)


def _showing(inputs: Inputs, show: dict[str, str]) -> Inputs:
    """A column comes from the input that holds the verdicts, if that has it."""
    readers = [inputs.source_reader, inputs.audit_reader]
    schemas = [reader.schema for reader in readers if reader]
    if inputs.settings.audit_kind == "reference":
        schemas = schemas[1:]
    by_role: dict[str, dict[str, str]] = {schema.role: {} for schema in schemas}
    for key, name in show.items():
        owner = next((schema for schema in schemas if schema.has(name)), None)
        if owner is None:
            names = list(dict.fromkeys(f.name for schema in schemas for f in schema.fields))
            raise InputError(
                f"`show` names {shown(name)}, but the {' or '.join(by_role)} has no such column."
                f"{suggestion(name, names)} There are {listed(names, 100)}."
            )
        by_role[owner.role][key] = name
    return replace(inputs, show=by_role)
