"""Results for programs: JSON and CSV on standard output."""

import json
import sys
from enum import StrEnum
from typing import TextIO

import pandas as pd
from pandas.api.types import is_numeric_dtype

from spec_metrics.formatting import inert


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def print_records(frame: pd.DataFrame, format_: Format, file: TextIO | None = None) -> None:
    if format_ is Format.JSON:
        records = frame.astype(object).where(frame.notna(), None).to_dict("records")
        lines = (json.dumps(record, default=str, allow_nan=False) for record in records)
        print("[" + ",\n ".join(lines) + "]", file=file)
        return
    safe = frame.apply(lambda column: column if is_numeric_dtype(column) else column.map(inert))
    safe.rename(columns=inert).to_csv(file or sys.stdout, index=False, lineterminator="\r\n")
