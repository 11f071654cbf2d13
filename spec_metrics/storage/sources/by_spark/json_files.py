"""JSON files: an object on each line, or one array or object in each file."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.storage.sources.by_spark.listing import SparkFiles
from spec_metrics.storage.sources.json_faults import broken_document, require_document


def read_json(files: SparkFiles) -> DataFrame:
    """Of a line or a file, Spark reads the first value, and passes over whatever follows it."""
    line = F.btrim("line", F.lit(" \t,"))
    faulty = files.lines().filter((line != "") & ~_is_one_value(line))
    found = faulty.select("file", F.substring("line", 1, 100)).limit(1).collect()
    if not found:
        return files.load("json", mode="FAILFAST")
    uri, start = found[0]
    require_document(files, uri, start)
    documents = files.lines(whole=True).filter(~_is_one_value(F.btrim("line", F.lit("\ufeff"))))
    if broken := sorted(row[0] for row in documents.select("file").collect()):
        raise broken_document(files, broken[0], start, is_its_own=uri in broken)
    return files.load("json", mode="FAILFAST", multiLine="true")


def _is_one_value(text: Column) -> Column:
    # Only if the text is read to its end is the mark behind it reached.
    values = F.from_json(F.concat(F.lit("["), text, F.lit(', "end"]')), "array<string>")
    return F.coalesce(F.slice(values, 2, 2) == F.array(F.lit("end")), F.lit(False))
