"""Paths and catalog names, and which of them lie on this machine. Imports no Spark."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from spec_metrics.engine.names import USE_SPARK
from spec_metrics.errors import SettingsError, SetupError
from spec_metrics.spark_names import is_folder, is_windows_path
from spec_metrics.storage.endings import FORMAT_OF_ENDING, ending_of

# delta-rs takes a path for a URL, in which these mean something else.
_UNFIT_FOR_DELTA_RS = re.compile(r"[\[\]\\|^]|%[0-9a-fA-F]{2}")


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
    """With forward slashes on any system."""
    if ":/" in path:
        return path.replace(os.sep, "/").rstrip("/")
    path = os.path.abspath(os.path.expanduser(path)).replace(os.sep, "/")  # noqa: PTH100, PTH111
    # On Databricks a bare path means DBFS, where workspace files are not.
    is_workspace = path.startswith("/Workspace/") and "DATABRICKS_RUNTIME_VERSION" in os.environ
    return f"file:{path}" if is_workspace else path


def lies_in(inner: str, outer: str) -> bool:
    return f"{_bare(absolute(inner))}/".startswith(f"{_bare(absolute(outer))}/")


def disk_path(setting: str, location: str) -> Path:
    """Refuses what is not a path of this machine."""
    refuse_foreign_path(setting, location)
    path = _bare(location)
    if not is_path(path):
        raise SetupError(
            f"`{setting}` is {location!r}, a name in a catalog, and the local engine has none. "
            f"For a folder, write './{location}'. For a catalog, {USE_SPARK}."
        )
    if re.match(r"[a-zA-Z][\w+.-]+:/", path):
        raise SetupError(
            f"`{setting}` is {location!r}, and the local engine reaches only this machine's "
            f"files. Name a copy, or {USE_SPARK}."
        )
    return Path(absolute(path))


def delta_folder(setting: str, location: str) -> Path:
    """Refuses what delta-rs cannot open."""
    path = disk_path(setting, location)
    if unfit := _UNFIT_FOR_DELTA_RS.search(Path(os.path.realpath(path)).as_posix()):
        raise SetupError(
            f"`{setting}` is {str(path)!r}, and the local engine cannot open a Delta table with "
            f"{unfit[0]!r} in its path. Rename the folder, or {USE_SPARK}."
        )
    return path


def visible_files(path: Path) -> Iterator[Path]:
    """As Spark lists them: less hidden and empty ones."""
    if path.is_dir():
        for entry in sorted(path.iterdir()):
            if not is_hidden(entry.name):
                yield from visible_files(entry)
    elif path.is_file() and path.stat().st_size:
        yield path


def has_delta_log(folder: str | Path) -> bool:
    return any(visible_files(Path(folder, "_delta_log")))


def is_hidden(name: str) -> bool:
    is_marked = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return is_marked or name.endswith("._COPYING_")


def _bare(location: str) -> str:
    return re.sub(r"^file:(?://)?(?=/)", "", location)
