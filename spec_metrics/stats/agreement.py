"""Krippendorff's alpha, with limits that hold when a class is rare."""

import numpy as np

from spec_metrics.stats.binomial import Proportion, binomial_interval
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Floats, Interval, ratio


def krippendorff_alpha(
    n_items: Floats, votes: Floats, failures: Floats, groups: Grouping, confidence: float
) -> Interval:
    """Returns alpha for two classes. Each entry is so many items with two `votes` or more.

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


def alpha_of_classes(
    n_items: Floats, ballots: Floats, is_ordinal: bool, groups: Grouping, confidence: float
) -> Interval:
    """Each entry is so many items with two votes or more. `ballots` has them by entry and class.

    1 - alpha is the disagreement seen over that by chance, and lies from 0 to 2. It gets binomial
    limits, on a sample size that matches its variance with that of a few imagined items.
    """

    def total(values: Floats) -> Floats:
        return groups.sum(n_items * values)

    def distances(votes: Floats) -> Floats:
        """Returns each class's summed distance to these votes. Ordinal ones go by ranks."""
        n_votes = votes.sum(axis=1, keepdims=True)
        if not is_ordinal:
            return n_votes - votes
        first, second = ((votes * ranks**power).sum(axis=1, keepdims=True) for power in (1, 2))
        return n_votes * ranks**2 - 2 * ranks * first + second

    overall = np.column_stack([total(own) for own in ballots.T])[groups.ids]
    m, n = ballots.sum(axis=1), overall.sum(axis=1)
    ranks = (overall.cumsum(axis=1) - overall / 2) / n[:, None]
    seen = (ballots * distances(ballots)).sum(axis=1) / (m - 1)
    by_chance = (ballots * distances(overall)).sum(axis=1) / (n - 1)
    chance = np.where(groups.any((overall > 0).sum(axis=1) > 1), total(by_chance), 0)
    moves = 2 * by_chance - chance[groups.ids] * m / n
    rest, n_telling = ratio(total(seen), chance), ratio(chance**2, total(moves**2))
    variance = ratio(total((seen - rest[groups.ids] * moves) ** 2), chance**2)
    variance += (1 / 2 + 4 * rest**2) / n_telling**2
    steadied = (rest * n_telling + 1 / 2) / (2 * n_telling + 1)
    size = np.nan_to_num(4 * steadied * (1 - steadied) / variance)
    half = Proportion(np.nan_to_num(rest).clip(0, 2) / 2 * size, size)
    return binomial_interval(half, "midp", confidence).stretched(2).complement()
