"""What to do when the labelled rows of one item conflict."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from spec_metrics.errors import shown
from spec_metrics.settings.fields import Name, Strict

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


class Annotator(Strict):
    """`latest` is the column that tells which of one person's labels for an item came last."""

    column: Name
    latest: Name | None = None
