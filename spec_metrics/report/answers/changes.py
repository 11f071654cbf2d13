"""Did it get worse, or did the judge drift? Each episode in words."""

from enum import Enum
from typing import NamedTuple

import pandas as pd

from spec_metrics.formatting import Row, percent
from spec_metrics.report.answers.episodes import Episode, episodes
from spec_metrics.report.periods import Period, kind_name
from spec_metrics.report.text import capital, segment
from spec_metrics.report.view import View
from spec_metrics.report.words import CAVEATS
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.differences import CHANGES
from spec_metrics.tables.metrics import UNTRUSTED


class Kind(Enum):
    WORSE = "Failures rose"
    DRIFT = "The judge drifted"
    UNEXPLAINED = "The flags moved"
    BETTER = "Failures fell"


class Change(NamedTuple):
    kind: Kind
    episode: Episode
    sentence: str


def changes(view: View) -> list[Change]:
    """An episode with two causes is two changes."""
    found = []
    for episode in episodes(view):
        told = [*_of_failures(episode), *_of_judge(episode)] or [_unexplained(episode)]
        where = segment(view.parts_in(CHANGES, episode.first))
        opening = capital(_when(episode.first)) + (f", in {where}," if where else "")
        found += [Change(k, episode, f"{opening} {text}{_since(episode)}") for k, text in told]
    return found


def all_quiet(view: View) -> str:
    """What there is to say if nothing changed."""
    totals = view.changes[view.changes["stratum_by"] == TOTAL]
    kind = kind_name(totals["period"].iloc[0])
    span = Period("all", totals["period_start"].min(), totals["period_end"].max())
    last = totals[totals["period_end"] == span.end]
    is_odd = last["cause"].isin(["failures", "judge", "both"]) | (last["verdict"] == "worse")
    doubt = f" The last {kind} is odd, but no more so than chance allows among this many figures."
    return (
        f"No {kind} of {span} stands out from the {view.settings.baseline_days} days before it. "
        f"A small change could go unseen.{doubt * bool(is_odd.any())}"
    )


def _when(row: Row) -> str:
    period = Period(row["period"], row["period_start"], row["period_end"])
    return f"{'on' if period.start == period.end else 'in'} {period}"


def _against(episode: Episode, row: Row, rate: str, noun: str, flipped: bool = False) -> str:
    now, before = (row[f"{rate}_{side}"] for side in ("first", "second"))
    now, before = (1 - now, 1 - before) if flipped else (now, before)
    later = "" if row is episode.first else f" {_when(row)}"
    return f"{percent(now)} of {noun}{later}, against {percent(before)} before"


def _of_failures(episode: Episode) -> list[tuple[Kind, str]]:
    if (row := episode.of_failures) is None:
        return []
    kind = Kind.WORSE if row["corrected_prevalence_difference"] > 0 else Kind.BETTER
    low, high = sorted(
        abs(row[f"corrected_prevalence_difference_{end}"]) * 100 for end in ("low", "high")
    )
    # One period's own figure is too rough to quote without its range.
    before = percent(row["corrected_prevalence_second"])
    later = "" if row is episode.first else f", as measured {_when(row)}"
    text = f"{kind.value.lower()} from {before} of rows, by {low:.2g} to {high:.2g} points{later}."
    text += "" if episode.of_judge else " The labels show no drift in the judge."
    return [(kind, text + f" {CAVEATS['mix_differs'][1]}" * pd.notna(row["mix_effect"]))]


def _of_judge(episode: Episode) -> list[tuple[Kind, str]]:
    deeds = {"sensitivity": ("missed", "failures"), "specificity": ("flagged", "good rows")}
    told = [
        f"{deeds[rate][0]} {_against(episode, row, rate, deeds[rate][1], flipped=True)}"
        for rate, row in episode.of_judge.items()
    ]
    rest = "" if episode.of_failures else " The labels show no change in failures."
    return [(Kind.DRIFT, f"the judge drifted: it {', and '.join(told)}.{rest}")] if told else []


def _unexplained(episode: Episode) -> tuple[Kind, str]:
    row = episode.first
    text = f"the judge flagged {_against(episode, row, 'flag_rate', 'rows')}."
    if row["status"] in UNTRUSTED:
        return Kind.UNEXPLAINED, f"{text} {CAVEATS[row['status']][1]}"
    if row["status"] == "provisional":
        text += (
            " Unless it drifted, failures are at "
            f"{_against(episode, row, 'corrected_prevalence', 'rows')}."
        )
    return (
        Kind.UNEXPLAINED,
        f"{text} The labels cannot yet say whether the failures changed or the judge did.",
    )


def _since(episode: Episode) -> str:
    return " It has since passed." if episode.has_passed else " It has lasted." * episode.has_lasted
