"""JSON files: an object on each line, or one array or object in each file."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.errors import shown
from spec_metrics.storage.endings import ending_of
from spec_metrics.storage.sources.listing import Files

# One task holds such a file in memory, several times over.
MOST_DOCUMENT_BYTES = 100_000_000


def read_json(files: Files) -> DataFrame:
    """Of a line or a file, Spark reads the first value, and passes over whatever follows it."""
    line = F.btrim("line", F.lit(" \t,"))
    faulty = files.lines().filter((line != "") & ~_is_one_value(line))
    found = faulty.select("file", F.substring("line", 1, 100)).limit(1).collect()
    if not found:
        return files.load("json", mode="FAILFAST")
    uri, start = found[0]
    bad_line = f"has a line that is not one whole JSON object: {shown(start)}"
    if ending_of(uri) != ".json":
        raise files.fault(
            uri,
            f"{bad_line}. Write one object on each line, or end the name in '.json'. If the file "
            "was cut short, export it again.",
        )
    if files.contents().agg(F.max("length")).collect()[0][0] > MOST_DOCUMENT_BYTES:
        raise files.fault(
            uri,
            f"{bad_line}. One array or indented object is read only in files of up to "
            f"{MOST_DOCUMENT_BYTES / 1e6:.0f} MB. Write one object on each line.",
        )
    documents = files.lines(whole=True).filter(~_is_one_value(F.btrim("line", F.lit("\ufeff"))))
    if broken := sorted(row[0] for row in documents.select("file").collect()):
        raise files.fault(
            broken[0],
            "is not one whole JSON array or object in UTF-8, as "
            + ("it must be" if uri in broken else "others in its folder are")
            + f", since {'it' if uri in broken else 'one of them'} {bad_line}. If a file was cut "
            "short or pasted to another, export it again.",
        )
    return files.load("json", mode="FAILFAST", multiLine="true")


def _is_one_value(text: Column) -> Column:
    # Only if the text is read to its end is the mark behind it reached.
    values = F.from_json(F.concat(F.lit("["), text, F.lit(', "end"]')), "array<string>")
    return F.coalesce(F.slice(values, 2, 2) == F.array(F.lit("end")), F.lit(False))
