"""Two models on the items that both judged."""

import logging

import pandas as pd

from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.analysis.paired.differences import (
    build_differences,
    judged_by_both,
    pair_cautions,
)
from spec_metrics.counting.rows.ids import id_keys
from spec_metrics.counting.scans.pairs import collect_pairs, disagreeing, paired_items
from spec_metrics.errors import InputError, SettingsError, counted, listed, shown, suggestion
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.spark_errors import spark_errors
from spec_metrics.tables.comparison import DISAGREEMENTS
from spec_metrics.tables.items import item_names
from spec_metrics.workflows.results.comparison import MOST_DISAGREEMENTS, Comparison
from spec_metrics.workflows.steps.count import Counted, count
from spec_metrics.workflows.steps.inputs import Inputs

log = logging.getLogger(__name__)


def compare_models(inputs: Inputs, window: Window, first: str, second: str) -> Comparison:
    settings = inputs.settings
    both = count(inputs, window)
    first, second = (both.spellings.of("model", name) for name in (first, second))
    if first == second:
        raise SettingsError(f"`first` and `second` are both {shown(first)}. Name two models.")
    _refuse_unpairable(both, settings, {"first": first, "second": second})
    whole_window = settings.model_copy(update={"periods": ("all",), "calibration_days": 0})
    metrics, mismatches = build_metrics(both.daily, whole_window, both.window, run_id="")

    log.info("Pairing the verdicts of %s and %s", first, second)
    with spark_errors(f"pair the rows of {inputs.source.location}"):
        items = paired_items(both.rows, first, second, bool(settings.date) and not both.is_timeless)
        pairs = collect_pairs(items, settings)
        if not judged_by_both(pairs).any():
            raise InputError(
                f"`id` is {listed(settings.id)}, and no item has a verdict from both "
                f"{shown(first)} and {shown(second)}. Name columns that are equal for both."
            )
        names = item_names(DISAGREEMENTS, settings.id, settings.breakdown)
        differing = disagreeing(items, settings, names)
        listing: pd.DataFrame = differing.limit(MOST_DISAGREEMENTS + 1).toPandas()
    warnings = [*mismatches, *both.warnings, *pair_cautions(pairs)]
    if len(listing) > MOST_DISAGREEMENTS:
        warnings.append(
            f"`disagreements` holds the first {counted(MOST_DISAGREEMENTS, 'item')}, labelled ones "
            "first. In Python, `all_disagreements` has them all, as a Spark DataFrame."
        )
    return Comparison(
        first=first,
        second=second,
        differences=build_differences(pairs, metrics, first, second, settings),
        disagreements=listing.head(MOST_DISAGREEMENTS),
        all_disagreements=differing,
        warnings=tuple(warnings),
        settings=settings,
    )


def _refuse_unpairable(both: Counted, settings: Settings, names: dict[str, str]) -> None:
    models = sorted(both.daily["model"].dropna().unique())
    for argument, name in names.items():
        if name not in models:
            raise SettingsError(
                f"`{argument}` is {shown(name)}, but the models are {listed(models)}."
                f"{suggestion(name, models)}"
            )
    if both.rows.role != "audit":
        return
    if id_keys(settings.id)[0] not in both.rows.each.columns:
        raise InputError(
            f"`id` is {listed(settings.id)}, but the audit, which has verdicts of its own, lacks "
            "such a column. Add it, so that the two models' verdicts can be paired."
        )
    if settings.audit_design.has_quota_by_verdict or settings.stratified_by:
        raise InputError(
            "The audit has verdicts of its own, so its items cannot be weighted back to the "
            "traffic that both models judged. Set `audit_kind: labels`, so that it joins on `id`."
        )
