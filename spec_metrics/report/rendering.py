"""The templates, and how they write names and numbers. Whatever they are given is escaped."""

from functools import cache
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from spec_metrics import words
from spec_metrics.analysis.findings.judges import why_undefined
from spec_metrics.analysis.findings.periods import Period, kind_name
from spec_metrics.errors import counted
from spec_metrics.formatting import digits, in_points, inert, percent
from spec_metrics.tables.differences import UNTRUSTED_DIFFERENCES
from spec_metrics.tables.strata import stratum_parts
from spec_metrics.version import __version__
from spec_metrics.words import CAVEATS, MARKS


def rendered(template: str, **parts: Any) -> str:
    return _environment().get_template(template).render(**parts)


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
        "axis_percent": words.axis_percent,
        "column_name": words.column_name,
        "inert": inert,
        "capital": words.capital,
        "counts_of": words.counts_of,
        "counted": counted,
        "digits": digits,
        "figure_parts": words.figure_parts,
        "in_words": words.in_words,
        "in_points": in_points,
        "kind_name": kind_name,
        "name": words.name,
        "percent": percent,
        "position": lambda rate, end: f"{min(max(rate / end, 0), 1) * 100:.1f}%",
        "whole": lambda rate: words.rough(rate).removesuffix("%"),
        "segment": words.segment,
        "stratum_name": words.stratum_name,
        "stratum_parts": stratum_parts,
        "thousands": lambda number: f"{number:,.0f}",
    }
    environment.globals |= {
        "CAVEATS": CAVEATS,
        "MARKS": MARKS,
        "UNTRUSTED": UNTRUSTED_DIFFERENCES,
        "Period": Period,
        "version": __version__,
        "why_undefined": why_undefined,
    }
    return environment
