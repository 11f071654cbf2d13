"""The days that one run covers."""

from __future__ import annotations

import datetime as dt
from collections.abc import Collection
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

from spec_metrics.errors import SettingsError, shown
from spec_metrics.settings.job import Settings
from spec_metrics.settings.spans import Span, shifted

Day = dt.date | str | None


@dataclass(frozen=True)
class Window:
    """Inclusive days; None leaves that end open. `today` is when labels are taken to stand."""

    start: dt.date | None
    end: dt.date | None
    today: dt.date
    is_nightly: bool = False

    @classmethod
    def of(cls, settings: Settings, date: Day = None, start: Day = None, end: Day = None) -> Window:
        night, first, last = as_day("date", date), as_day("start", start), as_day("end", end)
        if (night or first or last) and settings.date is None:
            raise SettingsError(
                f"A run for {night or first or last} needs the `date` setting. "
                "Set it to the date or timestamp column."
            )
        if night and (first or last):
            raise SettingsError("Give `date`, or `start` and `end`, but not both.")
        if night:
            first = shifted(night, -settings.late_label_days)
            return cls(first, night, today=shifted(night, 1), is_nightly=True)
        if first and last and first > last:
            raise SettingsError(f"`start` is {first}, which is after `end`, {last}. Swap them.")
        return cls(first, last, today=today_in(settings))

    @property
    def is_everything(self) -> bool:
        return self.start is None and self.end is None

    @property
    def span(self) -> Span | None:
        """None while an end is open, as both are without a `date`."""
        return Span(self.start, self.end) if self.start and self.end else None

    def final_through(self, settings: Settings) -> dt.date:
        """The last day for which no more labels are expected."""
        return shifted(self.today, -settings.late_label_days - 1)

    def closed(self, first_day: dt.date, last_day: dt.date) -> Window:
        """The window with each open end moved in to the data's first or last day."""
        return replace(self, start=self.start or first_day, end=self.end or last_day)

    def __str__(self) -> str:
        if self.start == self.end:
            return str(self.start or "all rows")
        return f"{self.start or 'the first day'} to {self.end or 'the last day'}"


def today_in(settings: Settings) -> dt.date:
    return dt.datetime.now(ZoneInfo(settings.timezone)).date()


def latest_day(days: Collection[dt.date], settings: Settings) -> dt.date | None:
    """A day that has yet to come is a slip, unless all of them are such."""
    today = today_in(settings)
    return max((day for day in days if day <= today), default=max(days, default=None))


def as_day(name: str, day: Day) -> dt.date | None:
    if day is None:
        return None
    try:
        parsed = day if isinstance(day, dt.date) else dt.date.fromisoformat(str(day).strip())
    except ValueError:
        parsed = None
    if parsed is None or not 1900 <= parsed.year <= 2199:
        is_column = name == "date" and not str(day).strip()[:1].isdigit()
        hint = " Here it picks a day; the date column is the `date` among the settings."
        raise SettingsError(
            f"`{name}` is {shown(day)}. Write a day as YYYY-MM-DD.{hint if is_column else ''}"
        )
    return dt.date(parsed.year, parsed.month, parsed.day)
