import pandas as pd
import pytest

import spec_metrics as sm
from spec_metrics.counting.rows import repeats

# Item 1 has two failures against a later pass, and item 2 a pass against a later failure.
VOTES = {
    "item": [1, 1, 1, 2, 2, 3, 3],
    "label": [1, 1, 0, 0, 1, 0, 0],
    "at": ["8", "9", "10", "2026-01-02 09:00", "2026/01/02 10:00", None, None],
}
FLAGS = {"item": [1, 2, 3], "prediction": [1, 1, 1]}


def inputs(shape):
    if shape == "joined":
        return {"source": FLAGS, "audit": VOTES}
    return {"source": pd.DataFrame(VOTES).assign(prediction=1)}


def test_a_verdict_and_its_label_delivered_twice_count_once(evaluate, totals):
    source = {"item": [1, 1, 2, 3, 3], "prediction": [1, 1, 0, 0, 0]}
    result = evaluate(source, {"item": [1, 1, 2], "label": [1, 1, 0]}, id="item")
    assert totals(result) == (1, 0, 0, 1)
    assert (result.metrics["n_rows"][0], result.n_duplicated, result.n_unmatched) == (5, 2, 0)


def test_rows_without_an_id_are_not_taken_for_one_item(evaluate, totals):
    source = {"item": [None, None, "", "a", "a"], "prediction": 1, "label": [1, 1, 0, 1, 1]}
    assert totals(evaluate(source, id="item")) == (3, 0, 1, 0)


@pytest.mark.parametrize("shape", ["joined", "inline"])
def test_conflicts_are_refused_by_default(evaluate, shape):
    with pytest.raises(sm.InputError, match=r"rows of 2 items conflict, such as 1, 2\."):
        evaluate(**inputs(shape), id="item")


@pytest.mark.parametrize("shape", ["joined", "inline"])
@pytest.mark.parametrize(
    ("rule", "failures", "others"), [("majority", 1, 1), ("any_positive", 2, 1), ("latest", 1, 2)]
)
def test_conflicts_follow_on_duplicate(evaluate, totals, shape, rule, failures, others):
    setting = {"latest": "at"} if rule == "latest" else rule
    result = evaluate(**inputs(shape), id="item", on_duplicate=setting)
    assert totals(result) == (failures, 0, others, 0)
    assert result.n_duplicated == 4
    assert any("settled 2 conflicts" in warning for warning in result.warnings)
    assert any("1 item whose conflicting rows tie" in w for w in result.warnings) == (
        rule == "majority"
    )


@pytest.mark.parametrize("most_listed", [1, 2], ids=["too many to list", "listed"])
def test_repeats_are_settled_beside_single_rows(evaluate, totals, monkeypatch, most_listed):
    monkeypatch.setattr(repeats, "_MOST_LISTED", most_listed)
    source = {"item": [*"aaabbc", None, None], "prediction": [1, 1, 0, 1, 0, 0, 1, 1]}
    result = evaluate(source, {"item": ["a", "c"], "label": 1}, id="item", on_duplicate="majority")
    assert totals(result) == (1, 1, 0, 0)
    assert list(result.metrics[["n_rows", "n_flagged", "n_no_verdict"]].iloc[0]) == [5, 3, 1]


@pytest.mark.usefixtures("generated_code")
def test_an_item_judged_twice_keeps_one_verdict(evaluate, totals):
    source = {
        "item": [1, 1, 2, 2],
        "prediction": [1, 0, None, 1],
        "label": [1, 1, 0, 0],
        "at": [1, 2, 1, 2],
    }
    with pytest.raises(sm.InputError, match=r"in the source the labelled rows of 1 item conflict"):
        evaluate(source, id="item")
    assert totals(evaluate(source, id="item", on_duplicate={"latest": "at"})) == (0, 1, 1, 0)
