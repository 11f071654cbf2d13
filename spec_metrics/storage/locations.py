"""Paths and catalog names, and the files at a path, on a disk or in a store. Imports no Spark."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Self
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from spec_metrics.engine.errors import gist
from spec_metrics.engine.kinds import USE_SPARK
from spec_metrics.engine.quoting import is_folder, is_windows_path
from spec_metrics.errors import InputError, SettingsError, SetupError, SpecMetricsError

# delta-rs takes a path for a URL, in which these mean something else.
_UNFIT_FOR_DELTA_RS = re.compile(r"[\[\]\\|^]|%[0-9a-fA-F]{2}")
_STORES = ("s3", "gs", "abfss")
_FIXES = {
    "ACCESS_DENIED|403|401|[Cc]redential|AccessKey|Signature": (
        "The store refused the key. Check the credentials in the environment, and their rights."
    ),
    "NETWORK_CONNECTION|curlCode": "The store does not answer. Check its endpoint.",
    "AWS_REGION": "Set it, such as to us-east-1.",
}


def is_path(location: str) -> bool:
    return is_folder(location) or ending_of(location) in FORMAT_OF_ENDING


def refuse_foreign_path(setting: str, location: str) -> None:
    """Elsewhere, a Windows path would name a new folder in the working directory."""
    if os.sep == "/" and is_windows_path(location):
        raise SettingsError(
            f"`{setting}` is {location!r}, a Windows path, and this system is not Windows. "
            "Write it with forward slashes and no drive letter. In WSL, drive C is /mnt/c."
        )


def absolute(path: str) -> str:
    """Returns the absolute path, with forward slashes on any system."""
    if ":/" in path:
        return path.replace(os.sep, "/").rstrip("/")
    path = os.path.abspath(os.path.expanduser(path)).replace(os.sep, "/")  # noqa: PTH100, PTH111
    # On Databricks a bare path means DBFS, where workspace files are not.
    is_workspace = path.startswith("/Workspace/") and "DATABRICKS_RUNTIME_VERSION" in os.environ
    return f"file:{path}" if is_workspace else path


def lies_in(inner: str, outer: str) -> bool:
    return f"{bare(absolute(inner))}/".startswith(f"{bare(absolute(outer))}/")


def is_hidden(name: str) -> bool:
    is_marked = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return is_marked or name.endswith("._COPYING_")


def bare(location: str) -> str:
    return re.sub(r"^file:(?://)?(?=/)", "", location)


@dataclass(frozen=True)
class Location:
    """A file or a folder on a disk or in an object store. `path` is as users see it."""

    path: str
    _system: fs.FileSystem = field(repr=False, compare=False)
    # In a store: the start of `path` that names the bucket, and Arrow's name for that.
    _bucket: str = ""
    _root: str = ""

    @classmethod
    def of(cls, setting: str, location: str) -> Self:
        """Refuses a name in a catalog, and a store that only Spark can reach."""
        refuse_foreign_path(setting, location)
        path = re.sub("^s3a:", "s3:", bare(absolute(location)))
        if not is_path(location):
            raise SetupError(
                f"`{setting}` is {location!r}, a name in a catalog, and the local engine has none. "
                f"For a folder, write './{location}'. For a catalog, {USE_SPARK}."
            )
        if not re.match(r"[a-zA-Z][\w+.-]+:/", path):
            return cls(path, fs.LocalFileSystem())
        if not (found := re.match(rf"({'|'.join(_STORES)})://([^/]+)", path)):
            raise SetupError(
                f"`{setting}` is {location!r}. Without Spark, only this machine's files and "
                f"{', '.join(f'{name}://' for name in _STORES)} can be reached."
                + f" For other places, {USE_SPARK}."
                * (setting in ("source", "audit", "output"))
            )
        with file_errors(f"reach `{setting}`, {location!r}", SetupError):
            system, root = _store(found[1], found[2])
        return cls(path, system, f"{found[1]}://{found[2]}", root)

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> Self:
        return self.at(f"{self.path}/{name}")

    @property
    def is_remote(self) -> bool:
        return bool(self._bucket)

    @property
    def plain(self) -> Path | str:
        """The path as it is given back to users."""
        return self.path if self.is_remote else Path(self.path)

    @property
    def resolved(self) -> str:
        return self.path if self.is_remote else os.path.realpath(self.path)

    def at(self, path: str) -> Self:
        """Another place in the same store."""
        return replace(self, path=path)

    @property
    def _inner(self) -> str:
        return self._root + self.path.removeprefix(self._bucket)

    def exists(self) -> bool:
        return self._system.get_file_info(self._inner).type != fs.FileType.NotFound

    def require_bucket(self) -> None:
        """delta-rs and Sail would try a dead endpoint for minutes, and word it badly."""
        if not self.is_remote or self.exists():
            return
        # A key for one prefix may have no right to ask about the bucket.
        with suppress(OSError):
            if self.at(self._bucket).exists():
                return
            raise InputError(f"The bucket {self._bucket!r} does not exist. Check its name.")

    def files(self) -> dict[str, int] | None:
        """The size of each file here or below, less hidden and empty ones, as Spark lists them.

        The path may have `*`, `?`, `[a-c]` and `{a,b}`. None if it names nothing.
        """
        roots = self._matches()
        found: dict[str, int] = {}
        for root in roots:
            own = self._system.get_file_info(root._inner)
            entries = [own] if own.is_file else root._entries(recursive=True)
            for entry in entries:
                below = entry.path[len(root._inner) :]
                if entry.is_file and entry.size and not any(map(is_hidden, below.split("/"))):
                    found[root.path + below] = entry.size
        return dict(sorted(found.items())) if roots else None

    def has_delta_log(self) -> bool:
        return any(entry.is_file for entry in (self / "_delta_log")._entries())

    def open(self) -> BinaryIO:
        return self._system.open_input_file(self._inner)

    def write(self, content: bytes) -> None:
        """All of it or nothing. A store takes an object whole, and a disk a hidden part first."""
        if self.is_remote:
            with self._system.open_output_stream(self._inner, compression=None) as file:
                file.write(content)
            return
        path = Path(self.resolved)
        path.parent.mkdir(parents=True, exist_ok=True)
        part = path.with_name(f".{uuid.uuid4().hex}.part")
        try:
            part.write_bytes(content)
            part.replace(path)
        finally:
            part.unlink(missing_ok=True)

    def delete(self) -> None:
        self._system.delete_file(self.at(self.resolved)._inner)

    def _entries(self, recursive: bool = False) -> list[fs.FileInfo]:
        try:
            return self._system.get_file_info(fs.FileSelector(self._inner, True, recursive))
        except NotADirectoryError:
            return []

    def _matches(self) -> list[Self]:
        if self.exists():
            return [self]
        if braces := re.search(r"\{([^{}]*)\}", self.path):
            before, after = self.path[: braces.start()], self.path[braces.end() :]
            each = (self.at(before + part + after) for part in braces[1].split(","))
            return [match for own in each for match in own._matches()]
        if not (wild := re.fullmatch(r"([^*?\[]*)/([^/]*[*?\[].*)", self.path)):
            return []
        found = [self.at(wild[1])]
        for part in wild[2].split("/"):
            found = [
                folder / entry.base_name
                for folder in found
                for entry in folder._entries()
                if fnmatchcase(entry.base_name, part) and not is_hidden(entry.base_name)
            ]
        return found


def _store(scheme: str, bucket: str) -> tuple[fs.FileSystem, str]:
    """Credentials come from the environment, where Arrow, delta-rs and Sail each look for them."""
    if scheme != "s3":
        return fs.FileSystem.from_uri(f"{scheme}://{bucket}")
    # The three know the endpoint and the region by different names.
    for names in (("AWS_ENDPOINT_URL", "AWS_ENDPOINT"), ("AWS_REGION", "AWS_DEFAULT_REGION")):
        if value := next(filter(None, map(os.environ.get, names)), None):
            os.environ.update(dict.fromkeys(names, value))
    endpoint, region = os.environ.get("AWS_ENDPOINT"), os.environ.get("AWS_REGION")
    if endpoint and not region:
        raise OSError("AWS_ENDPOINT_URL is set, but AWS_REGION is not.")
    system = fs.S3FileSystem(
        region=region or fs.resolve_s3_region(bucket),
        endpoint_override=endpoint,
        connect_timeout=3,
        request_timeout=5,
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=2),
    )
    return system, bucket


def delta_folder(setting: str, location: str) -> Location:
    """Refuses what delta-rs cannot open."""
    folder = Location.of(setting, location)
    if unfit := _UNFIT_FOR_DELTA_RS.search(folder.resolved.replace(os.sep, "/")):
        raise SetupError(
            f"`{setting}` is {folder.path!r}, and the local engine cannot open a Delta table with "
            f"{unfit[0]!r} in its path. Rename the folder, or {USE_SPARK}."
        )
    return folder


@contextmanager
def file_errors(doing: str, blame: type[SpecMetricsError]) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise blame(f"Cannot {doing}: {why(error)}") from None


def why(error: Exception) -> str:
    """The gist of a file system's error, and what to do about it."""
    text = gist(getattr(error, "strerror", None) or str(error))
    fixes = (fix for words, fix in _FIXES.items() if re.search(words, text))
    return f"{text} {next(fixes, 'Check the path.')}"


# What a file's name says of its format.

FORMAT_OF_ENDING = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "csv",
    ".txt": "csv",
    ".xlsx": "xlsx",
    ".jsonl": "json",
    ".ndjson": "json",
    ".json": "json",
}
COMPRESSED = (".gz", ".bz2")


def ending_of(path: str) -> str:
    name = PurePosixPath(unquote(path).lower())
    return (name.with_suffix("") if name.suffix in COMPRESSED else name).suffix
