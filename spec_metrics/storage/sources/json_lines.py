"""JSON Lines files."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spec_metrics.errors import shown
from spec_metrics.storage.sources.listing import Files


def read_json_lines(files: Files) -> DataFrame:
    _refuse_partly_read_lines(files)
    return files.load("json", mode="FAILFAST")


def _refuse_partly_read_lines(files: Files) -> None:
    """Spark reads a line's first value, and passes over whatever follows it."""
    line = F.btrim("line", F.lit(" \t,"))
    values = F.from_json(F.concat(F.lit("["), line, F.lit("]")), "array<string>")
    is_whole = F.coalesce(F.size(values) == 1, F.lit(False))
    faulty = files.lines().filter((line != "") & ~is_whole)
    for uri, start in faulty.select("file", F.substring("line", 1, 100)).limit(1).collect():
        raise files.fault(
            uri,
            f"has a line that is not one whole JSON object: {shown(start)}. Write one object on "
            "each line. If the file was cut short, export it again.",
        )
