"""One line of the list of what to do."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from itertools import accumulate

import pandas as pd

from spec_metrics.report.text import segment, stratum_name
from spec_metrics.report.view import View
from spec_metrics.tables.strata import stratum_parts

MOST_LISTED = 40
_LINE = 80


class Urgency(Enum):
    """In the order of the list."""

    ACT = "Act"
    CHECK = "Check"
    GOOD = "Good"
    NEXT = "Next"
    NOTE = "Note"


@dataclass(frozen=True)
class Finding:
    """It lists `groups` by name, or has `sentences`, each with whom it is about.

    `n_more` of either were left off. `section` is where the page says more.
    """

    urgency: Urgency
    lead: str
    advice: str = ""
    groups: list[str] = field(default_factory=list)
    sentences: list[tuple[str, str]] = field(default_factory=list)
    n_more: int = 0
    section: str = ""

    @property
    def n_open(self) -> int:
        """How many are shown before the fold: about a line of names, or a sentence or two."""
        if self.sentences:
            return min(len(self.sentences), 2 if self.urgency is Urgency.ACT else 1)
        ends = accumulate(len(group) + 2 for group in self.groups)
        return max(1, sum(end <= _LINE for end in ends))


def saying(
    urgency: Urgency,
    lead: str,
    sentences: list[tuple[str, str]],
    section: str = "",
    advice: str = "",
) -> Iterator[Finding]:
    """One finding for all the sentences, if there are any."""
    if sentences:
        kept = sentences[:MOST_LISTED]
        yield Finding(urgency, lead, advice, [], kept, len(sentences) - len(kept), section)


def naming(
    view: View, rows: pd.DataFrame, urgency: Urgency, lead: str, advice: str
) -> Iterator[Finding]:
    """One finding for all of `rows`, if there are any. It names totals and large strata first."""
    if rows.empty:
        return
    if view.settings.failure_tags:
        rows = _without_echoes(view, rows)
    largest = rows.sort_values("n_rows", ascending=False, kind="stable").head(MOST_LISTED)
    groups = [
        view.title(row, 40) + (f" in {where}" if (where := segment(stratum_parts(row))) else "")
        for row in largest.to_dict("records")
    ]
    yield Finding(urgency, lead, advice, groups, n_more=len(rows) - len(groups))


def _without_echoes(view: View, rows: pd.DataFrame) -> pd.DataFrame:
    """What is said of all types together is not said again of each tag."""
    places = [(row["model"], stratum_name(row)) for row in rows.to_dict("records")]
    is_tag = [view.is_tag(failure_type) for failure_type in rows["failure_type"]]
    said = {place for place, tag in zip(places, is_tag, strict=True) if not tag}
    return rows.loc[[not (tag and p in said) for p, tag in zip(places, is_tag, strict=True)]]
