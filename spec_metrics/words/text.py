"""Names from the data, and round numbers, as a reader sees them."""

import math
import re
import unicodedata
from collections.abc import Callable

import pandas as pd

from spec_metrics.formatting import Row, or_missing, percent, with_limits
from spec_metrics.settings.job import Settings
from spec_metrics.tables.counts import ANY_TYPE
from spec_metrics.tables.metrics import METRICS
from spec_metrics.tables.strata import Parts, stratum_parts

# Control characters, marks that reorder their neighbours, and halves of surrogate pairs.
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def name(value: object, longest: int = 80) -> str:
    """One line of bounded length. It is cut in the middle, since names often differ at the end."""
    text = _UNSHOWABLE.sub(lambda found: ascii(found[0])[1:-1], or_missing(value))
    if len(text) <= longest:
        return text
    tail = longest // 3
    return f"{text[: longest - tail - 1]}…{text[-tail:]}"


def stratum_name(row: Row, longest: int = 80) -> str:
    parts = stratum_parts(row)
    return ", ".join(f"{name(column, longest)}: {name(value, longest)}" for column, value in parts)


def column_name(column: str) -> str:
    """A stratum's column in words, without the prefix that keeps it apart from a table's own."""
    own = re.sub("^(stratum_)+", "", column)
    return name(own if METRICS.stratum_names([own]) != [own] else column, 30).replace("_", " ")


def some_of(names: list[str], n_all: int | None = None) -> str:
    """The first three, and how many more there are."""
    n_more = (n_all or len(names)) - len(names[:3])
    *first, last = [*names[:3], *[f"{n_more:,} more"] * (n_more > 0)]
    return f"{', '.join(first)} and {last}" if first else last


def segment(parts: Parts) -> str:
    """A stratum as it stands in a sentence, such as: task name “maths”."""
    return " and ".join(
        f"{column_name(column)} “{isolated(name(value, 40))}”" for column, value in parts
    )


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def isolated(text: str) -> str:
    """Right-to-left text would otherwise carry off the figures that follow it."""
    runs_leftwards = any(unicodedata.bidirectional(c) in ("R", "AL") for c in text)
    return f"\u2068{text}\u2069" if runs_leftwards else text


def type_name(failure_type: object, settings: Settings, longest: int = 80) -> str:
    """A lone type is called after the labels' column, which tells a reader nothing."""
    if settings.failure_tags and failure_type == ANY_TYPE:
        return "any failure"
    is_lone = not (settings.failure_tags or settings.failure_type or settings.label.columns)
    is_unnamed = is_lone and failure_type in settings.label.names
    return (
        "failures" if is_unnamed and not settings.method.is_graded else name(failure_type, longest)
    )


def about(number: float, margin: float, rounding: Callable[[float], int] = round) -> int:
    """An estimated count with two digits, or as many more as its margin can vouch for."""
    unit: int = 10 ** math.floor(math.log10(max(min(number / 10, margin), 1)))
    return rounding(number / unit) * unit


def counts_of(row: Row, n_rows: int) -> tuple[int, int, int]:
    """The failures among so many rows, and their limits rounded outwards."""
    value, low, high = (row[f"corrected_prevalence{end}"] * n_rows for end in ("", "_low", "_high"))
    margin = (high - low) / 2
    most = min(about(high, margin, math.ceil), n_rows)
    return min(about(value, margin), most), about(low, margin, math.floor), most


def figure_parts(row: Row, rate: str, shown_as: str | None) -> list[str]:
    """The value, and its two limits or empty texts. The upper one has the unit."""
    limits = {f"{rate}_{end}": row.get(f"{rate}_{end}", math.nan) for end in ("low", "high")}
    text = with_limits({rate: row[rate], **limits}, rate, shown_as)
    value, low, high = [*re.split(r" \[|, ", text.rstrip("]")), "", ""][:3]
    return [value, low, high + "%" * (bool(high) and value.endswith("%"))]


def in_words(figure: str) -> str:
    """Limits in brackets, as a sentence has them: (1 to 2) for [1, 2]."""
    return re.sub(r"\[([-+<>\d.]+), ([-+<>\d.]+|inf)\]", r"(\1 to \2)", figure)


def rough(rate: float) -> str:
    """A share for a sentence: whole percents, but for those near none or all."""
    return f"{rate:.0%}" if 0.095 <= rate < 0.985 else percent(rate)


def axis_percent(rate: float, _position: object = None) -> str:
    return f"{rate * 100:.6f}".rstrip("0").rstrip(".") + "%"


def prevalence_scale(rows: pd.DataFrame | list[Row]) -> float:
    """Where an axis of prevalence ends. A few very wide intervals may run off it."""
    frame = pd.DataFrame(rows)
    highs = frame["corrected_prevalence_high"][frame["corrected_prevalence"].notna()]
    largest = frame[["flag_rate", "corrected_prevalence"]].astype(float).max().max()
    reach = min(highs.max(), max(2 * largest, highs.median())) if len(highs) else 0
    return scale_end(max(largest * 1.05, reach))


def scale_end(largest: float) -> float:
    """The round rate at which an axis that must reach `largest` ends."""
    if not 0 < largest < 1:
        return 1.0
    unit = 10 ** math.floor(math.log10(largest))
    return next(step * unit for step in (1, 1.5, 2, 3, 4, 5, 6, 8, 10) if step * unit >= largest)
