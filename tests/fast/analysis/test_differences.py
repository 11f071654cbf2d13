import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from spec_metrics.stats.gaps import mcnemar_midp
from tests.support.cells import REFERENCE_VALUES as CASES
from tests.support.decision_cases import compared

VERDICTS = [(1, 1), (1, 0), (0, 1), (0, 0)]
DIFFERENCE = ["sensitivity_difference", "sensitivity_difference_low", "sensitivity_difference_high"]


def items(positives, negatives, unlabelled=(0, 0, 0, 0), **keys):
    """Each argument counts the items flagged by both, the first, the second and neither."""
    rows = [
        {"first": first, "second": second, "is_failure": label, "n_items": n, **keys}
        for label, counts in ((1, positives), (0, negatives), (-1, unlabelled))
        for (first, second), n in zip(VERDICTS, counts, strict=True)
        if n
    ]
    return pd.DataFrame(rows)


@pytest.mark.parametrize("case", [c for c in CASES if "only_first" in c["inputs"]])
@pytest.mark.parametrize("design", ["random", "by_class"])
def test_reference_values(case, design):
    counts = [case["inputs"][name] for name in ("both", "only_first", "only_second", "neither")]
    row = compared(items(counts, counts, (9, 9, 9, 900)), design=design).iloc[0]
    s, specificity = (
        {"lower": sign * row[f"{rate}_difference_{low}"], "p": row[f"{rate}_p_value"]}
        | {"upper": sign * row[f"{rate}_difference_{high}"]}
        for rate, sign, low, high in (
            ("sensitivity", 1, "low", "high"),
            ("specificity", -1, "high", "low"),
        )
    )
    for name, expected in case["expected"].items():
        assert s[name] == specificity[name] == pytest.approx(expected, abs=case["abs_tol"])
    assert (row["sensitivity_first"], row["sensitivity_second"]) == pytest.approx(
        (65 / 161, 75 / 161)
    )


def test_mcnemar_is_the_binomial_mid_p():
    x, y = np.mgrid[0:12, 0:12].reshape(2, -1).astype(float)
    k = np.minimum(x, y)
    expected = np.minimum(1, 2 * binom.cdf(k, x + y, 0.5) - binom.pmf(k, x + y, 0.5))
    np.testing.assert_allclose(mcnemar_midp(x, y), expected)


@pytest.mark.parametrize(
    ("positives", "negatives", "verdict"),
    [
        ((50, 30, 2, 18), (20, 10, 9, 900), "better"),
        ((50, 2, 30, 18), (20, 10, 9, 900), "worse"),
        ((50, 30, 2, 18), (20, 60, 9, 900), "trade_off"),
        ((50, 6, 4, 18), (20, 10, 9, 900), "cannot_tell"),
        # Specificity is clearly up by 5 points, but sensitivity looks 20 down on few failures.
        ((5, 0, 2, 3), (20, 5, 55, 900), "cannot_tell"),
        ((0, 0, 0, 0), (20, 5, 55, 900), "cannot_tell"),
    ],
)
def test_verdicts(positives, negatives, verdict):
    assert compared(items(positives, negatives))["verdict"][0] == verdict


def test_no_failures_leave_the_difference_undefined():
    row = compared(items((0, 0, 0, 0), (1, 2, 3, 50))).iloc[0]
    np.testing.assert_array_equal(list(row[DIFFERENCE]), [np.nan, -1, 1])
    assert row["status"] == "no_positives"


def test_an_audit_drawn_on_one_judges_flags_does_not_flatter_it():
    # 100 of 1,000 flagged items are labelled, with weight 10, and 100 of 9,000 others, with 90.
    audit = items((30, 10, 2, 1), (10, 50, 3, 94), (360, 540, 445, 8455))
    row = compared(audit, design="by_flag", flagged_by="a").iloc[0]
    assert row["sensitivity_first"] == pytest.approx(400 / 670)
    assert row["sensitivity_second"] == pytest.approx(480 / 670)
    assert row["sensitivity_difference"] == pytest.approx(-80 / 670)
    assert row["specificity_difference"] == pytest.approx(-230 / 9330)
    assert np.isnan(row["sensitivity_p_value"])
    assert row["verdict"] == "cannot_tell"
    assert compared(audit)["sensitivity_difference_low"][0] > 0


def test_swapping_the_models_mirrors_the_result():
    audit = items((30, 10, 2, 1), (10, 50, 3, 94), (360, 540, 445, 8455))
    swapped = audit.assign(
        first=audit["second"], second=audit["first"], drawn_flagged=audit["first"]
    )
    one, other = (compared(x, design="by_flag", flagged_by="a").iloc[0] for x in (audit, swapped))
    value, low, high = one[DIFFERENCE]
    assert list(other[DIFFERENCE]) == pytest.approx([-value, -high, -low])


def test_labels_on_flagged_items_alone_settle_nothing():
    audit = items((30, 30, 0, 0), (10, 5, 0, 0), (300, 500, 400, 8000))
    row = compared(audit, design="by_flag", flagged_by="a").iloc[0]
    assert np.isnan(row["sensitivity_difference"])
    assert (row["verdict"], row["status"]) == ("cannot_tell", "partly_audited")


def test_disagreements_in_a_stratum_without_labels_widen_the_total():
    labelled = items((50, 30, 2, 18), (20, 10, 9, 900), lang="en")
    unlabelled = items((0,) * 4, (0,) * 4, (0, 0, 60, 500), lang="de")
    frame = compared(pd.concat([labelled, unlabelled]), strata="lang", stratified_by="lang")
    assert list(frame["status"]) == ["partly_audited", "no_labels", "ok"]
    assert list(frame["verdict"]) == ["cannot_tell", "cannot_tell", "better"]
    # Were all 60 failures, the first would catch 80 of 160 and the second 112.
    assert frame["sensitivity_difference_low"][0] < -32 / 160


@pytest.mark.parametrize("prevalence", [0.02, 0.2])
def test_intervals_hold_under_flag_dependent_sampling(prevalence):
    rng = np.random.default_rng(3)
    chances = np.array([[0.7, 0.08, 0.15, 0.07], [0.02, 0.04, 0.02, 0.92]])
    joint = chances * [[prevalence], [1 - prevalence]]
    audits = []
    for audit in range(300):
        halves = (joint[:, :2], joint[:, 2:])
        counts = np.hstack(
            [rng.multinomial(200, (h / h.sum()).ravel()).reshape(2, 2) for h in halves]
        )
        audits.append(items(*counts, np.rint(1e6 * joint.sum(axis=0)), audit=str(audit)))
    settings = {"design": "by_flag", "flagged_by": "a", "strata": "audit", "stratified_by": "audit"}
    frame = compared(pd.concat(audits), **settings)[1:]
    for rate, truth in (("sensitivity", -0.07), ("specificity", -0.02)):
        low, high = frame[f"{rate}_difference_low"], frame[f"{rate}_difference_high"]
        assert ((low <= truth) & (truth <= high)).mean() > 0.92
    assert (high - low).mean() < 0.08
