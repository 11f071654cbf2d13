"""Each estimator against the cases of reference_values.json, which names the source of each.

35 of the 64 come from a prototype of our own formulas. They catch a slip in the code, but not a
wrong formula; benchmarks/coverage tests the formulas, by simulation. The other 29 come from R,
statsmodels and published examples. The default limits of corrected rates have such a source only
in special cases, where one rate is known exactly, and those of roll-ups have none.
"""

import numpy as np
import pytest

import spec_metrics as sm
from spec_metrics.stats.binomial import Proportion, binomial_interval
from spec_metrics.stats.corrections import begg_greenes, post_stratified, rogan_gladen
from spec_metrics.stats.effective_sizes import Weights, share
from spec_metrics.stats.interval import Interval
from tests.support.cells import REFERENCE_VALUES as CASES
from tests.support.cells import metrics_of

TESTED_WITH_THEIR_FEATURES = (
    "clustered",
    "krippendorff",
    "paired_",
    "mcnemar_",
    "auc_",
    "benjamini_",
)


def limits(rate):
    value, low, high = (np.asarray(x).item() for x in (rate.value, rate.low, rate.high))
    return {"estimate": value, "lower": low, "upper": high}


def binomial(x, n, method="midp"):
    return binomial_interval(Proportion(np.array([x], float), np.array([n], float)), method, 0.95)


def known(value):
    return Interval(*[np.array([float(value)])] * 3)


def by_class(tp, positives, fp, negatives, flagged=None, rows=None, **options):
    traffic = {"n_rows": rows, "n_flagged": flagged}
    return sm.from_counts(
        tp=tp, fn=positives - tp, fp=fp, tn=negatives - fp, **traffic, design="by_class", **options
    )


def by_flag(flagged, rows, tp, audited_flagged, fn, audited_unflagged):
    fp, tn = audited_flagged - tp, audited_unflagged - fn
    return sm.from_counts(
        tp=tp, fn=fn, fp=fp, tn=tn, n_rows=rows, n_flagged=flagged, design="by_flag"
    )


def corrected(fpr_known=None, **case):
    if fpr_known is not None:
        q, s = binomial(case["flagged"], case["rows"]), binomial(case["tp"], case["positives"])
        return limits(rogan_gladen(q, s, known(fpr_known)).prevalence)
    rates = by_class(**case)
    unclipped = rates.corrected_prevalence_unclipped
    return limits(rates.corrected_prevalence) | {"raw_estimate": unclipped}


def verified(name, formula=None):
    def run(flag_rate_known=None, **case):
        if flag_rate_known is None:
            return limits(getattr(by_flag(**case), name))
        a = binomial(case["tp"], case["audited_flagged"])
        b = binomial(case["fn"], case["audited_unflagged"])
        return limits(formula(known(flag_rate_known), a, b))

    return run


def weighted(x, n, population_share):
    x, n = np.array(x), np.array(n)
    weight = np.array(population_share) / n
    return share(*(Weights(rows @ weight, rows @ weight**2) for rows in (x, n - x)))


def moments(**case):
    # In this case the linearised sample size is the smaller one.
    x, n = weighted(**case)
    return {"estimate": x / n, "linearised_variance": x / n * (1 - x / n) / n}


def rolled_up(design, **counts):
    cells = {"stratum": ["a", "b", "c"], **counts}
    metrics, _ = metrics_of(cells, design=design, strata="stratum", stratified_by="stratum")
    total = metrics.set_index("stratum_by").loc["total"]
    names = ["estimate", "lower", "upper", "se", "se_lower", "se_upper"]
    ends = ("", "_low", "_high")
    columns = [rate + end for rate in ("corrected_prevalence", "sensitivity") for end in ends]
    return dict(zip(names, total[columns], strict=True))


def rollup_by_flag(flagged, unflagged, tp, audited_flagged, fn, audited_unflagged):
    fp, tn = np.subtract(audited_flagged, tp), np.subtract(audited_unflagged, fn)
    return rolled_up("by_flag", n_flagged=flagged, n_passed=unflagged, tp=tp, fn=fn, fp=fp, tn=tn)


def rollup_by_class(flagged, rows, tp, positives, fp, negatives):
    fn, tn, passed = map(np.subtract, (positives, negatives, rows), (tp, fp, flagged))
    return rolled_up("by_class", n_flagged=flagged, n_passed=passed, tp=tp, fn=fn, fp=fp, tn=tn)


METHODS = {
    "wilson": lambda x, n: limits(
        sm.from_counts(tp=x, fn=n - x, fp=0, tn=0, interval="wilson").sensitivity
    ),
    "midp": lambda x, n: limits(binomial(x, n)),
    "lang_reiczigel": lambda **case: corrected(**case, prevalence_interval="lang_reiczigel"),
    "rg_mover_midp": corrected,
    "youden_j": lambda **case: limits(by_class(**case).youden_j),
    "begg_greenes_point": lambda **case: {
        name: getattr(by_flag(**case), name).value for name in ("sensitivity", "specificity")
    },
    "post_stratified_mover_midp": verified("corrected_prevalence", post_stratified),
    "begg_greenes_sensitivity_mover_midp": verified("sensitivity", begg_greenes),
    "begg_greenes_specificity_mover_midp": verified("specificity"),
    "weighted_proportion_moments": moments,
    "weighted_proportion_midp": lambda **case: limits(binomial(*weighted(**case))),
    "rollup_by_flag": rollup_by_flag,
    "rollup_by_class": rollup_by_class,
}


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if not case["method"].startswith(TESTED_WITH_THEIR_FEATURES)],
    ids=lambda case: case["method"],
)
def test_reference_value(case):
    found = METHODS[case["method"]](**case["inputs"])
    expected = {name: np.nan if x is None else x for name, x in case["expected"].items()}
    assert {name: found[name] for name in expected} == pytest.approx(
        expected, abs=case["abs_tol"], nan_ok=True
    )
