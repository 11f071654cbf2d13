"""Which numbers among a judge's or people's grades mean "no answer", such as -1 or 99."""

import re
from typing import NamedTuple

from spec_metrics.stats.binomial import first_is_lower

_NINES = re.compile(r"9+[789]?")
# A number stands apart when it is this many times the largest grade. Nines need less.
_FAR, _FAR_FOR_NINES = 20, 9
_MOST_CODES = 3
# A long tail gives one far score, and not the same one again and again.
_FEWEST_REPEATS = 3
# On so many rows, a scale that goes on to 9 would show a 6, a 7 or an 8, and one that goes on
# below -1 a -2.
_ROWS_TO_SHOW_A_GAP = 100
# How unlikely the lowest grade's rows must be for a true grade. It takes less if the other side's
# scale starts just above it, and nothing if that holds of so many labelled rows.
_ALARM_LEVEL, _LEVEL_BESIDE_A_SCALE, _ROWS_BESIDE_A_SCALE = 1e-5, 0.05, 100
_EXPECTED_ZEROS = 15


class Ends(NamedTuple):
    """The least and the greatest grade. NaN where there is none."""

    low: float
    high: float

    @property
    def look_odd(self) -> bool:
        """Whether one may be a code that stands apart from the scale."""
        is_symmetric = self.low == -self.high and self.high != 1
        is_odd_low = _is_whole(self.low) and self.low < 0 and not is_symmetric
        is_usual_top = self.high < 9 or self.high in (10, 100)
        return is_odd_low or (_is_whole(self.high) and not is_usual_top)

    @property
    def may_hide_a_code(self) -> bool:
        """Only the labelled rows can tell these from a scale that starts at 0, or ends at 100."""
        return self.high == 100 or (self.low == 0 and _is_whole(self.high) and self.high > 1)


class Grade(NamedTuple):
    """A row of `collect_grades`."""

    low: float
    high: float
    state: int
    n: int
    n_both: int
    n_agreed: int

    @property
    def is_whole(self) -> bool:
        return self.low == self.high and _is_whole(self.low)

    @property
    def size(self) -> float:
        return max(-self.low, self.high)


def codes_among(grades: list[Grade], other: Ends, n_series: int) -> list[int]:
    """`grades` are one of `n_series` scales. `other` has the labels' ends, or the verdicts'."""
    codes = _far_out(grades)
    rest = sorted(set(grades) - set(codes))
    codes += _lone_negatives(rest, other) or _below_the_scale(rest, other, n_series)
    return sorted(int(code.low) for code in codes)


def is_unknown_to(grades: list[Grade], reference: Ends, n_reference: int) -> bool:
    """Whether the lowest of the traffic's `grades` is a 0 that so large a set would have had."""
    lowest, n_rows = min(grades), sum(grade.n for grade in grades)
    is_below = lowest.high == 0 and reference == (1, max(grade.high for grade in grades))
    return is_below and lowest.n / n_rows * n_reference >= _EXPECTED_ZEROS


def _far_out(grades: list[Grade]) -> list[Grade]:
    by_size = sorted(grades, key=lambda grade: -grade.size)
    for n_codes in range(min(_MOST_CODES, len(grades) - 1), 0, -1):
        outer, rest = by_size[:n_codes], by_size[n_codes:]
        if _is_a_scale(rest) and all(_stands_apart(grade, rest) for grade in outer):
            return outer
    return []


def _stands_apart(grade: Grade, rest: list[Grade]) -> bool:
    scale = max(1, *(other.size for other in rest))
    if not grade.is_whole:
        return False
    is_nines = _NINES.fullmatch(f"{grade.size:.0f}")
    if grade.n < _FEWEST_REPEATS and not (is_nines and grade.size > 9):
        return False
    if not is_nines:
        return grade.size >= _FAR * scale
    shows_a_gap = scale in (4, 5) and sum(other.n for other in rest) >= _ROWS_TO_SHOW_A_GAP
    return grade.size >= _FAR_FOR_NINES * scale or shows_a_gap


def _lone_negatives(grades: list[Grade], other: Ends) -> list[Grade]:
    below, rest = [g for g in grades if g.low < 0], [g for g in grades if g.low >= 0]
    if not (0 < len(below) <= _MOST_CODES and all(g.is_whole for g in below) and _is_a_scale(rest)):
        return []
    low, high = below[0].low, rest[-1].high
    if not all(grade.is_whole for grade in rest):
        return below
    # A few rows may lack the bottom of a scale such as -3 to 3.
    may_go_on = below[-1].low == -1 and rest[0].low == 0
    is_nearly_even = high <= 1 - low and below[0].n < _ROWS_TO_SHOW_A_GAP
    may_go_on &= is_nearly_even or len(below) > 1 or other.low < -1
    is_within_the_other = (
        other.low < -1 and other.low <= low and high <= other.high <= 2 - other.low
    )
    return [] if high == -low or may_go_on or is_within_the_other else below


def _below_the_scale(grades: list[Grade], other: Ends, n_series: int) -> list[Grade]:
    """A true bottom grade is at least as sure a sign as the next ones up, and a code is none."""
    lowest, *above = grades
    if len(above) < 2 or not lowest.is_whole or lowest.low not in (0, -1):
        return []
    if above[0].low < lowest.low + 1:
        return []
    above = [grade for grade in above if grade.is_whole] or above
    is_beside_a_scale = other == (lowest.low + 1, above[-1].high)
    if is_beside_a_scale and lowest.n_both >= _ROWS_BESIDE_A_SCALE:
        return [lowest]

    def borne_out(some: list[Grade]) -> tuple[int, int]:
        """Counts their labelled rows whose other side is as the lowest grade is, and all."""
        like = (g.n_agreed if g.state == lowest.state else g.n_both - g.n_agreed for g in some)
        return sum(like), sum(grade.n_both for grade in some)

    level = (_LEVEL_BESIDE_A_SCALE if is_beside_a_scale else _ALARM_LEVEL) / n_series
    for n_next in {1, max(sum(grade.state == lowest.state for grade in above), 1)}:
        own, following, others = map(borne_out, ([lowest], above[:n_next], above[n_next:]))
        is_a_sign = following[0] * others[1] > others[0] * following[1]
        if is_a_sign and first_is_lower(*zip(own, following, strict=True)) < level:
            return [lowest]
    return []


def _is_a_scale(grades: list[Grade]) -> bool:
    return len({end for grade in grades for end in (grade.low, grade.high)}) > 1


def _is_whole(number: float) -> bool:
    return float(number).is_integer()
