import numpy as np
import pandas as pd
import pytest

import spec_metrics as sm

TWO_JUDGES = {
    "item": [1, 2, 3, 4, 5] * 2,
    "model": ["a"] * 5 + ["b"] * 5,
    "prediction": [1, 1, 0, 0, 1, 0, 0, 0, 1, 1],
}


def test_one_label_serves_every_model_and_strays_are_counted(evaluate, totals):
    audit = {"item": ["1", " 2", "3.0", "004", "99", None, "x"], "label": [1, 0, 1, 0, 1, 1, 0]}
    result = evaluate(TWO_JUDGES, audit, id="item")
    assert totals(result, "model") == {"a": (1, 1, 1, 1), "b": (0, 2, 1, 1)}
    assert list(result.metrics["n_rows"]) == [5, 5]
    assert result.n_unmatched == 3
    assert any("3 of 7 labels" in warning for warning in result.warnings)


def test_text_ids_keep_their_zeros_and_join_on_every_part(evaluate, totals):
    source = {"doc": ["007", "7", "007"], "turn": [1, 1, 2], "prediction": [1, 0, 0]}
    audit = {"doc": ["007", "7"], "turn": [1.0, 1.0], "label": [1, 0]}
    assert totals(evaluate(source, audit, id=["doc", "turn"])) == (1, 0, 0, 1)


def test_ids_beyond_a_double_stay_apart(evaluate, totals):
    big = 2**60
    source = {"item": [big, big + 1], "prediction": [1, 0]}
    audit = {"item": [str(big + 1), "9" * 25], "label": [1, 1]}
    assert totals(evaluate(source, audit, id="item")) == (0, 1, 0, 0)


def test_labels_for_one_model_or_type_stay_there(evaluate, totals):
    source = pd.DataFrame(TWO_JUDGES).merge(pd.Series(["x", "y"], name="failure_type"), "cross")
    audit = {"item": [1, 4], "Model": ["A ", "b"], "failure_type": ["x", "Y"], "label": [1, 0]}
    assert totals(evaluate(source, audit, id="item"), "model", "failure_type") == {
        ("a", "x"): (1, 0, 0, 0),
        ("a", "y"): (0, 0, 0, 0),
        ("b", "x"): (0, 0, 0, 0),
        ("b", "y"): (0, 0, 1, 0),
    }


@pytest.mark.parametrize(
    ("audit", "label"),
    [
        ({"item": [1, 1, 2], "failure_type": ["x", "y", "y"], "label": [1, 0, 1]}, "label"),
        ({"item": [1, 2], "x": [1, None], "y": [0, 1]}, {"columns": ["x", "y"]}),
    ],
)
def test_one_verdict_serves_every_type_of_the_audit(evaluate, totals, audit, label):
    result = evaluate({"item": [1, 2, 3], "prediction": [1, 0, 0]}, audit, id="item", label=label)
    assert totals(result, "failure_type") == {"x": (1, 0, 0, 0), "y": (0, 1, 1, 0)}
    assert list(result.metrics["n_rows"]) == [3, 3]


def test_no_match_shows_ids_from_both_sides(evaluate):
    source = {"item": ["007", "008"], "prediction": [1, 0]}
    with pytest.raises(sm.InputError, match=r"none of .* '7', '8'; the source has '007', '008'"):
        evaluate(source, {"item": [7, 8], "label": [1, 0]}, id="item")


def test_a_window_without_labels_is_no_error(evaluate):
    source = {"item": [1, 2], "day": ["2026-01-01", "2026-01-02"], "prediction": [1, 0]}
    result = evaluate(
        source, {"item": [1], "label": [1]}, id="item", date="day", start="2026-01-02"
    )
    assert list(result.metrics["rates_status"]) == ["no_labels"]
    assert result.n_unmatched == 1


def test_an_audit_needs_an_id_and_readable_labels(evaluate):
    audit = {"item": [1, 2], "label": ["yes", "unsure"]}
    with pytest.raises(sm.SettingsError, match="`id` is missing"):
        evaluate(TWO_JUDGES, audit)
    with pytest.raises(sm.InputError, match=r"in the audit, 1 of 2 labels.*'unsure' \(1\)"):
        evaluate(TWO_JUDGES, audit, id="item")


def test_a_judge_is_never_scored_against_its_own_column(evaluate, totals):
    source, same = {"item": [1, 2], "bad": [1, 0]}, {"prediction": "bad", "label": "Bad"}
    audit = {"item": [1, 2], "bad": [0, 1]}
    assert totals(evaluate(source, audit, id="item", **same)) == (0, 1, 1, 0)
    with pytest.raises(sm.SettingsError, match="both name 'bad'"):
        evaluate(source, **same)


def test_weights_come_from_the_audit(evaluate):
    source = {"item": [1, 2, 3, 4], "prediction": [1, 1, 0, 0]}
    audit = {"item": [1, 2, 3, 4], "label": [1, 0, 1, None], "weight": [1, 3, 2, None]}
    assert evaluate(source, audit, id="item", design="weighted").metrics["precision"][0] == 0.25
    audit["weight"] = [0, -1, None, None]
    with pytest.raises(sm.InputError, match="on 3 labelled rows"):
        evaluate(source, audit, id="item", design="weighted")


@pytest.fixture(scope="module")
def drawn_on_a():
    """Every row is labelled among a's 100 flags, and one in ten among its 900 passes."""
    kinds = [(1, 1, 1, 40), (1, 0, 1, 20), (1, 1, 0, 10), (1, 0, 0, 30)]
    kinds += [(0, 1, 1, 30), (0, 0, 1, 10), (0, 1, 0, 60), (0, 0, 0, 800)]
    rows = [(a, b, truth) for a, b, truth, size in kinds for _ in range(size)]
    wide = pd.DataFrame(rows, columns=["a", "b", "truth"]).assign(item=range(len(rows)))
    return wide.assign(label=wide["truth"].where((wide["a"] == 1) | (wide["item"] % 10 == 0)))


@pytest.mark.parametrize("shape", ["joined", "long", "wide"])
def test_flagged_by_weighs_other_models_back_to_the_traffic(evaluate, drawn_on_a, shape):
    long = drawn_on_a.melt(["item", "label"], ["a", "b"], "model", "prediction")
    inputs = {
        "joined": {"source": long, "audit": drawn_on_a[["item", "label"]], "id": "item"},
        "long": {"source": long, "id": "item"},
        "wide": {"source": drawn_on_a, "prediction": {"columns": ["a", "b"]}},
    }[shape]
    metrics = evaluate(**inputs, design="by_flag", flagged_by="a").metrics
    # The sample is an exact tenth of each kind of row, so the weighted rates are the traffic's.
    np.testing.assert_allclose(metrics["sensitivity"], [60 / 100, 70 / 100])
    np.testing.assert_allclose(metrics["specificity"], [860 / 900, 830 / 900])
    np.testing.assert_allclose(metrics["corrected_prevalence"], [0.1, 0.1])
    assert list(metrics["rates_status"]) == ["ok", "ok"]
    with pytest.raises(sm.SettingsError, match="`flagged_by` is missing"):
        evaluate(**inputs, design="by_flag")
    if shape == "long":
        warnings = evaluate(long.drop(columns="item"), design="by_flag").warnings
        assert any("seem to share their labels" in warning for warning in warnings)


def test_a_model_that_judged_only_the_audit_is_a_mismatch(evaluate, drawn_on_a):
    long = drawn_on_a.melt(["item", "label"], ["a", "b"], "model", "prediction")
    long = long[(long["model"] == "a") | long["label"].notna()]
    result = evaluate(long, id="item", design="by_flag", flagged_by="A")
    assert list(result.metrics["prevalence_status"]) == ["ok", "design_mismatch"]
    with pytest.raises(sm.SettingsError, match=r"`flagged_by` is 'aa'.*Did you mean 'a'"):
        evaluate(long, id="item", design="by_flag", flagged_by="aa")
