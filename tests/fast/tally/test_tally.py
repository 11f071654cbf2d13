"""A tally adds up alike by every route, gives `counts` back, and assumes no number of classes."""

import json
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.coverage.cells import tally_of_counts
from spec_metrics.analysis import failure_types
from spec_metrics.analysis.failure_types import tally_of
from spec_metrics.days import Span
from spec_metrics.designs import DESIGNS
from spec_metrics.designs.sampled import Sampled
from spec_metrics.settings.loading import load_settings
from spec_metrics.tables.strata import Strata
from spec_metrics.tally.clusters import Units
from spec_metrics.tally.counts import counts_of
from spec_metrics.tally.scale import INVALID, MISSING, NO_DOUBT, TIED, Scale
from spec_metrics.tally.tally import Tally
from tests.support.nightly_cases import day

PLAIN = {"design": "random", "strata": []}
LIMITS = load_settings(PLAIN).method.limits


def entries(rows, *columns, **more):
    defaults = {"day": None, "model": "m", "failure_type": "t", "drawn_on": MISSING}
    frame = pd.DataFrame(rows, columns=columns)
    return pd.DataFrame(defaults | {"doubt": NO_DOUBT} | dict(frame) | more)


@given(st.lists(st.tuples(st.integers(1, 4), st.sampled_from("ab"), st.integers(0, 9)), min_size=1))
def test_a_sum_reaches_its_period_whether_merged_first_or_not(rows):
    expected = Counter()
    for _, model, n in (row for row in rows if row[0] <= 3):
        expected[model] += n
    dated = entries([(day(number), *rest) for number, *rest in rows], "day", "model", "n_rows")
    tally = Tally.of(dated, Strata())
    for route in (tally, tally.merged()):
        period = route.in_periods([Span(day(1), day(3))])
        assert dict(zip(period["model"], period["n_rows"], strict=True)) == expected


ROWS = st.tuples(
    st.sampled_from([0, 1, MISSING, INVALID]),
    st.sampled_from([0, 1, MISSING, INVALID]),
    st.sampled_from([0, 1]),
    st.sampled_from(["[]", '["a"]', '["a", "b"]']),
)


@given(st.lists(ROWS, min_size=1), st.sampled_from(["exclude", "positive", "negative"]))
def test_counts_are_those_of_the_rows_and_survive_being_read_as_an_earlier_releases(rows, rule):
    settings = load_settings(PLAIN, no_verdict=rule, failure_tags="tags")
    found = entries(rows, "verdict", "label", "drawn_on", "tags", failure_type="any", n_rows=1)
    found["n_labels"] = 1 * (found["label"] != MISSING)
    counts = counts_of(tally_of(found, settings.method, ["any", "a", "b"]))

    flags = {1} | ({MISSING, INVALID} if rule == "positive" else set())
    caught = [row for row in rows if row[0] in flags and row[1] == 1]
    of_b = counts.set_index("failure_type").loc["b"]
    assert of_b["n_flagged"] == sum(row[0] in flags for row in rows)
    assert of_b["tp"] == sum("b" in row[3] for row in caught)
    assert of_b["tp_drawn_flagged"] == sum("b" in row[3] and row[2] == 1 for row in caught)
    pd.testing.assert_frame_equal(counts_of(tally_of_counts(counts, settings)), counts)


def test_ties_that_an_earlier_release_did_not_count_stay_unknown():
    cells = entries([("a", None), ("a", 2), ("b", 3)], "model", "n_tied", n_flagged=5, tp=1)
    tally = tally_of_counts(cells.drop(columns=["drawn_on", "doubt"]), load_settings(PLAIN))
    assert list(counts_of(tally)["n_tied"].fillna(-1)) == [-1, 3]
    assert list(counts_of(tally)["n_labelled"]) == [2, 1]


def weighed(found, design, scale):
    days = DESIGNS[design].by_day(Sampled.drawn(Tally.of(found, Strata(), scale), ()))
    return DESIGNS[design].weigh(days.in_periods([None]))


@pytest.mark.parametrize("design", ["random", "by_flag"])
def test_a_third_class_of_verdict_needs_only_its_scale(design):
    scale = Scale(("pass", "fail", "unsure"), (0, 1, 0), is_listed=True)
    traffic, failures, labels = [8000, 1500, 500], [4, 30, 20], [100, 50, 40]
    rows = [(v, MISSING, traffic[v], 0) for v in range(3)]
    rows += [(v, 1, 0, failures[v]) for v in range(3)]
    rows += [(v, 0, 0, labels[v] - failures[v]) for v in range(3)]
    tally = weighed(entries(rows, "verdict", "label", "n_rows", "n_labels"), design, scale)
    joint = DESIGNS[design].joint(tally, Units(tally, tally.totals), LIMITS)

    shares, rates = np.divide(traffic, 10_000), np.divide(failures, labels)
    prevalence = joint.mean(joint.failure)
    assert prevalence.value == pytest.approx(shares @ rates)
    # The textbook's stratified standard error, which is a little short with only four failures.
    margin = 1.96 * np.sqrt(shares**2 @ (rates * (1 - rates) / labels))
    assert margin < (prevalence.high - prevalence.low) / 2 < 1.15 * margin
    assert joint.ratio(joint.failure).value == pytest.approx(0.15 * 0.6 / (shares @ rates))


def test_a_tie_was_drawn_though_it_has_no_label():
    """Half of the flagged rows tie, so the labels alone are far less often flagged."""
    rows = [(1, 1, NO_DOUBT, 500), (1, MISSING, TIED, 500), (0, 0, NO_DOUBT, 4000)]
    found = entries(rows, "verdict", "label", "doubt", "n_labels")
    scale, design = load_settings(PLAIN).method.scale, DESIGNS["random"]
    for doubt, is_skewed in ((found["doubt"], False), (NO_DOUBT, True)):
        tally = weighed(found.assign(n_rows=10 * found["n_labels"], doubt=doubt), "random", scale)
        assert design.mismatches(tally, tally.totals)[0].entries.any() == is_skewed


def test_the_worked_table_of_the_architecture_page():
    page = (Path(__file__).parents[3] / "docs/architecture.md").read_text(encoding="utf-8")
    days, states = (
        {"Monday": day(5), "Tuesday": day(6)},
        {"negative": 0, "positive": 1, "": MISSING},
    )
    lines = (line.split("|")[1:6] for line in page.splitlines() if "day | " in line)
    rows = [
        (days[name], states[verdict], states[label], int(n_rows.replace(",", "")), int(n_labels))
        for name, verdict, label, n_rows, n_labels in (map(str.strip, line) for line in lines)
    ]
    method = load_settings(PLAIN, design="by_flag").method
    tally = Tally.of(entries(rows, "day", "verdict", "label", "n_rows", "n_labels"), Strata())
    week = method.design.weigh(method.by_day(tally).in_periods([Span(day(5), day(11))]))
    labelled = week.where(week.is_audit)
    assert sorted(labelled["weight"] / labelled.labels) == pytest.approx([30, 30, 135, 135])
    joint = method.design.joint(week, Units(week, week.totals), LIMITS)
    assert joint.mean(joint.failure).value == pytest.approx(0.105)
    assert joint.ratio(joint.failure).value == pytest.approx(6 / 10.5)


def test_many_different_lists_of_tags_do_not_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(failure_types, "MOST_ENTRIES", 100)
    lists = [json.dumps(pair) for pair in combinations("abcdefghij", 2)]
    found = entries(lists, "tags", failure_type="any", verdict=1, label=1, n_rows=1, n_labels=1)
    counts = counts_of(tally_of(found, load_settings(PLAIN).method))
    assert sorted(counts["tp"]) == [9] * 10 + [45]
