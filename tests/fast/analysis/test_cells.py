"""Cells add up alike by every route, and lose no sum on the way."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spec_metrics.analysis.cells.cells import Cells
from spec_metrics.settings.loading import load_settings
from spec_metrics.settings.spans import Span
from spec_metrics.tables.sums import SUMS
from tests.support.nightly_cases import day

PLAIN = load_settings({"design": "random", "strata": []})
NUMBERS = [name for name, sum_ in SUMS.items() if sum_.type != "boolean"]


def cells_of(rows, settings=PLAIN, **more):
    frame = pd.DataFrame(rows, columns=["day", "failure_type", *more.pop("sums", ["tp"])])
    return Cells(frame.assign(day=frame["day"].map(day), model="m", **more), settings)


@given(st.lists(st.tuples(st.integers(1, 3), st.sampled_from("ab"), st.integers(0, 9)), min_size=1))
def test_every_declared_sum_reaches_its_period_whether_merged_first_or_not(rows):
    cells = cells_of([(n, kind, *[x] * len(NUMBERS)) for n, kind, x in rows], sums=NUMBERS)
    expected = [sum(x for _, k, x in rows if k == kind) for kind in sorted({r[1] for r in rows})]
    for route in (cells, cells.merged()):
        period = route.in_periods([Span(day(1), day(3))])
        assert all(list(period[name]) == expected for name in NUMBERS)


def test_a_number_that_is_not_declared_is_refused_and_not_dropped():
    with pytest.raises(KeyError, match="n_surprises"):
        cells_of([(1, "a", 1)], n_surprises=3).merged()


def test_a_sum_that_an_older_cell_lacks_stays_unknown():
    merged = cells_of([(1, "a", None), (1, "a", 2), (1, "b", 3)]).merged()
    assert list(merged.frame["tp"].fillna(-1)) == [-1, 3]


def test_tags_find_the_failures_of_their_own_day_in_any_order():
    tagged = load_settings({"design": "random", "strata": [], "failure_tags": "tags"})
    cells = cells_of([(1, "any", 5), (1, "rude", 2), (2, "any", 7), (2, "rude", 3)], tagged)
    assert list(cells.as_drawn()["tp"]) == [5, 5, 7, 7]
