import pandas as pd
import pytest

import spec_metrics as sm

TEXTBOOK = pd.DataFrame(
    [(1, 1)] * 40 + [(0, 1)] * 10 + [(1, 0)] * 57 + [(0, 0)] * 893, columns=["prediction", "label"]
)


def traffic(n_flagged, **columns):
    return pd.DataFrame({"prediction": [1] * n_flagged + [0] * (1000 - n_flagged), **columns})


def test_a_flag_rate_below_the_false_positive_rate_is_inconsistent(evaluate):
    (row,) = evaluate(traffic(20), TEXTBOOK, design="by_class").metrics.to_dict("records")
    assert (row["n_rows"], row["n_labelled"]) == (1000, 1000)
    assert row["prevalence_status"] == "inconsistent"
    assert row["corrected_prevalence_low"] == 0 < row["corrected_prevalence_high"]


def test_a_set_without_dates_serves_each_period_once(evaluate):
    days = pd.concat([traffic(97, day="2026-01-01"), traffic(208, day="2026-01-02")])
    result = evaluate(
        days.assign(model="judge"), TEXTBOOK, design="by_class", date="day", periods=["day", "all"]
    )
    assert list(result.metrics["model"]) == ["judge"] * 3
    assert list(result.metrics["tp"]) == [40, 40, 40]
    assert list(result.metrics["corrected_prevalence"]) == pytest.approx([0.05, 0.2, 0.125])
    with pytest.raises(sm.InputError, match="`date` names 'day', but the audit has no such"):
        evaluate(days, TEXTBOOK, design="by_flag", date="day")


def test_strata_that_the_set_lacks_borrow_nothing(evaluate):
    result = evaluate(traffic(97, stratum=["en", "de"] * 500), TEXTBOOK, design="by_class")
    rows = result.metrics.set_index(result.metrics["stratum"].fillna("total"))
    assert rows["corrected_prevalence"]["total"] == pytest.approx(0.05)
    assert list(rows["prevalence_status"][["de", "en"]]) == ["not_estimable"] * 2


def test_models_must_be_told_apart_and_named_alike(evaluate, totals):
    two = traffic(97, model=["a", "b"] * 500)
    result = evaluate(two, TEXTBOOK.assign(model="A"), design="by_class")
    assert totals(result, "model") == {"a": (40, 10, 57, 893), "b": (0, 0, 0, 0)}
    with pytest.raises(sm.InputError, match="verdicts of its own and no such column"):
        evaluate(two, TEXTBOOK, design="by_class")
    with pytest.raises(sm.InputError, match="the audit has 'c' and the source 'a', 'b'"):
        evaluate(two, TEXTBOOK.assign(model="c"), design="by_class")
