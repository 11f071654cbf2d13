"""Spark's exceptions, reduced to a sentence without a Java stack trace."""

from __future__ import annotations

import logging
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from spec_metrics.errors import EngineError, InputError, SetupError, SpecMetricsError, shown
from spec_metrics.formatting import printable

if TYPE_CHECKING:
    from pyspark.sql import Column

# PySpark prints each analysis error to these, stack trace and all, before raising it.
_QUERY_LOGGERS = ("DataFrameQueryContextLogger", "SQLQueryContextLogger")
_SPARK_PACKAGES = ("pyspark", "py4j", "delta")

_DATA_FAULTS = re.compile(
    r"FAILED_READ_FILE|MALFORMED_|CANNOT_READ_FILE|CANNOT_MERGE|CAST_INVALID_INPUT|CAST_OVERFLOW"
    r"|DIVIDE_BY_ZERO|CANNOT_PARSE|not a Parquet file|CSV header|Malformed record"
    r"|CONFLICTING_(DIRECTORY|PARTITION)|Conflicting (directory|partition)"
    r"|^Cast error|^(Division|Remainder) by zero|^Arithmetic overflow"
)
_NO_DELTA = re.compile(
    r"find the data source: delta|DELTA_CONFIGURE_SPARK_SESSION|ClassNotFound.*[dD]elta"
    r"|Cannot find catalog plugin class.*[dD]elta"
)
# Sail's words for SQL that it cannot parse, or lacks.
_UNFIT_SQL = re.compile(r"^(?:invalid argument|unknown function|function: |regex parse error)")
_LOST = re.compile(r"StatusCode\.UNAVAILABLE|^\[NO_ACTIVE_SESSION\]")
REFUSAL_MARKS = ("<refused>", "</refused>")
_REFUSAL = re.compile("(.*?)".join(REFUSAL_MARKS), re.DOTALL)
STRATUM_LIKE_A_RATE = (
    "a column that was added to `strata`, or taken out, has the name of a rate, such as `mcc`. "
    "Put `strata` back as it was, or choose a new `output`."
)
# What Spark's words mean to a user.
_CAUSES = {
    "Unescaped quote character": (
        "a file has a stray or unclosed quote. Put the value in quotes and double each quote "
        "inside it, or set `quoting` to none or backslash."
    ),
    "CSV header does not conform": (
        "on a cluster, large CSV files need one header, with no name twice or left out."
    ),
    "Unexpected end of (input )?stream": "a file is damaged or cut short. Copy or export it again.",
    "DELTA_FAILED_TO_MERGE_FIELDS": STRATUM_LIKE_A_RATE,
    "MALFORMED_CSV_RECORD": (
        "{gist} In a large CSV file, every row needs the header's number of cells, and the same "
        "kind of line end."
    ),
}
# Greedy, since a failed job's message nests its task's, each behind the name of a Java class.
_EXCEPTION_PREFIX = re.compile(r"^.*(?:[a-z]\w*\.)+[\w$]*(?:Exception|Error|Throwable)[:)]\s*")
_SAILS_NAME = re.compile(r"ObjectName\(\[(.*?)\]\)")
_TRAILER = re.compile(r"\s*SQLSTATE: \w+.*|; line \d+ pos \d+.*| at \d+:\d+ expected .*")
_SECRET = re.compile(r"(AWS|AZURE|GOOGLE)_\w*(KEY|KEY_ID|SECRET|TOKEN)")
_EMPTY_WRAPPER = "Exception thrown in awaitResult"
# PySpark repeats an error from Arrow's path in a warning, stack trace and all.
_ARROW_WARNING = "(toPandas|createDataFrame) attempted Arrow optimization"


def refusal(message: Column) -> Column:
    """An expression that ends the scan, with `message` as the text of an InputError."""
    from pyspark.sql import functions as F

    opening, closing = map(F.lit, REFUSAL_MARKS)
    return F.raise_error(F.concat(opening, message, closing))


def is_spark_error(error: BaseException) -> bool:
    return type(error).__module__.split(".")[0] in _SPARK_PACKAGES


def gist(text: str) -> str:
    """The first message in an error's text, and its root cause if that adds anything."""
    text = _SAILS_NAME.sub(lambda found: shown(".".join(re.findall('"(.*?)"', found[1]))), text)
    # A store's answer may repeat the key that it refused.
    for secret in (x for name, x in os.environ.items() if _SECRET.fullmatch(name) and len(x) > 3):
        text = text.replace(secret, "***")
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith("An error occurred while call")]
    causes = [line for line in lines if line.startswith("Caused by:")]
    messages = (_EXCEPTION_PREFIX.sub("", line[:2000]) for line in lines[:1] + causes[-1:])
    messages = (m for m in messages if not (causes and m.startswith(_EMPTY_WRAPPER)))
    cleaned = (_TRAILER.sub("", message)[:400] for message in messages)
    return " ".join(m.rstrip(".;: ") + "." for m in dict.fromkeys(cleaned) if m)


@contextmanager
def spark_errors(
    doing: str, fix: str = "", blame: type[SpecMetricsError] = InputError, sql: str = ""
) -> Iterator[None]:
    """Words any Spark error as "Cannot <doing>". A fault of the user's is raised as `blame`.

    `sql` is the user's, which starts on the second line of what Spark was given.
    """
    loggers = [_query_logger(name) for name in _QUERY_LOGGERS]
    were_disabled = [logger.disabled for logger in loggers]
    for logger in loggers:
        logger.disabled = True
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", _ARROW_WARNING)
            yield
    except Exception as error:
        if not is_spark_error(error):
            raise
        raise _translated(error, doing + _place(str(error), sql), fix, blame) from None
    finally:
        for logger, disabled in zip(loggers, were_disabled, strict=True):
            logger.disabled = disabled


def _place(text: str, sql: str) -> str:
    lines, found = sql.splitlines(), re.search(r"line (\d+),? pos (\d+)", text)
    if not (lines and found):
        return ""
    line, column = int(found[1]) - 1, int(found[2])
    if not 0 < line <= len(lines):
        return ", at its end"
    return f", at line {line}, column {column + 1}, {shown(lines[line - 1][column:], 40)}"


def _query_logger(name: str) -> logging.Logger:
    try:
        from pyspark.logger import PySparkLogger
    except ImportError:  # Spark 3.5
        return logging.getLogger(name)
    # PySpark needs these loggers to be of its own class, and the first to ask for one decides.
    return PySparkLogger.getLogger(name)


def _translated(
    error: Exception, doing: str, fix: str, blame: type[SpecMetricsError]
) -> SpecMetricsError:
    from pyspark.errors import AnalysisException, ParseException

    text = str(error)
    is_plan = isinstance(error, AnalysisException | ParseException) or _UNFIT_SQL.search(text)
    # An error in a plan prints the plan, with any refusal that it holds. Sail's begins with it.
    if refused := (_REFUSAL.match if is_plan else _REFUSAL.search)(text):
        return InputError(printable(refused[1]))
    for words, cause in _CAUSES.items():
        if re.search(words, text):
            return InputError(f"Cannot {doing}: {cause.format(gist=gist(text))}")
    if plugin := re.search(r"Cannot find catalog plugin class(?!.*[dD]elta).*", text):
        return SetupError(
            f"Cannot {doing}: {gist(plugin[0])} Add that catalog's JAR to the session, or correct "
            "its `spark.sql.catalog` setting."
        )
    if "REQUIRES_SINGLE_PART_NAMESPACE" in text:
        return blame(
            f"Cannot {doing}: this Spark session has no catalog of that name. Configure one under "
            "`spark.sql.catalog`, or leave the catalog out of the name."
        )
    if _NO_DELTA.search(text):
        return SetupError(
            f"Cannot {doing}: this Spark session has no Delta Lake; start it with Delta's package, "
            "extension and catalog, or let spec-metrics start its own."
        )
    if isinstance(error, ImportError):
        return SetupError(
            f"Cannot {doing}: {gist(text)} For Spark Connect, install 'pyspark[connect]' or "
            "pyspark-client."
        )
    if _LOST.search(text):
        return EngineError(f"Cannot {doing}: the connection to the engine is lost. Try again.")
    if re.search(
        "OutOfMemoryError|[Rr]esources exhausted|Not enough memory|total memory pool", text
    ):
        return EngineError(
            f"Cannot {doing}: the engine ran out of memory. Run fewer days at a time, or give it "
            "more. For the local engine or the embedded Spark, set SPEC_METRICS_MEMORY, such as "
            "to 8g."
        )
    if re.search("No FileSystem for scheme|ClassNotFound.*FileSystem", text):
        return SetupError(
            f"Cannot {doing}: this Spark has no connector for that store. Add one, or set "
            "SPEC_METRICS_ENGINE to local, which reaches s3://, gs:// and abfss://."
        )
    message = f"Cannot {doing}: {gist(text)}"
    if is_plan or _DATA_FAULTS.search(text):
        return blame(f"{message} {fix}".strip())
    return EngineError(message)
