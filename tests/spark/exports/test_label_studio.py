"""From `sample` to Label Studio and back. The synthetic exports are shaped like those of 1.23.2."""

import csv
import json

import pandas as pd
import pytest
import yaml

import spec_metrics as sm

IDS = ["3-1", "007", "7", "=x", "'a", "123456789012345678", "é日本", "1e5"]
NUMBERS = [8, 7, 6, 5, 4, 3, 123456789012345678, 123456789012345679]
# What the labellers answer, by the text that they see.
ANSWERS = dict(zip("abcdefgh", ["Fail"] * 4 + ["Pass"] * 4, strict=True))
VERDICTS = ["fail", "fail", "fail", "pass", "fail", "fail", "pass", "pass"]
# Counted from the two lines above.
CELLS = {"tp": 3, "fn": 1, "fp": 2, "tn": 2}
JOB = {
    "prediction": {"column": "verdict", "positive": ["fail"], "negative": ["pass"]},
    "design": "random",
}
AT = "2026-03-02T10:00:00.000000Z"
local_only = pytest.mark.local_only


def verdicts(ids):
    return pd.DataFrame({**ids, "answer": list(ANSWERS), "verdict": VERDICTS})


def drawn(spark, ids, folder, **settings):
    """The data of each task."""
    file = folder / "tasks.json"
    settings = JOB | {"id": list(ids), "show": "answer"} | settings
    sm.sample(verdicts(ids).assign(note=None), 8, file=file, spark=spark, **settings)
    return [task["data"] for task in json.loads(file.read_bytes())]


def annotation(choice, by=1, is_skip=False, question="quality"):
    result = [{"from_name": question, "value": {"choices": [choice]}}] if choice else []
    return {"completed_by": by, "result": result, "was_cancelled": is_skip, "updated_at": AT}


def exported(tasks, path, annotations=None):
    """A task has its one answer, unless `annotations` has others for its text."""
    full, flat = [], []
    for number, data in enumerate(tasks, 1):
        choice = ANSWERS[data["answer"]]
        if found := (annotations or {}).get(data["answer"], [annotation(choice)]):
            full.append({"id": number, "annotations": found, "data": data})
        # In CSV the data's `id` wins, and in JSON-MIN the task's.
        row = {"id": number} | data if path.suffix == ".csv" else data | {"id": number}
        own = {"annotator": 1, "annotation_id": number, "updated_at": AT, "lead_time": 2.5}
        flat.append(row | own | {"quality": choice})
    if path.suffix == ".csv":
        pd.DataFrame(flat).to_csv(path, index=False, quoting=csv.QUOTE_NONNUMERIC)
    else:
        path.write_text(json.dumps(flat if path.name == "min.json" else full))
    return str(path)


def totals(spark, ids, audit, **settings):
    """With the section on labels that `init` prints."""
    printed = yaml.safe_load(sm.init(audit, spark=spark))
    labels = {key: printed[key] for key in printed.keys() - {"source", "audit", "output"}}
    settings = labels | JOB | {"id": list(ids)} | settings
    return sm.evaluate(verdicts(ids), audit=audit, spark=spark, **settings).totals.iloc[0]


@pytest.mark.parametrize(
    ("ids", "export"),
    [
        ({"id": IDS}, "export.json"),
        pytest.param({"id": NUMBERS}, "export.json", marks=local_only),
        pytest.param({"chat": IDS[:4] * 2, "n": [1] * 4 + [2] * 4}, "min.json", marks=local_only),
        pytest.param({"id": IDS}, "export.csv", marks=local_only),
    ],
)
def test_every_id_comes_back(spark, tmp_path, ids, export):
    audit = exported(drawn(spark, ids, tmp_path), tmp_path / export)
    assert totals(spark, ids, audit)[list(CELLS)].to_dict() == CELLS


@local_only
def test_a_task_has_only_its_id_and_what_is_shown_as_text(spark, tmp_path):
    tasks = drawn(spark, {"id": NUMBERS}, tmp_path, show=["answer", "note"], annotator="reviewer")
    assert sorted(tasks, key=lambda data: data["answer"]) == [
        {"id": str(number), "answer": answer, "note": ""}
        for number, answer in zip(NUMBERS, ANSWERS, strict=True)
    ]


@local_only
def test_a_task_is_skipped_if_nobody_labelled_it(spark, tmp_path):
    ids, output = {"item": IDS}, str(tmp_path / "results")
    tasks, skip = drawn(spark, ids, tmp_path, output=output), annotation(None, is_skip=True)
    annotations = {
        "a": [skip, annotation(None, by=2, is_skip=True)],
        "b": [annotation("Pass", is_skip=True)],
        "d": [skip, annotation("Fail", by=2)],
        "e": [annotation("Pass"), skip | {"updated_at": "2026-03-03T10:00:00.000000Z"}],
        "g": [],
    }
    found = totals(spark, ids, exported(tasks, tmp_path / "e.json", annotations), output=output)
    expected = {"tp": 1, "fn": 1, "fp": 2, "tn": 1, "n_skipped": 2, "n_awaited": 1}
    assert found[list(expected)].to_dict() == expected


@local_only
@pytest.mark.parametrize(
    ("answer", "has_skip", "positive"),
    [
        (annotation("Fail"), True, ["Fail"]),
        (annotation("Bad"), True, []),
        (annotation("Fail", question="tone"), True, []),
        (annotation("Fail", question="tone"), False, []),
    ],
)
def test_init_takes_a_skip_for_no_answer(spark, tmp_path, answer, has_skip, positive):
    annotations = {"a": [answer], "b": [annotation(None, is_skip=True)] * has_skip}
    audit = exported([{"answer": "a"}, {"answer": "b"}], tmp_path / "e.json", annotations)
    label = yaml.safe_load(sm.init(audit, spark=spark))["label"]
    assert (label["positive"], label["skipped"]) == (positive, ["Skipped"])


@local_only
def test_task_numbers_are_taken_for_ids_only_on_request(spark, tmp_path):
    ids = {"id": range(1, 9)}
    audit = exported([{"answer": answer} for answer in ANSWERS], tmp_path / "min.json")
    with pytest.raises(sm.InputError, match=r"`id` names 'id'.*JSON-MIN.*Export as JSON"):
        totals(spark, ids, audit)
    found = totals(spark, ids, audit, audit_query="SELECT * FROM input")
    assert found[list(CELLS)].to_dict() == CELLS
