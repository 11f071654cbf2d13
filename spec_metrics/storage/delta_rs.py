"""Opening a Delta table of this machine with delta-rs, and errors of files in plain words."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError, DeltaProtocolError

from spec_metrics.engine.names import USE_SPARK
from spec_metrics.errors import SpecMetricsError
from spec_metrics.spark_errors import gist
from spec_metrics.storage.locations import has_delta_log

_FAULTS = (DeltaError, OSError, UnicodeError, pa.ArrowException)


def table_at(folder: Path) -> DeltaTable | None:
    return DeltaTable(folder) if has_delta_log(folder) else None


@contextmanager
def delta_rs_errors(doing: str, blame: type[SpecMetricsError]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # A failed query comes as a bare Exception.
        if not (isinstance(error, _FAULTS) or type(error) is Exception):
            raise
        is_feature = isinstance(error, DeltaProtocolError) or "feature" in str(error).lower()
        fix = f"For this table, {USE_SPARK}." if is_feature else "Check the folder and its files."
        raise blame(f"Cannot {doing}: {gist(str(error))} {fix}") from None
