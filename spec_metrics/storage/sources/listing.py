"""The files of one input."""

import bz2
import gzip
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, BinaryIO, Self
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession

from spec_metrics.errors import InputError

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_OPENERS: dict[str, Callable[[BinaryIO], Any]] = {".gz": gzip.open, ".bz2": bz2.open}


@dataclass(frozen=True)
class Files(ABC):
    """`role` is `source` or `audit`, and `uris` are the files at `path`."""

    spark: SparkSession
    role: str
    path: str
    uris: list[str]

    @classmethod
    def of(cls, spark: SparkSession, role: str, path: str, uris: list[str] | None) -> Self:
        if not uris:
            fault = "does not exist" if uris is None else "is empty"
            raise InputError(f"`{role}` is {path!r}, which {fault}. Check the path.")
        return cls(spark, role, path, uris)

    @abstractmethod
    def sizes(self) -> list[int]:
        """In bytes, as they are stored."""

    @abstractmethod
    def contents(self) -> Iterator[tuple[str, bytes]]:
        """Each file's URI and its bytes, in order."""

    @contextmanager
    def unpacked(self, uri: str, file: BinaryIO) -> Iterator[BinaryIO]:
        opener = _OPENERS.get(PurePosixPath(uri.lower()).suffix)
        try:
            yield opener(file) if opener else file
        except (EOFError, OSError, zlib.error) as error:
            # Only what the system itself reports has a number.
            if getattr(error, "errno", None):
                raise
            raise self.fault(uri, "is damaged or cut short. Copy or export it again.") from None

    def refuse_unread(self, frame: DataFrame) -> None:
        """Spark passes over subfolders that are not named like partitions, without a word."""
        if unread := sorted({*map(unquote, self.uris)} - {*map(unquote, frame.inputFiles())}):
            raise InputError(
                f"`{self.role}` is {self.path!r}, but Spark would skip files in it, such as "
                f"{unread[0]!r}. Name subfolders as partitions, 'column=value', or use a "
                "pattern such as 'folder/*/*.parquet'."
            )

    def partitions_of(self, uri: str) -> dict[str, str | None]:
        """The columns that a file's folders stand for, below the path that was asked for."""
        form = r"/([^/=]+)=([^/]*)(?=/)"
        folders = re.findall(form, unquote(uri))[len(re.findall(form, f"{self.path}/")) :]
        return {
            unquote(name): None if value == NULL_PARTITION else unquote(value)
            for name, value in folders
        }

    def fault(self, uri: str, problem: str) -> InputError:
        return InputError(f"`{self.role}`: the file {name_of(uri)!r} {problem}")


def name_of(uri: str) -> str:
    return PurePosixPath(unquote(uri)).name
