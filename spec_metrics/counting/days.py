"""A row's day, whatever the session's time zone."""

import datetime as dt
from zoneinfo import ZoneInfo

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.counting.outcomes import as_double, trimmed
from spec_metrics.counting.schema import Field
from spec_metrics.settings.window import Window

_SECONDS_A_DAY = 86_400
_YEAR_FIRST = r"^(\d{4})(?:[-/.](\d{1,2})[-/.](\d{1,2})|(\d\d)(\d\d))(?:[ T].*)?$"
_WITH_OFFSET = r"\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"
# Days outside these are placeholders or slips, and some do not fit a pandas date.
_FIRST_DAY, _LAST_DAY = dt.date(1900, 1, 1), dt.date(2200, 1, 1)


def day_of(field: Field, zone: str) -> Column:
    """NULL where the value is missing or unreadable. A time with no zone is taken to be local."""
    if isinstance(field.type, T.DateType | T.TimestampNTZType):
        day = field.column.cast("date")
    elif isinstance(field.type, T.TimestampType):
        day = _day_of_instant(field.column, zone)
    elif isinstance(field.type, T.StringType | T.IntegralType | T.NullType):
        day = _day_of_text(trimmed(field.as_text()), zone)
    else:
        raise field.wrong_type("dates, timestamps, or text such as 2026-12-24")
    return F.when(day.between(_FIRST_DAY, _LAST_DAY), day)


def in_window(field: Field, zone: str, window: Window) -> Column:
    """Rows of the window, and rows with no day, which belong to none but must be counted.

    Dates and timestamps are compared bare, so that Spark can skip partitions and files.
    """
    first = window.start or _FIRST_DAY
    after_last = (window.end or _LAST_DAY) + dt.timedelta(days=1)
    if isinstance(field.type, T.TimestampType):
        value = field.column
        low, high = (F.timestamp_seconds(F.lit(_midnight(d, zone))) for d in (first, after_last))
    else:
        is_bare = isinstance(field.type, T.DateType | T.TimestampNTZType)
        value = field.column.cast("date") if is_bare else day_of(field, zone)
        low, high = F.lit(first), F.lit(after_last)
    return ((value >= low) & (value < high)) | value.isNull()


def order_in_time(field: Field) -> Column:
    """A number that sorts text holding numbers, dates or times. NULL if it holds none of them."""
    text = trimmed(field.as_text())
    iso = F.when(
        text.rlike(_YEAR_FIRST), F.regexp_replace(text, r"^(\d{4})[/.](\d+)[/.]", "$1-$2-")
    )
    return F.coalesce(as_double(field), F.unix_micros(F.try_to_timestamp(iso)).cast("double"))


def _midnight(day: dt.date, zone: str) -> int:
    return int(dt.datetime.combine(day, dt.time(), ZoneInfo(zone)).timestamp())


def _day_of_instant(instant: Column, zone: str) -> Column:
    # Casting to a date would use the session's zone.
    local_seconds = F.unix_seconds(F.from_utc_timestamp(instant, zone))
    return F.date_from_unix_date(F.floor(local_seconds / _SECONDS_A_DAY).cast("int"))


def _day_of_text(text: Column, zone: str) -> Column:
    midnight = F.regexp_replace(text, _YEAR_FIRST, "$1-$2$4-$3$5T00:00:00Z")
    return F.when(
        text.rlike(_YEAR_FIRST),
        F.when(text.rlike(_WITH_OFFSET), _day_of_instant(F.try_to_timestamp(text), zone)).otherwise(
            _day_of_instant(F.try_to_timestamp(midnight), "UTC")
        ),
    )
