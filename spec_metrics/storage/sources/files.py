"""The files of one input, and how what the driver reads of them reaches the engine."""

import atexit
import bz2
import gzip
import io
import json
import re
import shutil
import tempfile
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_type

from spec_metrics.engine.kinds import shares_disk
from spec_metrics.errors import InputError
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.storage.locations import bare

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_OPENERS: dict[str, Callable[[BinaryIO], Any]] = {".gz": gzip.open, ".bz2": bz2.open}
_BYTES_A_GROUP = 32_000_000

Columns = list[pa.Array]


@dataclass(frozen=True)
class Files:
    """`role` is `source` or `audit`. `names` are the paths of the files at `path`."""

    spark: SparkSession
    role: str
    path: str
    settings: Settings
    names: list[str]
    open_raw: Callable[[str], BinaryIO]

    def setting(self, key: str) -> Any:
        return getattr(self.settings, setting_for(self.role, key))

    @contextmanager
    def opened(self, name: str) -> Iterator[BinaryIO]:
        unpacked = _OPENERS.get(PurePosixPath(name.lower()).suffix)
        try:
            with io.BufferedReader(self.open_raw(name), 2**20) as file:  # type: ignore[type-var]
                yield unpacked(file) if unpacked else file
        except (EOFError, OSError, zlib.error) as error:
            # Only what the system itself reports has a number.
            if not unpacked or getattr(error, "errno", None):
                raise
            raise self.fault(name, "is damaged or cut short. Copy or export it again.") from None

    def partitions_of(self, name: str) -> dict[str, str | None]:
        """The columns that a file's folders stand for, below the path that was asked for."""
        form = r"/([^/=]+)=([^/]*)(?=/)"
        folders = re.findall(form, name)[len(re.findall(form, f"{self.path}/")) :]
        return {unquote(key): None if x == NULL_PARTITION else unquote(x) for key, x in folders}

    @cached_property
    def partitions(self) -> list[str]:
        return list(dict.fromkeys(key for name in self.names for key in self.partitions_of(name)))

    def fault(self, name: str, problem: str) -> InputError:
        return InputError(f"`{self.role}`: the file {PurePosixPath(name).name!r} {problem}")

    def refuse_unread(self, frame: DataFrame) -> None:
        """Spark passes over subfolders that are not named like partitions, without a word."""
        if unread := sorted({*self.names} - {bare(unquote(uri)) for uri in frame.inputFiles()}):
            raise InputError(
                f"`{self.role}` is {self.path!r}, but Spark would skip files in it, such as "
                f"{unread[0]!r}. Name subfolders as partitions, 'column=value', or use a "
                "pattern such as 'folder/*/*.parquet'."
            )

    def as_frame(
        self, fields: list[pa.Field], read: Callable[[str], Iterable[Columns]]
    ) -> DataFrame:
        """What `read` gives of each file, and the partitions, which replace like-named fields."""
        kept = [place for place, field in enumerate(fields) if field.name not in self.partitions]
        types = [*(fields[place].type for place in kept), *(pa.string() for _ in self.partitions)]
        # Users' names may repeat, or hold dots and backticks, so columns travel under plain ones.
        schema = pa.schema((f"c{place}", type_) for place, type_ in enumerate(types))

        def batches() -> Iterator[pa.RecordBatch]:
            for name in self.names:
                own = [
                    pa.scalar(self.partitions_of(name).get(n), pa.string()) for n in self.partitions
                ]
                for columns in read(name):
                    constant = (pa.repeat(value, len(columns[0])) for value in own)
                    yield pa.record_batch([*(columns[p] for p in kept), *constant], schema=schema)

        handed = _through_disk if shares_disk(self.spark) else _through_session
        frame = handed(self.spark, schema, batches())
        return frame.toDF(*(fields[place].name for place in kept), *self.partitions)


def _through_disk(
    spark: SparkSession, schema: pa.Schema, batches: Iterator[pa.RecordBatch]
) -> DataFrame:
    path, group, size = scratch_path().with_suffix(".parquet"), [], 0
    with pq.ParquetWriter(path, schema) as writer:
        for batch in batches:
            group.append(batch)
            if (size := size + batch.nbytes) > _BYTES_A_GROUP:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        writer.write_table(pa.Table.from_batches(group, schema))
    return spark.read.parquet(path.as_uri())


def _through_session(
    spark: SparkSession, schema: pa.Schema, batches: Iterator[pa.RecordBatch]
) -> DataFrame:
    """What is not text travels as JSON, which every Spark takes, with or without Arrow."""
    table, texts, columns = pa.Table.from_batches(batches, schema), {}, []
    for field in schema:
        values, column = table[field.name].to_pylist(), F.col(field.name)
        if field.type != pa.string():
            values = [json.dumps([value]) for value in values]
            column = F.from_json(column, from_arrow_type(pa.list_(field.type)))[0]  # type: ignore[arg-type]
        texts[field.name] = pd.Series(values, dtype=object)
        columns.append(column)
    declared = ", ".join(f"{name} string" for name in texts)
    return spark.createDataFrame(pd.DataFrame(texts) if len(table) else [], declared).select(
        *columns
    )


def any_true(marks: pa.Array) -> bool:
    """Arrow's own `true_count` crashes the process in its release 14."""
    return bool(pc.any(marks).as_py())


def scratch_path() -> Path:
    """An unused path in a private folder that ends with the process."""
    return _scratch_folder() / uuid.uuid4().hex


@cache
def _scratch_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="spec-metrics-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@dataclass(frozen=True)
class Input:
    """An opened input."""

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
