"""Whether each group passes a gate, fails it or cannot be told, and the alerts that say why."""

import datetime as dt
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spec_metrics.analysis.estimation.metrics import marked, speak_of_traffic
from spec_metrics.days import Span, shifted
from spec_metrics.designs.design import Method
from spec_metrics.errors import counted, suggestion
from spec_metrics.formatting import (
    Row,
    against_limit,
    both_sides,
    moved_by,
    name_key,
    or_missing,
    printable,
    series_name,
)
from spec_metrics.rates import ALL_RATES, RATES, basis_of
from spec_metrics.settings.gates import GATED_COUNTS, LIMITS, Gate
from spec_metrics.stats.gaps import discoveries
from spec_metrics.stats.grouping import Grouping, positions_in
from spec_metrics.stats.interval import Floats, Interval, Mask
from spec_metrics.tables.columns import TOTAL, Table
from spec_metrics.tables.daily import ANY_TYPE, CONFUSION
from spec_metrics.tables.differences import CHANGES, DIFFERENCE_STATUSES, cause_in_words
from spec_metrics.tables.metrics import METRICS, PREVALENCE_STATUSES, RATES_STATUSES, UNTRUSTED
from spec_metrics.tables.records import ALERTS, BY_OWN_LABELS, FAIL, INCONCLUSIVE, PASS, UNCONFIRMED
from spec_metrics.tables.strata import Strata, stratum_parts
from spec_metrics.tally.joint import Limits

# No stratum's name has a space.
CHANGE = "change "
NO_BASELINE = "no_baseline"


class OutOfStep(Exception):
    """The cells do not give the figures that are being judged."""


@dataclass(frozen=True)
class Figures:
    """The rows of `with_changes` for one period, and a way to derive them by another method."""

    rows: pd.DataFrame
    method: Method
    derive: Callable[[Method], pd.DataFrame]

    @cached_property
    def leading(self) -> pd.DataFrame:
        return marked(self.rows[self.rows["stratum_by"] == TOTAL], self.method)

    @property
    def strata(self) -> list[str]:
        return METRICS.stratum_names(self.method.strata)

    def covered_by(self, gate: Gate) -> pd.DataFrame:
        rows = named(named(self.rows, "model", gate.model), "failure_type", gate.failure_type)
        if gate.is_on_traffic and not gate.model and len(rows):
            rows = speak_of_traffic(rows, self.leading)
        if gate.stratum_by:
            return rows[rows["stratum_by"] == self._level_named(gate.stratum_by)]
        # Versions come and go. Each is held to the judge's rates, against its own earlier days.
        of_version = rows["stratum_by"].isin(self.method.version_levels)
        if not gate.is_on_traffic and gate.metric not in GATED_COUNTS:
            of_version &= gate.is_on_change and rows[f"{CHANGE}status"].isna()
        return rows[~of_version]

    def _level_named(self, text: str) -> str:
        """Takes the strata in any order, by the source's names or the table's."""
        asked = {part.strip().casefold() for part in text.split(",")}
        names = self.method.strata.names_in(METRICS).items()
        found = [stored for name, stored in names if asked & {name.casefold(), stored.casefold()}]
        if asked == {TOTAL}:
            return TOTAL
        return ",".join(found) if len(found) == len(asked) else text

    def cautious(self, rows: pd.DataFrame, gate: Gate, alpha: float) -> Interval:
        """The intervals of `rows` at the level 1 - alpha, from Clopper-Pearson limits.

        Mid-p and Wilson limits raise too many alarms far out in the tails.
        """
        limits = Limits(1 - alpha, "exact", "mover", part_interval="exact")
        n_days = self.method.baseline_days * gate.is_on_change
        exact = replace(self.method, limits=limits, baseline_days=n_days)
        carried = is_provisional(rows, gate, self.method)

        def under(calibration_days: int) -> Interval:
            same = self._again(rows, gate, replace(exact, calibration_days=calibration_days))
            return interval_of(same, gate, self.method)

        # At another level, a provisional figure could displace the labels that are being judged.
        found = under(self.method.calibration_days * bool(carried.any()))
        return found.unless(~carried, under(0)) if carried.any() and not carried.all() else found

    def by_own_labels(self, rows: pd.DataFrame, gate: Gate, has_own: pd.Series) -> pd.DataFrame:
        """`rows`, with the prevalence of their own labels where they have some."""
        own = self._again(rows, gate, replace(self.method, calibration_days=0, baseline_days=0))
        names = [*RATES["corrected_prevalence"].columns, "prevalence_status"]
        return rows.assign(**{name: rows[name].mask(has_own, own[name]) for name in names})

    def _again(self, rows: pd.DataFrame, gate: Gate, method: Method) -> pd.DataFrame:
        keys = ["model", "failure_type", "stratum_by", *self.strata]
        same = rows[keys].merge(self.derive(method), on=keys, how="left").set_axis(rows.index)
        counts = ["n_rows", "n_flagged", "n_labelled", "n_no_verdict", *CONFUSION]
        if gate.is_on_change:
            counts += [f"{CHANGE}n_rows_second", f"{CHANGE}n_labelled_second"]
        if not same[counts].astype(float).equals(rows[counts].astype(float)):
            raise OutOfStep
        return same


def with_changes(metrics: pd.DataFrame, changes: pd.DataFrame, method: Method) -> pd.DataFrame:
    """Returns `metrics` with the columns of its rows in `changes`, prefixed with `CHANGE`."""
    if changes.columns.empty:
        return metrics

    def keys(table: Table) -> list[str]:
        return [*(key.name for key in table.keys), *table.stratum_names(method.strata)]

    places = positions_in(changes[keys(CHANGES)], metrics[keys(METRICS)])
    values = changes[[column.name for column in (*CHANGES.values, *CHANGES.added)]].reset_index(
        drop=True
    )
    beside = values.reindex(places).add_prefix(CHANGE).set_axis(metrics.index)
    return pd.concat([metrics, beside], axis=1)


def named(rows: pd.DataFrame, column: str, name: str | None) -> pd.DataFrame:
    """The rows with that name in any spelling, or all of them if there is no name."""
    if name is None:
        return rows
    spellings = [own for own in rows[column].dropna().unique() if name_key(own) == name_key(name)]
    return rows[rows[column].isin(spellings)]


def interval_of(rows: pd.DataFrame, gate: Gate, method: Method) -> Interval:
    metric = gate.metric
    if gate.is_on_change:
        names = [f"{CHANGE}{metric}_difference{end}" for end in ("", "_low", "_high")]
    else:
        columns = ALL_RATES[metric].columns if metric in ALL_RATES else [metric] * 3
        names = [METRICS.name_of(column, method.strata) for column in columns]
    return Interval(*(rows[name].to_numpy(float) for name in names))


def status_of(rows: pd.DataFrame, gate: Gate, method: Method) -> pd.Series:
    """The status that speaks for what the gate judges."""
    own = _status_of_metric(rows, gate.metric, method)
    if not gate.is_on_change:
        return own
    of_change = rows[f"{CHANGE}status"]
    if basis_of(gate.metric) == "flags":
        of_change = own.where(of_change.notna())
    elif basis_of(gate.metric) != "prevalence":
        speaks = of_change.isin(["design_mismatch", "shared_correction"]) | of_change.isna()
        of_change = of_change.where(speaks, own)
    return of_change.fillna(NO_BASELINE)


def _status_of_metric(rows: pd.DataFrame, metric: str, method: Method) -> pd.Series:
    basis = ALL_RATES[metric].basis if metric in ALL_RATES else "flags"
    if basis == "flags":
        return pd.Series("ok", index=rows.index)
    if basis == "mix" and not method.design.samples_traffic:
        return rows["prevalence_status"].where(rows["rates_status"] != "no_labels", "no_labels")
    return rows["prevalence_status" if basis == "prevalence" else "rates_status"]


def is_provisional(rows: pd.DataFrame, gate: Gate, method: Method) -> Mask:
    """Whether what the gate judges rests on a provisional figure, whatever its own status."""
    carried = _status_of_metric(rows, gate.metric, method) == "provisional"
    # A change goes by the period's own labels, if it has any.
    return (carried & ((rows["rates_status"] == "no_labels") | (not gate.is_on_change))).to_numpy()


def judged(gate: Gate, figures: Figures) -> pd.DataFrame:
    """The rows that the gate covers, each with its `outcome`.

    `seems_past` marks those whose own interval lies wholly beyond the limit. Among many groups
    some do so by chance, and so not all of them need fail. `is_rejudged` marks those that show a
    provisional figure in `metrics`, and are judged by their own labels instead.
    """
    levels = [
        _judged_level(gate, rows, figures)
        for _, rows in figures.covered_by(gate).groupby("stratum_by", sort=False)
    ]
    return pd.concat(levels) if levels else figures.rows[:0]


def _judged_level(gate: Gate, rows: pd.DataFrame, figures: Figures) -> pd.DataFrame:
    """A group's first labels may pass it. While they settle nothing, a provisional fail stands."""
    shown = _with_outcomes(gate, rows, figures).assign(is_rejudged=False)
    has_own = is_provisional(rows, gate, figures.method) & (rows["rates_status"] != "no_labels")
    if not has_own.any():
        return shown
    own = figures.by_own_labels(rows, gate, has_own)
    own = _with_outcomes(gate, own, figures).assign(is_rejudged=has_own)
    stands = (shown["outcome"] == FAIL) & (own["outcome"] == INCONCLUSIVE)
    return pd.concat([shown[stands], own[~stands]]).loc[rows.index]


def _with_outcomes(gate: Gate, rows: pd.DataFrame, figures: Figures) -> pd.DataFrame:
    interval = interval_of(rows, gate, figures.method)
    is_sound = ~status_of(rows, gate, figures.method).isin(UNTRUSTED).to_numpy()
    fails = seems_past = _is_past(gate, interval) & is_sound

    def is_past_at(share: Floats) -> Mask:
        alpha = share[0] * (1 - figures.method.limits.confidence)
        is_past = np.zeros_like(seems_past)
        is_past[seems_past] = _is_past(gate, figures.cautious(rows[seems_past], gate, alpha))
        return is_past

    if gate.metric not in GATED_COUNTS:
        fails = discoveries(is_past_at, Grouping.by(np.zeros(len(rows), np.intp)), seems_past)
    is_inside = interval.high <= gate.limit if gate.is_ceiling else interval.low >= gate.limit
    carried = is_provisional(rows, gate, figures.method)
    outcome = np.select([fails, is_inside & is_sound & ~carried], [FAIL, PASS], INCONCLUSIVE)
    return rows.assign(outcome=outcome, seems_past=seems_past, is_provisional=carried)


def _is_past(gate: Gate, interval: Interval) -> Mask:
    return interval.low > gate.limit if gate.is_ceiling else interval.high < gate.limit


# The alerts frame: each gate's outcome for each group, with a sentence that says why.

Alert = dict[str, Any]

# How long a judge without traffic is missed before it is taken to be retired.
DAYS_MISSED = 7
# Rows that people saw, but that give no label to go by.
_LOOKED_AT = ("n_tied", "n_skipped", "n_no_verdict_positives", "n_no_verdict_negatives")
_WORST_FIRST = {FAIL: 0, INCONCLUSIVE: 1, PASS: 2}


def build_alerts(
    gates: Sequence[Gate],
    day: dt.date | None,
    results: Mapping[str, Figures | str],
    daily: pd.DataFrame,
    method: Method,
) -> pd.DataFrame:
    """`results` has, for each kind of period, its figures or the reason that there are none.

    `daily` has the cells of `day` and the days before it, as counted for `method`.
    """
    alerts: list[Alert] = []
    for gate in dict.fromkeys(gates):
        periods = [gate.period] if gate.period else list(results)
        found = [alert for period in periods for alert in _of_period(gate, period, results[period])]
        if day and any(isinstance(results[period], Figures) for period in periods):
            found += _vanished(gate, day, daily, method)
        about = {"gate_date": day, "gate": str(gate), "checked_at": pd.Timestamp.now(dt.UTC)}
        about |= gate.model_dump(include={"metric", *LIMITS})
        failing = {FAIL, INCONCLUSIVE} if gate.inconclusive == "fail" else {FAIL}
        alerts += [about | alert | {"fails_gate": alert["outcome"] in failing} for alert in found]
    alerts.sort(key=lambda alert: (not alert["fails_gate"], _WORST_FIRST[alert["outcome"]]))
    return _typed(alerts, method.strata)


def _typed(alerts: list[Alert], strata: Strata) -> pd.DataFrame:
    kinds = {"double": float, "boolean": bool, "timestamp": "datetime64[ns, UTC]"}
    own = [column.name for column in ALERTS.columns()]
    keys = [*own[: len(ALERTS.keys)], *strata.stratum_keys, *own[len(ALERTS.keys) :]]
    return pd.DataFrame(
        {
            name: pd.Series([alert.get(key) for alert in alerts], dtype=kinds.get(kind, object))
            for key, (name, kind, _) in zip(keys, ALERTS.columns(strata), strict=True)
        }
    )


def _of_period(gate: Gate, period: str, figures: Figures | str) -> list[Alert]:
    def missing(reason: str) -> list[Alert]:
        series = {"model": gate.model, "failure_type": gate.failure_type}
        return [series | {"period": period, "outcome": FAIL, "message": reason}]

    if isinstance(figures, str):
        return missing(figures)
    if gate.is_on_change and not figures.method.baseline_days:
        return missing(f"The stored `{period}` result has no baseline. Run the job for this day.")
    try:
        rows = judged(gate, figures)
    except OutOfStep:
        return missing(
            f"The stored `{period}` figures do not match the stored counts, as when a run is under "
            "way or was cut short. Run the job for this day, and then the gate again."
        )
    if rows.empty:
        return missing(_nothing_covered(gate, period, figures.rows))
    return list(_worded(gate, rows, figures))


def _nothing_covered(gate: Gate, period: str, rows: pd.DataFrame) -> str:
    hints = (
        suggestion(wanted, rows[key].dropna().unique())
        for key in ("model", "failure_type", "stratum_by")
        if (wanted := getattr(gate, key)) and wanted not in set(rows[key])
    )
    return printable(f"No `{period}` result matches the gate on {gate}.{''.join(hints)}")


def _worded(gate: Gate, rows: pd.DataFrame, figures: Figures) -> Iterator[Alert]:
    """The groups nearest the wrong side of the limit come first."""
    interval = interval_of(rows, gate, figures.method)
    rows = rows.assign(
        estimate=interval.value,
        estimate_low=interval.low,
        estimate_high=interval.high,
        status=status_of(rows, gate, figures.method).to_numpy(),
        margin=-interval.low if gate.is_ceiling else interval.high,
    )
    strata = figures.strata
    stored_as = dict(zip(strata, figures.method.strata.stratum_keys, strict=True))
    kept = [*(key.name for key in METRICS.keys), "outcome", "run_id"]
    kept += ["estimate", "estimate_low", "estimate_high"]
    # Users' strata may share a name with the columns added above.
    values = figures.rows.loc[rows.index, strata].to_dict("index")
    for index, row in rows.sort_values("margin", kind="stable").to_dict("index").items():
        split = dict(stratum_parts(row | values[index]))
        message = f"{_group(row, split)}: {_finding(gate, row, figures.method.is_graded)}."
        of_strata = {stored_as[name]: value for name, value in split.items()}
        cause = row[f"{CHANGE}cause"] if gate.is_on_change else None
        said = {"message": printable(message), "cause": cause if pd.notna(cause) else None}
        yield {name: row[name] for name in kept} | of_strata | said


def _group(row: Row, split: Mapping[str, object]) -> str:
    parts = [series_name(row), *(f"{name}={or_missing(value)}" for name, value in split.items())]
    if pd.notna(row["period_start"]):
        parts.append(str(Span(row["period_start"], row["period_end"])))
    return ", ".join(parts)


def _finding(gate: Gate, row: Row, is_graded: bool) -> str:
    if row["status"] == NO_BASELINE:
        return f"{gate.metric} has no baseline, as the days before had no such traffic"
    if gate.is_on_change:
        both = both_sides(row, gate.metric, CHANGE)
        figure = f"{both} before, {moved_by(row, 'estimate', gate.metric)}"
        limit = f"{gate.limit * (100 if ALL_RATES[gate.metric].is_percentage else 1):+.10g}"
    else:
        figure, limit = against_limit(row, gate.metric, gate.limit)
    wrong, bound = ("above", "maximum") if gate.is_ceiling else ("below", "minimum")
    limit = f"the {bound} of {limit}"
    if row["outcome"] == FAIL:
        verdict = f"{wrong} {limit}"
    elif row["outcome"] == PASS:
        verdict = f"which meets {limit}"
    elif row["seems_past"]:
        verdict = f"{wrong} {limit}, but not by enough to rule out chance among the groups checked"
    else:
        verdict = f"which does not settle whether it meets {limit}"
    meanings = RATES_STATUSES | (DIFFERENCE_STATUSES if gate.is_on_change else PREVALENCE_STATUSES)
    caveat = "" if row["status"] == "ok" else f" ({row['status']}: {meanings[row['status']]})"
    cause = _cause(row, is_graded) * gate.is_on_change
    return f"{gate.metric} is {figure}, {verdict}{caveat}{_basis(row)}{cause}"


def _basis(row: Row) -> str:
    if row["is_rejudged"]:
        return f". {BY_OWN_LABELS}"
    if not row["is_provisional"]:
        return ""
    unseen = "nobody has looked at these rows"
    if row["rates_status"] != "no_labels":
        unseen = f"the {counted(int(row['n_labelled']), 'label')} so far cannot settle it"
    elif any(pd.notna(row.get(name)) and row[name] for name in _LOOKED_AT):
        unseen = "no label so far can be used"
    if row["outcome"] == FAIL:
        return f". {UNCONFIRMED}: {unseen}"
    return f". A provisional figure cannot pass: {unseen}"


def _cause(row: Row, is_graded: bool) -> str:
    change = {name: row.get(f"{CHANGE}{name}") for name in ("cause", "labels_to_tell")}
    if change["cause"] == "none" and row["outcome"] == FAIL:
        return ". Cause: none shown, as nightly looks are held to a stricter level"
    if pd.isna(change["cause"]) or change["cause"] == "none":
        return ""
    return f". Cause: {change['cause']}. {cause_in_words(change, is_graded).removesuffix('.')}"


def _vanished(gate: Gate, day: dt.date, daily: pd.DataFrame, method: Method) -> Iterator[Alert]:
    """A longer period still holds the old rows of a judge that has stopped, and would pass."""
    seen = daily[daily["day"].notna() & (daily["n_rows"] > 0)]
    seen = seen[seen["day"] <= day]
    if gate.model:
        seen = named(seen, "model", gate.model)
    else:
        seen = seen[seen["day"] >= shifted(day, -DAYS_MISSED)]
    # Tags share their traffic, so one alert speaks for all of them.
    seen = named(seen, "failure_type", ANY_TYPE if method.has_tags else gate.failure_type)
    days = seen[["day", "model", "failure_type"]].drop_duplicates().sort_values("day")
    latest = days.drop_duplicates(["model", "failure_type"], keep="last")
    for row in latest[latest["day"] < day].to_dict("records"):
        message = (
            f"{series_name(row)} has vanished: it has no traffic on {day}, and last had some on "
            f"{row['day']}."
        )
        series = {key: row[key] for key in ("model", "failure_type")}
        yield series | {"outcome": FAIL, "message": printable(message)}
