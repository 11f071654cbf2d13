"""A run's row in `runs`, and what it has to say about the runs before it.

Its origin is what it counted from. Stored days serve a later run only if that has the same one.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from spec_metrics.days import days_as_text
from spec_metrics.engine.errors import spark_errors
from spec_metrics.engine.kinds import engine_of
from spec_metrics.settings.job import setting_for
from spec_metrics.storage.sources.files import Input
from spec_metrics.version import __version__
from spec_metrics.workflows.inputs import Inputs
from spec_metrics.workflows.nights.days import History, days_in
from spec_metrics.workflows.nights.gather import Gathered
from spec_metrics.workflows.stored import settings_of

if TYPE_CHECKING:
    from spec_metrics.workflows.results.evaluation import Evaluation

Record = Mapping[str, Any]

_TOTALS = ("n_rows", "n_labelled", "n_no_verdict", "n_invalid", "n_invalid_labels")
# Changing one of these puts no stored figure out of date.
_INCIDENTAL = {"output", "gates", "late_label_days", "max_invalid"}
# These are compared by what they lead to, and not as written.
_INPUTS = {"source", "audit", "audit_kind"}


def record_of(
    result: Evaluation, gathered: Gathered, origin: Record, history: History
) -> dict[str, object]:
    counts = result.settings.method.once_each(result.counts)
    record = {
        "run_id": result.run_id,
        "window_start": result.window.start,
        "window_end": result.window.end,
        "warnings": "\n".join(result.warnings) or None,
        **origin,
        "n_undated": result.n_undated,
        "n_duplicated": result.n_duplicated,
        "n_unmatched": result.n_unmatched,
        **{name: int(counts[name].sum()) for name in _TOTALS},
    }
    if with_traffic := days_in(gathered.counts) & gathered.counted:
        # Days after the last traffic may only be waiting to be loaded.
        final_through = min(result.window.final_through(result.settings), max(with_traffic))
        record |= {
            "restated_days": days_as_text(gathered.restatement.days),
            "empty_days": days_as_text(gathered.counted - with_traffic) or None,
            "final_through": max(final_through, history.last_final_day),
        }
    return record


def left_behind(
    result: Evaluation,
    gathered: Gathered,
    history: History,
    runs: pd.DataFrame,
    origin: Record,
    is_open: bool,
) -> list[str]:
    """Warnings of stored days that this run does not bring up to date."""
    window = result.window.span
    if window is None or runs.empty:
        return []
    warnings = []
    if result.window.is_nightly and (skipped := history.skipped_before(window.start)):
        warnings.append(
            f"No run has closed {skipped}. To fill the gap, run with `start` {skipped.start} and "
            f"`end` {skipped.end}."
        )
    untouched = history.with_traffic - gathered.restatement.days
    if is_open and (later := {day for day in untouched if day > window.end}):
        warnings.append(
            f"The source ends on {window.end}, and the stored results of later days were kept. "
            f"To remove them, run with `end` {max(later)}."
        )
    # Read as settings, an earlier release's record gains the defaults of those added since.
    before, now = (json.loads(s.as_json()) for s in (settings_of(runs.iloc[-1]), result.settings))
    changed = [key for key in now | before if before.get(key) != now.get(key)]
    changed = [key for key in changed if key not in _INCIDENTAL | _INPUTS]
    if runs.iloc[-1]["fingerprint"] == origin["fingerprint"]:  # Such as with `missing: []`.
        changed = [key for key in changed if key not in ("prediction", "label")]
    changed += _changed_inputs(runs.iloc[-1].to_dict(), origin)
    if untouched and (named := [f"`{key}`" for key in dict.fromkeys(changed)]):
        warnings.append(
            f"Changed since the last run: {', '.join(named)}. Periods that this run does not touch "
            f"keep their figures. To restate them, run with `start` {min(untouched)}."
        )
    return warnings


def described(inputs: Inputs) -> dict[str, object]:
    record: dict[str, object] = {"engine": engine_of(inputs.source.frame.sparkSession)}
    for setting, given in _by_setting(inputs).items():
        record |= {setting: given.location, f"{setting}_version": given.version}
    return record


def origin_of(inputs: Inputs) -> dict[str, object]:
    """Columns of `runs`."""
    with spark_errors("describe the inputs"):
        ids = {f"{name}_table_id": given.table_id() for name, given in _by_setting(inputs).items()}
    return {
        "package_version": __version__,
        "settings": inputs.settings.as_json(),
        "fingerprint": inputs.settings.fingerprint(),
        **described(inputs),
        **ids,
    }


def runs_alike(runs: pd.DataFrame, origin: Record) -> list[str]:
    """Another release may count otherwise, so its counts are not trusted either."""
    return [
        run["run_id"]
        for run in runs.to_dict("records")
        if all(run[name] == origin[name] for name in ("fingerprint", "package_version"))
        and not _changed_inputs(run, origin)
    ]


def _changed_inputs(before: Record, now: Record) -> list[str]:
    """The settings that now lead to other rows. A Delta table that was only moved is the same."""
    old, new = _identities(before), _identities(now)
    # Release 0.1 did not record how it read the audit.
    return [key for key in new if old[key] != new[key] and (old[key] or key != "audit_kind")]


def _identities(record: Record) -> dict[str, object]:
    settings = json.loads(record["settings"])
    identities = {"audit_kind": settings.get("audit_kind")}
    for role in ("source", "audit"):
        identities[role] = record.get(f"{role}_table_id") or record.get(role)
        keys = (setting_for(role, key) for key in ("sheet", "encoding"))
        identities |= {key: settings.get(key) for key in keys}
    return identities


def _by_setting(inputs: Inputs) -> dict[str, Input]:
    return {"source": inputs.source} | ({"audit": inputs.audit} if inputs.audit else {})
