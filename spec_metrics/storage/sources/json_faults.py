"""Why a JSON file is refused. It may have an object on each line, or one array or object."""

from spec_metrics.errors import InputError, shown
from spec_metrics.storage.endings import ending_of
from spec_metrics.storage.sources.listing import Files

# Such a file is held in memory, several times over.
MOST_DOCUMENT_BYTES = 100_000_000


def require_document(files: Files, uri: str, bad_line: str) -> None:
    """For a file that is not JSON Lines: refuses it, unless it may be one array or object."""
    if ending_of(uri) != ".json":
        raise files.fault(
            uri,
            f"{_has(bad_line)}. Write one object on each line, or end the name in '.json'. If the "
            "file was cut short, export it again.",
        )
    if max(files.sizes()) > MOST_DOCUMENT_BYTES:
        raise files.fault(
            uri,
            f"{_has(bad_line)}. One array or indented object is read only in files of up to "
            f"{MOST_DOCUMENT_BYTES / 1e6:.0f} MB. Write one object on each line.",
        )


def broken_document(files: Files, uri: str, bad_line: str, is_its_own: bool = True) -> InputError:
    why = "it must be, since it" if is_its_own else "others in its folder are, since one of them"
    return files.fault(
        uri,
        f"is not one whole JSON array or object in UTF-8, as {why} {_has(bad_line)}. If a file "
        "was cut short or pasted to another, export it again.",
    )


def _has(bad_line: str) -> str:
    return f"has a line that is not one whole JSON object: {shown(bad_line[:100])}"
