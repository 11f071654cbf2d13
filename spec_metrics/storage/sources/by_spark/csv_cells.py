"""The cells of CSV files that are too large for the driver, as they are written."""

import codecs
import re

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.spark_names import quoted
from spec_metrics.storage.sources.by_spark.listing import SparkFiles
from spec_metrics.storage.sources.large_csv import refuse_title
from spec_metrics.storage.sources.sheets import QUOTE_FAULT, separator_of

_OPTIONS = {
    "header": "true",
    "multiLine": "true",
    "mode": "FAILFAST",
    "unescapedQuoteHandling": "RAISE_ERROR",
    "ignoreLeadingWhiteSpace": "true",
    # Otherwise files with different column orders are read by position.
    "enforceSchema": "false",
    # Otherwise a row with a cell too many is read shifted.
    "columnPruning": "false",
}
_UPPER_BYTES = bytes(range(128, 256))


def csv_cells(files: SparkFiles, settings: Settings) -> DataFrame:
    encoding = codecs.lookup(getattr(settings, setting_for(files.role, "encoding"))).name
    # Quotes and separators are ASCII, and between them UTF-16 has only zeros.
    lines = files.lines().withColumn("line", F.translate("line", "\0", ""))
    header = lines.select(F.substring("line", 1, 100_000)).limit(1).collect()
    separator = separator_of("".join(row[0] for row in header), settings)
    # Spark 4 knows few encodings, but Latin-1 gives the bytes of any that has one to a letter.
    is_bytewise = _has_one_byte_a_letter(encoding)
    charset = "iso-8859-1" if is_bytewise else encoding.removesuffix("-sig").replace("16-", "16")
    escape = _escape_of(files, lines, separator)
    options = {"sep": separator, "escape": escape, "encoding": charset, **_OPTIONS}
    frame = files.load("csv", **options)

    partitions = files.partitions_of(files.uris[0])
    own = [name for name in frame.columns if name not in partitions]
    unnamed = [name for place, name in enumerate(frame.columns) if name == f"_c{place}"]
    refuse_title([name for name in own if name not in unnamed], files, settings)
    if len(unnamed) == 1:
        # Spark makes up a name for an empty one, such as pandas' index, then misses it in the file.
        as_written = frame.withColumnRenamed(unnamed[0], "").schema
        frame = files.load("csv", as_written, **options).toDF(*frame.columns)

    if not is_bytewise:
        return frame
    table = (_UPPER_BYTES.decode("latin-1"), _UPPER_BYTES.decode(encoding, "replace"))
    return frame.select(
        *(F.translate(quoted(n), *table).alias(n.translate(str.maketrans(*table))) for n in own),
        *(quoted(name) for name in frame.columns if name not in own),
    )


def _has_one_byte_a_letter(encoding: str) -> bool:
    decoder = codecs.getincrementaldecoder(encoding)
    return all(decoder("replace").decode(bytes([byte])) for byte in _UPPER_BYTES)


def _escape_of(files: SparkFiles, lines: DataFrame, separator: str) -> str:
    """What stands before a quote inside a value: a second quote or, from Spark, a backslash.

    It refuses a quote that is still open at the end of a file, which Spark lets pass.
    """
    mark, line = re.escape(separator), F.col("line")
    inside = {'"': '(?:[^"]++|"")*+', "\\": r'(?:[^"\\]++|\\.)*+'}

    def is_whole_row(escape: str) -> Column:
        cell = f'(?: *+"{inside[escape]}"|(?! *")[^{mark}]*+)'
        return line.rlike(f"^{cell}(?:{mark}{cell})*+$")

    def leaves_open(escape: str, text: Column) -> Column:
        opens = text.rlike(f'(?:^|{mark}) *"{inside[escape]}$')
        return opens & ~text.rlike(f'^{inside[escape]}"(?:{mark}[^"]*)?$')

    only = {
        "doubled": line.contains('""') & is_whole_row('"') & ~is_whole_row("\\"),
        "backslash": line.contains('\\"') & is_whole_row("\\") & ~is_whole_row('"'),
    }
    quoting = lines.withColumn("place", F.monotonically_increasing_id()).filter(line.contains('"'))
    found = quoting.groupBy("file").agg(
        *(F.count_if(fits).alias(name) for name, fits in only.items()),
        F.max_by("line", F.struct("block", "place")).alias("last"),
    )
    ends = (leaves_open(escape, F.col("last")).alias(escape) for escape in inside)
    each = found.select("file", *only, *ends).collect()
    escape = "\\" if sum(row["backslash"] - row["doubled"] for row in each) > 0 else '"'
    if unclosed := sorted(row["file"] for row in each if row[escape]):
        raise files.fault(unclosed[0], QUOTE_FAULT.format(place=""))
    return escape
