"""An alert in plain words."""

import pandas as pd

from spec_metrics.formatting import Row, against_limit, in_points
from spec_metrics.report.periods import Period
from spec_metrics.report.text import capital, in_words, segment
from spec_metrics.report.view import View
from spec_metrics.report.words import MEASURES
from spec_metrics.tables.alerts import ALERTS, FAIL, NOBODY_LOOKED
from spec_metrics.tables.comparison import COMPARED_RATES
from spec_metrics.tables.differences import CAUSES


def alert_in_words(view: View, alert: Row) -> str:
    measure = MEASURES.get(alert["metric"], alert["metric"].replace("_", " "))
    if pd.isna(alert["stratum_by"]):
        return f"There are no figures by which to judge {measure}."
    where = segment(view.settings.breakdown.parts_in(ALERTS, alert))
    subject = capital(measure) + (f" in {where}" if where else "")
    if pd.notna(alert["period_start"]):
        subject += f", {Period.of(alert)},"
    figure, limit = _figure_and_limit(alert)
    if pd.isna(alert["estimate"]):
        is_on_change = pd.isna(alert["at_least"]) and pd.isna(alert["at_most"])
        lack = "cannot be held against earlier days" if is_on_change else "is not known"
        return f"{subject} {lack}. {limit}."
    doubt = "" if alert["outcome"] == FAIL else ", and the labels do not settle that"
    # The cause is that of the move in the flags, which one of the judge's rates need not share.
    has_cause = alert["cause"] not in (None, "none") and alert["metric"] not in COMPARED_RATES
    cause = f" {CAUSES[alert['cause']]}." if has_cause else ""
    unseen = " Nobody has looked at these rows yet." * (NOBODY_LOOKED in alert["message"])
    return f"{subject} {in_words(figure)}. {limit}{doubt}.{cause}{unseen}"


def _figure_and_limit(alert: Row) -> tuple[str, str]:
    for verb in ("rise", "fall"):
        if pd.notna(most := alert[f"{verb}s_at_most"]):
            moved = f"moved by {in_points(alert, 'estimate')} points"
            return moved, f"The limit is a {verb} of {most * 100:.10g} points"
    side = "at_least" if pd.notna(alert["at_least"]) else "at_most"
    figure, limit = against_limit(alert, alert["metric"], alert[side])
    return f"is {figure}", f"It must be {side.replace('_', ' ')} {limit}"
