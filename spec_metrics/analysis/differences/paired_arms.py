"""Two arms that answered the same items.

Items are told apart by their pair of flags. Labels may have been drawn on either arm's flag or on
both, for the same items or for others, and within such a kind they are still a random sample.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from spec_metrics.analysis.cells.cells import Cells
from spec_metrics.analysis.cells.tags import cells_by_tag, has_tag
from spec_metrics.analysis.differences.arms import PAIR, Arms, Compared, estimates, side_by_side
from spec_metrics.analysis.differences.sides import Side, Sides, aligned
from spec_metrics.errors import shown
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window
from spec_metrics.stats.gaps import Gap
from spec_metrics.stats.grouping import Grouping, codes_of, positions_in
from spec_metrics.stats.interval import Floats, Interval, ratio
from spec_metrics.stats.paired import Labelled, bonett_price, paired_means
from spec_metrics.tables.counts import ANY_TYPE
from spec_metrics.tables.differences import SIDES
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.sums import CONFUSION, STORED, Subject


def paired_arms(pairs: pd.DataFrame, arms: Arms) -> tuple[Compared, list[str]]:
    """`pairs` has the complete items of `collect_arm_pairs`."""
    settings, window = arms.settings, arms.window
    # Labels that are no sample of these items still show the judge, and only the flags pair.
    labels_apart = not settings.audit_design.samples_traffic or settings.audit_kind == "reference"
    pairs = pairs.sort_values(list(pairs.columns), ignore_index=True)
    pairs = pairs.rename(columns={f"arm_{s}": name for s, name in zip(SIDES, PAIR, strict=True)})
    if labels_apart:
        pairs = pairs.assign(tags_first=None, tags_second=None)
    sides, warnings = _estimated(pairs, settings, window, arms if labels_apart else None)
    if not labels_apart:
        pairs = _weighted(pairs, settings)
    groups = _Groups(pairs, sides)
    flags = {"flag_rate": groups.flag_gap()}
    if labels_apart:
        return Compared(sides, sides.independent_gaps() | flags), warnings

    as_weighted = settings.model_copy(update={"design": "weighted"})
    weighted, _ = _estimated(pairs, as_weighted, window)
    prevalence, unspoken = groups.prevalence_gap()
    first, second = (
        _with_status(aligned(own.rows.assign(**weighted.keys), sides.keys), plain, unspoken)
        for own, plain in ((weighted.first, sides.first), (weighted.second, sides.second))
    )
    is_paired = sides.first.has_status("ok") & sides.second.has_status("ok")
    sides = replace(sides, first=first, second=second)
    gaps = sides.independent_gaps()
    unpaired = gaps["corrected_prevalence"]

    def reaching(by: Floats) -> Interval:
        paired = prevalence.reaching(by)
        low, high = paired.low - unspoken, paired.high + unspoken
        return Interval.around(unpaired.plain.value, low, high, floor=-1)

    gaps["corrected_prevalence"] = unpaired.unless(is_paired, Gap(reaching, settings.confidence))
    return Compared(sides, gaps | flags), warnings


def _estimated(
    pairs: pd.DataFrame, settings: Settings, window: Window, labelled: Arms | None = None
) -> tuple[Sides, list[str]]:
    frames, warnings = {}, []
    for (first, second), own in pairs.groupby(list(PAIR), sort=False):
        both = []
        for side, arm in zip(SIDES, (first, second), strict=True):
            cells = _cells_of(own, side, settings)
            if labelled:
                cells = _with_labels_of(labelled.cells_of(arm), cells, settings)
            rows, notes = estimates(cells, settings, window)
            both.append(rows)
            warnings += [f"In {shown(arm)}: {note}" for note in notes]
        frames[first, second] = both
    return side_by_side(frames, settings), list(dict.fromkeys(warnings))


def _with_labels_of(
    labels: pd.DataFrame, traffic: pd.DataFrame, settings: Settings
) -> pd.DataFrame:
    def without(cells: pd.DataFrame, *subjects: Subject) -> pd.DataFrame:
        return cells.assign(**dict.fromkeys(Cells(cells, settings).sums(*subjects), 0))

    both = [without(labels, "traffic"), without(traffic, "failures", "labels")]
    return Cells(pd.concat(both, ignore_index=True), settings).merged().frame


def _cells_of(pairs: pd.DataFrame, side: str, settings: Settings) -> pd.DataFrame:
    n, flagged, label = pairs["n_items"], pairs[f"flag_{side}"] == 1, pairs[f"label_{side}"]
    failure, other = label == 1, label == 0
    kinds = (failure & flagged, failure & ~flagged, other & flagged, other & ~flagged)
    sums = dict.fromkeys((sum_.name for sum_ in STORED), 0) | {
        "n_rows": n,
        "n_flagged": n * flagged,
        "n_passed": n * ~flagged,
        "n_labelled": n * (label >= 0),
    }
    for cell, kind in zip(CONFUSION, kinds, strict=True):
        sums[cell] = n * kind
        if settings.audit_design.has_given_weights and f"weight_{side}" in pairs:
            sums[f"{cell}_weight"] = pairs[f"weight_{side}"] * kind
            sums[f"{cell}_weight_squared"] = pairs[f"squares_{side}"] * kind
    cells = pairs[settings.breakdown.series_keys].assign(day=pairs[f"day_{side}"], **sums)
    if settings.failure_tags:
        return cells_by_tag(cells.assign(tags=pairs[f"tags_{side}"]), settings)
    return Cells(cells, settings).merged().frame


def _weighted(pairs: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Each arm's labels, weighted up to the items of their day, sampling stratum and kind."""
    strata, n = settings.breakdown, pairs["n_items"].to_numpy(float)
    keys = [*PAIR, "model", "failure_type", "flag_first", "flag_second"]
    keys += [strata.key_of[name] for name in settings.stratified_by]
    sampled = Grouping.by(*(codes_of(pairs[key]) for key in keys))
    is_given = settings.audit_design.has_given_weights
    columns: dict[str, Floats] = {}
    factors, is_spoken_for = [], np.ones(len(pairs), dtype=bool)
    for side in SIDES:
        is_labelled = (pairs[f"label_{side}"] >= 0).to_numpy()
        weight, squares = (
            is_labelled * (pairs[f"{name}_{side}"].to_numpy(float) if is_given else n)
            for name in ("weight", "squares")
        )
        factor = np.ones(len(pairs))
        # The days with labels speak for those without.
        for cells in [
            *([] if is_given else [sampled.split(codes_of(pairs[f"day_{side}"]))]),
            sampled,
        ]:
            factor *= np.nan_to_num(ratio(cells.sum_beside(n), cells.sum_beside(factor * weight)))
        columns |= {f"weight_{side}": weight * factor, f"squares_{side}": squares * factor**2}
        factors.append(factor * is_labelled)
        is_spoken_for &= sampled.sum_beside(weight) > 0
    products = (pairs["products"] if is_given else n) * factors[0] * factors[1]
    return pairs.assign(**columns, products=products, is_spoken_for=is_spoken_for)


def _with_status(weighted: Side, plain: Side, unspoken: Floats) -> Side:
    """Only the declared design can tell what its labels lack, and its limits allow for that."""
    own, declared = (side.rate("corrected_prevalence") for side in (weighted, plain))
    is_ok = plain.has_status("ok")
    either = own.covering(declared).unless(declared.undefined, declared).unless(is_ok, own)
    rows = weighted.rows.assign(
        corrected_prevalence=either.value,
        corrected_prevalence_low=either.low,
        corrected_prevalence_high=either.high,
        unaudited_share=plain["unaudited_share"],
        prevalence_status=plain.rows["prevalence_status"].mask(
            is_ok & (unspoken > 0), "partly_audited"
        ),
    )
    return Side(rows)


class _Groups:
    """The pairs once for each row of `sides` that they count in."""

    def __init__(self, pairs: pd.DataFrame, sides: Sides) -> None:
        strata, self.confidence = sides.settings.breakdown, sides.settings.confidence
        if sides.settings.failure_tags:
            types = sorted(set(sides.keys["failure_type"]) - {ANY_TYPE})
            pairs = pd.concat([pairs, *(self._of_tag(pairs, kind) for kind in types)])
        names = strata.names_in(METRICS)
        places = []
        for level in strata.levels:
            split = {names[n]: pairs[strata.key_of[n]] if n in level else None for n in strata}
            keys = pairs[[*PAIR, "model", "failure_type"]]
            keys = keys.assign(stratum_by=strata.stratum_by(level), **split)
            places.append(positions_in(sides.keys, keys))
        place = np.concatenate(places)
        self.pairs = pd.concat([pairs] * len(places), ignore_index=True)[place >= 0]
        self.place, self.n_rows = place[place >= 0], len(sides.keys)

    @staticmethod
    def _of_tag(pairs: pd.DataFrame, kind: str) -> pd.DataFrame:
        """For one type, a failure of another type is no failure."""
        labels = {
            f"label_{side}": np.minimum(
                pairs[f"label_{side}"], has_tag(pairs[f"tags_{side}"], kind)
            )
            for side in SIDES
        }
        return pairs.assign(failure_type=kind, **labels)

    def __getitem__(self, name: str) -> Floats:
        return self.pairs[name].to_numpy(dtype=float)

    def _by_kind(self, values: Floats) -> Floats:
        """The sums, with a row for each pair of flags and a column for each group."""
        kind = (2 * self["flag_first"] + self["flag_second"]).astype(np.intp)
        sums = np.bincount(kind * self.n_rows + self.place, values, minlength=4 * self.n_rows)
        return sums.reshape(4, -1).astype(float)

    def flag_gap(self) -> Gap:
        items = self._by_kind(self["n_items"])
        gap = bonett_price(items[2], items[1], items.sum(axis=0), self.confidence)
        return Gap.stretching(gap, self.confidence)

    def prevalence_gap(self) -> tuple[Gap, Floats]:
        """Of the items that labels speak for, and the share of the others."""
        failures = [self[f"label_{side}"] == 1 for side in SIDES]
        first, second = (
            Labelled(
                *(
                    self._by_kind(self[name] * self["is_spoken_for"] * part)
                    for name in (f"weight_{side}", f"squares_{side}", "products")
                    for part in (1, is_failure)
                )
            )
            for side, is_failure in zip(SIDES, failures, strict=True)
        )
        in_both = self._by_kind(self["products"] * failures[0] * failures[1])
        n_items = self._by_kind(self["n_items"]).sum(axis=0)
        has_labels = (first.weights > 0) & (second.weights > 0)
        shares = ratio(self._by_kind(self["n_items"] * self["is_spoken_for"]) * has_labels, n_items)
        gap = paired_means(first, second, in_both, shares, n_items, self.confidence)
        unspoken = 1 - shares.sum(axis=0)
        return Gap.stretching(gap, self.confidence), np.where(unspoken > 1e-12, unspoken, 0)
