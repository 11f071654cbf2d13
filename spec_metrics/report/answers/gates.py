"""An alert in plain words."""

import pandas as pd

from spec_metrics.formatting import Row, in_points, with_limits
from spec_metrics.rates import RATES
from spec_metrics.report.periods import Period
from spec_metrics.report.text import capital, in_words, segment
from spec_metrics.report.view import View
from spec_metrics.report.words import MEASURES
from spec_metrics.tables.alerts import ALERTS, FAIL

_CAUSES = {
    "failures": " The labels put it down to the failures.",
    "judge": " The labels put it down to the judge.",
    "both": " The labels show that both the failures and the judge changed.",
    "unknown": " The labels cannot yet say whether the failures changed or the judge did.",
}


def alert_in_words(view: View, alert: Row) -> str:
    measure = MEASURES.get(alert["metric"], alert["metric"].replace("_", " "))
    if pd.isna(alert["stratum_by"]):
        return f"There are no figures by which to judge {measure}."
    where = segment(view.parts_in(ALERTS, alert))
    subject = capital(measure) + (f" in {where}" if where else "")
    if pd.notna(alert["period_start"]):
        subject += f", {Period(alert['period'], alert['period_start'], alert['period_end'])},"
    figure, limit = _figure_and_limit(alert)
    if pd.isna(alert["estimate"]):
        return f"{subject} is not known. It {limit}."
    doubt = "" if alert["outcome"] == FAIL else ", and the labels do not settle that"
    return f"{subject} {in_words(figure)}. It {limit}{doubt}.{_CAUSES.get(alert['cause'], '')}"


def _figure_and_limit(alert: Row) -> tuple[str, str]:
    for verb in ("rise", "fall"):
        if pd.notna(most := alert[f"{verb}s_at_most"]):
            moved = f"moved by {in_points(alert, 'estimate')} points"
            return moved, f"may {verb} by {most * 100:.10g} at most"
    side = "at_least" if pd.notna(alert["at_least"]) else "at_most"
    rate, must = RATES.get(alert["metric"]), f"must be {side.replace('_', ' ')}"
    if rate is None:
        return f"is {alert['estimate']:,.0f}", f"{must} {alert[side]:,.12g}"
    limit = f"{alert[side] * 100:.10g}%" if rate.is_percentage else f"{alert[side]:.10g}"
    return f"is {with_limits(alert, 'estimate', rate.name)}", f"{must} {limit}"
