"""Pictures and the page, from an evaluation or from stored results."""

from typing import Any


def plot(result: Any, chart: str, **options: Any) -> Any:
    raise NotImplementedError


def write_report(result: Any, path: Any) -> Any:
    raise NotImplementedError


def scorecard(result: Any) -> str:
    raise NotImplementedError
