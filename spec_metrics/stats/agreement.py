"""Krippendorff's alpha for two classes, with limits that hold when one of them is rare."""

import numpy as np

from spec_metrics.stats.binomial import Proportion, binomial_interval
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Interval, ratio


def krippendorff_alpha(
    n_items: Floats, votes: Floats, failures: Floats, groups: Grouping, confidence: float
) -> Interval:
    """Each entry is so many items with two `votes` or more, of which some say failure.

    Alpha falls with the share of the rarer votes that another vote contradicts. That share gets
    binomial limits, on a sample size that matches its variance, steadied by one imagined item.
    """

    def total(values: np.ndarray) -> Floats:
        return groups.sum(n_items * values)

    n = total(votes)
    rare = np.where((2 * total(failures) <= n)[groups.ids], failures, votes - failures)
    n_rare, contradicted = total(rare), rare * (votes - rare) / (votes - 1)
    p, share = ratio(n_rare, n), ratio(total(contradicted), n_rare)
    own_p, own_share = p[groups.ids], share[groups.ids]
    expected = own_share * ((1 - 2 * own_p) * rare + own_p**2 * votes) / (1 - own_p)
    variance = ratio(total((contradicted - expected) ** 2), n_rare**2)
    n_telling = np.minimum(total(1.0 * (contradicted > 0)), total(1.0 * (rare > 1)))
    seen = np.where(n_telling > 0, ratio(n_telling * variance, share * (1 - share)), 0)
    size = np.nan_to_num((n_telling + 1) / (seen + ratio(total(votes**2), n_rare * n)))
    limits = binomial_interval(Proportion(np.nan_to_num(share) * size, size), "midp", confidence)
    value, low, high = (1 - x * ratio(n - 1, n - n_rare) for x in (share, limits.high, limits.low))
    return Interval.around(value, low, high, floor=-1).unknown_where(n_rare == 0, floor=-1)
