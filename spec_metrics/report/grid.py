"""Every judge in every stratum, with the best of each stratum."""

from typing import NamedTuple

import pandas as pd

from spec_metrics.analysis.findings.judges import FailureType, Judge
from spec_metrics.analysis.findings.segments import best_judges
from spec_metrics.analysis.findings.view import View
from spec_metrics.formatting import Row
from spec_metrics.tables.metrics import METRICS

# With few judges, the start of a line weighs more than its cells.
_CELLS_A_LINE = 6


class Line(NamedTuple):
    """`cells` go with the grid's judges. `leaders` are the best one and those close behind it."""

    stratum: Row
    cells: list[Row | None]
    leaders: list[Judge]


class Grid(NamedTuple):
    type: FailureType
    judges: list[Judge]
    lines: list[Line]
    n_lines: int


def grids(view: View, types: list[FailureType], most_cells: int) -> list[Grid]:
    if view.strata.empty:
        return []
    widths = (max(len(type_.judges), _CELLS_A_LINE) for type_ in types)
    most = max(most_cells // sum(widths), 1)
    return [grid for type_ in types if (grid := _grid(view, type_, most)).lines]


def _grid(view: View, type_: FailureType, most: int) -> Grid:
    judges = type_.judges
    column = {judge.model: place for place, judge in enumerate(judges)}
    rows = view.strata[view.strata["failure_type"] == type_.name].reset_index(drop=True)
    names = [name for name in METRICS.stratum_names(view.settings.breakdown) if name in rows]
    strata = rows.groupby(["stratum_by", *names], dropna=False)
    line = strata.ngroup()
    # Crossings are cut before single columns, and small strata before large ones.
    sizes = pd.DataFrame({"depth": rows["stratum_by"].str.count(","), "size": -rows["n_rows"]})
    by_need = sizes.groupby(line).min().sort_values(["depth", "size"], kind="stable")
    kept = by_need.head(most).sort_index().sort_values("depth", kind="stable").index
    shown = rows[line.isin(kept)]
    is_leader = best_judges(shown, line[shown.index], view.settings.confidence)

    cells: dict[int, list[Row | None]] = {number: [None] * len(judges) for number in kept}
    leaders: dict[int, list[Judge]] = {number: [] for number in kept}
    best_first = shown.sort_values("youden_j_low", ascending=False, kind="stable")
    for index, row in best_first.to_dict("index").items():
        cells[line[index]][column[row["model"]]] = row
        if is_leader[index]:
            leaders[line[index]].append(judges[column[row["model"]]])
    lines = [
        Line(own[column[type_.lead.model]] or next(filter(None, own)), own, leaders[number])
        for number, own in cells.items()
    ]
    return Grid(type_, judges, lines, len(by_need))
