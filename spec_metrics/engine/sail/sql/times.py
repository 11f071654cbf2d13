"""Functions of dates and times that need more than a template. The session's zone is UTC."""

import re
from zoneinfo import available_timezones

from spec_metrics.engine.sail.sql.syntax import Unsupported
from spec_metrics.engine.sail.sql.values import (
    TIMES,
    Value,
    cast,
    constant_text,
    converted,
    refusal,
    text,
    typed,
)
from spec_metrics.errors import listed, shown

_MICROS = {"second": 10**6, "minute": 60 * 10**6, "hour": 3600 * 10**6}
_DAYS = {"day": 1, "week": 7}
_MONTHS = {"month": 1, "year": 12}
# In the order of ISO 8601, each with what it is when a format leaves it out.
_FIELDS = {"yyyy": "1970", "MM": "01", "dd": "01", "HH": "00", "mm": "00", "ss": "00"}
_NAMES = ("E", "EEE", "EEEE", "MMM", "MMMM")
_FORMAT_PIECE = re.compile(r"([a-zA-Z])\1*|'T'|.", re.DOTALL)
_DAY_UNITS = ("year", "quarter", "month", "week")
_UNIT_NAMES = {"yyyy": "year", "yy": "year", "mm": "month", "mon": "month", "dd": "day"}


def shifted(time: Value, amount: int, unit: str) -> Value:
    """`time + INTERVAL amount unit`."""
    unit = unit.lower().removesuffix("s")
    if time.kind not in TIMES or unit not in _MICROS | _DAYS | _MONTHS:
        raise Unsupported(f"an interval of {unit}s beside a value of type {time.kind}", "Cast it")
    if unit in _MONTHS:
        day = f"add_months({cast(time, 'date')}, {amount * _MONTHS[unit]})"
        days = f"datediff({day}, {cast(time, 'date')})"
    else:
        days = str(amount * _DAYS.get(unit, 0))
    if time.kind == "date" and unit not in _MICROS:
        return typed(f"date_add({time}, {days})", "date")
    micros = amount * _MICROS[unit] if unit in _MICROS else f"{days} * 86400000000"
    moved = f"timestamp_micros(unix_micros({cast(time, 'timestamp')}) + {micros})"
    return cast(typed(moved, "timestamp"), "timestamp" if time.kind == "date" else time.type)


def date_format(time: Value, pattern: Value) -> Value:
    _pieces(pattern, (*_FIELDS, *_NAMES))
    time = converted(time, "timestamp")
    # Spark puts a plus sign before a year of five digits, as of milliseconds taken for seconds.
    refused = refusal("a date format, outside the years 1 to 9999,", f"unix_seconds({time})")
    is_far = f"unix_seconds({time}) NOT BETWEEN -62135596800 AND 253402300799"
    return typed(
        f"CASE WHEN {is_far} THEN {refused} ELSE date_format({time}, {pattern}) END", "string"
    )


def from_unixtime(seconds: Value, pattern: Value | None = None) -> Value:
    time = cast(converted(seconds, "bigint"), "timestamp")
    return date_format(time, pattern or text("yyyy-MM-dd HH:mm:ss"))


def to_timestamp(value: Value, pattern: Value | None = None) -> Value:
    """Sail takes a number for microseconds, and lets a text depart from its format."""
    if pattern is None or value.kind in TIMES:
        return cast(value, "timestamp")
    pieces, written = _pieces(pattern, tuple(_FIELDS)), converted(value, "string")
    fields = [piece for piece in pieces if piece in _FIELDS]
    if sorted(fields) != sorted(list(_FIELDS)[: max(len(fields), 1)]):
        raise Unsupported(f"the date format {shown(pattern.constant)}, which skips a field")
    form = "".join(
        f"([0-9]{{{len(p)}}})" if p in _FIELDS else rf"\x{{{ord(p.strip(chr(39))):x}}}"
        for p in pieces
    )
    parts = (f"${{{fields.index(f) + 1}}}" if f in fields else d for f, d in _FIELDS.items())
    whole, iso = text(f"^{form}$"), text("{}-{}-{} {}:{}:{}".format(*parts))
    refused = refusal(f"the date format {shown(pattern.constant)}", written)
    read = f"CAST(regexp_replace({written}, {whole}, {iso}) AS timestamp)"
    return typed(
        f"CASE WHEN NOT regexp_like({written}, {whole}) THEN {refused} ELSE {read} END", "timestamp"
    )


def to_date(value: Value, pattern: Value | None = None) -> Value:
    return converted(to_timestamp(value, pattern) if pattern else value, "date")


def unix_timestamp(value: Value | None = None, pattern: Value | None = None) -> Value:
    value = value or typed("current_timestamp()", "timestamp")
    time = to_timestamp(value, pattern or text("yyyy-MM-dd HH:mm:ss"))
    return typed(f"(unix_micros({time}) DIV 1000000)", "bigint")


def date_trunc(unit: Value, time: Value) -> Value:
    name = _unit(unit, (*_DAY_UNITS, "day", *_MICROS))
    time = converted(time, "timestamp")
    if name in _DAY_UNITS:
        return cast(trunc(time, unit), "timestamp")
    micros, size = f"unix_micros({time})", _MICROS.get(name, 86_400 * 10**6)
    return typed(f"timestamp_micros({micros} - pmod({micros}, {size}))", "timestamp")


def weekday(day: Value) -> Value:
    """Sail counts from Sunday."""
    return typed(f"pmod(dayofweek({converted(day, 'date')}) + 5, 7)", "int")


def trunc(day: Value, unit: Value) -> Value:
    day, name = converted(day, "date"), _unit(unit, _DAY_UNITS)
    if name == "week":
        return typed(f"date_sub({day}, {weekday(day)})", "date")
    month = {"year": "1", "quarter": f"quarter({day}) * 3 - 2", "month": f"month({day})"}[name]
    return typed(f"make_date(year({day}), {month}, 1)", "date")


def from_utc_timestamp(time: Value, zone: Value) -> Value:
    name = constant_text(zone, "a time zone")
    if name != "UTC" and ("/" not in name or name not in available_timezones()):
        raise Unsupported(f"the time zone {shown(name)}", "Write one such as 'Europe/Berlin'")
    time = converted(time, "timestamp")
    # Sail's tables of summer time end in 2099, and differ from Java's before 1970.
    refused = refusal("`from_utc_timestamp`, outside the years 1970 to 2099,", time)
    is_far = f"unix_seconds({time}) NOT BETWEEN 0 AND 4102444799"
    moved = f"from_utc_timestamp({time}, {zone})"
    return typed(f"CASE WHEN {is_far} THEN {refused} ELSE {moved} END", "timestamp")


def _unit(unit: Value, known: tuple[str, ...]) -> str:
    name = constant_text(unit, "a unit of time").lower()
    if (name := _UNIT_NAMES.get(name, name)) not in known:
        raise Unsupported(f"the unit {shown(unit.constant)}", f"Write one of {listed(known)}")
    return name


def _pieces(pattern: Value, known: tuple[str, ...]) -> list[str]:
    pieces = [piece[0] for piece in _FORMAT_PIECE.finditer(constant_text(pattern, "a date format"))]
    if not pieces or not {*pieces} <= {*known, "'T'", *" -/:.,_"}:
        raise Unsupported(
            f"the date format {shown(pattern.constant)}", f"Write it with {listed(known)}"
        )
    return pieces
