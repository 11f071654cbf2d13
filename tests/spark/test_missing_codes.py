"""Grades from 1 to 10, among which a judge writes -1 where it failed."""

import pandas as pd
import pytest

import spec_metrics as sm

GOOD, BAD = [6, 7, 8, 9, 10, 8, 7, 3, 4, 5], [1, 2, 3, 4, 5, 6]
GRADED = pd.DataFrame({"grade": GOOD + BAD + [-1] * 4, "label": [0] * 10 + [1] * 6 + [0] * 4})
RULE = {"column": "grade", "positive_when": "<= 5"}


@pytest.mark.parametrize("kind", ["int64", "float32", "str"])
def test_a_listed_code_is_no_verdict(evaluate, kind):
    result = evaluate(GRADED.astype({"grade": kind}), prediction=RULE | {"missing": [-1]})
    [row] = result.totals.to_dict("records")
    assert (row["specificity"], row["n_no_verdict"]) == (pytest.approx(0.7), 4)
    assert row["auc"] == pytest.approx(sum((g > b) + (g == b) / 2 for g in GOOD for b in BAD) / 60)


def test_a_listed_word_is_no_label(evaluate, totals):
    rows = {"prediction": [1, 1, 0], "label": ["yes", "Unsure", "no"]}
    assert totals(evaluate(rows, label={"column": "label", "missing": ["unsure"]})) == (1, 0, 0, 1)


def test_check_points_the_code_out_until_it_is_listed(spark):
    def advice(rows, rule):
        found = sm.check(rows, design="random", prediction=rule, spark=spark)
        return list(found["found"][found["level"] == "error"])

    [said] = advice(GRADED, RULE)
    assert "`missing: [-1]`" in said
    assert advice(GRADED, RULE | {"missing": [-1]}) == []
    assert advice(GRADED[GRADED["grade"] > 0], RULE) == []
