"""The limits that stored metrics are held to."""

from typing import Literal

from spec_metrics.settings.fields import Name, Strict


class Gate(Strict):
    metric: Name
    at_least: float | None = None
    at_most: float | None = None
    model: Name | None = None
    failure_type: Name | None = None
    stratum_by: Name | None = None
    period: Name | None = None
    inconclusive: Literal["warn", "fail"] = "warn"


Gates = tuple[Gate, ...]
