"""Opening a Delta table with delta-rs, and errors of files in plain words."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError, DeltaProtocolError

from spec_metrics.engine.errors import gist
from spec_metrics.engine.kinds import USE_SPARK
from spec_metrics.errors import SpecMetricsError
from spec_metrics.storage.locations import Location, why

_FAULTS = (DeltaError, OSError, UnicodeError, pa.ArrowException)
# delta-rs puts each cause on a line of its own, behind a coloured arrow.
_ARROW = re.compile(r"\s*(?:\x1b\[\d+m)?↳(?:\x1b\[0m)?\s*")
# Its words when the hard link by which it commits is refused.
_NO_HARD_LINKS = re.compile(
    rf"Unable to rename file.*os error ({errno.ENOTSUP}|{errno.ENOSYS}|{errno.EPERM})\)"
)


def table_at(folder: Location) -> DeltaTable | None:
    return DeltaTable(folder.path) if folder.has_delta_log() else None


@contextmanager
def delta_rs_errors(doing: str, blame: type[SpecMetricsError]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # A failed query comes as a bare Exception.
        if not (isinstance(error, _FAULTS) or type(error) is Exception):
            raise
        text = _ARROW.sub(": ", str(error))
        said = why(OSError(text))
        if _NO_HARD_LINKS.search(text):
            said = (
                f"{gist(text)} The local engine commits by hard links, which this file system "
                "lacks, as mounted buckets (blobfuse, s3fs) and FAT drives do. Write to a folder "
                f"on a local disk, or name the bucket itself as s3://, or {USE_SPARK}."
            )
        elif isinstance(error, DeltaProtocolError) or "feature" in text.lower():
            said = f"{gist(text)} For this table, {USE_SPARK}."
        raise blame(f"Cannot {doing}: {said}") from None
