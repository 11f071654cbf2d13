"""The report and the notebook's scorecard, as HTML that needs no script and no network."""

from functools import cache
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from spec_metrics.errors import counted
from spec_metrics.formatting import digits, percent
from spec_metrics.report import text
from spec_metrics.report.basis import basis, statuses
from spec_metrics.report.charts import PANEL_HEIGHT, PANELS, panel_image
from spec_metrics.report.findings import findings
from spec_metrics.report.judges import Judge, Standing, prevalence_scale
from spec_metrics.report.periods import Period, kind_name
from spec_metrics.report.strata import Worst, why_undefined, worst_strata
from spec_metrics.report.view import View
from spec_metrics.tables.metrics import PREVALENCE_STATUSES, UNTRUSTED
from spec_metrics.tables.strata import stratum_parts
from spec_metrics.version import __version__

MOST_TYPES = 12
MOST_JUDGES_OF_A_TYPE = 24
# The judges share this many lines of strata.
_STRATA_LINES, _MOST_STRATA = 96, 24


class Picture(NamedTuple):
    judge: Judge
    uri: str
    caption: str
    width: float
    height: float = PANEL_HEIGHT


def page(view: View) -> str:
    return _render(
        "page.html",
        view,
        strata=_strata(view),
        pictures=lambda which: _pictures(view, which),
        n_able=lambda which: len(PANELS[which].judges(view)),
        basis=basis(view),
        statuses=statuses(view),
    )


def scorecard(view: View) -> str:
    return _render("scorecard.html", view)


def _render(template: str, view: View, **parts: Any) -> str:
    commonest = sorted(view.types, key=lambda type_: -type_.prevalence)[:MOST_TYPES]
    return (
        _environment()
        .get_template(template)
        .render(
            view=view,
            findings=findings(view),
            types=[type_ for type_ in view.types if type_ in commonest],
            level=f"{view.settings.confidence * 100:g}%",
            **parts,
        )
    )


def _strata(view: View) -> list[tuple[Judge, Worst]]:
    judges = view.detailed()
    most = min(_STRATA_LINES // len(judges), _MOST_STRATA)
    lists = [(judge, worst_strata(judge.rows_of(view.strata), most)) for judge in judges]
    return [(judge, worst) for judge, worst in lists if worst.rows]


def _pictures(view: View, which: str) -> list[Picture]:
    panel = PANELS[which]
    judges = view.detailed(panel.judges(view))
    # In inches, so that text is of one size whether three or four panels stand abreast.
    width = 3.4 if len(judges) == 4 or len(judges) > 6 else 4.4
    return [
        Picture(judge, panel_image(view, which, judge, width), panel.caption(view, judge), width)
        for judge in judges
    ]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("spec_metrics.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["known"] = pd.notna
    environment.filters |= {
        "about": text.about,
        "axis_percent": text.axis_percent,
        "counted": counted,
        "digits": digits,
        "kind_name": kind_name,
        "name": text.name,
        "percent": percent,
        "position": lambda rate, end: f"{min(rate / end, 1) * 100:.1f}%",
        "stratum_name": text.stratum_name,
        "stratum_parts": stratum_parts,
        "thousands": lambda number: f"{number:,.0f}",
    }
    environment.globals |= {
        "UNTRUSTED": UNTRUSTED,
        "MOST_JUDGES_OF_A_TYPE": MOST_JUDGES_OF_A_TYPE,
        "PREVALENCE_STATUSES": PREVALENCE_STATUSES,
        "Period": Period,
        "Standing": Standing,
        "prevalence_scale": prevalence_scale,
        "version": __version__,
        "why_undefined": why_undefined,
    }
    return environment
