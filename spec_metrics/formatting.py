"""Rates as text, the same in the terminal, in alerts and in the report."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from spec_metrics.rates import ALL_RATES, Rate

Row = Mapping[str, Any]

_ROUNDING_NOISE = 1e-12
# A mean gets another decimal once its interval is this many times narrower than a rate's would be.
_ROUGH = 5
_NEGLIGIBLE = 1e-4


def digits(rate: float) -> str:
    """A percentage, without its sign, that never rounds to 0 or 100 unless it is."""
    nearest_end = min(abs(rate), 1 - abs(rate)) * 100
    if abs(nearest_end) < _ROUNDING_NOISE:
        return str(round(rate * 100))
    if nearest_end < 0:
        return f"{rate * 100:.1f}"
    if nearest_end < 1e-6:
        return "<0.000001" if abs(rate) < 0.5 else ">99.999999" if rate > 0 else "<-99.999999"
    figures = 2 if abs(rate) < 0.5 else 1
    decimals = figures - 1 - math.floor(math.log10(nearest_end))
    return f"{rate * 100:.{min(max(decimals, 1), 6)}f}"


def percent(rate: float) -> str:
    return "n/a" if pd.isna(rate) else f"{digits(rate)}%"


def decimals_for(values: Iterable[float], least: int, has_top: bool = True) -> int:
    """Enough for the first value, or if it is 0 the limits, not to look like 0 or 1."""
    gaps = (min(abs(v), abs(1 - abs(v))) if has_top else abs(v) for v in values)
    gap = next((gap for gap in gaps if _ROUNDING_NOISE < gap < math.inf), 1)
    return min(max(least, 1 - math.floor(math.log10(gap))), 12)


def with_limits(row: Row, name: str, rate: str | None = None) -> str:
    """The columns `name`, `name_low` and `name_high`, shown as that `rate` is."""
    value, low, high = (row[name + end] for end in ("", "_low", "_high"))
    shown_as = ALL_RATES.get(rate or name)
    if shown_as and not shown_as.is_percentage:
        return _as_number(value, low, high, shown_as)
    if pd.isna(low) or pd.isna(high):
        return percent(value)
    if pd.isna(value) and high - low >= 1:
        return "n/a"
    # Rounded outwards, a limit that all but touches an end needs no row of nines.
    near = _NEGLIGIBLE * (high - low)
    low, high = 0 if 0 < low < near else low, 1 if high > 1 - near else high
    return f"{percent(value)} [{digits(low)}, {digits(high)}]"


def in_points(row: Row, name: str) -> str:
    """A difference and its limits in percentage points, such as "+3.1 [-0.4, +6.5]"."""
    return signed(row, name, 100)


def signed(row: Row, name: str, factor: float = 1) -> str:
    value, low, high = (row[name + end] * factor for end in ("", "_low", "_high"))
    if pd.isna(value):
        return "n/a"
    width, least = (high - low, 1) if factor > 1 else (_ROUGH * (high - low), 2)
    decimals = decimals_for([width], least, has_top=False)
    return f"{value:+.{decimals}f} [{low:+.{decimals}f}, {high:+.{decimals}f}]"


def moved_by(row: Row, name: str, rate: str) -> str:
    """A difference in that rate, with its unit."""
    return f"{in_points(row, name)} points" if ALL_RATES[rate].is_percentage else signed(row, name)


def plain(value: float, rate: str) -> str:
    """A figure without its limits."""
    return percent(value) if ALL_RATES[rate].is_percentage or pd.isna(value) else f"{value:.2f}"


def both_sides(row: Row, rate: str, prefix: str = "") -> str:
    """The first side's rate and the second's, such as "3.5% against 5.5%"."""
    return " against ".join(plain(row[f"{prefix}{rate}_{s}"], rate) for s in ("first", "second"))


def against_limit(row: Row, metric: str, limit: float) -> tuple[str, str]:
    """A gate's `estimate` and its limit, shown as that rate or count is."""
    if metric not in ALL_RATES:
        return "n/a" if pd.isna(row["estimate"]) else f"{row['estimate']:,.0f}", f"{limit:,.12g}"
    shown = f"{limit * 100:.10g}%" if ALL_RATES[metric].is_percentage else f"{limit:.10g}"
    return with_limits(row, "estimate", metric), shown


def _as_number(value: float, low: float, high: float, rate: Rate) -> str:
    if pd.isna(low) or (pd.isna(value) and low == rate.lowest and not high < rate.highest):
        return "n/a"
    sizes = (value, low, high) if rate.lowest > -math.inf else [_ROUGH * (high - low)]
    n = decimals_for(sizes, 2, has_top=rate.highest == 1)
    figure = "n/a" if pd.isna(value) else f"{value:.{n}f}"
    return f"{figure} [{low:.{n}f}, {math.inf if pd.isna(high) else high:.{n}f}]"


def or_missing(name: object) -> str:
    """The name of a judge, a failure type or a stratum."""
    return "(missing)" if pd.isna(name) or name == "" else str(name)


def series_name(row: Row, keys: Iterable[str] = ("model", "failure_type")) -> str:
    return " / ".join(or_missing(row[key]) for key in keys)


def printable(value: object) -> str:
    """Text that cannot move the cursor, start a line or reverse its neighbours."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def inert(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    is_number = is_formula and re.fullmatch(r"[+-][0-9.]+(?:[eE][+-]?[0-9]+)?", str(value))
    return f"'{value}" if is_formula and not is_number else value


def folded(name: str) -> str:
    """A column's name as it is matched: in any letter case, and with any spacing."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", " ").split()).casefold()


def name_key(name: str) -> str:
    """Equal for the spellings of one judge, failure type or stratum."""
    return folded(unicodedata.normalize("NFKC", name))
