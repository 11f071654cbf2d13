"""CSV files too large for the driver. Spark reads them as small ones are read, or refuses them."""

import codecs
import operator
import re
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spec_metrics.errors import shown
from spec_metrics.settings.fields import folded
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.settings.outcome import SPACES
from spec_metrics.settings.query import names_in
from spec_metrics.spark_errors import refusal
from spec_metrics.spark_names import quoted
from spec_metrics.storage.sources import local_formats
from spec_metrics.storage.sources.listing import Files
from spec_metrics.storage.sources.sheets import QUOTE_FAULT, separator_of
from spec_metrics.storage.sources.small_files import MOST_SHEET_BYTES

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
_ONLY_SMALL = f"which is read only in CSV of up to {MOST_SHEET_BYTES / 1e6:.0f} MB"
_UPPER_BYTES = bytes(range(128, 256))


def read_large_csv(files: Files, settings: Settings) -> DataFrame:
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
    _refuse_title([name for name in own if name not in unnamed], files, settings)
    if len(unnamed) == 1:
        # Spark makes up a name for an empty one, such as pandas' index, then misses it in the file.
        as_written = frame.withColumnRenamed(unnamed[0], "").schema
        frame = files.load("csv", as_written, **options).toDF(*frame.columns)

    table = (_UPPER_BYTES.decode("latin-1"), _UPPER_BYTES.decode(encoding, "replace"))
    names, cells = {}, {}
    for name in own:
        cell = F.col(quoted(name))
        names[name] = name.encode("latin-1").decode(encoding, "replace") if is_bytewise else name
        names[name] = names[name].strip(SPACES)
        cell = F.btrim(F.translate(cell, *table) if is_bytewise else cell, F.lit(SPACES))
        cells[name] = F.when(cell != "", cell)
    # Files that were pasted together repeat their header.
    named = (name for name in own if name not in unnamed)
    is_header = reduce(operator.and_, (cells[n].eqNullSafe(names[n]) for n in named), F.lit(True))
    rows = frame.filter(F.coalesce(*cells.values()).isNotNull() & ~is_header)
    return rows.select(
        *(_plain(cells[n], names[n], files.role, settings).alias(names[n]) for n in own),
        *(quoted(name) for name in frame.columns if name not in own),
    )


def _refuse_title(header: list[str], files: Files, settings: Settings) -> None:
    asked = {*settings.named_columns, *names_in(settings.query_on(files.role))}
    if len(header) == 1 and folded(header[0]) not in asked:
        raise files.fault(
            files.uris[0],
            f"starts with {shown(header[0])}. If that is a title, {_ONLY_SMALL}, "
            "put the header first.",
        )


def _has_one_byte_a_letter(encoding: str) -> bool:
    decoder = codecs.getincrementaldecoder(encoding)
    return all(decoder("replace").decode(bytes([byte])) for byte in _UPPER_BYTES)


def _escape_of(files: Files, lines: DataFrame, separator: str) -> str:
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


def _plain(cell: Column, name: str, role: str, settings: Settings) -> Column:
    """Spark cannot weigh a column's values to tell how they are written, so it takes one way."""

    def is_among(names: list[str]) -> bool:
        return folded(name) in map(folded, names)

    def refusing(is_wrong: Column, why: str) -> Column:
        message = F.concat(
            F.lit(f"`{role}` has '"), F.substring(cell, 1, 60), F.lit(f"' in {shown(name)}, {why}")
        )
        return F.when(is_wrong, refusal(message)).otherwise(value)

    value = cell
    if is_among(local_formats.guarded_columns(role, settings)):
        value = F.regexp_replace(cell, f"^{local_formats.GUARD}", "")
    if is_among(local_formats.date_columns(role, settings)):
        value = refusing(
            cell.rlike(local_formats.LOCAL_DATE), f"{_ONLY_SMALL}. Write dates as YYYY-MM-DD."
        )
    if is_among(local_formats.number_columns(role, settings)):
        marks = ",' \u00a0\u202f" + ("." if settings.decimal == "comma" else "")
        is_local = cell.rlike(rf"^[+-]?[\d.]*[{marks}][\d.{marks}]*\d(?:[eE][+-]?\d+)?$")
        value = refusing(is_local, f"{_ONLY_SMALL}. Write numbers such as 1234.5.")
    if folded(name) in settings.named_columns:
        fix = (
            f"Save it as CSV UTF-8, or set `{setting_for(role, 'encoding')}`, such as to 'cp1252'."
        )
        value = refusing(cell.contains("\ufffd"), f"which is not in the encoding given. {fix}")
    return value
