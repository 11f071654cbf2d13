"""An input's files on this machine, found as Spark finds them."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit
from urllib.request import url2pathname

from spec_metrics.storage.locations import is_hidden, visible_files
from spec_metrics.storage.sources.listing import Files


class DiskFiles(Files):
    def sizes(self) -> list[int]:
        return [path_of(uri).stat().st_size for uri in self.uris]

    def contents(self) -> Iterator[tuple[str, bytes]]:
        return ((uri, path_of(uri).read_bytes()) for uri in self.uris)

    @contextmanager
    def opened(self, uri: str) -> Iterator[BinaryIO]:
        with path_of(uri).open("rb") as packed, self.unpacked(uri, packed) as file:
            yield file


def files_on_disk(pattern: str) -> list[str] | None:
    """The files' URIs, or None if nothing is at the path."""
    if not (found := _roots(pattern)):
        return None
    return sorted(file.as_uri() for root in found for file in visible_files(root))


def _roots(pattern: str) -> list[Path]:
    """The files and folders that a path names, which may have `*`, `?`, `[a-c]` and `{a,b}`."""
    if Path(pattern).exists():
        return [Path(pattern)]
    if braces := re.search(r"\{([^{}]*)\}", pattern):
        before, after = pattern[: braces.start()], pattern[braces.end() :]
        return sorted({at for part in braces[1].split(",") for at in _roots(before + part + after)})
    matches = map(Path, sorted(glob.glob(pattern)))  # noqa: PTH207
    return [path for path in matches if not is_hidden(path.name)]


def path_of(uri: str) -> Path:
    return Path(url2pathname(urlsplit(uri).path))
