"""Did it get worse, or did the judge drift? Each episode in words."""

from enum import Enum
from typing import NamedTuple

import pandas as pd

from spec_metrics.formatting import Row, percent
from spec_metrics.report.answers.episodes import Course, Episode, episodes, level_of
from spec_metrics.report.periods import Period, kind_name
from spec_metrics.report.text import capital, segment
from spec_metrics.report.view import View
from spec_metrics.report.words import CAVEATS
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.differences import CAUSE_UNKNOWN, CHANGES
from spec_metrics.tables.metrics import UNTRUSTED


class Kind(Enum):
    WORSE = "Failures rose"
    DRIFT = "The judge drifted"
    UNEXPLAINED = "The flags moved"
    BETTER = "Failures fell"


# What changed, the rate that shows it, and the words.
Told = tuple[Kind, str, str]


class Change(NamedTuple):
    kind: Kind
    episode: Episode
    sentence: str
    has_passed: bool


_COURSES = {Course.LASTED: " It has lasted.", Course.PASSED: " It has since passed."}
_FEWEST_FOR_A_LEVEL = 3


def changes(view: View) -> list[Change]:
    """An episode with two causes is two changes."""
    found = []
    for episode in episodes(view):
        causes = episode.causes
        told = [*_of_failures(episode, causes), *_of_judge(episode, causes)]
        where = segment(view.settings.breakdown.parts_in(CHANGES, episode.first))
        opening = capital(_when(episode.first)) + (f", in {where}," if where else "")
        for kind, rate, text in told or [_unexplained(episode)]:
            course = episode.course(rate, causes.get(rate, episode.first))
            has_stopped = (
                episode.later and episode.later[-1]["period_end"] < view.changes["period_end"].max()
            )
            ending = "" if course is Course.LASTED and has_stopped else _COURSES.get(course, "")
            found.append(
                Change(kind, episode, f"{opening} {text}{ending}", course is Course.PASSED)
            )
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
    period = Period.of(row)
    return f"{'on' if period.start == period.end else 'in'} {period}"


def _against(episode: Episode, row: Row, rate: str, noun: str, flipped: bool = False) -> str:
    now, before = (row[f"{rate}_{side}"] for side in ("first", "second"))
    now, before = (1 - now, 1 - before) if flipped else (now, before)
    later = "" if row is episode.first else f" {_when(row)}"
    return f"{percent(now)} of {noun}{later}, against {percent(before)} before"


def _of_failures(episode: Episode, causes: dict[str, Row]) -> list[Told]:
    rate = "corrected_prevalence"
    if (row := causes.get(rate)) is None:
        return []
    kind = Kind.WORSE if row[f"{rate}_difference"] > 0 else Kind.BETTER
    low, high = sorted(abs(row[f"{rate}_difference_{end}"]) * 100 for end in ("low", "high"))
    later = "" if row is episode.first else f", as measured {_when(row)}"
    text = (
        f"{kind.value.lower()} by {low:.2g} to {high:.2g} points{later}, from an earlier average "
        f"of {percent(row[f'{rate}_second'])} of rows"
    )
    # One period's own figure is too rough to quote without its range.
    since = [own for own in (episode.first, *episode.later) if episode.holds_in(own)]
    if sum(pd.notna(own[f"{rate}_first"]) for own in since) >= _FEWEST_FOR_A_LEVEL:
        text += f" to about {percent(level_of(since, rate))}"
    text += "." if len(causes) > 1 else ". No drift in the judge was detected."
    return [(kind, rate, text + f" {CAVEATS['mix_differs']}" * pd.notna(row["mix_effect"]))]


def _of_judge(episode: Episode, causes: dict[str, Row]) -> list[Told]:
    deeds = {"specificity": ("flagged", "good rows"), "sensitivity": ("missed", "failures")}
    rates = [rate for rate in deeds if rate in causes]
    if not rates:
        return []
    told = ", and ".join(
        f"{deeds[rate][0]} {_against(episode, causes[rate], rate, deeds[rate][1], flipped=True)}"
        for rate in rates
    )
    how = ", for the better" * all(causes[rate][f"{rate}_difference"] > 0 for rate in rates)
    rest = " No change in failures was detected." * (len(rates) == len(causes))
    return [(Kind.DRIFT, rates[0], f"the judge drifted{how}: it {told}.{rest}")]


def _unexplained(episode: Episode) -> Told:
    row = episode.first
    text = f"the judge flagged {_against(episode, row, 'flag_rate', 'rows')}."
    if row["status"] in UNTRUSTED:
        return Kind.UNEXPLAINED, episode.rate, f"{text} {CAVEATS[row['status']]}"
    if row["status"] == "provisional":
        failures = _against(episode, row, "corrected_prevalence", "rows")
        text += f" Unless it drifted, failures are at {failures}."
    return Kind.UNEXPLAINED, episode.rate, f"{text} {CAUSE_UNKNOWN}."
