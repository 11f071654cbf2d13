"""The refusal of grades among which a number means "no answer"."""

import numpy as np
import pandas as pd

from spec_metrics.analysis.labels.error_codes import Ends, Grade, codes_among
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.counting.scans.grades import collect_grades
from spec_metrics.errors import InputError, listed, shown

_SETTINGS = {"verdict": "prediction", "label": "label"}


def check_codes(cells: pd.DataFrame, rows: Rows) -> list[str]:
    """The cells have the grades' ends. The rows are read again only if those allow a code."""
    for state, other in (("verdict", "label"), ("label", "verdict")):
        ends = _ends(cells, rows, state)
        looks_odd = any(own.look_odd for own in ends)
        if not (looks_odd or any(own.may_hide_a_code for own in ends)):
            continue
        found = collect_grades(rows, state, only_labelled=not looks_odd)
        others = _ends(cells, rows, other)
        lows, highs = zip(*others or [Ends(np.nan, np.nan)], strict=True)
        series = found.groupby(["model", "failure_type"], dropna=False)
        for names, grades in series:
            own = [Grade(*row) for row in grades[list(Grade._fields)].itertuples(index=False)]
            if codes := codes_among(own, Ends(min(lows), max(highs)), len(series)):
                raise _refusal(codes, grades, names, state, rows)
    return []


def _ends(cells: pd.DataFrame, rows: Rows, state: str) -> list[Ends]:
    """Of each model and failure type, which may have a scale of its own."""
    low, high = (f"{end}_{state}_grade" for end in Ends._fields)
    if state == "label" and rows.label_table:
        cells = pd.DataFrame([rows.label_table.tallies]).assign(model="", failure_type="")
    if low not in cells:
        return []
    series = cells.dropna(subset=low).groupby(["model", "failure_type"], dropna=False)
    ends = series.agg({low: "min", high: "max"})
    return [Ends(float(least), float(most)) for least, most in ends.to_numpy()]


def _refusal(
    codes: list[int], grades: pd.DataFrame, names: tuple[str, str], state: str, rows: Rows
) -> InputError:
    setting = _SETTINGS[state]
    outcome, is_code = getattr(rows.settings, setting), grades["low"].isin(codes)
    role = "audit" if state == "label" and rows.label_table else rows.role
    owner = names[0] if state == "verdict" else names[1]
    column = owner if outcome.columns else outcome.column
    whose = "" if owner == column or pd.isna(owner) else f", for {shown(owner)}"
    listing = ", ".join([*(word or "null" for word in outcome.missing or ()), *map(str, codes)])
    otherwise = f"If every number is a grade, set `{setting}.missing: []`"
    if outcome.missing:
        otherwise += f", and turn {listed(outcome.missing)} into NULL in a query"
    return InputError(
        f"`{setting}`: in the {role}'s {shown(column)}{whose}, the grades go from "
        f"{grades['low'][~is_code].min():g} to {grades['high'][~is_code].max():g}, and "
        f"{listed(codes)} {'look like codes' if codes[1:] else 'looks like a code'} for no answer. "
        f"If so, add `missing: [{listing}]` to `{setting}`. {otherwise}."
    )
