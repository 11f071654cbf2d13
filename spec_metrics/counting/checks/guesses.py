"""Refusals of a column that was taken up by its name, or left alone, against what its rows show."""

import re
from collections.abc import Collection

import pandas as pd
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.counting.rows.ids import id_keys, id_of
from spec_metrics.counting.rows.outcomes import MISSING, NEGATIVE, POSITIVE, trimmed
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.errors import InputError, counted, listed, shown
from spec_metrics.settings.fields import folded
from spec_metrics.settings.job import Settings
from spec_metrics.settings.window import Window

_ANSWER = re.compile(
    r"((model|llm|generated|assistant|final).?)?"
    r"(answer|response|output|completion|generation|reply|summary|translation)(.?text)?"
)
# These may hold the answer, or the question.
_TEXT = re.compile(r"text|content|message|body")
_ITEM_ID = re.compile(
    r"((item|example|sample|row|record|task|trace|span|request|response|message).?)?(uu)?id"
)
_NO_TYPE = re.compile(
    r"|-|n/?a|nan|null|none|no(.(error|failure|issue)s?)?|ok|pass(ed)?|correct|safe|clean|good"
)

# So many items, or this share of them, may differ between their rows by a slip.
_MOST_SLIPS, _SHARE_OF_SLIPS = 2, 0.005
# Fewer rows of a kind may all be alike by chance.
_TELLING_ROWS = 10
_NEARLY_ALL = 0.9
_ITEMS_TO_COMPARE = 1000
_ROWS_TO_COMPARE = 200_000


def exceeds_slips(n_unlike: int, n_items: int) -> bool:
    return n_unlike > min(max(_MOST_SLIPS, _SHARE_OF_SLIPS * n_items), n_items / 10)


def may_name_generators(cells: pd.DataFrame, settings: Settings) -> bool:
    """Whether several values of `model` are taken to have judged the same items."""
    is_in_id = folded(settings.model or "") in map(folded, settings.id)
    return bool(settings.id and not (settings.flagged_by or is_in_id)) and (
        cells["model"].nunique() > 1
    )


def check_model(cells: pd.DataFrame, rows: Rows, source: Reader, window: Window) -> list[str]:
    """Judges of one item share its answer and its label. Generators do not."""
    if not may_name_generators(cells, rows.settings):
        return []
    n_twice, n_unlike = (int(cells[name].sum()) for name in ("n_shared", "n_unlike"))
    if exceeds_slips(n_unlike, n_twice):
        found = f"have different labels for one `id` on {n_unlike:,} of {counted(n_twice, 'row')}"
        raise _generators(found, cells, rows.settings)
    table = rows.label_table
    if n_twice or (table and "model" not in table.keys):
        refuse_other_answers(cells, source, window)
    return []


def refuse_other_answers(
    cells: pd.DataFrame, source: Reader, window: Window, show: Collection[str] = ()
) -> None:
    """Before one label serves every model. `show` are the columns that the labellers will see."""
    settings, model = source.settings, source.name("model")
    # A column of verdicts may well be called `response`.
    unused = [name for name in source.frame.columns if folded(name) not in _outcomes(settings)]
    answers, others = (
        [n for n in unused if kind.fullmatch(folded(n))] for kind in (_ANSWER, _TEXT)
    )
    show = [name for name in show if folded(name) != folded(settings.model or "")]
    if model is None or not (names := list(dict.fromkeys([*show, *answers, *others]))):
        return
    keys = source.ids()
    if (kind := source.name("failure_type")) is not None:
        keys["failure_type"] = F.coalesce(kind, F.lit(""))
    texts = {f"text_{i}": source.schema.find("show", n).for_people() for i, n in enumerate(names)}
    rows = source.select(window, [keys | texts | {"model": model}])
    some = F.broadcast(rows.select(*id_keys(settings.id)).limit(_ITEMS_TO_COMPARE))
    filled = {key: F.when(trimmed(F.col(key)) != "", trimmed(F.col(key))) for key in rows.columns}
    items = (
        rows.join(some, id_keys(settings.id), "left_semi")
        .groupBy(*keys)
        .agg(*((F.min(filled[k]) != F.max(filled[k])).alias(k) for k in ("model", *texts)))
        .filter("model")
    )
    n_items, *n_unlike = items.agg(F.count(F.lit(1)), *map(F.count_if, texts)).collect()[0]
    differing = [name for name, n in zip(names, n_unlike, strict=True) if exceeds_slips(n, n_items)]
    # Beside an answer that they share, the other column holds each judge's own words.
    if set(answers) - set(differing):
        differing = [name for name in differing if name in show]
    if differing:
        raise _generators(f"differ in {shown(differing[0])} for one `id`", cells, settings)


def _outcomes(settings: Settings) -> set[str]:
    scores = [settings.score.column] if settings.score else []
    names = (*settings.prediction.names, *settings.label.names, *scores)
    return {folded(name).partition(".")[0] for name in names}


def _generators(found: str, cells: pd.DataFrame, settings: Settings) -> InputError:
    return InputError(
        f"`model` is not set, so the column 'model' was taken to name judges, but "
        f"{listed(sorted(cells['model'].dropna().unique()), 4)} {found}. If they wrote the "
        f"answers, set `id: [{', '.join([*settings.id, 'model'])}]`, so that each answer has its "
        "own label, and compare them with `by` 'model'. If they are judges, set `model: model`."
    )


def check_failure_type(cells: pd.DataFrame, rows: Rows, is_guessed: bool) -> list[str]:
    """A failure type is the question that was put, and so cannot depend on the answer."""
    name, table = rows.settings.failure_type, rows.label_table
    if not name:
        return []
    sides = cells[["n_flagged", "n_passed"]].assign(
        failures=cells["tp"] + cells["fn"], others=cells["fp"] + cells["tn"]
    )
    types = sides.groupby([cells["model"], cells["failure_type"].fillna("")], dropna=False).sum()
    is_blank = [bool(_NO_TYPE.fullmatch(folded(kind))) for _, kind in types.index]
    n_left_out = table.tallies.get("n_untyped", 0) if table else 0
    for _, own in types.assign(is_blank=is_blank).groupby(level=0, dropna=False):
        # Nobody knows every word for "no failure", but such a type has no flag.
        is_rest = own["is_blank"] | (is_guessed & (own["n_flagged"] == 0))
        named, rest = own[~is_rest].sum(), own[is_rest].sum()
        if _follows(named["n_flagged"], named["n_passed"], rest["n_passed"]):
            strata = ", ".join([*rows.settings.breakdown, name])
            raise InputError(
                f"`failure_type`: the {rows.role}'s {shown(name)} names a type on "
                f"{counted(named['n_flagged'], 'flagged row')} and on {named['n_passed']:,} of the "
                f"{named['n_passed'] + rest['n_passed']:,} passed ones. So it is the judge's "
                "reason, and each type would seem to be caught every time. Make it a stratum in "
                f"place of the failure type: `strata: [{strata}]`."
            )
        named, rest = own[~own["is_blank"]].sum(), own[own["is_blank"]].sum()
        if _follows(named["failures"], named["others"], max(rest["others"], n_left_out)):
            raise InputError(
                f"`failure_type`: {shown(name)} names a type on "
                f"{counted(named['failures'], 'labelled failure')} and on {named['others']:,} of "
                "the other labels. So it is what people found, and each type would seem to fail "
                f"every time. In place of `failure_type`, set `failure_tags: {name}`."
            )
    return []


def _follows(n_named: int, n_named_others: int, n_unnamed_others: int) -> bool:
    """Whether nearly all rows with a name are of one outcome, and nearly all others have none."""
    least = min(n_named, n_unnamed_others)
    return least >= _TELLING_ROWS and least >= _NEARLY_ALL * (least + n_named_others)


def check_unset_id(cells: pd.DataFrame, reader: Reader, window: Window) -> list[str]:
    """A row for each annotator would count as so many items. `reader` holds the labels."""
    plain = (f.name for f in reader.frame.schema.fields if isinstance(f.dataType, T.AtomicType))
    names = [name for name in plain if _ITEM_ID.fullmatch(folded(name))]
    n_labelled = int(cells["n_labelled"].sum())
    if reader.settings.id or not names or not n_labelled:
        return []
    name = min(names, key=len)
    item = reader.day(required=False) | {"item": id_of(reader.schema.find("id", name))}
    rows = reader.select(window, [item], reader.verdicts(" "), reader.labels()).dropna(
        subset="item"
    )
    keys, size = ["item", "day", "model", "failure_type"], F.col("size")
    repeated = (
        rows.filter(F.col("label") < MISSING)
        .groupBy(*keys)
        .agg(F.count(F.lit(1)).alias("size"), F.avg("verdict").alias("verdict"))
        .filter(size > 1)
    )
    alike = (F.count_if(F.col("verdict") == state) for state in (NEGATIVE, POSITIVE, MISSING))
    n_rows, n_items, *n_alike = repeated.agg(F.sum(size), F.count(size), *alike).collect()[0]
    if (n_repeats := (n_rows or 0) - n_items) <= max(_MOST_SLIPS, n_labelled / 100):
        return []

    # If the id names a conversation, its rows differ in their verdicts or repeat unlabelled too.
    n_others = int(cells["n_rows"].sum()) - n_labelled
    share = min(n_others / n_labelled, 1)
    step = n_others // _ROWS_TO_COMPARE + 1
    n_expected = n_repeats * share * n_others / n_labelled / step
    if n_expected >= 2 * _TELLING_ROWS:
        is_looked_at = (F.col("label") >= MISSING) & (F.xxhash64("item") % step == 0)
        sizes = rows.filter(is_looked_at).groupBy(*keys).agg(F.count(F.lit(1)).alias("size"))
        n_seen, n_distinct = sizes.agg(F.sum(size), F.count(size)).collect()[0]
        are_copies = bool(n_seen) and n_seen - n_distinct < n_expected / 10
    else:
        are_copies = sum(n_alike) == n_items and min(n_alike[:2]) >= _TELLING_ROWS
    if are_copies:
        raise InputError(
            f"`id` is not set, and in the {reader.role} {counted(n_rows, 'labelled row')} share "
            f"{counted(n_items, 'value')} of {shown(name)}, as when each annotator has a row. Each "
            f"would count as an item of its own. Set `id: [{name}]`, with any further column that "
            "tells items apart."
        )
    return []
