"""Refusals of a column that was taken up by its name, against what its rows show."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from pyspark.sql import functions as F

from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.outcomes import as_name, named, trimmed
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.errors import InputError, counted, listed, shown
from spec_metrics.formatting import folded
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.job import Settings
from spec_metrics.tables.daily import CONFUSION
from spec_metrics.tally.scale import MISSING

_ANSWER = re.compile(
    r"(?!.*(judg|grad|eval|raw|reason|verdict|error|gold|ref|expected|correct|truth|target))"
    r".*(answer|response|output|completion|generation|reply|summary|translation|candidate)s?(.?text)?"
)
# These may hold the answer, or the question.
_TEXT = re.compile(r"text|content|message|body")
_NO_TYPE = re.compile(
    r"|-|n/?a|nan|null|none|no(.(error|failure|issue)s?)?|ok|pass(ed)?|correct|safe|clean|good"
)

# So many items, or this share of them, may differ between their rows by a slip.
_MOST_SLIPS, _SHARE_OF_SLIPS = 2, 0.005
# Fewer rows of a kind may all be alike by chance.
_TELLING_ROWS = 10
_MOST, _NEARLY_ALL = 0.75, 0.9
# A judge whose flags tell less of the labels than this share of the best one's may not be theirs.
_LEAST_OF_THE_BEST = 0.6
_ITEMS_TO_COMPARE = 1000


def exceeds_slips(n_unlike: int, n_items: int) -> bool:
    return n_unlike > min(max(_MOST_SLIPS, _SHARE_OF_SLIPS * n_items), n_items / 10)


def may_name_generators(cells: pd.DataFrame, settings: Settings) -> bool:
    """Whether several values of `model` are taken to have judged the same items."""
    is_in_id = folded(settings.model_column or "") in map(folded, settings.id)
    return bool(settings.id) and not is_in_id and cells["model"].nunique(dropna=False) > 1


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
    """Before one label serves every judge. `show` are the columns that the labellers will see."""
    settings, model = source.settings, source.name("model")
    # A column of verdicts may well be called `response`.
    unused = [name for name in source.frame.columns if folded(name) not in _outcomes(settings)]
    answers, others = (
        [n for n in unused if kind.fullmatch(folded(n))] for kind in (_ANSWER, _TEXT)
    )
    show = [name for name in show if folded(name) != folded(settings.model_column or "")]
    if model is None or not (names := list(dict.fromkeys([*show, *answers, *others]))):
        return
    keys = source.ids()
    if (kind := source.name("failure_type")) is not None:
        keys["failure_type"] = F.coalesce(kind, F.lit(""))
    texts = {f"text_{i}": source.schema.find("show", n).for_people() for i, n in enumerate(names)}
    rows = source.select(window, [keys | texts | {"model": F.coalesce(model, F.lit("?"))}])
    some = F.broadcast(rows.select(*id_keys(settings.id)).limit(_ITEMS_TO_COMPARE))
    filled = {key: as_name(F.col(key)) for key in texts}
    # One judge's repeats of an item may differ too, which says nothing of the judges.
    of_models = (
        rows.join(some, id_keys(settings.id), "left_semi")
        .groupBy(*keys, trimmed(F.col("model")).alias("name"))
        .agg(*(F.min(text).alias(key) for key, text in filled.items()))
    )
    items = (
        of_models.groupBy(*keys)
        .agg(*((F.min(key) != F.max(key)).alias(key) for key in ("name", *texts)))
        .filter("name")
    )
    n_items, *n_unlike = items.agg(F.count(F.lit(1)), *map(F.count_if, texts)).collect()[0]
    differing = [name for name, n in zip(names, n_unlike, strict=True) if exceeds_slips(n, n_items)]
    # Beside an answer that they share, the other column may hold each judge's own words.
    if set(answers) - set(differing) and not _one_misses_the_labels(cells):
        differing = [name for name in differing if name in show]
    if differing:
        raise _generators(f"differ in {shown(differing[0])} for one `id`", cells, settings)


def _one_misses_the_labels(cells: pd.DataFrame) -> bool:
    """Verdicts on one answer say little of the labels of another."""
    counts = cells[list(CONFUSION)].groupby(cells["model"].fillna("")).sum()
    tp, fn, fp, tn = (counts[name] for name in ("tp", "fn", "fp", "tn"))
    youden_j = tp / (tp + fn) - fp / (fp + tn)
    return (tp + fn).min() >= _TELLING_ROWS and youden_j.min() < _LEAST_OF_THE_BEST * youden_j.max()


def _outcomes(settings: Settings) -> set[str]:
    scores = [settings.score.column] if settings.score else []
    names = (*settings.prediction.names, *settings.label.names, *scores)
    return {folded(name).partition(".")[0] for name in names}


def _generators(found: str, cells: pd.DataFrame, settings: Settings) -> InputError:
    return InputError(
        f"`model` is not set, so the column 'model' was taken to name judges, but "
        f"{listed(sorted(cells['model'].fillna('').unique()), 4)} {found}. If they wrote the "
        f"answers, set `id: [{', '.join([*settings.id, 'model'])}]`, so that each answer has its "
        "own label. An audit then needs that column too, and `compare` takes it as `by`. If they "
        "are judges, set `model: model`."
    )


def check_failure_type(cells: pd.DataFrame, rows: Rows, is_guessed: bool) -> list[str]:
    """A failure type is the question that was put, and so cannot depend on the answer."""
    name, table = rows.settings.failure_type, rows.label_table
    if not name or not rows.settings.method.is_binary:
        return []
    series = [cells[key].fillna("") for key in ("model", "failure_type")]
    types = cells[["n_flagged", "n_passed", *CONFUSION]].groupby(series).sum().astype(float)
    is_blank = np.array([bool(_NO_TYPE.fullmatch(folded(kind))) for _, kind in types.index], bool)
    n_left_out = table.tallies.get("n_untyped", 0) if table else 0

    def of_each_model(bad: pd.Series, good: pd.Series) -> list[_Split]:
        # Nobody knows every word for "no failure", but such a type has no bad row.
        is_rest = is_blank | (is_guessed & (bad.to_numpy() == 0))
        parts = (bad * ~is_rest, good * ~is_rest, good * is_rest)
        sums = (np.bincount(types.index.codes[0], part).astype(int) for part in parts)
        return [_Split(*own) for own in zip(*sums, strict=True)]

    for by_judge, by_people in zip(
        of_each_model(types["n_flagged"], types["n_passed"]),
        of_each_model(types["tp"] + types["fn"], types["fp"] + types["tn"]),
        strict=True,
    ):
        by_people = by_people._replace(n_rest=max(by_people.n_rest, n_left_out))
        if by_people.fit > by_judge.fit:
            raise InputError(
                f"`failure_type`: {shown(name)} names a type on "
                f"{counted(by_people.n_bad, 'labelled failure')} and on {by_people.n_good:,} of "
                "the other labels. So it is what people found, and each type would seem to fail "
                f"every time. In place of `failure_type`, set `failure_tags: {name}`."
            )
        if by_judge.fit:
            strata = ", ".join([*rows.settings.breakdown, name])
            raise InputError(
                f"`failure_type`: the {rows.role}'s {shown(name)} names a type on "
                f"{counted(by_judge.n_bad, 'flagged row')} and on {by_judge.n_good:,} of the "
                f"{by_judge.n_good + by_judge.n_rest:,} passed ones. So it is the judge's "
                "reason, and each type would seem to be caught every time. Make it a stratum in "
                f"place of the failure type: `strata: [{strata}]`."
            )
    return []


class _Split(NamedTuple):
    """The bad and the good rows that name a type, and the good ones that name none."""

    n_bad: int
    n_good: int
    n_rest: int

    @property
    def fit(self) -> float:
        """The share of bad rows among the named, or 0 unless a name all but means a bad row."""
        if min(self.n_bad, self.n_rest) < _TELLING_ROWS:
            return 0
        share = self.n_bad / (self.n_bad + self.n_good)
        return share * (share >= _MOST and self.n_rest >= _NEARLY_ALL * (self.n_rest + self.n_good))


# How often each grade was given, and how often the other side agreed with it.

_GREATEST_GRADE = 9999


def collect_grades(rows: Rows, state: str, only_labelled: bool) -> pd.DataFrame:
    """Counts the numbers behind the `state` "verdict" or "label", by judge and failure type.

    Each whole number has a row. The others share a few, which go from `low` to `high`. A row has
    the `state` that it is read as. Of its `n`, `n_both` have a verdict and a label, and in
    `n_agreed` those are the same.
    """
    each = rows.each
    if state == "label" and rows.label_table:
        each = rows.label_table.every_vote_beside(each)
    if only_labelled:
        each = each.filter(F.col("label") < MISSING)
    grade = F.col(f"{state}_grade")
    is_large = F.abs(grade) > _GREATEST_GRADE
    kinds = {"whole": F.when(~is_large & (grade % 1 == 0), grade), "large": is_large}
    kinds["negative"] = grade < 0
    has_both = (F.col("verdict") < MISSING) & (F.col("label") < MISSING)
    has_both &= F.lit(not rows.settings.method.is_graded)
    tallies = (
        each.filter(grade.isNotNull())
        .groupBy("model", "failure_type", *named(kinds))
        .agg(
            F.min(grade).alias("low"),
            F.max(grade).alias("high"),
            F.min(state).alias("state"),
            F.count(F.lit(1)).alias("n"),
            F.count_if(has_both).alias("n_both"),
            F.count_if(has_both & (F.col("verdict") == F.col("label"))).alias("n_agreed"),
        )
    )
    found: pd.DataFrame = tallies.drop(*kinds).toPandas()
    return found
