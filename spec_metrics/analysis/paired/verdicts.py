"""Which of two models is the better one, and how several rank."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from spec_metrics.analysis.estimation.estimates import first_of
from spec_metrics.analysis.ranks import Contest, ranked
from spec_metrics.settings.job import Settings
from spec_metrics.stats.gaps import Gap, discoveries
from spec_metrics.stats.grouping import Grouping, codes_of
from spec_metrics.stats.interval import Floats, Interval, Mask, norm
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.comparison import COMPARED_RATES


def verdicts(
    differences: pd.DataFrame,
    confidence: float,
    margin: float | None,
    rates: Sequence[str] = COMPARED_RATES,
) -> np.ndarray:
    """A clear gain on one rate does not count while the other's estimate gives more away.

    The rows of one failure type and level share their false alarms.
    """
    gaps = [Gap.stretching(_gap(differences, rate), confidence) for rate in rates]
    families = Grouping.by(*(codes_of(differences[k]) for k in ("failure_type", "stratum_by")))
    sizes = families.sum_beside(np.ones(len(differences)))
    # A row that stands alone is read off its own two intervals.
    each = np.where(sizes > 1, 1 / len(gaps), 1)

    def is_clear(share: Floats) -> Mask:
        return np.any([gap.is_clear(share * each) for gap in gaps], axis=0)

    is_sound = (differences["status"] != "design_mismatch").to_numpy()
    found = discoveries(is_clear, families) & is_sound
    s, specificity = (gap.plain for gap in gaps)
    up = found & ((s.low > 0) | (specificity.low > 0))
    down = found & ((s.high < 0) | (specificity.high < 0))
    net = s.value + specificity.value
    cases = {
        "equivalent": is_sound & s.is_within(margin) & specificity.is_within(margin),
        "trade_off": up & down,
        "better": up & (net > 0),
        "worse": down & (net < 0),
    }
    return first_of(cases, "cannot_tell")


def ranking(
    differences: pd.DataFrame, metrics: pd.DataFrame, names: Sequence[str], settings: Settings
) -> pd.DataFrame:
    """By Youden's J, or on a `scale` by kappa. The pairs tell them apart better than `metrics`."""
    kept, method = ["failure_type", "model", "n_rows", "n_labelled"], settings.method
    rates = method.judged_by if method.is_graded else ("youden_j", *method.judged_by)
    kept += [rate + end for rate in rates for end in ("", "_low", "_high")]
    totals = metrics[(metrics["stratum_by"] == TOTAL) & metrics["model"].isin(names)]
    entries = totals[kept].assign(status=totals["rates_status"]).reset_index(drop=True)
    gap = _gap(differences, rates[0]) if method.is_graded else mean_gap(differences, settings)
    contest = Contest(differences, Gap.stretching(gap, settings.confidence), ["failure_type"])
    return ranked(entries, "model", rates[0], contest)


def mean_gap(differences: pd.DataFrame, settings: Settings) -> Interval:
    """The mean of the two rates' differences, which is half the difference in Youden's J."""
    s, specificity = (_gap(differences, rate) for rate in COMPARED_RATES)
    # Where labels are weighted by verdict, the errors of the two rates go together.
    added = np.add if settings.audit_design.favours_a_verdict else norm
    value = s.value + specificity.value
    low, high = value - added(s.below, specificity.below), value + added(s.above, specificity.above)
    return Interval.around(value / 2, low / 2, high / 2, floor=-1)


def _gap(differences: pd.DataFrame, rate: str) -> Interval:
    return Interval.of(differences, f"{rate}_difference")
