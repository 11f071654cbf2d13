"""A sheet's dates and numbers, rewritten from local spellings to the one that Spark reads."""

import datetime as dt
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from spec_metrics.days import ZONE_OFFSETS
from spec_metrics.errors import InputError, shown
from spec_metrics.formatting import folded
from spec_metrics.queries import before_renaming
from spec_metrics.settings.job import Settings
from spec_metrics.storage.sources.files import Columns, Files, any_true

_NUMERIC_DATE = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(?:\d{4}|\d\d)(?!\d)")
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# These three patterns are read alike by Python, Spark and Arrow, which has no look-ahead.
YEAR_FIRST = r"^\d{4}[-/.]\d"
LOCAL_DATE = (
    r"(?i)^(?:\d\d?(?:- ?\d\d?-|/ ?\d\d?/|\. ?\d\d?\.) ?(?:\d{4}|\d\d)(?:\D|$)"
    rf"|.*(?:{_MONTH}))"
)
# `sample` puts an apostrophe before a key that a spreadsheet would run or alter.
GUARDED = r"^'([=+\-@'.0-9\t\r])"
# A number under each decimal mark, with the marks that then group its thousands.
_GROUPING = {"point": ",' \u00a0\u202f", "comma": ".' \u00a0\u202f"}
_NUMBERS = {
    name: rf"^[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{_GROUPING[name]}]\d{{3}})+|\d+)(?:[{mark}]\d*)?"
    rf"|[{mark}]\d+)(?:[eE][+-]?\d+)?$"
    for name, mark in (("point", "."), ("comma", ","))
}

# A number that is not plainly written, and one whose point may group thousands.
ODD_NUMBER = rf"^[+-]?[\d.]*[{_GROUPING['point']}][\d.{_GROUPING['point']}]*\d(?:[eE][+-]?\d+)?$"
_DOUBTFUL = r"^[+-]?[1-9]\d{0,2}(?:\.\d{3})+$"

Fault = Callable[[str], InputError]
Respell = Callable[[pa.Array], pa.Array]


def respelled(
    batches: Callable[[], Iterable[Columns]], header: list[str], files: Files, name: str
) -> Iterator[Columns]:
    """Once a column shows a local spelling, a pass of its own over the file settles which."""
    role, settings, fault = files.role, files.settings, partial(files.fault, name)

    def places(names: list[str]) -> list[int]:
        return [n for n, own in enumerate(header) if folded(own) in map(folded, names)]

    guarded, ways = places(guarded_columns(role, settings)), dict[int, Respell]()
    kinds = dict.fromkeys(
        places(number_columns(role, settings)), (f"{ODD_NUMBER}|{_DOUBTFUL}", _numbers)
    )
    kinds |= dict.fromkeys(places(date_columns(role, settings)), (LOCAL_DATE, _dates))
    for batch in batches():
        for place in guarded:
            batch[place] = pc.replace_substring_regex(batch[place], GUARDED, r"\1")
        for place, (odd, learn) in kinds.items():
            if place not in ways and any_true(pc.match_substring_regex(batch[place], odd)):
                ways[place] = learn(
                    (own[place] for own in batches()), header[place], settings, fault
                )
            batch[place] = ways[place](batch[place]) if place in ways else batch[place]
        yield batch


def guarded_columns(role: str, settings: Settings) -> list[str]:
    names = [*settings.id, *settings.name_columns[:2]]
    return before_renaming(settings.audit_query, names) if role == "audit" else []


def date_columns(role: str, settings: Settings) -> list[str]:
    return before_renaming(settings.query_on(role), settings.time_columns)


def number_columns(role: str, settings: Settings) -> list[str]:
    outcomes = [o for o in (settings.prediction, settings.label) if o.positive is None]
    names = [name for outcome in outcomes for name in outcome.names]
    names += [settings.weight] if settings.weight_column else []
    names += [settings.score.column] if settings.score else []
    return before_renaming(settings.query_on(role), names)


def _numbers(values: Iterable[pa.Array], column: str, settings: Settings, fault: Fault) -> Respell:
    # By whether it fits a decimal point and a decimal comma, and has a comma, the first such value.
    examples: dict[tuple[bool, ...], str] = {}
    for texts in values:
        texts = texts.filter(pc.match_substring_regex(texts, r"[.,].*\d|\d[.,]"))
        marks = [*(pc.match_substring_regex(texts, own) for own in (*_NUMBERS.values(), ","))]
        kinds = pd.DataFrame(dict(enumerate(marks))).drop_duplicates()
        examples = {tuple(kind): texts[at].as_py() for at, *kind in kinds.itertuples()} | examples
    only_point, only_comma = (any(k[:2] == own for k in examples) for own in ((1, 0), (0, 1)))
    # With nothing to speak against it, a point is a decimal point.
    doubtful = [
        text for kind, text in examples.items() if all(kind[:2]) and (only_comma or kind[2])
    ]
    if not settings.decimal and only_point == only_comma and doubtful:
        raise fault(
            f"has {shown(doubtful[0])} in {shown(column)}, where the mark may be a decimal one "
            "or group thousands. Set `decimal` to comma or point."
        )
    decimal = settings.decimal or ("comma" if only_comma and not only_point else "point")

    def plain(texts: pa.Array) -> pa.Array:
        found = texts
        for name in sorted(_NUMBERS, key=lambda own: own == decimal):
            own = pc.replace_substring_regex(texts, f"[{_GROUPING[name]}]", "")
            fits = pc.match_substring_regex(texts, _NUMBERS[name])
            found = pc.if_else(fits, pc.replace_substring(own, ",", "."), found)
        return found

    return plain


def _dates(values: Iterable[pa.Array], column: str, settings: Settings, fault: Fault) -> Respell:
    starts = (pc.replace_substring_regex(texts, r"[ T,]+\d\d?:.*", "") for texts in values)
    days = {text for texts in starts for text in texts.drop_null().unique().to_pylist()}
    day_first = _is_day_first(sorted(days), column, settings, fault)

    @lru_cache(10_000)
    def iso(text: str | None) -> str | None:
        is_local = text and re.match(LOCAL_DATE, text) and not re.match(YEAR_FIRST, text)
        return (text and is_local and _parsed(text, day_first)) or text

    return lambda texts: pa.array(map(iso, texts.to_pylist()), pa.string())


def _is_day_first(texts: list[str], column: str, settings: Settings, fault: Fault) -> bool:
    dates = [match for match in map(_NUMERIC_DATE.match, texts) if match]

    def example(fits: Callable[[int, int], bool]) -> str | None:
        return next((shown(m.string) for m in dates if fits(int(m[1]), int(m[3]))), None)

    proofs = {
        "day_first": example(lambda first, second: first > 12 >= second),
        "month_first": example(lambda first, second: second > 12 >= first),
    }
    proven = [order for order, proof in proofs.items() if proof]
    order = settings.date_order or (proven[0] if proven else None)
    if contrary := [proofs[other] for other in proven if other != order]:
        raise fault(
            f"has {contrary[0]} in {shown(column)}, whose dates are otherwise {order}. Write "
            "them all one way, or correct `date_order`."
        )
    # Nobody puts the month first with points.
    is_open = order is None and any(match[2] != "." for match in dates)
    if is_open and (doubtful := example(lambda first, second: first != second)):
        raise fault(
            f"has {doubtful} in {shown(column)}, which may be day first or month first. "
            "Set `date_order` to day_first or month_first."
        )
    return order != "month_first"


def _parsed(text: str, day_first: bool) -> str | None:
    # The parser takes GMT+2 for two hours behind, as POSIX does and nobody else.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text)
    try:
        with warnings.catch_warnings(action="error"):
            # The parser fills gaps from a default, so two defaults show whether there were any.
            one, other = (
                parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)
                for default in (dt.datetime(2001, 1, 1), dt.datetime(2003, 3, 3))
            )
    except (ValueError, OverflowError, Warning):
        return None
    return one.isoformat(sep=" ") if one == other else None


def _zone(name: str | None, offset: int | None) -> dt.tzinfo | None:
    if offset is not None:
        return dt.timezone(dt.timedelta(seconds=offset))
    if name is None:
        return None
    return dt.datetime.strptime(ZONE_OFFSETS.get(name, ""), "%z").tzinfo
