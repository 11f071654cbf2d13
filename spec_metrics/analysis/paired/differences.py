"""The frame of differences between two models, at every level."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from spec_metrics.analysis.estimation.estimates import first_of
from spec_metrics.analysis.estimation.rollup import keys_of
from spec_metrics.analysis.failure_types import tally_of
from spec_metrics.analysis.paired.contrasts import PairedGroups
from spec_metrics.analysis.paired.verdicts import verdicts
from spec_metrics.designs.sampled import Sampled
from spec_metrics.errors import counted
from spec_metrics.settings.job import Settings
from spec_metrics.stats.grouping import positions_in
from spec_metrics.tables.comparison import COMPARED_RATES, DIFFERENCES
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.tally import CLUSTER_KEY
from spec_metrics.tally.counts import OF_OTHER_TYPE
from spec_metrics.tally.scale import MISSING, NEGATIVE, NO_DOUBT, POSITIVE


def judged_by_both(pairs: pd.DataFrame) -> pd.Series:
    return (pairs["flag_first"] >= 0) & (pairs["flag_second"] >= 0)


def has_conflict(pairs: pd.DataFrame) -> pd.Series:
    """Whether the models' rows of the items have different labels."""
    return (pairs["label"] < 0) & ((pairs["label_first"] >= 0) | (pairs["label_second"] >= 0))


def pair_cautions(pairs: pd.DataFrame) -> list[str]:
    """Of several pairs of models, the one with the most to count speaks for all."""
    both, warnings = judged_by_both(pairs), []

    def most(counts: pd.Series) -> int:
        return counts.groupby(pairs["pair"]).sum().max()

    if n_without_id := most(pairs["n_rows"] * ~pairs["has_key"]):
        warnings.append(f"Left out: {counted(n_without_id, 'row')} with no id to pair it by.")
    if n_lone := most(pairs["n_items"] * (pairs["has_key"] & ~both)):
        warnings.append(
            f"Left out: {counted(n_lone, 'item')} on which one of the two models has no verdict, "
            "or several that conflict."
        )
    if n_conflicts := most(pairs["n_items"] * (both & has_conflict(pairs))):
        warnings.append(
            f"Counted as unlabelled: {counted(n_conflicts, 'item')} labelled differently on the "
            "two models' rows. If `id` names different items for each model, they cannot be paired."
        )
    return warnings


def build_differences(
    pairs: pd.DataFrame,
    metrics: pd.DataFrame,
    names: Sequence[str],
    settings: Settings,
    margin: float | None = None,
) -> pd.DataFrame:
    """`pairs` is as `collect_pairs` gives it. `metrics` tells where the design does not fit."""
    strata, named = settings.breakdown, list(combinations(names, 2))
    misfits = metrics[metrics["rates_status"] == "design_mismatch"]
    in_metrics = strata.names_in(METRICS)
    renamed = {in_metrics[name]: own for name, own in strata.names_in(DIFFERENCES).items()}
    frames = []
    for number, own in pairs[judged_by_both(pairs)].groupby("pair"):
        items, (first, second) = _weighed(own, settings), named[number]
        theirs = misfits[misfits["model"].isin([first, second])]
        for level in strata.levels:
            groups = items.split(items.totals, level)
            keys = pd.DataFrame(keys_of(items, groups, level)).loc[:, "failure_type":]
            is_misfit = positions_in(theirs[keys.columns], keys) >= 0
            figures = _figures(PairedGroups(items, groups, settings.method), is_misfit)
            frames.append(
                keys.rename(columns=renamed).assign(first=first, second=second, **figures)
            )
    frame = pd.concat(frames, ignore_index=True).assign(confidence=settings.confidence)
    frame["verdict"] = verdicts(frame, settings.confidence, margin)
    return frame[[column.name for column in DIFFERENCES.columns(strata)]]


def _weighed(pairs: pd.DataFrame, settings: Settings) -> Sampled:
    """The paired items, weighed as the traffic of one model whose flag is the driver's."""
    is_labelled, n = pairs["label"] >= 0, pairs["n_items"]
    kept = [
        key
        for key in ("failure_type", *settings.breakdown.stratum_keys, CLUSTER_KEY)
        if key in pairs
    ]
    entries = pairs[kept].assign(
        day=pairs["day_driver"],
        model="",
        verdict=pairs["flag_driver"].clip(lower=NEGATIVE),
        label=pairs["label"].where(is_labelled, MISSING),
        doubt=NO_DOUBT,
        first=pairs["flag_first"] == POSITIVE,
        second=pairs["flag_second"] == POSITIVE,
        n_rows=n,
        n_labels=n * is_labelled,
    )
    if "products" in pairs:
        # The mean of two rows' weights is right whether they share one draw or had one each.
        squares = pairs["squares_first"] + pairs["squares_second"] + 2 * pairs["products"]
        entries["weight"] = (pairs["weight_first"] + pairs["weight_second"]) / 2 * is_labelled
        entries["weight_squared"] = squares / 4 * is_labelled
    if "tags_first" in pairs:
        lists = pairs.filter(like="tags_").fillna("[]").to_numpy()
        entries["tags"] = [json.dumps([t for own in row for t in json.loads(own)]) for row in lists]
    days = replace(settings.method, driver=None).by_day(tally_of(entries, settings))
    items = settings.audit_design.weigh(days.as_one_period())
    spoken_for = settings.audit_design.spoken_for(items, items.sampling_strata)
    return items.assign(is_audited=spoken_for[items.verdict, items.sampling_strata.ids])


def _figures(paired: PairedGroups, is_misfit: np.ndarray) -> dict[str, np.ndarray]:
    items = paired.items
    positive, negative = items["label"] == POSITIVE, items["label"] == NEGATIVE
    if OF_OTHER_TYPE in items:
        # For one type, a failure of another type is in neither class.
        positive &= ~items[OF_OTHER_TYPE]
    s, specificity = paired.contrast(positive), paired.contrast(negative).complement()
    columns: dict[str, np.ndarray] = {}
    for rate, contrast in zip(COMPARED_RATES, (s, specificity), strict=True):
        columns |= {
            f"{rate}_first": contrast.first,
            f"{rate}_second": contrast.second,
            f"{rate}_difference": contrast.difference.value,
            f"{rate}_difference_low": contrast.difference.low,
            f"{rate}_difference_high": contrast.difference.high,
            f"{rate}_p_value": contrast.p_value,
        }
    counted_items = {
        "n_items": np.ones(len(items), dtype=bool),
        "n_disagreements": items["first"] != items["second"],
        "n_positives": positive,
        "n_negatives": negative,
    }
    counts = {name: paired.count(mask).astype("int64") for name, mask in counted_items.items()}
    statuses = {
        "no_labels": paired.count(items.is_audit) == 0,
        "design_mismatch": is_misfit,
        "no_positives": counts["n_positives"] == 0,
        "no_negatives": counts["n_negatives"] == 0,
        "partly_audited": paired.is_partly_audited,
        "few_clusters": paired.has_few_clusters(positive, negative),
    }
    return {**columns, **counts, "status": first_of(statuses)}
