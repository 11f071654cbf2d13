"""Opening a Delta table of this machine with delta-rs, and errors of files in plain words."""

import errno
import re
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
# delta-rs puts each cause on a line of its own, behind a coloured arrow.
_ARROW = re.compile(r"\s*(?:\x1b\[\d+m)?↳(?:\x1b\[0m)?\s*")
# Its words when the hard link by which it commits is refused.
_NO_HARD_LINKS = re.compile(
    rf"Unable to rename file.*os error ({errno.ENOTSUP}|{errno.ENOSYS}|{errno.EPERM})\)"
)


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
        text = _ARROW.sub(": ", str(error))
        fix = "Check the folder and its files."
        if _NO_HARD_LINKS.search(text):
            fix = (
                "The local engine commits by hard links, which this file system lacks, as mounted "
                "buckets (blobfuse, s3fs) and FAT drives do. Write to a folder on a local disk "
                f"and copy it there afterwards, or {USE_SPARK}."
            )
        elif isinstance(error, DeltaProtocolError) or "feature" in text.lower():
            fix = f"For this table, {USE_SPARK}."
        raise blame(f"Cannot {doing}: {gist(text)} {fix}") from None
