"""What a file's name says of its format. Imports no Spark."""

from pathlib import PurePosixPath
from urllib.parse import unquote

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
