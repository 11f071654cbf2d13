"""Names from the data, and round numbers, as a reader sees them."""

import math
import re

from spec_metrics.formatting import Row, or_missing
from spec_metrics.tables.strata import stratum_parts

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


def about(number: float) -> str:
    """An estimated count, without digits that it cannot vouch for."""
    unit = 1 if number < 100 else 10 ** (math.floor(math.log10(number)) - 1)
    return f"{round(number / unit) * unit:,}"


def axis_percent(rate: float, _position: object = None) -> str:
    return f"{rate * 100:.6f}".rstrip("0").rstrip(".") + "%"


def scale_end(largest: float) -> float:
    """The round rate at which an axis that must reach `largest` ends."""
    if not 0 < largest < 1:
        return 1.0
    unit = 10 ** math.floor(math.log10(largest))
    return next(step * unit for step in (1, 1.5, 2, 3, 4, 5, 6, 8, 10) if step * unit >= largest)
