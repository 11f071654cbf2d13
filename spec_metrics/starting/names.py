"""What a column's name and values suggest that it is."""

import re

from spec_metrics.tables.column_profile import ColumnProfile

_SURELY_PEOPLE = r"humans?|gold\w*|truth|experts?|manual|sme|crowd\w*|user (rating|feedback|vote)"
VOTERS = r"annotator|reviewer|rater|label+er|coder|worker|moderator|auditor"
_PEOPLE = (
    rf"{_SURELY_PEOPLE}|({VOTERS})s?|true|annotat\w*|review\w*|actual|audit\w*|consensus"
    r"|adjudicat\w+|expected|final label"
)
JUDGES = r"judges?|grader|evaluator|detector|classifier|scorer"
MACHINES = (
    rf"{JUDGES}|judged|llm|model|auto(mat\w+|rater|eval)?|ai|machine|pred\w*"
    r"|gpt|claude|gemini|llama|mistral|qwen"
)
FLAGS = r"verdicts?|flag\w*"
VERDICTS = rf"{FLAGS}|judge?ment|pred\w*|decision|grade|score|rating|result|outcome|p|prob\w*"
NAMING = r"id|name|by|version|model|email"
_ANSWERS = (
    r"true|false|yes|no|y|n|0|1|ok|good|bad|(pass|fail|flagg?)(ed)?|(in)?correct|(un)?safe"
    r"|(un|not.)?(grounded|supported|faithful|toxic)|hallucinat\w+|factual|positive|negative"
)
_DATE = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(\D.*)?"
_LONGEST_NAME = 80


def spaced(column: ColumnProfile) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", column.name)).lower()


def stem(column: ColumnProfile) -> str:
    """The name without what tells siblings apart, as in `rater_a` or `second_label`."""
    words = re.sub(r"\b(\d+|first|second|third)\b|(?<=\w )[a-e]\b", "", spaced(column)).split()
    return " ".join(words) or column.name


def has(column: ColumnProfile, words: str) -> bool:
    return bool(re.search(rf"\b({words})\b", spaced(column)))


def is_called(column: ColumnProfile, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, spaced(column)))


def is_peoples(column: ColumnProfile) -> bool:
    """`human_judge` is, and `llm_annotation` is not."""
    return has(column, _SURELY_PEOPLE) or (has(column, _PEOPLE) and not has(column, MACHINES))


def values_of(column: ColumnProfile) -> set[str]:
    return {value.lower().removesuffix(".0") for value in column.values}


def holds_answers(column: ColumnProfile) -> bool:
    answers = {value for value in values_of(column) if re.fullmatch(_ANSWERS, value)}
    return 2 * len(answers) > len(values_of(column))


def is_short(column: ColumnProfile) -> bool:
    return column.longest < _LONGEST_NAME


def is_word(column: ColumnProfile) -> bool:
    """A judge may ramble now and then, so only its commonest value must be short."""
    return bool(column.values) and len(next(iter(column.values))) < _LONGEST_NAME


def is_date(column: ColumnProfile) -> bool:
    return all(re.fullmatch(_DATE, end) for end in column.span)
