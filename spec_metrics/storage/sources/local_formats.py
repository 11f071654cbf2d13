"""A sheet's dates and numbers, rewritten from local spellings to the one that Spark reads."""

import datetime as dt
import re
import warnings
from collections.abc import Callable, Iterable

import pandas as pd
from dateutil import parser

from spec_metrics.errors import shown
from spec_metrics.settings.fields import folded
from spec_metrics.settings.job import Settings
from spec_metrics.settings.query import before_renaming
from spec_metrics.settings.zones import ZONE_OFFSETS
from spec_metrics.storage.sources.sheets import Sheet

_NUMERIC_DATE = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(?:\d{4}|\d\d)(?!\d)")
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# These three patterns are read alike by Python, Spark and Sail, which has no look-ahead.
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
    name: re.compile(
        rf"[+-]?(?=.*\d)(?:[1-9]\d{{0,2}}(?:[{_GROUPING[name]}]\d{{3}})+|\d*)"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for name, mark in (("point", "."), ("comma", ","))
}

# From a column's values to those that change and what they become.
Respell = Callable[[list[str], str, Sheet], dict[str, str]]


def respelled(table: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    settings = sheet.settings
    steps: list[tuple[Iterable[str], Respell]] = [
        (guarded_columns(sheet.role, settings), _unguarded),
        (date_columns(sheet.role, settings), _iso_dates),
        (number_columns(sheet.role, settings), _plain_numbers),
    ]
    table = table.copy()
    for names, respell in steps:
        wanted = set(map(folded, names))
        for position, name in enumerate(table.columns):
            if folded(name) in wanted:
                column = table.iloc[:, position]
                texts = list(column.dropna().unique())
                spellings = respell(texts, name, sheet)
                table.iloc[:, position] = [spellings.get(text, text) for text in column]
    return table


def _unguarded(texts: list[str], column: str, sheet: Sheet) -> dict[str, str]:
    return {text: text[1:] for text in texts if re.match(GUARDED, text)}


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


def _plain_numbers(texts: list[str], column: str, sheet: Sheet) -> dict[str, str]:
    fitting = {name: set(filter(form.fullmatch, texts)) for name, form in _NUMBERS.items()}
    only_point, only_comma = (
        fitting["point"] - fitting["comma"],
        fitting["comma"] - fitting["point"],
    )
    decimal = sheet.settings.decimal or ("comma" if only_comma and not only_point else "point")
    either = sorted(text for text in fitting["point"] & fitting["comma"] if set(text) & set(".,"))
    # With nothing to speak against it, a point is a decimal point.
    doubtful = [text for text in either if only_comma or "," in text]
    is_open = not sheet.settings.decimal and bool(only_point) == bool(only_comma)
    if is_open and doubtful:
        raise sheet.fault(
            f"has {shown(doubtful[0])} in {shown(column)}, where the mark may be a decimal one "
            "or group thousands. Set `decimal` to comma or point."
        )
    marks = {text: name for name in _NUMBERS for text in fitting[name]}
    marks |= dict.fromkeys(fitting[decimal], decimal)
    return {
        text: re.sub(f"[{_GROUPING[name]}]", "", text).replace(",", ".")
        for text, name in marks.items()
    }


def _iso_dates(texts: list[str], column: str, sheet: Sheet) -> dict[str, str]:
    day_first = _is_day_first(texts, column, sheet)
    local = (t for t in texts if re.match(LOCAL_DATE, t) and not re.match(YEAR_FIRST, t))
    isos = {text: _parsed(text, day_first) for text in local}
    return {text: iso for text, iso in isos.items() if iso}


def _is_day_first(texts: list[str], column: str, sheet: Sheet) -> bool:
    dates = [match for match in map(_NUMERIC_DATE.match, texts) if match]

    def example(fits: Callable[[int, int], bool]) -> str | None:
        return next((shown(m.string) for m in dates if fits(int(m[1]), int(m[3]))), None)

    proofs = {
        "day_first": example(lambda first, second: first > 12 >= second),
        "month_first": example(lambda first, second: second > 12 >= first),
    }
    proven = [order for order, proof in proofs.items() if proof]
    order = sheet.settings.date_order or (proven[0] if proven else None)
    if contrary := [proofs[other] for other in proven if other != order]:
        raise sheet.fault(
            f"has {contrary[0]} in {shown(column)}, whose dates are otherwise {order}. Write "
            "them all one way, or correct `date_order`."
        )
    # Nobody puts the month first with points.
    is_open = order is None and any(match[2] != "." for match in dates)
    if is_open and (doubtful := example(lambda first, second: first != second)):
        raise sheet.fault(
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
