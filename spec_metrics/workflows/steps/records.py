"""A run's row in `runs`, and what it has to say about the runs before it."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import pandas as pd

from spec_metrics.analysis.cells.periods import days_in
from spec_metrics.analysis.nights.history import History
from spec_metrics.settings.spans import days_as_text
from spec_metrics.tables.counts import ANY_TYPE, COUNTS
from spec_metrics.workflows.steps.gather import Gathered
from spec_metrics.workflows.steps.origins import Record, changed_inputs
from spec_metrics.workflows.steps.stored import settings_of

if TYPE_CHECKING:
    from spec_metrics.workflows.results.evaluation import Evaluation

_TOTALS = ("n_rows", "n_labelled", "n_no_verdict", "n_invalid", "n_invalid_labels")
# Changing one of these puts no stored figure out of date.
_INCIDENTAL = {"output", "gates", "late_label_days", "max_invalid"}
# These are compared by what they lead to, and not as written.
_INPUTS = {"source", "audit", "audit_kind"}


def record_of(
    result: Evaluation, gathered: Gathered, origin: Record, history: History
) -> dict[str, object]:
    counts = result.counts
    if result.settings.failure_tags:
        counts = counts[counts["failure_type"] == ANY_TYPE]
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
    if with_traffic := days_in(gathered.fresh[COUNTS]) & gathered.counted:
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
    changed += changed_inputs(runs.iloc[-1].to_dict(), origin)
    if untouched and (named := [f"`{key}`" for key in dict.fromkeys(changed)]):
        warnings.append(
            f"Changed since the last run: {', '.join(named)}. Periods that this run does not touch "
            f"keep their figures. To restate them, run with `start` {min(untouched)}."
        )
    return warnings
