"""An opened input."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pyspark.sql import DataFrame

from spec_metrics.errors import InputError


@dataclass(frozen=True)
class Input:
    frame: DataFrame
    location: str = "a DataFrame"
    version: int | None = None
    # Tells a Delta table from one recreated in its place, whose versions start again.
    table_id: Callable[[], str | None] = lambda: None
    # Whether the format has no types, so that every column is text.
    is_text: bool = False


def refuse_partition(setting: str, path: str, has_delta_log: Callable[[str], bool]) -> None:
    """Read as plain Parquet, a Delta table's folder would bring back its deleted rows."""
    root = re.sub(r"(/[^/=]+=[^/]*)+$", "", path)
    if root != path and not has_delta_log(path) and has_delta_log(root):
        raise InputError(
            f"`{setting}` is {path!r}, a partition of a Delta table. Name the table, {root!r}, "
            "and pick rows with `where`, or with `start` and `end`."
        )


def require_files(setting: str, path: str, found: Iterable[str] | None) -> list[str]:
    if not found:
        fault = "does not exist" if found is None else "is empty"
        raise InputError(f"`{setting}` is {path!r}, which {fault}. Check the path.")
    return list(found)
