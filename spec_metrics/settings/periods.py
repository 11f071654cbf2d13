"""The kinds of period that results are reported for."""

from typing import Annotated

from pydantic import AfterValidator

from spec_metrics.errors import listed, shown
from spec_metrics.settings.fields import Names

_PERIODS = ("day", "all")


def _known(periods: tuple[str, ...]) -> tuple[str, ...]:
    for period in periods:
        if period not in _PERIODS:
            raise ValueError(f"{shown(period)} is not a period. Use {listed(_PERIODS)}.")
    return periods


Periods = Annotated[Names, AfterValidator(_known)]
