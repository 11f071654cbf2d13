"""Verdicts and labels as states, by expressions that no ANSI setting changes."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.counting.rows.schema import Field
from spec_metrics.engine.sail.expressions import parsed_list
from spec_metrics.settings.job import Settings
from spec_metrics.settings.outcome import (
    COMPARISONS,
    MISSING_WORDS,
    NUMBER,
    SPACES,
    Outcome,
    Threshold,
    Vocabulary,
)
from spec_metrics.settings.scoring import has_scores, scoring_of
from spec_metrics.tables.daily import BAND_EDGES, SCORE_BAND
from spec_metrics.tally.scale import INVALID, MISSING, POSITIVE, SKIP_MARK, Scale

# The least and the greatest of the numbers behind verdicts and labels, to show error codes.
GRADE_ENDS = {
    f"{end}_{state}_grade": of_all
    for state in ("verdict", "label")
    for end, of_all in (("low", F.min), ("high", F.max))
}


def with_grade_ends(rows: DataFrame) -> DataFrame:
    """Copies each grade into the two columns from which its least and its greatest are taken."""
    grades = {name: name.partition("_")[2] for name in GRADE_ENDS}
    present = set(rows.columns)
    ends = {name: F.col(grade) for name, grade in grades.items() if grade in present}
    return rows.withColumns(ends).drop(*grades.values()) if ends else rows


def grade_ends(columns: list[str]) -> dict[str, Column]:
    """Aggregates, for rows `with_grade_ends`."""
    return {name: of_all(name) for name, of_all in GRADE_ENDS.items() if name in columns}


def trimmed(text: Column) -> Column:
    return F.btrim(text, F.lit(SPACES))


def as_name(text: Column) -> Column:
    """Returns the text trimmed, and NULL if that leaves nothing."""
    return F.nullif(trimmed(text), F.lit(""))


def named(columns: Mapping[str, Column]) -> list[Column]:
    return [column.alias(name) for name, column in columns.items()]


def doubt_of(rows: DataFrame) -> Column:
    """Only rows that can have a doubt have the column, as every key slows the scan."""
    return F.col("doubt") if "doubt" in rows.columns else F.lit(None).cast("int")


def outcome_state(field: Field, outcome: Outcome, owner: Column) -> Column:
    """`owner` is the judge or the failure type, which may have a rule of its own."""
    state = _state(field, outcome, owner)
    if not outcome.skipped:
        return state
    return F.when(as_word(field.as_text()).isin(*sorted(outcome.skip_words)), SKIP_MARK).otherwise(
        state
    )


def _state(field: Field, outcome: Outcome, owner: Column) -> Column:
    rules = outcome.positive_when
    if rules is None or outcome.scale:
        return _listed_state(field, outcome)
    if isinstance(rules, str):
        return _scored_state(field, Threshold.parse(rules), outcome.vocabulary)
    # A name without a rule is refused once the names are known.
    state = F.lit(MISSING)
    for name, rule in rules.items():
        scored = _scored_state(field, Threshold.parse(rule), outcome.vocabulary)
        state = F.when(trimmed(owner) == name, scored).otherwise(state)
    return state


def is_flagged(state: Column, scale: Scale) -> Column:
    """Whether a verdict is a flag, or a label a failure."""
    places = scale.places_of(POSITIVE)
    return F.least(state, F.lit(scale.none)).isin(*places) if places else F.lit(False)


def value_of(state: Column, values: Sequence[object]) -> Column:
    """The one of `values` at the place of the state's class, and NULL if it has none."""
    return F.get(F.array(*map(F.lit, values)), state.cast("int"))


def tags_of(field: Field, spelled: Callable[[Column], Column]) -> Column:
    """A sorted array of distinct texts, from an array, a JSON list or one value."""
    if isinstance(field.type, T.ArrayType) and isinstance(
        field.type.elementType, T.AtomicType | T.NullType
    ):
        tags = field.column.cast("array<string>")
    else:
        text = trimmed(field.as_text())
        tags = F.coalesce(F.when(text.startswith("["), parsed_list(text)), F.array(text))
    present = F.filter(
        F.transform(tags, lambda t: spelled(trimmed(t))),
        lambda t: ~F.lower(t).isin(*sorted(MISSING_WORDS)),
    )
    return F.coalesce(F.sort_array(F.array_distinct(present)), F.array().cast("array<string>"))


def as_double(field: Field) -> Column:
    # By way of text, a FLOAT 0.7 stays 0.7.
    number = as_number(field)
    return (number.cast("string") if isinstance(field.type, T.FloatType) else number).cast("double")


def as_number(field: Field) -> Column:
    """NULL for NaN, and for text that is not a number."""
    if isinstance(field.type, T.FloatType | T.DoubleType):
        return F.when(~F.isnan(field.column), field.column)
    if isinstance(field.type, T.NumericType):
        return field.column
    if not isinstance(field.type, T.StringType | T.NullType):
        raise field.wrong_type("numbers")
    text = trimmed(field.as_text())
    return F.when(text.rlike(rf"^(?:{NUMBER}|(?i)[+-]?inf(?:inity)?)$"), text.cast("double"))


def _in_own_precision(number: float, field: Field) -> Column:
    # As a double, a FLOAT 0.7 is 0.699999988.
    return F.lit(number).cast("float") if isinstance(field.type, T.FloatType) else F.lit(number)


def score_of(field: Field, outcome: Outcome) -> Column:
    return F.when(~_is_code(field, outcome.vocabulary), as_double(field))


def _is_code(field: Field, vocabulary: Vocabulary) -> Column:
    """Whether the value is a number that is listed as missing."""
    numbers = sorted({float(word) for word in vocabulary.missing if re.fullmatch(NUMBER, word)})
    codes = [_in_own_precision(number, field) for number in numbers]
    return as_number(field).isin(*codes) if codes else F.lit(False)


def _scored_state(field: Field, threshold: Threshold, vocabulary: Vocabulary) -> Column:
    compare = COMPARISONS[threshold.operator]
    state = compare(as_number(field), _in_own_precision(threshold.number, field)).cast("int")
    state = F.when(_is_code(field, vocabulary), MISSING).otherwise(state)
    if isinstance(field.type, T.NumericType):
        return F.coalesce(state, F.lit(MISSING))
    is_missing = as_word(field.as_text()).isin(*sorted(vocabulary.missing))
    return F.coalesce(state, F.when(is_missing, MISSING).otherwise(INVALID))


def as_word(text: Column | str) -> Column:
    """Returns the text as it is matched: in lower case, trimmed, and empty for NULL."""
    return F.lower(trimmed(F.coalesce(text, F.lit(""))))


def _are_steps(grades: list[float], states: dict[float, int]) -> bool:
    """Whether they are whole numbers in a row, like their classes' places."""
    offsets = {grade - states[grade] for grade in grades}
    is_whole = all(abs(grade) < 2**15 and grade % 1 == 0 for grade in grades)
    return is_whole and offsets == {*grades[:1]} and len(grades) == grades[-1] - grades[0] + 1


def _listed_state(field: Field, outcome: Outcome) -> Column:
    states, column = outcome.states, field.column
    numbers = {float(w): s for w, s in states.items() if re.fullmatch(NUMBER, w)}
    state = F.when(column.isNull(), states[""])

    if isinstance(field.type, T.BooleanType):
        if_true, if_false = (
            next((states[word] for word in words if word in states), INVALID)
            for words in (("true", "yes", "1"), ("false", "no", "0"))
        )
        return state.when(column, if_true).otherwise(if_false)

    if isinstance(field.type, T.NumericType):
        grades = [number for number, own in sorted(numbers.items()) if own < MISSING]
        if outcome.scale and grades and _are_steps(grades, numbers):
            # One subtraction is far quicker than a comparison with each grade.
            is_grade = column.between(int(grades[0]), int(grades[-1]))
            is_grade &= F.lit(True) if isinstance(field.type, T.IntegralType) else column % 1 == 0
            state = state.when(is_grade, column.cast("int") - int(grades[0]))
            numbers = {number: own for number, own in numbers.items() if own >= MISSING}
        for number, its_state in numbers.items():
            state = state.when(column == _in_own_precision(number, field), its_state)
        return state.when(F.isnan(column), states["nan"]).otherwise(INVALID)

    # Most values are already clean, and trying them as they are spares the trimming.
    states |= {name: place for place, name in enumerate(outcome.scale or ())}
    for text in (field.as_text(), as_word(field.as_text())):
        for its_state in sorted(set(states.values())):
            words = [word for word, s in states.items() if s == its_state]
            state = state.when(text.isin(*words), its_state)
    if outcome.scale and numbers:  # A spreadsheet writes 4 as 4.00, if it is told to.
        known = F.array(*map(F.lit, numbers))
        place = F.call_function("array_position", known, as_number(field).cast("double"))
        own = F.get(F.array(*map(F.lit, (INVALID, *numbers.values()))), place.cast("int"))
        return state.otherwise(F.coalesce(own, F.lit(INVALID)))
    return state.otherwise(INVALID)


# How near each score lies to its threshold, which shows labels that were drawn on another.

# A score that gave no verdict is taken for a probability.
_USUAL_THRESHOLD = 0.5


def has_bands(settings: Settings) -> bool:
    """Only where the rows of one verdict are said to have had one chance of a label."""
    has_one_chance = settings.audit_design.samples_traffic and not settings.weight_column
    is_joined = settings.audit_kind != "reference"
    return has_scores(settings) and has_one_chance and is_joined and not settings.drawing_rule


def with_bands(rows: DataFrame, settings: Settings) -> DataFrame:
    if not has_bands(settings):
        return rows
    rules, band = settings.prediction.positive_when, _band(settings, None)
    for model in rules if isinstance(rules, dict) else ():
        band = F.when(trimmed(F.col("model")) == model, _band(settings, model)).otherwise(band)
    return rows.withColumn(SCORE_BAND, F.coalesce(band, F.lit(len(BAND_EDGES))))


def _band(settings: Settings, model: str | None) -> Column:
    rule = scoring_of(settings, model).rule
    threshold = rule.number if rule else _USUAL_THRESHOLD
    distance, unit = F.abs(F.col("score") - threshold), abs(threshold) or 1
    return reduce(operator.add, ((distance > edge * unit).cast("int") for edge in BAND_EDGES))
