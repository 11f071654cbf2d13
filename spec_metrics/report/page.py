"""The report and the notebook's scorecard, as HTML that needs no script and no network."""

from functools import cache, partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from spec_metrics.analysis.findings.answers import Answers
from spec_metrics.analysis.findings.finding import Urgency
from spec_metrics.analysis.findings.fitness import bars_in_words, better_thresholds
from spec_metrics.analysis.findings.judges import (
    FailureType,
    Judge,
    Standing,
    Worst,
    best_judges,
    clearly_weakest,
    worst_strata,
)
from spec_metrics.analysis.findings.labelling import agreement_in_words
from spec_metrics.analysis.findings.view import View
from spec_metrics.formatting import Row
from spec_metrics.report import basis
from spec_metrics.report.charts import PANEL_HEIGHT, panel_image, panels_of
from spec_metrics.report.rendering import rendered
from spec_metrics.tables.metrics import METRICS
from spec_metrics.words import prevalence_scale

MOST_BYTES = 2_000_000
# The tables of judges by stratum get the first of these sizes with which the page fits.
_GRID_CELLS = (6000, 3000, 1200, 360)
MOST_TYPES = 12
MOST_JUDGES_OF_A_TYPE = 24
MOST_VOTERS = 60
# The judges share this many lines of strata.
_STRATA_LINES, _MOST_STRATA = 96, 24


class Picture(NamedTuple):
    judge: Judge
    uri: str
    caption: str
    width: float
    height: float = PANEL_HEIGHT


def page(answers: Answers) -> str:
    view = answers.view
    parts: dict[str, Any] = _of_first_screen(answers) | {
        "pictures": cache(partial(_pictures, view)),
        "n_able": lambda which: len(panels_of(view)[which].judges(view)),
        "agreement_in_words": agreement_in_words,
        "MOST_VOTERS": MOST_VOTERS,
        "basis": basis.basis(view),
        "caveats": basis.caveats(view),
    }
    if view.settings.method.is_graded:
        return rendered("graded_page.html", **parts)
    parts |= {"strata": _strata(view), "clearly_weakest": clearly_weakest}
    parts["thresholds"] = better_thresholds(view)
    for most_cells in _GRID_CELLS:
        html = rendered("page.html", grids=grids(view, parts["types"], most_cells), **parts)
        if len(html.encode()) <= MOST_BYTES:
            break
    return html


def scorecard(answers: Answers) -> str:
    return rendered("scorecard.html", **_of_first_screen(answers))


def _of_first_screen(answers: Answers) -> dict[str, Any]:
    view = answers.view
    # The cards above the list say those.
    listed = (own for own in answers.findings if own.urgency is not Urgency.FACT)
    return {
        "view": view,
        "answers": answers,
        "findings": [list(own) for _, own in groupby(listed, lambda f: (f.urgency, f.kind))],
        "types": _commonest(view),
        "notes": basis.notes(view),
        "bars": bars_in_words(view),
        "level": f"{view.settings.confidence * 100:g}%",
        "MOST_JUDGES_OF_A_TYPE": MOST_JUDGES_OF_A_TYPE,
        "MOST_LINES": _STRATA_LINES,
        "Standing": Standing,
        "prevalence_scale": prevalence_scale,
    }


def _commonest(view: View) -> list[FailureType]:
    rates = {type_: np.nan_to_num(type_.lead.row["corrected_prevalence"]) for type_ in view.types}
    commonest = sorted(view.types, key=lambda type_: -rates[type_])[:MOST_TYPES]
    return [type_ for type_ in view.types if type_ in commonest]


def _strata(view: View) -> list[tuple[Judge, Worst]]:
    judges = view.detailed()
    most = min(_STRATA_LINES // len(judges), _MOST_STRATA)
    lists = [(judge, worst_strata(judge.rows_of(view.strata), most)) for judge in judges]
    return [(judge, worst) for judge, worst in lists if worst.rows]


def _pictures(view: View, which: str) -> list[Picture]:
    panel = panels_of(view)[which]
    judges = view.detailed(panel.judges(view))
    # In inches, so that text is of one size whether three or four panels stand abreast.
    width = 3.4 if len(judges) == 4 or len(judges) > 6 else 4.4
    return [
        Picture(judge, panel_image(view, which, judge, width), panel.caption(view, judge), width)
        for judge in judges
    ]


# Every judge in every stratum, with the best of each stratum.

# With few judges, the start of a line weighs more than its cells.
_CELLS_A_LINE = 6


class StratumLine(NamedTuple):
    """`cells` go with the grid's judges. `leaders` are the best one and those close behind it."""

    stratum: Row
    cells: list[Row | None]
    leaders: list[Judge]


class Grid(NamedTuple):
    type: FailureType
    judges: list[Judge]
    lines: list[StratumLine]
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
        StratumLine(own[column[type_.lead.model]] or next(filter(None, own)), own, leaders[number])
        for number, own in cells.items()
    ]
    return Grid(type_, judges, lines, len(by_need))
