"""Did it get worse, or did the judge drift? The changes that hold up on a page, each told once.

The table `changes` is made for one look a night. Over a month of several judges, some of its rows
would be alarms by chance alone, and one lasting change would fill a row for each day.
"""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np
import pandas as pd

from spec_metrics.formatting import Row, percent
from spec_metrics.report.periods import Period, kind_name
from spec_metrics.report.text import capital, segment
from spec_metrics.report.view import View, once_a_view
from spec_metrics.report.words import CAVEATS
from spec_metrics.stats.gaps import Gap
from spec_metrics.stats.interval import Interval, Mask
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.differences import CAUSE_UNKNOWN, CHANGES
from spec_metrics.tables.metrics import UNTRUSTED

# The first of these that moved is the one that an episode is followed by.
_RATES = ("flag_rate", "corrected_prevalence", "specificity", "sensitivity")
_SERIES = ["model", "failure_type"]
# Heavy traffic shows every wobble of the flags, so a move must be this many times the usual one.
_STANDS_OUT = 5
_FEWEST_STEPS = 5
# So many times the certainty is asked of a second cause, and of a change that left the flags alone.
UNPROMPTED = 10
# The median distance between two draws from a normal curve, in standard deviations.
_MEDIAN_STEP = 0.954


class Course(Enum):
    LASTED, PASSED, UNCLEAR = range(3)


@dataclass(eq=False)
class Episode:
    """The periods of one judge in which `rate` stood at a new level, and all `later` ones."""

    rate: str
    later: list[Row]
    rows: list[Row] = field(default_factory=list)

    @property
    def first(self) -> Row:
        return self.rows[0]

    def holds_in(self, row: Row, side: str = "first") -> bool:
        """Whether the row is near the new level or, with `second`, the old one."""
        distance = abs(row[f"{self.rate}_first"] - self.first[f"{self.rate}_{side}"])
        return bool(distance < abs(self.first[f"{self.rate}_difference"]) / 2)

    def course(self, rate: str, shown_by: Row) -> Course:
        """What became of the change in one rate. Flags may come back while failures stay."""
        back = [row for row in self.later if self.holds_in(row, "second")]
        holding = [row for row in self.later if self.holds_in(row)]
        # The latest period may be a new change, so most of the others can settle it too.
        if back and (back[-1] is self.later[-1] or len(back) > len(self.later) / 2):
            course, since = Course.PASSED, back
        elif len(holding) > 1 and holding[-1] is self.later[-1]:
            course, since = Course.LASTED, holding
        else:
            return Course.UNCLEAR
        kept = (level_of(since, rate) - shown_by[f"{rate}_second"]) / shown_by[f"{rate}_difference"]
        contradicts = kept > 0.5 if course is Course.PASSED else kept < 0.5
        return Course.UNCLEAR if contradicts else course

    @property
    def causes(self) -> dict[str, Row]:
        """For each rate that the labels show to have changed, the first period that shows it."""
        found = self._showing(1)
        # Where one cause explains the move, a second needs far stronger evidence.
        if "corrected_prevalence" in found and len(found) > 1:
            return self._showing(UNPROMPTED) or found
        return found

    def concerns(self, rates: tuple[str, ...]) -> bool:
        return self.first["cause"] == "new_version" or bool({self.rate, *self.causes} & set(rates))

    def _showing(self, strictness: int) -> dict[str, Row]:
        rows, found = pd.DataFrame(self.rows), {}
        for rate, n_alike in (("corrected_prevalence", 1), ("sensitivity", 2), ("specificity", 2)):
            is_clear = is_clear_among(rows, rate, strictness * n_alike * len(rows))
            if (shows := rows[f"{rate} may move"] & is_clear).any():
                found[rate] = self.rows[int(shows.argmax())]
        return found


def level_of(rows: list[Row], rate: str) -> float:
    return float(pd.Series([row[f"{rate}_first"] for row in rows], dtype=float).mean())


@once_a_view
def episodes(view: View) -> list[Episode]:
    """The latest first. A stratum has one only where its total has had none of late."""
    changes = view.changes
    if changes.empty:
        return []
    is_total = changes["stratum_by"] == TOTAL
    found = [
        episode
        for _, own in _with_moves(view, changes[is_total]).groupby(_SERIES)
        for episode in _of_series(own.to_dict("records"))
    ]
    since = changes["baseline_start"].max()
    recent = (episode.rows[-1] for episode in found if episode.rows[-1]["period_end"] >= since)
    told = {(row["model"], row["failure_type"]) for row in recent}
    found += [
        Episode(row["moved rate"], [], [row])
        for row in _with_moves(view, changes[~is_total]).to_dict("records")
        if row["moved rate"] and (row["model"], row["failure_type"]) not in told
    ]
    places = {(judge.model, judge.failure_type): place for place, judge in enumerate(view.judges)}
    found.sort(key=lambda e: places.get((e.first["model"], e.first["failure_type"]), len(places)))
    return sorted(found, key=lambda episode: episode.first["period_end"], reverse=True)


def is_clear_among(rows: pd.DataFrame, rate: str, n_tests: int) -> Mask:
    gap = Gap.stretching(Interval.of(rows, f"{rate}_difference"), rows["confidence"].iloc[0])
    return gap.is_clear(1 / n_tests) & ~gap.plain.undefined


def _with_moves(view: View, rows: pd.DataFrame) -> pd.DataFrame:
    """Adds the rates that may have moved, and the first that did. No stratum's name has a space."""
    if rows.empty:
        return rows.assign(**{"moved rate": ""})
    is_total = (rows["stratum_by"] == TOTAL).all()
    is_tag = rows["failure_type"].map(view.is_tag)
    of_failures, of_judge = (rows["cause"].isin([c, "both"]) for c in ("failures", "judge"))
    # Tags share their flags, and a stratum has no history here to show its usual wobble.
    may_move = {
        "flag_rate": (rows["cause"] != "none") & ~is_tag & is_total,
        "corrected_prevalence": of_failures,
        "specificity": of_judge & ~is_tag,
        "sensitivity": of_judge,
    }
    if is_total:
        may_move = {rate: may & ~_is_usual(view, rows, rate) for rate, may in may_move.items()}
    n_tests = {
        rate: len(_RATES) * len(rows) * (1 if rate == "flag_rate" else UNPROMPTED)
        for rate in _RATES
    }
    moved = [may_move[rate] & is_clear_among(rows, rate, n_tests[rate]) for rate in _RATES]
    # A version is told once, when it comes, and whether or not it moves the flags.
    is_by_version = rows["cause"] == "new_version"
    was_before = is_by_version.groupby([rows[key] for key in _SERIES]).shift(fill_value=False)
    comes = is_by_version & ~was_before & ~is_tag & is_total
    moved[0] = (moved[0] & ~is_by_version) | comes
    may_move["flag_rate"] |= comes
    added = {f"{rate} may move": may for rate, may in may_move.items()}
    return rows.assign(**added, **{"moved rate": np.select(moved, _RATES, "")})


def _is_usual(view: View, rows: pd.DataFrame, rate: str) -> pd.Series:
    """Near the median of the periods before. One odd day moves a baseline, but not that."""
    is_usual = pd.Series(False, rows.index)
    histories = dict(list(view.trend.groupby(_SERIES)))
    for key, own in rows.groupby(_SERIES):
        if key not in histories:
            continue
        past = histories[key]
        values = pd.Series(past[rate].to_numpy(float), pd.to_datetime(past["period_start"]))
        days = f"{max(view.settings.baseline_days, 1)}D"
        usual = values.rolling(days, closed="left").median()
        near = own[f"{rate}_difference"].abs() / 2
        steps = values.diff().abs().dropna()
        if rate == "flag_rate" and len(steps) >= _FEWEST_STEPS:
            near = near.clip(lower=_STANDS_OUT * steps.median() / _MEDIAN_STEP)
        before = usual.reindex(pd.to_datetime(own["period_start"])).to_numpy()
        is_usual[own.index] = (own[f"{rate}_first"] - before).abs() <= near
    return is_usual


def _of_series(rows: list[Row]) -> list[Episode]:
    begun: list[tuple[int, Episode]] = []
    for place, row in enumerate(rows):
        if not row["moved rate"]:
            continue
        for start, episode in reversed(begun):
            holds = [episode.holds_in(since) for since in rows[start + 1 : place + 1]]
            is_alike = episode.rate in ("flag_rate", row["moved rate"])
            if is_alike and holds[-1] and np.mean(holds) > 0.5:
                episode.rows.append(row)
                break
        else:
            own = _without_echoes(row, [episode for _, episode in begun])
            if own[f"{own['moved rate']} may move"]:
                begun.append((place, Episode(own["moved rate"], rows[place + 1 :], [own])))
    return [episode for _, episode in begun]


def _without_echoes(row: Row, earlier: list[Episode]) -> Row:
    """A baseline that holds part of an earlier change shows it again, or its mirror image."""
    echoes = {}
    for episode in earlier:
        if episode.rows[-1]["period_start"] < row["baseline_start"]:
            continue
        for rate, shown_by in episode.causes.items():
            gap, now = row[f"{rate}_difference"], row[f"{rate}_first"]
            if gap * shown_by[f"{rate}_difference"] > 0:
                is_new_in_baseline = episode.first["period_start"] >= row["baseline_start"]
                stays = episode.course(rate, shown_by) is not Course.PASSED
                is_echo = (
                    is_new_in_baseline
                    and stays
                    and (now - level_of(episode.rows, rate)) / gap < 0.5
                )
            else:
                is_echo = row["moved rate"] != "flag_rate" and episode.rate == "flag_rate"
            if is_echo:
                echoes[f"{rate} may move"] = False
    return {**row, **echoes}


class Kind(Enum):
    WORSE = "Failures rose"
    DRIFT = "The judge drifted"
    UNEXPLAINED = "The flags moved"
    NEW_VERSION = "A new version"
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
            course = Course.UNCLEAR if kind is Kind.NEW_VERSION else course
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
    if row["cause"] == "new_version":
        rest = "No change in failures was detected."
        if pd.isna(row["corrected_prevalence_first"]):
            rest = "It needs labels of its own before failures can be counted."
        return Kind.NEW_VERSION, episode.rate, f"a new version of {text} {rest}"
    if row["status"] in UNTRUSTED:
        return Kind.UNEXPLAINED, episode.rate, f"{text} {CAVEATS[row['status']]}"
    if row["status"] == "provisional":
        failures = _against(episode, row, "corrected_prevalence", "rows")
        text += f" Unless it drifted, failures are at {failures}."
    return Kind.UNEXPLAINED, episode.rate, f"{text} {CAUSE_UNKNOWN}."
