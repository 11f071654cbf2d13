"""Experts' labels on part of the labelled rows, as a second phase of the audit.

A *cell* is the labelled rows with one verdict and one first label, which is the labellers'. Its
checked rows speak for the others. Contested rows are a cell apart, as experts may see only those.
"""

from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from spec_metrics.stats.bounded import Bands
from spec_metrics.stats.effective_sizes import Weights
from spec_metrics.stats.grouping import Codes, Grouping
from spec_metrics.stats.interval import Floats, Mask, ratio
from spec_metrics.tables.daily import FIRST_LABEL, IS_CHECKED, IS_DISPUTED, IS_SPLIT
from spec_metrics.tally.clusters import Units
from spec_metrics.tally.scale import MISSING
from spec_metrics.tally.tally import Tally

# A cell with a smaller share of the labels may lack a check by chance, and may hold anything.
_SMALL = 0.1
_Tally = TypeVar("_Tally", bound=Tally)


@dataclass(frozen=True)
class Checks:
    """`first` has the weights of all labels by cell and group, and `second` by label too.

    Those are of the checked rows or, in a large cell without any, of all. `verdicts` and `classes`
    say where each cell and each label lies in a table by verdict and label. `factor` is what each
    entry's weight is multiplied by, so that the checked rows stand for their cells.
    """

    first: Weights
    second: Weights
    verdicts: Codes
    classes: Codes
    factor: Floats
    # For each group: whether it has a check, a cell without any, and one that has some.
    has_checks: Mask
    is_partial: Mask
    extrapolates: Mask
    # Each phase's design effect, at worst.
    effects: Floats

    @classmethod
    def of(cls, tally: Tally, units: Units, *apart: Codes) -> Self | None:
        """Returns a weighed tally's checks, or None without experts. `apart` splits them."""
        if FIRST_LABEL not in tally:
            return None
        n, first, groups = tally.all_labels, tally.keys[FIRST_LABEL], units.groups
        is_checked = tally.marked(IS_CHECKED) & (n > 0)
        is_contested = tally.marked(IS_SPLIT) | tally.marked(IS_DISPUTED)
        kinds = groups.split(tally.verdict, first, *apart)
        # Contested rows that no expert saw were not singled out.
        is_singled_out = kinds.sum_beside(is_checked & is_contested) > 0
        is_contested &= is_singled_out | (tally[FIRST_LABEL] == MISSING)
        cells = Grouping.by(tally.verdict, first, *apart, is_contested)
        in_cell = groups.split(cells.ids).sum_beside

        weight, squares = (tally[name] * (n > 0) for name in ("weight", "weight_squared"))
        is_bare = (in_cell(is_checked) == 0) & (n > 0)
        factor = np.where(
            is_bare, 1, ratio(in_cell(weight), in_cell(weight * is_checked)) * is_checked
        )
        factor = np.where(n > 0, np.nan_to_num(factor), 1)
        speaks = is_checked | (is_bare & (in_cell(n) >= _SMALL * groups.sum_beside(n)))
        shape = (len(cells.members), len(tally.label_scale))
        kind = cells.ids * shape[1] + tally["label"] * (n > 0)
        by_cell = [groups.table(x, cells.ids, shape[0]) for x in (weight, squares)]
        by_label = [groups.table(x * speaks, kind, shape[0] * shape[1]) for x in (weight, squares)]
        return cls(
            Weights(by_cell[0], by_cell[1]),
            Weights(by_label[0].reshape(*shape, -1), by_label[1].reshape(*shape, -1)),
            tally.verdict[cells.members],
            np.arange(shape[1]),
            factor,
            has_checks=groups.any(is_checked),
            is_partial=groups.any(is_bare),
            extrapolates=groups.any(factor == 0),
            effects=np.array([units.typical_size(x) for x in (n, n * is_checked)]),
        )

    def applied_to(self, tally: _Tally) -> _Tally:
        weight, squares = tally["weight"] * self.factor, tally["weight_squared"] * self.factor**2
        return tally.assign(weight=weight, weight_squared=squares)

    def in_classes(self, verdicts: Codes, classes: Codes) -> Self:
        """Returns the checks for a table in which verdicts and labels have these places."""
        return replace(self, verdicts=verdicts[self.verdicts], classes=classes[self.classes])

    def bands(self, stretch: Floats, confidence: float) -> Bands:
        """Each cell is one, and its traffic is its first labels. `stretch` is by verdict."""
        first = self.first.scaled(stretch[self.verdicts])
        worth = ratio(first.total.sum(axis=0), first.squares.sum(axis=0) * self.effects[0])
        rows = first.total * np.nan_to_num(worth)
        labels = self.second.scaled((rows > 0)[:, None].astype(float))
        return Bands(rows, labels, np.zeros(rows.shape, dtype=bool), confidence)

    def by_cell(self, values: Floats) -> Floats:
        """Looks up each kind of checked row in a table by verdict and label."""
        return values[self.verdicts.clip(max=len(values) - 1)][:, self.classes]
