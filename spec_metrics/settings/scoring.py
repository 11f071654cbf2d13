"""What the settings say about each model's score."""

from typing import NamedTuple

from spec_metrics.settings.job import Settings
from spec_metrics.settings.outcome import Threshold


class Scoring(NamedTuple):
    """`sign` makes a higher score the more suspect. `rule` is set if it gave the verdicts."""

    sign: int
    rule: Threshold | None


def has_scores(settings: Settings) -> bool:
    return settings.score is not None or settings.prediction.positive_when is not None


def scoring_of(settings: Settings, model: str | None) -> Scoring:
    rules = settings.prediction.positive_when
    text = rules.get(model or "") if isinstance(rules, dict) else rules
    rule = Threshold.parse(text) if text else None
    by_rule = Scoring(-1 if rule and rule.operator.startswith("<") else 1, rule)
    if settings.score is None:
        return by_rule
    sign = 1 if settings.score.higher_is == "positive" else -1
    same_column = settings.score.column.casefold() == settings.prediction.names[0].casefold()
    return by_rule if same_column and sign == by_rule.sign else Scoring(sign, None)
