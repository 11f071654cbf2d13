"""Which numbers among a judge's or people's grades mean "no answer", such as -1 or 99."""

import re
from typing import NamedTuple

import pandas as pd

from spec_metrics.stats.binomial import first_is_lower

_NINES = re.compile(r"9+[789]?")
# A number stands apart when it is this many times the largest grade. Nines need less.
_FAR, _FAR_FOR_NINES = 20, 9
_MOST_CODES = 3
# A long tail gives one far score, and not the same one again and again.
_FEWEST_REPEATS = 3
# On so many rows, a scale that goes on to 9 would show a 6, a 7 or an 8.
_ROWS_TO_SHOW_A_GAP = 100
# One side gives 0 on so many labelled rows, and the other side never. The judge's grades come from
# all the traffic, so that it says more if they have none.
_TELLING_ZEROS = {"verdict": 15, "label": 5}
_ALARM_LEVEL = 1e-5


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


def codes_among(grades: pd.DataFrame, state: str, other: Ends, n_series: int) -> list[int]:
    """`grades` are one series' of `collect_grades`, and `other` the ends of the other side's."""
    grades = grades.sort_values(["low", "high"], ignore_index=True)
    grades["is_whole"] = (grades["low"] == grades["high"]) & grades["low"].map(_is_whole)
    far = _far_out(grades)
    rest = grades[~grades["low"].isin(far)]
    below = _lone_negatives(rest, other) or _below_the_scale(rest, state, other, n_series)
    return sorted(map(int, far + below))


def _far_out(grades: pd.DataFrame) -> list[float]:
    sizes = grades[["low", "high"]].abs().max(axis=1).sort_values(ascending=False)
    for n_codes in range(min(_MOST_CODES, len(sizes) - 1), 0, -1):
        outer, rest = grades.loc[sizes.index[:n_codes]], grades.loc[sizes.index[n_codes:]]
        scale = sizes.iloc[n_codes]
        has_a_gap = scale <= 5 and len(rest) > 2 and rest["n"].sum() >= _ROWS_TO_SHOW_A_GAP
        is_far = [
            (size >= _FAR_FOR_NINES * scale or has_a_gap)
            if _NINES.fullmatch(f"{size:.0f}")
            else (size >= _FAR * scale and n >= _FEWEST_REPEATS)
            for size, n in zip(outer["low"].abs(), outer["n"], strict=True)
        ]
        if outer["is_whole"].all() and all(is_far) and _is_a_scale(rest) and scale >= 0.5:
            return list(outer["low"])
    return []


def _lone_negatives(grades: pd.DataFrame, other: Ends) -> list[float]:
    below, rest = grades[grades["low"] < 0], grades[grades["low"] >= 0]
    if not (0 < len(below) <= _MOST_CODES and below["is_whole"].all() and _is_a_scale(rest)):
        return []
    low, high = below["low"].min(), rest["high"].max()
    goes_through_zero = rest["low"].min() == 0 and below["low"].max() == -1
    # A few rows may lack the very bottom of a scale such as -2 to 2.
    is_signed = high == -low or (goes_through_zero and high <= 1 - low)
    is_signed |= other.low == -other.high and other.low <= low and high <= other.high
    return [] if is_signed and rest["is_whole"].all() else list(below["low"])


def _below_the_scale(grades: pd.DataFrame, state: str, other: Ends, n_series: int) -> list[float]:
    """A true bottom grade is at least as sure a sign as the next one up, and a code is none."""
    if len(grades) < 3 or not grades["is_whole"].all() or grades["low"].iloc[0] not in (0, -1):
        return []
    lowest, following, top = (grades.iloc[place] for place in (0, 1, -1))
    if other == (lowest["low"] + 1, top["high"]) and lowest["n_both"] >= _TELLING_ZEROS[state]:
        return [lowest["low"]]
    # How often the other side says what the lowest grade says.
    n_like = grades["n_agreed"].where(
        grades["state"] == lowest["state"], grades["n_both"] - grades["n_agreed"]
    )
    p_value = first_is_lower(list(n_like.iloc[:2]), list(grades["n_both"].iloc[:2]))
    n_like_above, n_above = n_like.iloc[2:].sum(), grades["n_both"].iloc[2:].sum()
    is_a_sign = n_like.iloc[1] * n_above > n_like_above * following["n_both"]
    return [lowest["low"]] if is_a_sign and p_value * n_series < _ALARM_LEVEL else []


def _is_a_scale(grades: pd.DataFrame) -> bool:
    return bool(grades["low"].min() < grades["high"].max())


def _is_whole(number: float) -> bool:
    return float(number).is_integer()
