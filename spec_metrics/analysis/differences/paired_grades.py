"""Two arms that answered the same items, on a `scale`.

Each arm is estimated alone. Their errors go together, which narrows the difference.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from spec_metrics.analysis.differences.arms import PAIR, Arms, Compared, side_by_side
from spec_metrics.analysis.differences.paired_arms import tally_of_arm, weighed_by_kind
from spec_metrics.analysis.differences.sides import aligned
from spec_metrics.analysis.estimation.metrics import pooled
from spec_metrics.analysis.estimation.rollup import keys_of
from spec_metrics.designs.design import Method
from spec_metrics.designs.weighted import Weighted
from spec_metrics.stats.binomial import ALARM_LEVEL, two_sided_tail
from spec_metrics.stats.interval import ratio
from spec_metrics.tables.differences import SIDES
from spec_metrics.tally.tally import Tally

# An audit that saw no item on which the arms differ does not show that there is none. So many
# are imagined, at the two ends of the scale.
_IMAGINED = 1 / 2


def paired_grades(
    pairs: pd.DataFrame, names: Sequence[str], arms: Arms
) -> tuple[Compared, list[str]]:
    """`pairs` has the complete items of `collect_pairs`."""
    named, estimates, found, warnings = list(combinations(names, 2)), {}, [], []
    for number, items in pairs.groupby("pair"):
        pair, method = named[number], arms.method
        tallies = [tally_of_arm(items, side, arms) for side in SIDES]
        rows, notes = zip(*map(arms.estimates, tallies, pair), strict=True)
        warnings += [note for own in notes for note in own]
        if method.design.has_quota_by_verdict and _share_their_draw(items):
            method = replace(method, design=Weighted())
            tallies = [_with_weights_of_kinds(tally, arms) for tally in tallies]
            rows = tuple(pooled(tally, method, arms.span)[0] for tally in tallies)
        estimates[pair], keys = rows, dict(zip(PAIR, pair, strict=True))
        found.append(_correlations(tallies, items["n_items"].to_numpy(), method).assign(**keys))
    sides = side_by_side(estimates, arms.method)
    correlation = aligned(pd.concat(found), sides.keys).count("their correlation")
    return Compared(sides, sides.gaps(correlation)), [*dict.fromkeys(warnings)]


def _share_their_draw(items: pd.DataFrame) -> bool:
    """Whether more items have labels in both arms than draws on each one's verdicts would give."""
    first, second = (items["n_items"] * (items[f"label_{side}"] >= 0) for side in SIDES)
    counts = pd.DataFrame({"all": items["n_items"], "first": first, "second": second})
    kinds = counts.groupby([items[f"flag_{side}"] for side in SIDES]).sum()
    expected = (kinds["first"] * kinds["second"] / kinds["all"]).sum()
    numbers = np.array([[np.minimum(first, second).sum()], [first.sum()], [expected]], dtype=float)
    return bool(two_sided_tail(*numbers)[0] < ALARM_LEVEL)


def _with_weights_of_kinds(tally: Tally, arms: Arms) -> Tally:
    """Either arm's verdict may have set an item's chance, so each pair of them is a quota."""
    own = weighed_by_kind(tally, arms)
    is_bare = own.sampling_strata.split(own.verdict).sum_beside(own["weight"]) == 0
    weights = {name: own[name] for name in ("weight", "weight_squared")}
    return tally.assign(**weights, n_unreached=tally["n_rows"] * (is_bare & tally.has_verdict))


def _correlations(tallies: Sequence[Tally], n_items: np.ndarray, method: Method) -> pd.DataFrame:
    """For each group. A tally's `item` says which of the `n_items` alike an entry is of."""
    both = [method.design.weigh(method.by_day(tally).as_one_period()) for tally in tallies]
    scale, frames = method.label_scale, []
    values = scale.unit_values if scale.values else np.array(scale.flags, dtype=float)
    for level in method.strata.levels:
        errors, steps = [], []
        for own in both:
            groups = own.split(own.totals, level)
            joint = method.design.joint(own, groups, method.limits)
            errors.append(np.bincount(own["item"], joint.errors(values), len(n_items)))
            steps.append(ratio(joint.labels.of(1).squares, joint.labels.of(1).total ** 2))
        group = np.zeros(len(n_items), dtype=np.intp)
        group[own["item"]] = groups.ids
        first, shared, second = (
            np.bincount(group, errors[one] * errors[other] / n_items, len(groups.members))
            for one, other in ((0, 0), (0, 1), (1, 1))
        )
        variances = np.array([first, second]) + _IMAGINED * np.array(steps) ** 2
        correlation = ratio(shared, np.sqrt(variances.prod(axis=0))).clip(-1, 1)
        frames.append(
            pd.DataFrame(keys_of(own, groups, level) | {"their correlation": correlation})
        )
    return pd.concat(frames)
