"""Results for programs: JSON and CSV on standard output."""

import json
import re
import sys
from enum import StrEnum

import pandas as pd
from pandas.api.types import is_numeric_dtype

from spec_metrics.settings.outcome import NUMBER


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def print_records(frame: pd.DataFrame, format_: Format) -> None:
    if format_ is Format.JSON:
        records = frame.astype(object).where(frame.notna(), None).to_dict("records")
        lines = (json.dumps(record, default=str, allow_nan=False) for record in records)
        print("[" + ",\n ".join(lines) + "]")
        return
    inert = frame.apply(lambda column: column if is_numeric_dtype(column) else column.map(_inert))
    inert.rename(columns=_inert).to_csv(sys.stdout, index=False, lineterminator="\r\n")


def _inert(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula and not re.fullmatch(NUMBER, str(value)) else value
