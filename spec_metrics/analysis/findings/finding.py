"""One finding, and a list of them as the frame that users get."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

import pandas as pd


class Urgency(Enum):
    """How urgent a finding is, the most urgent first."""

    ACT = "Act"
    CHECK = "Check"
    GOOD = "Good"
    # What is so, where nothing need be done about it.
    FACT = "Now"
    NEXT = "Next"
    NOTE = "Note"


@dataclass(frozen=True)
class Finding:
    """`title` and `detail` say what is so, about `who`. `advice` and `command` say what to do.

    `model` is None if it is about the traffic. `section` is where the page says more.
    """

    kind: str
    urgency: Urgency
    title: str
    detail: str = ""
    advice: str = ""
    command: str = ""
    who: str = ""
    model: str | None = None
    failure_type: str | None = None
    since: dt.date | None = None
    section: str = ""

    @property
    def text(self) -> str:
        return f"{self.who}{': ' * bool(self.who)}{self.title} {self.detail}".rstrip()

    @property
    def what_to_do(self) -> str:
        return f"{self.advice} {self.command}".strip()


def as_frame(findings: Iterable[Finding]) -> pd.DataFrame:
    columns = ["kind", "urgency", "model", "failure_type", "since", "text", "advice"]
    rows = [
        (
            *(own.kind, own.urgency.name.lower(), own.model or None, own.failure_type or None),
            *(own.since, own.text, own.what_to_do or None),
        )
        for own in findings
    ]
    return pd.DataFrame(rows, columns=columns, dtype=object)
