"""What changed, when, and whether it was the traffic or a judge. Each event is found once.

A shift in a judge's verdicts gives the day. The labels of the stretches on either side then say
whether the failures changed, or the judge did. Only the lead speaks for the failures.
"""

import datetime as dt
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from spec_metrics.analysis.differences.sides import Gaps, Question, Sides, judges_gaps, verdicts
from spec_metrics.analysis.findings.periods import Period
from spec_metrics.analysis.findings.stretches import DailyTally, Series, Shift
from spec_metrics.formatting import Row
from spec_metrics.stats.interval import Floats, Mask, ratio
from spec_metrics.tables.daily import SAME_TRAFFIC
from spec_metrics.tables.metrics import METRICS, UNTRUSTED
from spec_metrics.tables.strata import Parts

# The level of a test: where the verdicts show that something changed, where another cause already
# explains that, and where they show nothing.
_PROMPTED, _SECOND_CAUSE, _UNPROMPTED = 0.05, 0.002, 5e-5
# So many standard errors apart, the days after an event are not as those before it.
_UNLIKE = 3
_MOST_SEGMENTS, _MOST_TYPES_BY_SEGMENT = 30, 12

Asked = Callable[[Sides], Gaps]


class EventKind(StrEnum):
    FAILURES = "failures_changed"
    JUDGE = "judge_changed"
    FLAGS = "flags_moved"
    VERSION = "new_version"


@dataclass(frozen=True, eq=False)
class Event:
    """`figures` has the columns of `changes`, for the days `after` against those before.

    It took until `settled`, and if it has passed, the old level is `back` from that day. `rates`
    are those of the judge that clearly changed. `is_shared` is None if no other judge saw the same
    rows, and else says whether their verdicts moved too.
    """

    kind: EventKind
    model: str
    failure_type: str
    where: Parts
    start: dt.date
    settled: dt.date
    back: dt.date | None
    is_slow: bool
    after: Period
    figures: Row
    rates: tuple[str, ...] = ()
    is_shared: bool | None = None


def events_of(
    history: DailyTally, days: Sequence[dt.date], leads: dict[str, str], tags: set[str]
) -> list[Event]:
    """The latest first. `leads` has each failure type's. Of `tags` only the failures are told."""
    strata, found = history.method.strata, []
    daily = history.rows([[day] for day in days], [()])
    daily = daily[daily["n_rows"] > 0].assign(period=lambda rows: [days[n] for n in rows["period"]])
    for place, (failure_type, lead) in enumerate(leads.items()):
        rows, is_tag = daily[daily["failure_type"] == failure_type], failure_type in tags
        judges = {
            model: _Judged(Series(history.of_judge(model, failure_type), own), is_tag)
            for model, own in rows.groupby("model")
            if model == lead or not is_tag
        }
        if lead not in judges:
            continue
        of_lead = list(judges[lead].events(list(judges.values())))
        found += of_lead
        for model in judges.keys() - {lead}:
            found += judges[model].events(list(judges.values()), of_lead)
        names = [name for name in strata if name != history.method.version]
        names = names if place < _MOST_TYPES_BY_SEGMENT else []
        segments = list(_segments(judges[lead].series, names))
        for series in segments:
            own = _Judged(series, is_tag, len(segments), of_lead).events([])
            found += [event for event in own if event.kind in (EventKind.FAILURES, EventKind.JUDGE)]
    found.sort(key=lambda event: (event.failure_type, event.model))
    return sorted(found, key=lambda event: event.start, reverse=True)


def _segments(total: Series, names: list[str]) -> Iterator[Series]:
    history = total.history
    strata, tally = history.method.strata, history.tally
    for name in names:
        if 1 < len(np.unique(tally.keys[strata.key_of[name]])) <= _MOST_SEGMENTS:
            rows = history.rows([[day] for day in total.days], [(name,)])
            rows = rows[(rows["model"] == total.model) & (rows["n_rows"] > 0)]
            rows = rows.assign(period=total.days[rows["period"]])
            for _, own in rows.groupby(strata.names_in(METRICS)[name], dropna=False):
                yield Series(history, own, (name,))


def _of_failures(sides: Sides) -> Gaps:
    return {sides.outcome: sides.gaps()[sides.outcome]}


def _of_judge(sides: Sides) -> Gaps:
    return judges_gaps(sides.gaps())


class _Judged:
    """The search in one series. It is one of `n_alike`, and is silent on what is `told` already."""

    def __init__(
        self, series: Series, is_tag: bool, n_alike: int = 1, told: Sequence[Event] = ()
    ) -> None:
        self.series, self.is_tag, self.n_alike = series, is_tag, n_alike
        self.shifts = [
            own for own in series.shifts(self._are_alike) if not self._is_among(own, told)
        ]

    def events(
        self, judges: list["_Judged"], of_lead: list[Event] | None = None
    ) -> Iterator[Event]:
        """Yields this judge's events. Without `of_lead`, it is the lead itself."""
        n_rows = self.series.daily["n_rows"].sum()
        peers = [
            other
            for other in judges
            if other is not self
            and SAME_TRAFFIC <= other.series.daily["n_rows"].sum() / n_rows <= 1 / SAME_TRAFFIC
        ]
        is_plain = not self.is_tag and self.n_alike == 1
        usual = _PROMPTED if is_plain else _SECOND_CAUSE / self.n_alike
        levels = {s: usual if s.is_notable else _UNPROMPTED / self.n_alike for s in self.shifts}
        by_version = {shift for shift in self.shifts if self.series.has_other_version(shift)}
        # A move that comes with one of the traffic's needs no other cause.
        of_traffic = [e for e in of_lead or () if e.kind is EventKind.FAILURES or e.is_shared]
        followed = {shift for shift in self.shifts if self._is_among(shift, of_traffic)}

        def second(shifts: set[Shift]) -> dict[Shift, float]:
            return {s: min(x, _SECOND_CAUSE) if s in shifts else x for s, x in levels.items()}

        def drifts(explained: set[Shift]) -> dict[Shift, float]:
            own = {s: x for s, x in second(explained).items() if s not in by_version}
            return {} if self.is_tag else self._confirmed(_of_judge, own, by_version)

        judge, failures = drifts(followed), {}
        # Where both causes pass at the usual level, the less clear must pass as a second cause.
        if of_lead is None:
            alone = {shift for shift in self.shifts if self._is_shared(shift, peers) is False}
            failures = self._confirmed(_of_failures, second(by_version | alone))
            if both := failures.keys() & judge.keys():
                by_judge = {shift for shift in both if judge[shift] > failures[shift]}
                failures = self._confirmed(_of_failures, second(by_version | alone | by_judge))
                judge = drifts(both - by_judge)
        rest = [s for s in self.shifts if s.is_notable and is_plain and s not in failures]
        rest = [shift for shift in rest if shift not in {*judge, *followed, *by_version}]
        yield from self._described(EventKind.FAILURES, list(failures), list(failures), peers)
        yield from self._described(EventKind.JUDGE, list(judge), [*judge, *by_version], peers)
        notable = [shift for shift in self.shifts if shift.is_notable]
        yield from self._described(EventKind.FLAGS, rest, notable, peers)
        if is_plain:
            comings = self.series.new_versions()
            yield from self._described(EventKind.VERSION, comings, comings, [])

    def _confirmed(
        self, question: Asked, levels: dict[Shift, float], fixed: set[Shift] | None = None
    ) -> dict[Shift, float]:
        """The shifts whose two stretches clearly differ, each with its z.

        The least clear goes first, and its stretches are joined before the rest are tried again.
        Stretches are never joined across the `fixed` shifts.
        """
        left = list(levels)
        while left:
            pairs = self.series.stretches([*left, *(fixed or ())])[: len(left)]
            sizes = np.array([shift.size for shift in left])
            is_clear, z = self._tested(question, pairs, np.array([levels[s] for s in left]), sizes)
            if is_clear.all():
                # The way back from an event is part of it.
                ends = {shift.until for shift in left}
                clear = zip(left, z, strict=True)
                return {own: x for own, x in clear if own.is_notable or own.first not in ends}
            # One that the verdicts plainly show has the surer day, and so goes last.
            is_notable = np.array([shift.is_notable for shift in left])
            left.pop(int(np.lexsort((z, is_notable, is_clear))[0]))
        return {}

    def _tested(
        self, question: Asked, pairs: list[tuple[Mask, Mask]], levels: Floats, sizes: Floats
    ) -> tuple[Mask, Floats]:
        """Whether each pair differs, and by how many standard errors.

        Against the way that the verdicts moved, by `sizes`, a difference explains nothing.
        """
        is_clear, z = np.zeros(len(pairs), dtype=bool), np.zeros(len(pairs))
        labelled = self.series.is_labelled
        able = [n for n, pair in enumerate(pairs) if all((own & labelled).any() for own in pair)]
        if not able:
            return is_clear, z
        sides = self.series.compared([pairs[n] for n in able])
        at, gaps = np.array(able)[sides.keys["period"]], question(sides)
        is_sound = ~np.any([sides.either_has(status) for status in UNTRUSTED], axis=0)
        if question is _of_judge:
            is_sound = ~sides.either_has("design_mismatch")
        for name, gap in gaps.items():
            own, alpha = gap.plain, 1 - gap.confidence
            is_with = own.value * sizes[at] * (-1 if name == "specificity" else 1) > 0
            is_with |= sides.method.is_graded and question is _of_judge
            level = np.where(is_with, levels[at], np.minimum(levels[at], _UNPROMPTED)) / len(gaps)
            is_clear[at] |= gap.is_clear(np.minimum(level / alpha, 1)) & is_sound & ~own.undefined
            margin = np.where(own.value > 0, own.below, own.above)
            z[at] = np.fmax(z[at], 2 * ratio(np.abs(own.value), margin))
        return is_clear, z

    def _are_alike(self, after: Mask, before: Mask) -> bool:
        pair, level = [(after, before)], np.array([_PROMPTED])
        found = (self._tested(own, pair, level, np.zeros(1)) for own in (_of_failures, _of_judge))
        return not any(z[0] > _UNLIKE for _, z in found)

    def _is_among(self, shift: Shift, events: Sequence[Event]) -> bool:
        first, last = self.series.days[shift.first], self.series.days[shift.last]
        spans = [(own.start, own.settled) for own in events]
        spans += [(own.back, own.back) for own in events if own.back]
        return any((first - end).days <= 1 and (start - last).days <= 1 for start, end in spans)

    def _is_shared(self, shift: Shift, peers: list["_Judged"]) -> bool | None:
        """Whether other judges' verdicts moved with these. One that did not may be blind."""
        if not (peers and shift.is_notable):
            return None
        stretches = self.series.stretches([own for own in self.shifts if own.is_notable])
        sides = stretches[[own for own in self.shifts if own.is_notable].index(shift)]

        def moved(series: Series) -> float:
            after, before = (np.isin(series.days, self.series.days[own]) for own in sides)
            return series.verdicts(after) - series.verdicts(before)

        return any(moved(other.series) / moved(self.series) > 1 / 4 for other in peers)

    def _described(
        self, kind: EventKind, shifts: list[Shift], among: list[Shift], peers: list["_Judged"]
    ) -> Iterator[Event]:
        series, days = self.series, self.series.days
        pairs = dict(zip(among, series.stretches(among), strict=True)) if shifts else {}
        for shift in shifts:
            after, before = pairs[shift]
            if not (after.any() and before.any()):
                continue
            sides = series.compared([(after, before)], with_strata=not series.level)
            gaps, own = sides.gaps(), sides.method.uncorrected
            figures = {n: x[0] for n, x in verdicts(sides, gaps, Question(sides.levels)).items()}
            figures |= {
                f"{own}_first": series.verdicts(after),
                f"{own}_second": series.verdicts(before),
            }
            figures["failures_a_flag"] = sides.second.failures_a_flag[0]
            figures["is_labelled"] = (after & series.is_labelled).any()
            reach = {
                n: ratio(abs(x.plain.value[0]), x.plain.high[0] - x.plain.low[0])
                for n, x in judges_gaps(gaps).items()
            }
            clearest = max(reach, key=lambda rate: np.nan_to_num(reach[rate]))
            share = _SECOND_CAUSE / (1 - figures["confidence"])
            yield Event(
                kind,
                series.model,
                series.daily["failure_type"].iloc[0],
                series.parts,
                days[shift.first],
                days[shift.last],
                days[shift.until] if shift.until < len(days) else None,
                shift.is_slow,
                Period("all", days[after][0], days[after][-1]),
                figures,
                tuple(rate for rate in reach if rate == clearest or gaps[rate].is_clear(share)[0]),
                self._is_shared(shift, peers),
            )
