"""What to do when the labelled rows of one item conflict."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from spec_metrics.errors import shown
from spec_metrics.settings.fields import Name, Strict, one_or_many

# Label Studio numbers each annotation, and repeats it under that number in every later export.
ANNOTATION_ID = "annotation_id"
CHOICES = "majority, any_positive or {latest: COLUMN}"


class Latest(Strict):
    latest: Name


def _known(rule: Any) -> Any:
    names_column = isinstance(rule, dict) and list(rule) == ["latest"] and rule["latest"]
    if names_column or isinstance(rule, Latest) or rule in ("error", "majority", "any_positive"):
        return rule
    raise ValueError(f"{shown(rule)} is not a rule. Use error, {CHOICES}.")


OnDuplicate = Annotated[
    Literal["error", "majority", "any_positive"] | Latest, BeforeValidator(_known)
]


def _as_names(given: Any) -> Any:
    """People often go by numbers."""
    names = one_or_many(given)
    if not isinstance(names, list | tuple):
        return names
    return [str(name).strip() if isinstance(name, str | int) else name for name in names]


class Annotator(Strict):
    """`latest` is the column that tells which of one person's labels for an item came last.

    The labels of `experts` are taken as right.
    """

    column: Name
    latest: Name | None = None
    experts: Annotated[tuple[Name, ...], BeforeValidator(_as_names)] = ()
