"""The frame of differences between two judges, at every level."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from spec_metrics.analysis.estimation.estimates import first_of
from spec_metrics.analysis.estimation.rollup import keys_of
from spec_metrics.analysis.paired.contrasts import Contrast, PairedGroups, graded_figures
from spec_metrics.analysis.paired.items import (
    by_day,
    has_conflict,
    judged_by_both,
    n_unshared_labels,
)
from spec_metrics.analysis.ranks import Contest, ranked
from spec_metrics.designs.design import Design, Method
from spec_metrics.designs.sampled import Sampled
from spec_metrics.errors import counted
from spec_metrics.stats.gaps import Gap, discoveries
from spec_metrics.stats.grouping import Grouping, positions_in
from spec_metrics.stats.interval import Floats, Interval, Mask, norm
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.differences import COMPARED_RATES, DIFFERENCES, SIDES
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tally.checks import Checks
from spec_metrics.tally.clusters import Units
from spec_metrics.tally.counts import OF_OTHER_TYPE
from spec_metrics.tally.scale import HALVED, NEGATIVE, POSITIVE
from spec_metrics.tally.tally import Tally


def pair_cautions(pairs: pd.DataFrame) -> list[str]:
    """Returns warnings of the items left out. The pair with the most speaks for all pairs."""
    both, warnings = judged_by_both(pairs), []

    def most(counts: pd.Series) -> int:
        return counts.groupby(pairs["pair"]).sum().max()

    if n_without_id := most(pairs["n_rows"] * ~pairs["has_key"]):
        warnings.append(f"Left out: {counted(n_without_id, 'row')} with no id to pair it by.")
    if n_lone := most(pairs["n_items"] * (pairs["has_key"] & ~both & (pairs["n_rows"] > 0))):
        warnings.append(
            f"Left out: {counted(n_lone, 'item')} on which one of the two judges has no verdict, "
            "or several that conflict."
        )
    if n_conflicts := most(pairs["n_items"] * (both & has_conflict(pairs))):
        warnings.append(
            f"Counted as unlabelled: {counted(n_conflicts, 'item')} labelled differently on the "
            "two judges' rows. If `id` names different items for each judge, they cannot be paired."
        )
    return warnings


def build_differences(
    pairs: pd.DataFrame,
    metrics: pd.DataFrame,
    names: Sequence[str],
    method: Method,
    margin: float | None = None,
    tally: Tally | None = None,
) -> pd.DataFrame:
    """`pairs` is as `collect_pairs` gives it. `metrics` tells where the design does not fit.

    The judges' `tally` tells on which days their verdicts have changed since `sample` drew.
    """
    strata, named, confidence = method.strata, [*combinations(names, 2)], method.limits.confidence
    misfits = metrics[metrics["rates_status"] == "design_mismatch"]
    in_metrics = strata.names_in(METRICS)
    renamed = {in_metrics[name]: own for name, own in strata.names_in(DIFFERENCES).items()}
    frames = []
    for number, own in pairs.groupby("pair"):
        if not judged_by_both(own).any():
            continue
        first, second = named[number]
        weighed = _weighed(by_day(own, named[number], tally, method), method.design)
        items, suspects = weighed[0], [first, second]
        if method.design.has_quota_by_verdict and not n_unshared_labels(own):
            # The labels are then weighed by the draw alone, whatever else each judge has judged.
            suspects = [method.leader] if method.leader else suspects * (not method.lacks_driver)
        theirs = misfits[misfits["model"].isin(suspects)]
        for level in strata.levels:
            groups = items.split(items.totals, level)
            keys = pd.DataFrame(keys_of(items, groups, level)).loc[:, "failure_type":]
            is_misfit = positions_in(theirs[keys.columns], keys) >= 0
            figures = _as_checked(weighed, groups, is_misfit, method)
            frames.append(
                keys.rename(columns=renamed).assign(first=first, second=second, **figures)
            )
    frame = pd.concat(frames, ignore_index=True).assign(confidence=confidence)
    frame["verdict"] = verdicts(frame, confidence, margin, method.judged_by)
    return frame.reindex(columns=[column.name for column in DIFFERENCES.columns(strata)])


def _weighed(days: Sampled, design: Design) -> list[Sampled]:
    """Returns the weighed tally, then those with open rows labelled in each judge's favour."""
    period, found = days.as_one_period(), []
    alone = (period["first"] > period["second"], period["second"] > period["first"])
    for own in (period, *(extreme for flags in alone for extreme in period.at_extremes(flags))):
        items = design.weigh(own)
        spoken_for = design.spoken_for(items, items.sampling_strata)
        found.append(items.assign(is_audited=spoken_for[items.verdict, items.sampling_strata.ids]))
    return found


def _as_checked(
    weighed: list[Sampled], groups: Grouping, is_misfit: Mask, method: Method
) -> dict[str, np.ndarray]:
    """The figures, with the rows that experts have checked standing for the others like them."""
    checks = [Checks.of(own, Units(own, groups), *(own.keys[n] for n in SIDES)) for own in weighed]
    weighed = [x.applied_to(own) if x else own for x, own in zip(checks, weighed, strict=True)]
    if method.is_graded:
        figures = graded_figures(weighed, groups, is_misfit, method)
    else:
        figures = _figures([PairedGroups(own, groups, method) for own in weighed], is_misfit)
    if checks[0]:
        figures["status"][checks[0].is_partial & (figures["status"] == "ok")] = "partly_checked"
    return figures


def _classes(items: Sampled) -> tuple[Mask, Mask]:
    """Returns the failures and the non-failures. A failure of another type is neither."""
    return (items["label"] == POSITIVE) & ~items.marked(OF_OTHER_TYPE), items["label"] == NEGATIVE


def _figures(weighed: list[PairedGroups], is_misfit: Mask) -> dict[str, np.ndarray]:
    def contrasts(own: PairedGroups) -> tuple[Contrast, Contrast]:
        s, f = map(own.contrast, _classes(own.items))
        return s, f.complement()

    paired, items = weighed[0], weighed[0].items
    (positive, negative), (s, specificity) = _classes(items), contrasts(paired)
    is_open = paired.count(items.is_open) > 0
    for of_s, of_specificity in map(contrasts, weighed[1:]):
        s, specificity = s.covering(of_s, is_open), specificity.covering(of_specificity, is_open)
    columns: dict[str, np.ndarray] = {}
    for rate, contrast in zip(COMPARED_RATES, (s, specificity), strict=True):
        columns |= {
            f"{rate}_first": contrast.first,
            f"{rate}_second": contrast.second,
            **contrast.difference.columns(f"{rate}_difference"),
            f"{rate}_p_value": contrast.p_value,
        }
    counted_items = {
        "n_items": np.ones(len(items), dtype=bool),
        "n_disagreements": items["first"] != items["second"],
        "n_positives": positive & (items["doubt"] != HALVED),
        "n_negatives": negative & (items["doubt"] != HALVED),
    }
    counts = {name: paired.count(mask).astype("int64") for name, mask in counted_items.items()}
    statuses = {
        "no_labels": paired.count(items.is_audit) == 0,
        "design_mismatch": is_misfit,
        "no_positives": paired.count(positive) == 0,
        "no_negatives": paired.count(negative) == 0,
        "partly_audited": paired.is_partly_audited | is_open,
        "few_clusters": paired.units.are_few_among(positive, negative),
    }
    return {**columns, **counts, "status": first_of(statuses)}


# Which of two judges is the better one, and how several rank.


def verdicts(
    differences: pd.DataFrame,
    confidence: float,
    margin: float | None,
    rates: Sequence[str] = COMPARED_RATES,
) -> np.ndarray:
    """A clear gain on one rate does not count while the other's estimate gives more away.

    The rows of one failure type and level share their false alarms.
    """
    gaps = [Gap.stretching(_gap(differences, rate), confidence) for rate in rates]
    families = Grouping.by_columns(differences, "failure_type", "stratum_by")
    sizes = families.sum_beside(np.ones(len(differences)))
    # A row that stands alone is read off its own two intervals.
    each = np.where(sizes > 1, 1 / len(gaps), 1)

    def is_clear(share: Floats) -> Mask:
        return np.any([gap.is_clear(share * each) for gap in gaps], axis=0)

    is_sound = (differences["status"] != "design_mismatch").to_numpy()
    found = discoveries(is_clear, families) & is_sound
    s, specificity = (gap.plain for gap in gaps)
    up = found & ((s.low > 0) | (specificity.low > 0))
    down = found & ((s.high < 0) | (specificity.high < 0))
    net = s.value + specificity.value
    cases = {
        "equivalent": is_sound & s.is_within(margin) & specificity.is_within(margin),
        "trade_off": up & down,
        "better": up & (net > 0),
        "worse": down & (net < 0),
    }
    return first_of(cases, "cannot_tell")


def ranking(
    differences: pd.DataFrame, metrics: pd.DataFrame, names: Sequence[str], method: Method
) -> pd.DataFrame:
    """Ranks the judges by J, or on a `scale` by kappa, with bounds from paired differences."""
    kept = ["failure_type", "model", "n_rows", "n_labelled"]
    rates = method.judged_by if method.is_graded else ("youden_j", *method.judged_by)
    kept += [rate + end for rate in rates for end in ("", "_low", "_high")]
    totals = metrics[(metrics["stratum_by"] == TOTAL) & metrics["model"].isin(names)]
    entries = totals[kept].assign(status=totals["rates_status"]).reset_index(drop=True)
    gap = _gap(differences, rates[0]) if method.is_graded else mean_gap(differences, method)
    contest = Contest(differences, Gap.stretching(gap, method.limits.confidence), ["failure_type"])
    return ranked(entries, "model", rates[0], contest)


def mean_gap(differences: pd.DataFrame, method: Method) -> Interval:
    """The mean of the two rates' differences, which is half the difference in Youden's J."""
    s, specificity = (_gap(differences, rate) for rate in COMPARED_RATES)
    # Where labels are weighted by verdict, the errors of the two rates go together.
    added = np.add if method.design.favours_a_verdict else norm
    value = s.value + specificity.value
    low, high = value - added(s.below, specificity.below), value + added(s.above, specificity.above)
    return Interval.around(value / 2, low / 2, high / 2, floor=-1)


def _gap(differences: pd.DataFrame, rate: str) -> Interval:
    return Interval.of(differences, f"{rate}_difference")
