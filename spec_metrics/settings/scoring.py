"""What the settings say about each judge's score."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import yaml

from spec_metrics.settings.job import Settings
from spec_metrics.settings.outcome import Outcome, Threshold


class Scoring(NamedTuple):
    """`sign` makes a higher score the more suspect. `rule` is set if it gave the verdicts."""

    sign: int
    rule: Threshold | None


def has_scores(settings: Settings) -> bool:
    return settings.score is not None or (
        settings.prediction.is_scored and not settings.label.scale
    )


def scoring_of(settings: Settings, model: str | None) -> Scoring:
    text = _rule_of(settings.prediction, model or "")
    rule = Threshold.parse(text) if text else None
    by_rule = Scoring(-1 if rule and rule.operator.startswith("<") else 1, rule)
    if settings.score is None:
        return by_rule
    sign = 1 if settings.score.higher_is == "positive" else -1
    same_column = settings.score.column.casefold() == settings.prediction.names[0].casefold()
    return by_rule if same_column and sign == by_rule.sign else Scoring(sign, None)


def lines_to_paste(settings: Settings, rules: Mapping[str, str], models: Collection[str]) -> str:
    """The settings that give some of `models` these rules, and keep the labels' weights."""
    old, driver = settings.prediction, settings.driver
    new = old
    if settings.score and scoring_of(settings, next(iter(rules))).rule is None:
        if set(models) - set(rules):  # The others' verdicts cannot be read from the score.
            return ""
        new = Outcome(column=settings.score.column)
    by_model = {model: rules.get(model) or _rule_of(old, model) for model in models}
    distinct = set(by_model.values())
    rule = distinct.pop() if len(distinct) == 1 else by_model
    lines: dict[str, Any] = {"prediction": _written(new) | {"positive_when": rule}}
    if settings.audit_design.has_quota_by_verdict and not settings.drawing_rule:
        if old.columns and (driver or not old.columns[1:]):
            if (name := driver or old.columns[0]) in rules:
                own = old.for_column(name).model_copy(update={"column": name, "columns": ()})
                lines["flagged_by"] = _written(own)
        elif len(models) == 1 or not (driver or old.columns):
            lines["flagged_by"] = _written(old)
    style: dict[str, Any] = {"default_flow_style": True, "sort_keys": False, "allow_unicode": True}
    return "".join(
        f"{key}: {yaml.safe_dump(value, width=10_000, **style)}" for key, value in lines.items()
    ).strip()


def _rule_of(outcome: Outcome, model: str) -> str | None:
    rules = outcome.positive_when
    return rules.get(model) if isinstance(rules, dict) else rules


def _written(outcome: Outcome) -> dict[str, Any]:
    return outcome.model_dump(mode="json", exclude_defaults=True)
