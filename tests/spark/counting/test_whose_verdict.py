"""A person's row is never the judge's, and the audit's verdicts are those of the traffic."""

from itertools import product

import pandas as pd
import pytest

import spec_metrics as sm

# From the README of the exports: tp, fn, fp and tn.
RIGHT = (4, 2, 3, 7)
EXPORTS = {
    "langfuse/scores.jsonl": {
        "id": "trace_id",
        "where": "name = 'hallucination' AND source = 'EVAL'",
        "audit_where": "name = 'hallucination' AND source = 'ANNOTATION'",
        "prediction": "value",
        "label": "string_value",
    },
    "phoenix/annotations.csv": {
        "id": "span_id",
        "where": "annotation_name = 'hallucination' AND annotator_kind = 'LLM'",
        "audit_where": "annotation_name = 'hallucination' AND annotator_kind = 'HUMAN'",
        "prediction": "result.score",
        "label": "result.score",
    },
}
JUDGED = pd.DataFrame({"item": range(12), "by": "judge", "value": [1, 1, 0, 0] * 3, "said": None})
LABELLED = JUDGED.assign(by="person", value=[1, 0, 1, 0] * 3, said=[1, 0, 1, 0] * 3)
COLUMNS = {"id": "item", "prediction": "value", "label": "said"}


@pytest.mark.parametrize("file", EXPORTS)
def test_a_tools_long_table(evaluate, totals, public_data, file):
    path = public_data / "exports" / file
    assert totals(evaluate(path, path, on_duplicate="majority", **EXPORTS[file])) == RIGHT


def test_one_table_that_is_split_by_filters_is_joined(evaluate, totals):
    both = pd.concat([JUDGED, LABELLED])
    result = evaluate(both, both, where="by = 'judge'", audit_where="by = 'person'", **COLUMNS)
    assert totals(result) == (3, 3, 3, 3)


def test_two_tables_that_contradict_each_other_are_refused(evaluate, totals):
    with pytest.raises(sm.InputError, match=r"on 6 of the 12 items.*`audit_kind: labels`"):
        evaluate(JUDGED, LABELLED, **COLUMNS)
    assert totals(evaluate(JUDGED, LABELLED, audit_kind="reference", **COLUMNS)) == (6, 0, 0, 6)
    assert totals(evaluate(JUDGED, LABELLED, audit_kind="labels", **COLUMNS)) == (3, 3, 3, 3)


def test_three_runs_of_a_judge_are_one_verdict_in_the_traffic_too(evaluate, totals):
    """Of each kind of item, by its label and by how many runs flag it, one in five is labelled."""
    kinds = {(True, 3): 5, (True, 2): 5, (True, 1): 5, (False, 1): 25, (False, 0): 60}
    items = [kind for kind, number in kinds.items() for _ in range(number)]
    rows = pd.DataFrame(
        {"item": item, "prediction": run < n_flags, "label": None if item % 5 else is_failure}
        for (item, (is_failure, n_flags)), run in product(enumerate(items), range(3))
    )
    result = evaluate(rows, id="item", on_duplicate="majority")
    assert totals(result) == (2, 1, 0, 17)
    row = result.metrics.iloc[0]
    assert (row["n_rows"], row["n_flagged"]) == (100, 10)
    assert row["corrected_prevalence"] == pytest.approx(0.15)
