import numpy as np
import pandas as pd
import pytest

import spec_metrics as sm


def test_each_column_is_a_model_or_a_type_whatever_its_name(evaluate, totals):
    rules = {"gpt-4.1": ">= 0.5", "my `judge`": "> 0.5", "判定 v2": "< 3"}
    source = dict(zip(rules, ([0.5, 0.1], [0.5, 0.9], [1, 2]), strict=True))
    result = evaluate(
        source | {"made.up": [1, 0], "грубость": [None, 1]},
        prediction={"columns": list(rules), "positive_when": rules},
        label={"columns": ["made.up", "грубость"]},
    )
    assert totals(result, "model", "failure_type") == {
        ("gpt-4.1", "made.up"): (1, 0, 0, 1),
        ("gpt-4.1", "грубость"): (0, 1, 0, 0),
        ("my `judge`", "made.up"): (0, 1, 1, 0),
        ("my `judge`", "грубость"): (1, 0, 0, 0),
        ("判定 v2", "made.up"): (1, 0, 1, 0),
        ("判定 v2", "грубость"): (1, 0, 0, 0),
    }


def test_pandas_types_keep_their_meaning(evaluate, totals):
    source = pd.DataFrame(
        {
            "prediction": np.array([0.7, 0.2, np.nan], dtype="float32"),
            "label": pd.array([True, None, False], dtype="boolean"),
            "at": pd.to_datetime(["2026-01-01 23:30"] * 3).tz_localize("America/New_York"),
            "stratum": pd.array([1, 2, None], dtype="Int64"),
            "kind": pd.Categorical(["x", None, "x"]),
            "unused": [{"a": 1}, 3, [1, "b"]],
        },
        index=pd.Index(["j", "j", "j"], name="model"),
    )
    result = evaluate(source, prediction={"positive_when": ">= 0.7"}, date="at")
    assert totals(result, "model") == {"j": (1, 0, 0, 0)}
    assert str(result.metrics["period_start"][0]) == "2026-01-02"
    assert list(result.metrics["stratum"].dropna()) == ["1", "2"]


@pytest.fixture(scope="module")
def tagged():
    """All 100 flags are labelled, and one in ten of the 900 passes."""
    kinds = [(1, 1, ["x"], 30), (1, 1, ["y", "x"], 10), (1, 1, ["y"], 20), (1, 0, ["x"], 40)]
    kinds += [(0, 1, ["x"], 10), (0, 1, ["y"], 20), (0, 1, [], 10), (0, 0, None, 860)]
    rows = [(flag, truth, tags) for flag, truth, tags, size in kinds for _ in range(size)]
    frame = pd.DataFrame(rows, columns=["prediction", "label", "tags"])
    return frame.assign(label=frame["label"].where((frame.index < 100) | (frame.index % 10 == 0)))


def test_a_type_counts_its_own_failures_and_shares_the_non_failures(evaluate, totals, tagged):
    result = evaluate(tagged, failure_tags="tags", design="by_flag")
    assert totals(result, "failure_type") == {
        "any": (60, 4, 40, 86),
        "x": (40, 1, 40, 86),
        "y": (30, 2, 40, 86),
    }
    metrics = result.metrics
    np.testing.assert_allclose(metrics["corrected_prevalence"], [0.1, 0.05, 0.05])
    np.testing.assert_allclose(metrics["sensitivity"], [0.6, 0.8, 0.6])
    np.testing.assert_allclose(metrics["specificity"], 860 / 900)
    np.testing.assert_allclose(metrics["precision"], [0.6, 0.4, 0.3])
    np.testing.assert_allclose(metrics["youden_j"], metrics["sensitivity"] - 40 / 900)
    assert any("1 labelled failure with no type" in warning for warning in result.warnings)


def test_under_by_class_a_type_has_rates_but_no_prevalence(evaluate, tagged):
    metrics = evaluate(tagged, failure_tags="tags", design="by_class").metrics
    np.testing.assert_allclose(metrics["sensitivity"], [60 / 64, 40 / 41, 30 / 32])
    assert list(metrics["prevalence_status"][1:]) == ["not_estimable"] * 2
    assert list(metrics["corrected_prevalence"].isna()) == [False, True, True]


def test_tags_may_be_an_array_a_list_in_text_or_one_value(evaluate, totals, spark):
    expected = {"any": (4, 0, 0, 0), "x": (3, 0, 0, 0), "y": (2, 0, 0, 0)}
    texts = {"prediction": 1, "label": 1, "tags": ['["x", " y", "x"]', "['y', 'x']", " x ", "N/A"]}
    assert totals(evaluate(texts, failure_tags="tags"), "failure_type") == expected
    rows = [(1, 1, tags) for tags in (["x", "y"], ["y", None, "x"], ["x"], None)]
    arrays = spark.createDataFrame(rows, "prediction int, label int, tags array<string>")
    assert totals(evaluate(arrays, failure_tags="tags"), "failure_type") == expected


def test_the_tags_of_repeated_labels_are_united(evaluate, totals):
    audit = {"item": [1, 1], "label": 1, "tags": ["x", "y"]}
    inputs = {"source": {"item": [1], "prediction": [1]}, "audit": audit, "id": "item"}
    with pytest.raises(sm.InputError, match="1 item conflict"):
        evaluate(**inputs, failure_tags="tags")
    result = evaluate(**inputs, failure_tags="tags", on_duplicate="any_positive")
    assert totals(result, "failure_type") == dict.fromkeys(["any", "x", "y"], (1, 0, 0, 0))
