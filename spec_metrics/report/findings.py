"""What needs action, in plain sentences, the gravest first."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
import pandas as pd

from spec_metrics.report.judges import Standing
from spec_metrics.report.periods import Period, day_name
from spec_metrics.report.text import name, stratum_name
from spec_metrics.report.view import View
from spec_metrics.tables.alerts import INCONCLUSIVE
from spec_metrics.tables.metrics import UNTRUSTED

MOST_LISTED = 40
_LINE = 90
# With fewer labels of a class, a sound judge falls to chance in some of many strata by luck.
_TELLING_LABELS = 20


@dataclass(frozen=True)
class Finding:
    """`groups` are names and `sentences` are whole messages; `n_more` of either were left off."""

    grave: bool
    lead: str
    advice: str = ""
    groups: list[str] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)
    n_more: int = 0

    @property
    def n_open(self) -> int:
        """How many are shown before the fold: about a line of names, or a few sentences."""
        if self.sentences:
            return min(len(self.sentences), 3 if self.grave else 1)
        ends = accumulate(len(group) + 2 for group in self.groups)
        return max(1, sum(end <= _LINE for end in ends))


def findings(view: View) -> list[Finding]:
    checks = (
        _failed_run,
        _gates,
        _chance,
        _misfits,
        _blind_spots,
        _lately,
        _vanished,
        _labels,
        _warnings,
    )
    found = [finding for check in checks for finding in check(view)]
    return sorted(found, key=lambda finding: not finding.grave)


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def _about_rows(
    view: View, rows: pd.DataFrame, grave: bool, one: str, many: str, advice: str
) -> Iterator[Finding]:
    """One finding for all of `rows`, if there are any. It names totals and large strata first."""
    if rows.empty:
        return
    if view.settings.failure_tags:
        rows = _without_echoes(view, rows)
    largest = rows.sort_values("n_rows", ascending=False, kind="stable").head(MOST_LISTED)
    groups = [
        view.title(row, 40) + (f" ({stratum})" if (stratum := stratum_name(row, 30)) else "")
        for row in largest.to_dict("records")
    ]
    lead = _count(len(rows), one, many) + ":"
    yield Finding(grave, lead, advice, groups, n_more=len(rows) - len(groups))


def _without_echoes(view: View, rows: pd.DataFrame) -> pd.DataFrame:
    """What is said of all types together is not said again of each tag."""
    places = [(row["model"], stratum_name(row)) for row in rows.to_dict("records")]
    is_tag = [view.is_tag(failure_type) for failure_type in rows["failure_type"]]
    said = {place for place, tag in zip(places, is_tag, strict=True) if not tag}
    return rows.loc[[not (tag and p in said) for p, tag in zip(places, is_tag, strict=True)]]


def _quoting(messages: list[str], grave: bool, one: str, many: str) -> Iterator[Finding]:
    if messages:
        sentences = [name(message, 600) for message in messages[:MOST_LISTED]]
        lead = _count(len(messages), one, many) + "."
        yield Finding(grave, lead, sentences=sentences, n_more=len(messages) - len(sentences))


def _failed_run(view: View) -> Iterator[Finding]:
    if run := view.results.failed_run:
        lead = f"The last run failed on {day_name(run['started_at'])}."
        advice = "These figures may be out of date."
        yield Finding(True, lead, advice, sentences=[name(run["error"], 600)])
    elif view.results.run.get("outcome") == "unfinished":
        lead = "The run that wrote these figures has not finished."
        yield Finding(False, lead, "It is still going, or was cut short. The next run mends that.")


def _gates(view: View) -> Iterator[Finding]:
    alerts = view.alerts
    if alerts.empty:
        return
    fails = alerts["fails_gate"].astype(bool)
    undecided = ~fails & (alerts["outcome"] == INCONCLUSIVE)
    day = alerts["gate_date"].iloc[0]
    when = f" on {day_name(day)}" if pd.notna(day) else ""
    failures, doubts = list(alerts["message"][fails]), list(alerts["message"][undecided])
    yield from _quoting(failures, True, f"gate failure{when}", f"gate failures{when}")
    yield from _quoting(doubts, False, f"inconclusive gate{when}", f"inconclusive gates{when}")


def _totals(view: View, standing: Standing) -> pd.DataFrame:
    return pd.DataFrame([judge.row for judge in view.judges if judge.standing is standing])


def _chance(view: View) -> Iterator[Finding]:
    yield from _about_rows(
        view,
        _totals(view, Standing.UNINFORMATIVE),
        True,
        "judge carries no information",
        "judges carry no information",
        "Failures are flagged no more often than other rows. Do not act on these flags.",
    )
    yield from _about_rows(
        view,
        _totals(view, Standing.DOUBTFUL),
        False,
        "judge may be guessing",
        "judges may be guessing",
        "The labels do not show these flags to beat chance.",
    )


def _blind_spots(view: View) -> Iterator[Finding]:
    strata, useful = view.strata, _totals(view, Standing.INFORMATIVE)
    is_telling = (
        np.minimum(strata["tp"] + strata["fn"], strata["fp"] + strata["tn"]) >= _TELLING_LABELS
    )
    blind = strata[(strata["youden_j"] <= 0) & is_telling & ~_is_misfit(strata)]
    if len(useful) and len(blind):
        yield from _about_rows(
            view,
            blind.merge(useful[["model", "failure_type"]]),
            False,
            "stratum is a blind spot",
            "strata are blind spots",
            "A judge that works overall did no better than chance there.",
        )


def _has_status(rows: pd.DataFrame, status: str) -> pd.Series:
    return (rows["rates_status"] == status) | (rows["prevalence_status"] == status)


def _is_misfit(rows: pd.DataFrame) -> pd.Series:
    return rows["rates_status"].isin(UNTRUSTED) | rows["prevalence_status"].isin(UNTRUSTED)


def _outermost(view: View, in_totals: pd.Series, in_strata: pd.Series) -> pd.DataFrame:
    """The totals that have a fault, and the strata that have it where their total does not."""
    sound = view.totals.loc[~in_totals, ["model", "failure_type"]]
    parts = [view.totals[in_totals], view.strata[in_strata].merge(sound)]
    return pd.concat([part for part in parts if len(part)] or parts[:1])


def _misfits(view: View) -> Iterator[Finding]:
    advice = {
        "design_mismatch": f"The labels do not look drawn as “design: {view.settings.design}” "
        "says. Do not use these figures until the setting is right.",
        "inconsistent": "The audit's sensitivity and specificity cannot give the flag rate seen. "
        "Label rows drawn from this traffic.",
    }
    for status, what_to_do in advice.items():
        yield from _about_rows(
            view,
            _outermost(view, _has_status(view.totals, status), _has_status(view.strata, status)),
            True,
            "audit does not fit the traffic",
            "audits do not fit the traffic",
            what_to_do,
        )


def _lately(view: View) -> Iterator[Finding]:
    """Trouble after the headline period, or in so small a part of it that it does not show."""
    last = view.last_totals
    if last.empty or view.period.end is None:
        return
    when = Period(*last[["period", "period_start", "period_end"]].iloc[0])
    already = {(j.model, j.failure_type) for j in view.judges if j.standing is Standing.MISFIT}
    is_new = [key not in already for key in zip(last["model"], last["failure_type"], strict=True)]
    yield from _about_rows(
        view,
        last[_is_misfit(last) & np.array(is_new)],
        True,
        f"audit does not fit the traffic of {when}",
        f"audits do not fit the traffic of {when}",
        "The judge, the traffic or the drawing of labels may have changed. Label recent rows.",
    )
    unlabelled = view.trend[view.trend["period_start"] > view.period.end]
    if view.selection.date is None and unlabelled["is_final"].any():
        yield Finding(
            False,
            "Labels are overdue.",
            f"No row after {day_name(view.period.end)} has one, so these figures are old.",
        )


def _vanished(view: View) -> Iterator[Finding]:
    """Judges that the trend has before the headline period, and that are absent from it."""
    if view.trend.empty:
        return
    earlier = view.trend[view.trend["period_end"] <= view.period.end]
    last_seen = earlier.drop_duplicates(["model", "failure_type"], keep="last")
    present = {(judge.model, judge.failure_type) for judge in view.judges}
    keys = zip(last_seen["model"], last_seen["failure_type"], strict=True)
    yield from _about_rows(
        view,
        last_seen.loc[[key not in present for key in keys]],
        False,
        "judge has no rows in this period",
        "judges have no rows in this period",
        "There were rows earlier. Check that verdicts still arrive.",
    )


def _labels(view: View) -> Iterator[Finding]:
    def lacking(rows: pd.DataFrame) -> pd.Series:
        return rows["youden_j"].isna() | (rows["rates_status"] == "partly_audited")

    # A total that is only partly audited is explained by its strata, so those are named instead.
    unmeasured = view.totals["youden_j"].isna()
    strata = view.strata[lacking(view.strata)]
    explained = view.totals.set_index(["model", "failure_type"]).index.isin(
        strata.set_index(["model", "failure_type"]).index
    )
    yield from _about_rows(
        view,
        _outermost(view, unmeasured | (lacking(view.totals) & ~explained), lacking(view.strata)),
        False,
        "group needs labels",
        "groups need labels",
        "A rate is undefined, or part of the traffic has no labels. "
        "“spec-metrics sample” draws the rows to label.",
    )


def _warnings(view: View) -> Iterator[Finding]:
    messages = list(view.results.warnings)
    yield from _quoting(messages, False, "warning from the run", "warnings from the run")
