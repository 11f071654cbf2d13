"""A row's id, cluster and day, each in a form that is equal in every input and every run."""

import datetime as dt
import json
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.counting.rows.outcomes import as_double, trimmed
from spec_metrics.counting.rows.schema import Field
from spec_metrics.days import ZONE_OFFSETS
from spec_metrics.settings.arguments import Window
from spec_metrics.tables.daily import CLUSTER_KEY, NO_CLUSTER
from spec_metrics.tally.scale import MISSING

_LARGEST_LONG = 2**63 - 1


def id_keys(ids: Sequence[str]) -> list[str]:
    """What the id columns are called in standard rows."""
    return [f"id_{position}" for position in range(len(ids))]


def id_of(field: Field) -> Column:
    """A whole number stays one, which joins quickest. Text keeps its leading zeros."""
    return field.column.cast("long") if isinstance(field.type, T.IntegralType) else _as_text(field)


def id_like(field: Field, in_source: Field) -> Column:
    """The audit's id in the source's form, or NULL if it has none."""
    text = _as_text(field)
    if not isinstance(in_source.type, T.NumericType):
        return text
    text = F.regexp_replace(text, r"\.0+$", "")
    if not isinstance(in_source.type, T.IntegralType):
        return text
    number = F.when(text.rlike(r"^[+-]?[0-9]{1,30}$"), text.cast("decimal(38,0)"))
    return F.when(F.abs(number) <= _LARGEST_LONG, number.cast("long"))


def _as_text(field: Field) -> Column:
    value = field.column
    if isinstance(field.type, T.FractionalType):
        # pandas turns whole numbers with gaps into floats, and Spark would write 1.0E7.
        is_whole = (value % 1 == 0) & (F.abs(value.cast("double")) < 1e30)
        text = F.when(is_whole, value.cast("decimal(38,0)").cast("string"))
        return text.when(~F.isnan(value), field.as_text())
    text = F.trim(field.as_text())
    return F.when(text != "", text)


# A row's cluster, as a number that is the same in every format and every run.


def cluster_number(values: Sequence[Column]) -> Column:
    """NULL if any of the values is."""
    number = _hash(*(value.cast("string") for value in values))
    for value in values:
        number = F.when(value.isNotNull(), number)
    return number


def with_own_clusters(rows: DataFrame, ids: Sequence[str]) -> DataFrame:
    """Gives each labelled row without a cluster a number of its own. The others share one."""
    own = _hash(F.col("day"), F.monotonically_increasing_id())
    if ids:
        own = F.coalesce(cluster_number([F.col(key) for key in ids]), own)
    lone = F.when(F.col("label") < MISSING, NO_CLUSTER - 1 - own).otherwise(NO_CLUSTER)
    return rows.withColumn(CLUSTER_KEY, F.coalesce(F.col(CLUSTER_KEY), lone))


def _hash(*columns: Column) -> Column:
    # A double, which is all that some readers of the tables have, holds 52 bits exactly.
    return F.shiftrightunsigned(F.xxhash64(*columns), 12)


# A row's day, whatever the session's time zone.

_SECONDS_A_DAY = 86_400
# From 2001 to 2033, and from 1998 to 2050, no other way to write a day has so many digits.
_SINCE_1970 = r"^1[0-9]{9}(?:[0-9]{3}){0,3}(?:\.[0-9]*)?$"
_EXCEL_DAY, _EXCEL_1970 = r"^(?:3[6-9]|4[0-9]|5[0-4])[0-9]{3}(?:[.,][0-9]*)?$", 25_569
_DATE = r"(\d{4})(?:[-/.](\d{1,2})[-/.](\d{1,2})|(\d\d)(\d\d))"
_CLOCK = r"([0-9]{1,2})(?:[:.]?(\d\d)(?:[:.]?(\d\d)(?:[.,](\d+))?)?)?(?: ?([AP])\.?M\.?)?"
# After an offset or a Z, programs add the zone's name, and Go its monotonic clock.
_REMARK = r"(?: ?(?:[A-Z]{2,5}|\[[^\]]*\]|\([^)]*\))| [+-]\d{2,4})?(?: m=[+-][\d.]+)?"
_ZONE = rf"(?:(?:UTC|GMT)?([+-]\d\d?(?::?\d\d)?){_REMARK}|\[?([A-Z][\w/+-]*)\]?(?:\[[^\]]*\])?)"
_TIME = rf"(?i)^{_DATE}(?:T|,? +){_CLOCK} *{_ZONE}?$"
_ISO_TIME = r"^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?"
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
    elif isinstance(field.type, T.DoubleType | T.DecimalType):
        whole = F.when(field.column.between(0, 2e18), F.floor(field.column).cast("bigint"))
        day = _day_of_text(whole.cast("string"), zone)
    else:
        raise field.wrong_type("dates, timestamps, or text such as 2026-12-24")
    # `between` would repeat the long expression, and the engines plan each copy anew.
    before, after = F.lit(_FIRST_DAY - dt.timedelta(1)), F.lit(_LAST_DAY + dt.timedelta(1))
    return F.nullif(F.nullif(F.least(F.greatest(day, before), after), before), after)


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


def order_in_time(field: Field, zone: str) -> Column:
    """A number that sorts text holding numbers, dates or times. NULL if it holds none of them."""
    instant = _instant_of(trimmed(field.as_text()), zone)
    return F.coalesce(as_double(field), F.unix_micros(instant).cast("double"))


def _day_of_text(text: Column, zone: str) -> Column:
    """Reads a day from a date or a time, from a time since 1970, or from Excel's number."""
    since_1970 = F.timestamp_seconds(F.substring(text, 1, 10).cast("bigint"))
    instant = F.when(text.rlike(_SINCE_1970), since_1970).otherwise(_instant_of(text, zone))
    serial = F.date_from_unix_date(F.substring(text, 1, 5).cast("int") - _EXCEL_1970)
    return F.when(text.rlike(_EXCEL_DAY), serial).otherwise(_day_of_instant(instant, zone))


def _midnight(day: dt.date, zone: str) -> int:
    return int(dt.datetime.combine(day, dt.time(), ZoneInfo(zone)).timestamp())


def _day_of_instant(instant: Column, zone: str) -> Column:
    # Casting to a date would use the session's zone.
    local_seconds = F.unix_seconds(F.from_utc_timestamp(instant, zone))
    return F.date_from_unix_date(F.floor(local_seconds / _SECONDS_A_DAY).cast("int"))


def _instant_of(text: Column, zone: str) -> Column:
    """NULL unless the whole text is understood. The commonest forms are tried first, for speed."""
    midnight = F.regexp_replace(text, f"^{_DATE}$", f"$1-$2$4-$3$5 00:00:00 {zone}")
    return F.try_to_timestamp(
        F.when(text.rlike(f"^{_DATE}$"), midnight)
        .when(text.rlike(rf"{_ISO_TIME}(?:Z|[+-]\d\d:\d\d)$"), text)
        .when(text.rlike(f"{_ISO_TIME}$"), F.concat(text, F.lit(f" {zone}")))
        .when(text.rlike(_TIME), _as_iso(text, zone))
    )


def _as_iso(text: Column, zone: str) -> Column:
    hour, half, offset, name = (F.regexp_extract(text, _TIME, group) for group in (6, 10, 11, 12))
    of_twelve = hour.cast("int") % 12 + F.when(F.upper(half) == "P", 12).otherwise(0)
    offsets = F.from_json(F.lit(json.dumps(ZONE_OFFSETS)), "map<string,string>")
    own_zone = (
        F.when(offset != "", offset)
        .when(name == "", zone)
        .when(name.contains("/"), name)
        .otherwise(F.try_element_at(offsets, F.upper(name)))
    )
    # A part that was left out is empty, and the zeros beside it stand in.
    rest = F.regexp_replace(text, _TIME, ":$7:$8.$9")
    for gap in ("::", ":."):
        rest = F.replace(rest, F.lit(gap), F.lit(f":00{gap[1]}"))
    return F.concat(
        F.regexp_replace(text, _TIME, "$1-$2$4-$3$5 "),
        F.when(half == "", hour).when(hour.cast("int") <= 12, of_twelve.cast("string")),
        rest,
        F.lit("0 "),
        own_zone,
    )
