"""The frame of differences between two models, at every level."""

import json
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from spec_metrics.analysis.paired.contrasts import PairedGroups
from spec_metrics.analysis.paired.verdicts import verdicts
from spec_metrics.analysis.weights.day_weights import weighted_by_day
from spec_metrics.analysis.weights.label_weights import label_weights
from spec_metrics.analysis.weights.quotas import Factors
from spec_metrics.analysis.weights.sampled_cells import SampledCells
from spec_metrics.errors import counted
from spec_metrics.settings.job import Settings
from spec_metrics.stats.grouping import Grouping, codes_of, positions_in
from spec_metrics.stats.interval import Floats
from spec_metrics.tables.comparison import COMPARED_RATES, DIFFERENCES
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.strata import Level
from spec_metrics.tables.sums import CONFUSION


def judged_by_both(pairs: pd.DataFrame) -> pd.Series:
    return (pairs["first"] >= 0) & (pairs["second"] >= 0)


def pair_cautions(pairs: pd.DataFrame) -> list[str]:
    """Of several pairs of models, the one with the most to count speaks for all."""
    both, warnings = judged_by_both(pairs), []

    def most(counts: pd.Series) -> int:
        return counts.groupby(pairs["pair"]).sum().max()

    if n_without_id := most(pairs["n_without_id"]):
        warnings.append(f"Left out: {counted(n_without_id, 'row')} with no id to pair it by.")
    if n_lone := most(pairs["n_items"] * ~both):
        warnings.append(
            f"Left out: {counted(n_lone, 'item')} on which one of the two models has no verdict, "
            "or several that conflict."
        )
    if n_conflicts := most(pairs["n_items"] * (both & (pairs["has_conflict"] == 1))):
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
    frames = []
    for number, own in pairs[judged_by_both(pairs)].groupby("pair"):
        own = _weighted(own.sort_values(list(own.columns), ignore_index=True), settings)
        own = _with_each_tag(own) if settings.failure_tags else own
        first, second = named[number]
        theirs = misfits[misfits["model"].isin([first, second])]
        frames += [
            _level(own, level, theirs, settings).assign(first=first, second=second)
            for level in strata.levels
        ]
    frame = pd.concat(frames, ignore_index=True).assign(confidence=settings.confidence)
    frame["verdict"] = verdicts(frame, settings.confidence, margin)
    return frame[[column.name for column in DIFFERENCES.columns(strata)]]


def _weighted(pairs: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The paired items are weighted as the traffic of one model, whose flag is the drawn one."""
    strata = settings.breakdown
    keys = ["failure_type", *strata.stratum_keys]
    positive, negative = pairs["is_failure"] == 1, pairs["is_failure"] == 0
    drawn, n = pairs["drawn_flagged"] == 1, pairs["n_items"]
    kinds = (positive & drawn, positive & ~drawn, negative & drawn, negative & ~drawn)
    masks = dict(zip(CONFUSION, kinds, strict=True))
    counted_as = masks | {"n_flagged": drawn, "n_passed": ~drawn, "n_rows": True}
    counted_as["n_labelled"] = positive | negative
    days = Grouping.by(*(codes_of(pairs[key]) for key in ("day", *keys)))
    counts = {name: days.sum(n * mask) for name, mask in counted_as.items()}
    daily = pairs[["day", *keys]].iloc[days.members].assign(model="", **counts)
    as_one_model = settings.model_copy(update={"flagged_by": None, "failure_tags": None})
    daily, of_day = weighted_by_day(daily, as_one_model)
    places = Grouping.by(*(codes_of(pairs[key]) for key in keys))
    cells = SampledCells(daily.assign(day=None), as_one_model).in_periods([None])

    def of_pairs(factors: Factors, cell: np.ndarray) -> Floats:
        return np.sum([factors[name, False][cell] * mask for name, mask in masks.items()], axis=0)

    if not settings.audit_design.has_given_weights:
        mean, by_day = (of_pairs(f, places.ids) for f in label_weights(cells))
        factor = of_pairs(of_day, days.ids) * by_day if of_day else mean
        pairs = pairs.assign(weight=n * factor, squares=n * factor**2)
    sampled = Grouping.by(
        cells.sampling_strata.ids[places.ids],
        (drawn & cells.design.has_quota_by_verdict).to_numpy(int),
    )
    has_positives, has_negatives = (sampled.sum_beside(mask) > 0 for mask in (positive, negative))
    return pairs.assign(
        is_positive=positive,
        is_negative=negative,
        is_labelled=positive | negative,
        is_audited=cells.design.has_enough(has_positives, has_negatives),
    )


def _with_each_tag(pairs: pd.DataFrame) -> pd.DataFrame:
    """For one type, a failure of another type is in neither class."""
    tags = [set(json.loads(text)) for text in pairs["tags"]]
    copies = (
        pairs.assign(
            failure_type=kind,
            is_positive=pairs["is_positive"] & np.array([kind in t for t in tags]),
        )
        for kind in sorted(set().union(*tags))
    )
    return pd.concat([pairs, *copies], ignore_index=True)


def _level(
    pairs: pd.DataFrame, level: Level, misfits: pd.DataFrame, settings: Settings
) -> pd.DataFrame:
    strata = settings.breakdown
    keys = ["failure_type", *(strata.key_of[name] for name in level)]
    groups = Grouping.by(*(codes_of(pairs[key]) for key in keys))
    own = pairs[keys].iloc[groups.members]
    stratum_by, in_metrics = strata.stratum_by(level), strata.names_in(METRICS)
    misfits = misfits[misfits["stratum_by"] == stratum_by]
    is_misfit = positions_in(misfits[["failure_type", *map(in_metrics.get, level)]], own) >= 0
    columns = {"failure_type": own["failure_type"].to_numpy(), "stratum_by": stratum_by}
    for key, name in strata.keys_to(DIFFERENCES).items():
        columns[name] = own[key].to_numpy() if key in keys else None
    return pd.DataFrame(columns | _figures(PairedGroups(pairs, groups, settings), is_misfit))


def _figures(paired: PairedGroups, is_misfit: np.ndarray) -> dict[str, np.ndarray]:
    s = paired.contrast(paired["is_positive"])
    specificity = paired.contrast(paired["is_negative"]).complement()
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
        "n_items": np.ones(len(paired.pairs), dtype=bool),
        "n_disagreements": paired["first"] != paired["second"],
        "n_positives": paired["is_positive"],
        "n_negatives": paired["is_negative"],
    }
    counts = {name: paired.count(mask).astype("int64") for name, mask in counted_items.items()}
    statuses = {
        "no_labels": paired.count(paired["is_labelled"]) == 0,
        "design_mismatch": is_misfit,
        "no_positives": counts["n_positives"] == 0,
        "no_negatives": counts["n_negatives"] == 0,
        "partly_audited": paired.is_partly_audited,
        "few_clusters": paired.has_few_clusters,
    }
    return {
        **columns,
        **counts,
        "status": np.select(list(statuses.values()), list(statuses), "ok").astype(object),
    }
