"""A private folder that ends with the process, for what Sail cannot read where it lies."""

import atexit
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame

from spec_metrics.storage.sources.listing import Files

ROWS_A_BATCH = 50_000


def scratch_path() -> Path:
    return _folder() / uuid.uuid4().hex


def converted(
    files: Files, fields: list[pa.Field], batches: Callable[[str], Iterable[list[pa.Array]]]
) -> DataFrame:
    """The `batches` of each file, as Parquet. A partition replaces a field of its name."""
    partitions = list(
        dict.fromkeys(name for uri in files.uris for name in files.partitions_of(uri))
    )
    kept = [place for place, field in enumerate(fields) if field.name not in partitions]
    types = [*(fields[place].type for place in kept), *(pa.string() for _ in partitions)]
    schema = pa.schema((f"c{place}", type_) for place, type_ in enumerate(types))
    path = scratch_path().with_suffix(".parquet")
    with pq.ParquetWriter(path, schema) as writer:
        for uri in files.uris:
            values = [pa.scalar(files.partitions_of(uri).get(n), pa.string()) for n in partitions]
            for batch in batches(uri):
                constant = (pa.repeat(value, len(batch[0])) for value in values)
                writer.write_table(pa.table([*(batch[p] for p in kept), *constant], schema=schema))
    rows = files.spark.read.parquet(path.as_uri())
    return rows.toDF(*(fields[place].name for place in kept), *partitions)


@cache
def _folder() -> Path:
    folder = tempfile.mkdtemp(prefix="spec-metrics-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
