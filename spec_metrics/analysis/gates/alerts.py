"""The alerts frame: each gate's outcome for each group, with a sentence that says why."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from spec_metrics.analysis.gates.outcomes import (
    CHANGE,
    NO_BASELINE,
    Figures,
    OutOfStep,
    interval_of,
    judged,
    named,
    status_of,
)
from spec_metrics.errors import counted, suggestion
from spec_metrics.formatting import (
    Row,
    against_limit,
    both_sides,
    moved_by,
    or_missing,
    printable,
    series_name,
)
from spec_metrics.rates import ALL_RATES
from spec_metrics.settings.gates import LIMITS, Gate
from spec_metrics.settings.job import Settings
from spec_metrics.settings.spans import Span, shifted
from spec_metrics.tables.alerts import ALERTS, FAIL, INCONCLUSIVE, PASS, UNCONFIRMED
from spec_metrics.tables.counts import ANY_TYPE
from spec_metrics.tables.differences import DIFFERENCE_STATUSES, cause_in_words
from spec_metrics.tables.metrics import METRICS, PREVALENCE_STATUSES, RATES_STATUSES
from spec_metrics.tables.strata import Strata, stratum_parts

Alert = dict[str, Any]

# How long a model without traffic is missed before it is taken to be retired.
DAYS_MISSED = 7
# Rows that people saw, but that give no label to go by.
_LOOKED_AT = ("n_tied", "n_skipped", "n_no_verdict_positives", "n_no_verdict_negatives")
_WORST_FIRST = {FAIL: 0, INCONCLUSIVE: 1, PASS: 2}


def build_alerts(
    gates: Sequence[Gate],
    day: dt.date | None,
    results: Mapping[str, Figures | str],
    daily: pd.DataFrame,
    settings: Settings,
) -> pd.DataFrame:
    """`results` has, for each kind of period, its figures or the reason that there are none.

    `daily` has the cells of `day` and the days before it, as counted under `settings`.
    """
    alerts: list[Alert] = []
    for gate in dict.fromkeys(gates):
        periods = [gate.period] if gate.period else list(results)
        found = [alert for period in periods for alert in _of_period(gate, period, results[period])]
        if day and any(isinstance(results[period], Figures) for period in periods):
            found += _vanished(gate, day, daily, settings)
        about = {"gate_date": day, "gate": str(gate), "checked_at": pd.Timestamp.now(dt.UTC)}
        about |= gate.model_dump(include={"metric", *LIMITS})
        failing = {FAIL, INCONCLUSIVE} if gate.inconclusive == "fail" else {FAIL}
        alerts += [about | alert | {"fails_gate": alert["outcome"] in failing} for alert in found]
    alerts.sort(key=lambda alert: (not alert["fails_gate"], _WORST_FIRST[alert["outcome"]]))
    return _typed(alerts, settings.breakdown)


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
    if gate.is_on_change and not figures.settings.baseline_days:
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
    interval = interval_of(rows, gate, figures.settings)
    rows = rows.assign(
        estimate=interval.value,
        estimate_low=interval.low,
        estimate_high=interval.high,
        status=status_of(rows, gate, figures.settings).to_numpy(),
        margin=-interval.low if gate.is_ceiling else interval.high,
    )
    strata = figures.strata
    stored_as = dict(zip(strata, figures.settings.breakdown.stratum_keys, strict=True))
    kept = [*(key.name for key in METRICS.keys), "outcome", "run_id"]
    kept += ["estimate", "estimate_low", "estimate_high"]
    # Users' strata may share a name with the columns added above.
    values = figures.rows.loc[rows.index, strata].to_dict("index")
    for index, row in rows.sort_values("margin", kind="stable").to_dict("index").items():
        split = dict(stratum_parts(row | values[index]))
        message = f"{_group(row, split)}: {_finding(gate, row, figures.settings.method.is_graded)}."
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
        return ". That is by the period's own labels; `metrics` shows a provisional prevalence"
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


def _vanished(gate: Gate, day: dt.date, daily: pd.DataFrame, settings: Settings) -> Iterator[Alert]:
    """A longer period still holds the old rows of a model that has stopped, and would pass."""
    seen = daily[daily["day"].notna() & (daily["n_rows"] > 0)]
    seen = seen[seen["day"] <= day]
    if gate.model:
        seen = named(seen, "model", gate.model)
    else:
        seen = seen[seen["day"] >= shifted(day, -DAYS_MISSED)]
    # Tags share their traffic, so one alert speaks for all of them.
    seen = named(seen, "failure_type", ANY_TYPE if settings.failure_tags else gate.failure_type)
    days = seen[["day", "model", "failure_type"]].drop_duplicates().sort_values("day")
    latest = days.drop_duplicates(["model", "failure_type"], keep="last")
    for row in latest[latest["day"] < day].to_dict("records"):
        message = (
            f"{series_name(row)} has vanished: it has no traffic on {day}, and last had some on "
            f"{row['day']}."
        )
        series = {key: row[key] for key in ("model", "failure_type")}
        yield series | {"outcome": FAIL, "message": printable(message)}
