"""Differences between arms, from cells that are written out by hand."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.stats import binom, norm
from statsmodels.stats.multitest import multipletests

import spec_metrics as sm
from benchmarks.coverage.cells import arms_of
from spec_metrics.analysis.differences.arms import with_shared_correction
from spec_metrics.settings.loading import load_settings
from spec_metrics.stats.gaps import Gap, discoveries
from spec_metrics.stats.grouping import Grouping
from spec_metrics.stats.interval import Interval
from spec_metrics.tables.daily import REFERENCE_SET

GAP = [f"corrected_prevalence_difference{end}" for end in ("", "_low", "_high")]


def cell(arm, flagged, tp=0, fp=0, fn=0, tn=0, rows=100_000, **keys):
    counts = {"n_flagged": flagged, "n_passed": rows - flagged}
    return {"arm": arm, **counts, "tp": tp, "fp": fp, "fn": fn, "tn": tn, **keys}


def expected(arm, prevalence, s=0.8, f=0.06, labels=4000, rows=100_000, **keys):
    """The counts of a random audit that had no luck, good or bad."""
    shares = np.array([s * prevalence, f * (1 - prevalence), (1 - s) * prevalence, 0])
    shares[3] = 1 - shares.sum()
    return cell(arm, round(rows * shares[:2].sum()), *np.rint(shares * labels), rows, **keys)


def compare(cells, design="random", margin=None, shared=False, strata=(), **settings):
    settings |= {"design": design, "strata": [*strata, "arm"]}
    arms = arms_of(cells, **settings)
    compared, _ = arms.compared(combinations(arms.names, 2))
    if shared:
        compared = with_shared_correction(compared, arms.together(arms.names))
    frame = compared.differences(margin)
    names = arms.names if len(arms.names) == 2 else [None, None]
    rest = {"ranking": compared.ranking(frame), "margin": margin, "by": "arm"}
    return sm.Comparison(*names, frame, pd.DataFrame(), None, (), load_settings(settings), **rest)


def total(result):
    (row,) = result.totals.to_dict("records")
    return row


USUAL = cell("a", 9700, 82, 118, 3, 297)


@pytest.mark.parametrize(
    ("design", "cells", "gap"),
    [
        ("by_flag", [USUAL, cell("b", 13400, 120, 80, 7, 293)], (-0.051807, -0.075042, -0.029539)),
        (
            "random",
            [cell("a", 970, 20, 28, 5, 447, 10_000), cell("b", 820, 12, 29, 0, 459, 10_000)],
            (0.026406, 0.006308, 0.047505),
        ),
        (
            "by_class",
            [cell("a", 9700, 80, 18, 20, 282), cell("b", 13400, 83, 15, 17, 285)],
            (-0.057692, -0.107869, -0.011145),
        ),
    ],
)
def test_cases_worked_by_another_program(design, cells, gap):
    assert [total(compare(cells, design))[name] for name in GAP] == pytest.approx(gap, abs=2e-6)


@pytest.mark.parametrize(
    ("other", "cause", "verdict"),
    [
        (cell("b", 13400, 120, 80, 7, 293), "failures", "better"),
        (cell("b", 13400, 60, 140, 3, 297), "judge", "cannot_tell"),
        (cell("b", 20000, 110, 90, 7, 293), "both", "better"),
        (cell("b", 10000, 85, 115, 3, 297), "unknown", "cannot_tell"),
        (cell("b", 9700, 82, 118, 3, 297), "none", "cannot_tell"),
    ],
)
def test_the_cause(other, cause, verdict):
    result = compare([USUAL, other], "by_flag")
    row = total(result)
    assert (row["cause"], row["verdict"]) == (cause, verdict)
    assert pd.notna(row["labels_to_tell"]) == (cause == "unknown")
    assert ("more labels would probably tell" in result.summary()) == (cause == "unknown")
    assert ("% fewer failures" in str(result)) == (verdict == "better")


def test_the_labels_that_would_tell_are_about_those_of_a_plan():
    row = total(compare([expected("a", 0.04, labels=500), expected("b", 0.05, labels=500)]))
    plans = sm.plan(prevalence=0.05, sensitivity=0.8, specificity=0.94, difference=0.01)
    each = plans.set_index("design")["n_labels"]["random"]
    assert row["labels_to_tell"] + 1000 == pytest.approx(2 * each, rel=0.25)


def test_a_judge_that_flags_the_better_arm_more():
    cells = [expected("a", 0.03, f=0.1), expected("b", 0.05)]
    own = total(compare(cells))
    assert own["flag_rate_difference_low"] > 0
    assert own[GAP[0]] == pytest.approx(-0.02, abs=2e-4)
    assert (own["verdict"], own["cause"]) == ("better", "both")

    shared = compare(cells, shared=True)
    assert total(shared)[GAP[1]] > 0
    assert (total(shared)["verdict"], total(shared)["status"]) == ("cannot_tell", "judge_differs")


@pytest.mark.parametrize(
    ("flagged", "gap"),
    [(8960, (0.01, 0.006488, 0.013985)), (9650, (0.000676, -0.00285, 0.004229))],
)
def test_one_reference_set(flagged, gap):
    cells = [cell("a", 9700), cell("b", flagged), cell(REFERENCE_SET, 0, 80, 6, 20, 94, rows=0)]
    result = compare(cells, "by_class", shared=True)
    assert [total(result)[name] for name in GAP] == pytest.approx(gap, abs=2e-6)
    assert total(result)["corrected_prevalence_first"] == pytest.approx(0.05)
    assert total(result)["cause"] in ("unknown", "none")
    assert "assumes that the judge treats them alike" in result.summary()
    assert set(result.ranking["status"]) == {"shared_correction"}


def test_one_arm_s_labels_serve_the_other_only_when_asked():
    cells = [expected("a", 0.1, labels=0), expected("b", 0.05)]
    assert (total(compare(cells))["status"], total(compare(cells))["cause"]) == (
        "not_estimable",
        "unknown",
    )
    assert total(compare(cells, shared=True))[GAP[0]] == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("first", "labels", "verdict", "better", "no_worse"),
    [
        (0.02, 4000, "better", True, True),
        (0.05, 40_000, "equivalent", False, True),
        (0.054, 90_000, "equivalent", False, True),
        (0.05, 200, "cannot_tell", False, False),
        (0.08, 4000, "worse", False, False),
    ],
)
def test_a_release_check(first, labels, verdict, better, no_worse):
    cells = [expected("a", first, labels=labels), expected("b", 0.05, labels=labels)]
    result = compare(cells, margin=0.01)
    assert total(result)["verdict"] == verdict
    assert (result.meets("better"), result.meets("no_worse")) == (better, no_worse)


def test_no_worse_needs_a_margin():
    with pytest.raises(sm.SettingsError, match="`margin` is missing"):
        compare([expected("a", 0.05), expected("b", 0.05)]).meets("no_worse")


def test_labels_that_do_not_fit_the_design_decide_nothing():
    result = compare([USUAL, cell("b", 13400, 120, 80, 7, 293)], "random", margin=0.5)
    assert (total(result)["status"], total(result)["verdict"]) == ("design_mismatch", "cannot_tell")
    assert not result.meets("no_worse")


def test_a_mix_of_strata_that_reverses_the_total():
    """The first arm fails 2 points more in each language, but has mostly the easy one."""

    def cells(share_of_first):
        sizes = {"a": share_of_first, "b": 0.2}
        return [
            expected(
                arm, p + 0.02 * (arm == "a"), labels=20_000 * w, rows=round(1e5 * w), status=name
            )
            for arm, easy in sizes.items()
            for name, p, w in (("en", 0.02, easy), ("ja", 0.2, 1 - easy))
        ]

    result = compare(cells(0.8), strata=["status"])
    row = total(result)
    assert (row["verdict"], row["status"], row["mix_by"]) == ("better", "mix_differs", "status")
    assert row[GAP[0]] - row["mix_effect"] == pytest.approx(0.02, abs=5e-4)
    assert "with the same mix, the difference would be about +2 points" in result.summary()
    assert not result.meets("better")
    assert list(result.differences["stratum_status"][1:]) == ["en", "ja"]
    assert total(compare(cells(0.2), strata=["status"]))["status"] == "ok"


def test_a_stratum_that_one_arm_lacks_keeps_its_row():
    cells = [expected(arm, 0.05, language="en") for arm in "ab"]
    frame = compare([*cells, expected("b", 0.05, language=None)], strata=["language"]).differences
    lone = frame[(frame["stratum_by"] == "language") & frame["language"].isna()].iloc[0]
    assert (lone["status"], lone["n_rows_first"], lone["n_rows_second"]) == ("no_traffic", 0, 10**5)
    assert list(lone[GAP[1:]]) == pytest.approx([-0.05, 0.95], abs=0.01)


def test_unaudited_rows_may_differ_in_any_way():
    cells = [
        expected(arm, 0.05, labels=labels, rows=rows, language=language)
        for arm in "ab"
        for language, labels, rows in (("en", 60_000, 70_000), ("ja", 0, 30_000))
    ]
    row = total(compare(cells, strata=["language"], stratified_by=["language"]))
    assert row["status"] == "partly_audited"
    assert -0.31 < row[GAP[1]] < -0.3 < 0.3 < row[GAP[2]] < 0.31


def test_one_stratum_among_many_needs_more_for_a_verdict():
    def verdict(n_others):
        cells = [expected("a", 0.04, language="x"), expected("b", 0.05, language="x")]
        cells += [expected(arm, 0.05, language=str(n)) for arm in "ab" for n in range(n_others)]
        row = compare(cells, strata=["language"]).differences.query("language == 'x'").iloc[0]
        assert row[GAP[2]] < 0
        return row["verdict"]

    assert (verdict(0), verdict(20)) == ("better", "cannot_tell")


def test_ranks():
    field = {"a": 0.2, "b": 0.05, "c": 0.052, "d": 0.01}
    cells = [*(expected(arm, p) for arm, p in field.items()), expected("e", 0.3, labels=0)]
    ranking = compare(cells[:4]).ranking
    assert ranking[["arm", "rank", "rank_low", "rank_high"]].to_numpy().tolist() == [
        ["d", 1, 1, 1],
        ["b", 2, 2, 3],
        ["c", 3, 2, 3],
        ["a", 4, 4, 4],
    ]
    assert "rank 1; b 5.0% (4.5 to 5.6), rank 2 to 3" in compare(cells[:4]).summary()
    unlabelled = compare(cells).ranking.iloc[-1]
    assert pd.isna(unlabelled["rank"])
    assert (unlabelled["rank_low"], unlabelled["rank_high"]) == (1, 5)


def test_ranks_allow_for_the_number_of_pairs():
    two = [expected("a", 0.04), expected("b", 0.05)]
    assert list(compare(two).ranking["rank_high"]) == [1, 2]
    many = compare([*two, *(expected(arm, 0.3) for arm in "cdefgh")]).ranking
    assert list(many["rank_high"][:2]) == [2, 2]


@pytest.mark.parametrize(("x", "n"), [(0, 300), (1, 300), (5, 100), (400, 1000)])
def test_limits_at_another_level_are_no_narrower_than_mid_p(x, n):
    def limits(alpha):
        def tail(p):
            return binom.cdf(x - 1, n, p) + binom.pmf(x, n, p) / 2

        low = brentq(lambda p: 1 - tail(p) - alpha / 2, 1e-15, 1) if x else 0
        return low, brentq(lambda p: tail(p) - alpha / 2, 0, 1)

    rate, nothing = (
        Interval(*np.array(v, float)[:, None]) for v in ([x / n, *limits(0.05)], [0] * 3)
    )
    gap = Gap.between(rate, nothing, 0.95)
    for share in (0.1, 0.001):
        (low, high), found = limits(0.05 * share), gap.at(share)
        assert found.low[0] <= low + 1e-4
        assert high - 1e-4 <= found.high[0] < x / n + 1.5 * (high - x / n)


def test_each_family_is_adjusted_as_statsmodels_would():
    rng = np.random.default_rng(0)
    family = rng.integers(0, 5, 300)
    p = 2 * norm.sf(np.abs(rng.normal(family * (rng.random(300) < 0.3))))
    found = discoveries(lambda share: p <= 0.05 * share, Grouping.by(family))
    for own in range(5):
        assert list(found[family == own]) == list(
            multipletests(p[family == own], 0.05, "fdr_bh")[0]
        )
    assert 10 < found.sum() < (p <= 0.05).sum()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"first": "a"}, "Name two to compare"),
        ({"paired_on": "id"}, "`by` is missing"),
        ({"shared_correction": True}, "`by` is missing"),
        ({"by": "v", "paired_on": "V"}, "which is `by`"),
        ({"by": "v", "paired_on": "id", "shared_correction": True}, "Leave out one"),
        ({"by": "label"}, "also `label`"),
        ({"by": "v", "margin": 1.5}, "`margin`"),
        ({"by": "v", "first": "A", "second": "a"}, "Name two arms"),
        ({"by": "model", "design": "by_flag", "flagged_by": "a"}, "an arm and no judge"),
    ],
)
def test_what_is_refused_before_spark_starts(arguments, said):
    with pytest.raises(sm.SettingsError, match=said):
        sm.compare("rows.csv", **{"design": "random"} | arguments)


def test_a_judge_ranks_only_the_arms_that_it_judged():
    field = (("a", 0.01, "one"), ("b", 0.2, "one"), ("c", 0.1, "other"))
    cells = [expected(arm, prevalence, model=model) for arm, prevalence, model in field]
    ranking = compare(cells).ranking
    assert list(zip(ranking["arm"], ranking["rank_high"], strict=True)) == [
        ("a", 1),
        ("b", 2),
        ("c", 1),
    ]


def test_the_verdict_is_the_leads_and_opens_with_the_relative_size():
    weak = [
        expected(arm, p, 0.4, 0.3, 600, model="a") for arm, p in (("new", 0.04), ("old", 0.055))
    ]
    good = [
        expected(arm, p, 0.95, 0.005, 600, model="b") for arm, p in (("new", 0.04), ("old", 0.06))
    ]
    result = compare([*weak, *good])
    assert list(result.totals["verdict"]) == ["cannot_tell", "better"]
    (found,) = result.findings.to_dict("records")
    assert (found["kind"], found["model"]) == ("verdict", None)
    # 4% against 6%, from counts that are rounded.
    assert re.match("new is better than old: it has about 3[34]% fewer failures", found["text"])
    assert "100,000 rows of new with 600 labels" in found["text"]
    assert result.meets("better")


def test_a_judge_that_contradicts_the_lead_is_a_finding():
    lead = [expected(arm, p, 0.95, 0.01, model="a") for arm, p in (("new", 0.04), ("old", 0.08))]
    other = [expected(arm, p, model="b") for arm, p in (("new", 0.08), ("old", 0.04))]
    found = compare([*lead, *other]).findings
    assert list(zip(found["kind"], found["model"], strict=True)) == [
        ("verdict", None),
        ("judges_contradict", "b"),
    ]


def test_the_bars_hold_the_whole_interval_of_the_answer():
    # The flags' interval is far narrower, and must not set the scale.
    result = compare([expected(arm, 0.1, labels=1000) for arm in "ab"])
    assert result._words.reach >= total(result)[GAP[2]]
