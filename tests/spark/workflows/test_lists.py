"""Two lists give what the same rows give as a table, and start no engine."""

import sys

import numpy as np
import pandas as pd
import pytest

import spec_metrics as sm
from tests.support.processes import execute

pytestmark = pytest.mark.local_only

RNG = np.random.default_rng(1)
GRADES = RNG.integers(1, 4, 400)
VERDICTS = np.where(RNG.random(400) < 0.8, GRADES, RNG.integers(1, 4, 400))
LABELS = pd.Series(GRADES, dtype=float).where(RNG.random(400) < 0.6)
WORDS = {"positive": ["Fail"], "negative": ["pass"]}


@pytest.mark.parametrize(
    ("prediction", "label", "read_as", "design"),
    [
        (VERDICTS == 1, LABELS.map({1: 1, 2: 0, 3: 0}), {}, "random"),
        (
            [None, *(VERDICTS[1:] == 1) * 1],
            LABELS.map({1: True, 2: False, 3: False}),
            {},
            "by_flag",
        ),
        (
            np.where(VERDICTS == 1, " fail", "PASS"),
            LABELS.map({1: "fail", 2: "pass"}),
            WORDS,
            "by_class",
        ),
        (VERDICTS, LABELS, {"scale": [1, 2, 3]}, "weighted"),
    ],
)
def test_lists_equal_a_frame(spark, prediction, label, read_as, design):
    lists = {"prediction": prediction, "label": label}
    weights = {"weight": 1.0 + GRADES % 2} if design == "weighted" else {}
    given = {key: {"column": own, **read_as} if read_as else own for key, own in lists.items()}
    found = sm.evaluate(**given, **weights, design=design)
    named = dict.fromkeys(lists, read_as or None)
    expected = sm.evaluate(pd.DataFrame(lists | weights), **named, design=design, spark=spark)
    for table in ("metrics", "counts", "classes"):
        own, other = (
            getattr(x, table).drop(columns="run_id", errors="ignore") for x in (found, expected)
        )
        pd.testing.assert_frame_equal(own, other)
    assert list(found.findings["text"]) == list(expected.findings["text"])


def test_no_engine_is_started():
    script = (
        "import sys, spec_metrics as sm\n"
        "result = sm.evaluate(label=[1, 0, 0, None], prediction=[1, 0, 1, 1], design='random')\n"
        "print(result, {'pysail', 'pyspark'} & set(sys.modules))"
    )
    assert execute(sys.executable, "-c", script).stdout.split()[-1] == "set()"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"label": [1]}, "`prediction` has 2 and `label` has 1"),
        ({"label": "human"}, "`source` is missing, and `label` is not a list"),
        ({"prediction": [0.9, 0.2]}, "Turn scores into flags"),
        (
            {"label": pd.Series([1, 0]), "prediction": pd.Series([0, 1], [1, 0])},
            "different indexes",
        ),
        ({"strata": ["language"]}, "cannot be measured with 'strata'"),
        ({"design": "weighted"}, "Give `weight` as a third list"),
        ({"design": "weighted", "weight": [1, 0]}, "not a positive number for 1 labelled row"),
        ({"design": None}, "`design` is missing"),
        ({"label": [[1, 0], [0, 1]]}, "Give a flat list"),
    ],
)
def test_a_mistake_is_named(given, words):
    with pytest.raises(sm.SpecMetricsError, match=words):
        sm.evaluate(**{"label": [1, 0], "prediction": [1, 0], "design": "random"} | given)
