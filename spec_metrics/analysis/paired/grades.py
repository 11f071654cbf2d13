"""Two judges on a `scale`, by how well each agrees with the labels of the items that they share."""

import numpy as np

from spec_metrics.analysis.estimation.estimates import first_of
from spec_metrics.analysis.estimation.grades import distances
from spec_metrics.designs.design import Method
from spec_metrics.designs.sampled import Sampled
from spec_metrics.stats.clustering import FEWEST_CLUSTERS
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Interval, Mask, ratio, z_score
from spec_metrics.tables.differences import SIDES
from spec_metrics.tally.clusters import labelled_clusters


def graded_figures(
    weighed: list[Sampled], groups: Grouping, is_misfit: Mask, method: Method
) -> dict[str, np.ndarray]:
    """After the first of `weighed` come the same items with labels on their open rows.

    Each difference is linear in the labels to the first order, and has normal limits. They
    imagine one more item for each judge, which it alone gets wrong or, in a rare class, right.
    """
    items, filled = weighed[0], weighed[-1]
    add_up, at, is_audit = groups.sum, groups.ids, items.is_audit
    weight, squares = (items[name] * is_audit for name in ("weight", "weight_squared"))
    total, clusters = add_up(weight), labelled_clusters(items, groups)
    size = clusters.typical_size(items.labels) if clusters else np.ones(len(total))
    label, verdicts = items["label"] * is_audit, [items[side].clip(0).astype(int) for side in SIDES]
    unknown = np.nan_to_num(ratio(add_up(items.rows * ~items["is_audited"]), add_up(items.rows)))
    unknown += np.nan_to_num(ratio(add_up(filled["weight"] * items.is_open), add_up(items.rows)))

    def shares(classes: np.ndarray) -> Floats:
        return ratio(groups.table(weight, classes, len(items.label_scale)), total)

    def of_judge(verdict: np.ndarray, distance: Floats, is_kappa: bool) -> list[Floats]:
        """Its rate, what each label adds to the error, and what one more item might."""
        miss, of_labels, of_verdicts = distance[verdict, label], shares(label), shares(verdict)
        seen = ratio(add_up(weight * miss), total)
        if not is_kappa:
            return [1 - seen, seen[at] - miss, np.ones(len(total))]
        by_label, by_verdict = distance.T @ of_verdicts, distance @ of_labels
        chance = (by_label * of_labels).sum(axis=0)
        rest = ratio(seen, chance)
        moved = rest[at] * (by_label[label, at] + by_verdict[verdict, at] - chance[at]) - miss
        typical = ratio((distance**2 @ of_labels * of_verdicts).sum(axis=0), chance)
        rare_hit = rest * ((by_label + by_verdict).max(axis=0) - chance)
        return [1 - rest, ratio(moved, chance[at]), ratio(np.fmax(typical, rare_hit), chance)]

    columns: dict[str, np.ndarray] = {}
    kinds = distances(items.label_scale)
    for name, distance in {"accuracy": kinds["kappa"], **kinds}.items():
        one, other = (of_judge(own, distance, name != "accuracy") for own in verdicts)
        errors, gap = one[1] - other[1], one[0] - other[0]
        variance = add_up(squares * errors**2)
        if clusters:
            together = clusters.totals(weight * errors)
            variance = np.maximum(variance, together.dot(together))
        variance += (one[2] ** 2 + other[2] ** 2) * (size * ratio(add_up(squares), total)) ** 2
        margin = z_score(method.limits.confidence) * ratio(np.sqrt(variance), total)
        margin += unknown * (one[2] + other[2])
        most = 1 if name == "accuracy" else 2
        limits = Interval.around(gap, gap - margin, gap + margin, -most, most)
        columns |= {f"{name}_first": one[0], f"{name}_second": other[0]}
        columns |= limits.columns(f"{name}_difference")

    n_labelled = clusters.totals(items.labels).count if clusters else total
    statuses = {
        "no_labels": total == 0,
        "design_mismatch": is_misfit,
        "one_class": np.isnan(columns["kappa_difference"]),
        "partly_audited": unknown > 0,
        "few_clusters": (size > 1) & (n_labelled < FEWEST_CLUSTERS),
    }
    counts = {"n_items": True, "n_disagreements": verdicts[0] != verdicts[1]}
    columns |= {n: np.rint(add_up(items["n_items"] * x)).astype("int64") for n, x in counts.items()}
    return columns | {"status": first_of(statuses)}
