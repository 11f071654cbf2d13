"""The refusal of grades among which a number means "no answer"."""

import numpy as np
import pandas as pd

from spec_metrics.analysis.labels.error_codes import Ends, Grade, codes_among, is_unknown_to
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.counting.scans.grades import collect_grades
from spec_metrics.errors import InputError, listed, shown
from spec_metrics.settings.job import setting_for

_SETTINGS = {"verdict": "prediction", "label": "label"}

# A model and a failure type.
Series = tuple[str, str]


def check_codes(cells: pd.DataFrame, rows: Rows) -> list[str]:
    """The cells have the grades' ends. The rows are read again only if those allow a code."""
    for state, other in (("verdict", "label"), ("label", "verdict")):
        ends = _ends(cells, rows, state)
        looks_odd = any(own.look_odd for own in ends)
        if not (looks_odd or any(own.may_hide_a_code for own in ends)):
            continue
        series = _grades(rows, state, only_labelled=not looks_odd)
        scale = _outermost(_ends(cells, rows, other))
        codes = {names: codes_among(own, scale, len(series)) for names, own in series.items()}
        if names := next(filter(codes.get, codes), None):
            is_a_grade_too = any(
                grade.low in set(codes[names]) - set(codes[its])
                for its, own in series.items()
                for grade in own
            )
            raise _refusal(codes[names], series[names], names, state, rows, is_a_grade_too)
    return []


def check_zeros_beside_reference(
    traffic: pd.DataFrame, rows: Rows, reference: pd.DataFrame
) -> list[str]:
    """A curated set leaves out the rows that the judge broke on, so no label speaks of them."""
    scale = _outermost(_ends(reference, rows, "verdict"))
    if scale.low != 1 or _outermost(_ends(traffic, rows, "verdict")) != (0, scale.high):
        return []
    series = _grades(rows, "verdict", only_labelled=False)
    for names, own in series.items():
        if is_unknown_to(own, scale, reference["n_labelled"].sum() // len(series)):
            raise _refusal([0], own, names, "verdict", rows, False)
    return []


def _grades(rows: Rows, state: str, only_labelled: bool) -> dict[Series, list[Grade]]:
    found = collect_grades(rows, state, only_labelled).fillna({"model": "", "failure_type": ""})
    return {
        names: [Grade(*row) for row in own[list(Grade._fields)].itertuples(index=False)]
        for names, own in found.groupby(["model", "failure_type"])
    }


def _outermost(ends: list[Ends]) -> Ends:
    lows, highs = zip(*ends or [Ends(np.nan, np.nan)], strict=True)
    return Ends(min(lows), max(highs))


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
    codes: list[int], grades: list[Grade], names: Series, state: str, rows: Rows, is_a_grade: bool
) -> InputError:
    """`is_a_grade` says that another model, or failure type, has such a number on its scale."""
    setting = _SETTINGS[state]
    outcome = getattr(rows.settings, setting)
    role = "audit" if state == "label" and rows.label_table else rows.role
    owner = names[0] if state == "verdict" else names[1]
    column = owner if outcome.columns else outcome.column
    whose = f", for {shown(owner)}" if owner.strip() and owner != column else ""
    scale = _outermost([Ends(g.low, g.high) for g in grades if g.low not in codes])
    listing = ", ".join([*(word or "null" for word in outcome.missing or ()), *map(str, codes)])
    query = f"`{setting_for(role, 'query')}`"
    fix = f"add `missing: [{listing}]` to `{setting}`"
    if is_a_grade:
        fix = f"turn that into NULL in {query}, as `missing` would also take it from other scales"
    otherwise = f"If every number is a grade, set `{setting}.missing: []`"
    if outcome.missing:
        otherwise += f", and turn {listed(outcome.missing)} into NULL in {query}"
    return InputError(
        f"`{setting}`: in the {role}'s {shown(column)}{whose}, the grades go from {scale.low:g} to "
        f"{scale.high:g}, and {listed(codes)} "
        f"{'look like codes' if codes[1:] else 'looks like a code'} for no answer. "
        f"If so, {fix}. {otherwise}."
    )
