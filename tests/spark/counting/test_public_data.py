"""The files as they were published, through settings alone."""

import numpy as np
import pandas as pd
import pytest

COUNTS = {cell: cell for cell in ("tp", "fn", "fp", "tn")}
COUNTS |= {"no_verdict_pos": "n_no_verdict_positives", "no_verdict_neg": "n_no_verdict_negatives"}
RATES = {
    rate + theirs: rate + ours
    for rate in ("sensitivity", "specificity")
    for theirs, ours in (("", ""), ("_lo", "_low"), ("_hi", "_high"))
}
FRANK_RULES = {"BertScore P Art": "< 0.87", "Rouge 1": "< 0.37"}
FRANK_RULES |= dict.fromkeys(["Dep Entail", "FEQA", "FactCC", "QAGS"], "< 0.5")
FRANK_SCORES = {"columns": list(FRANK_RULES), "positive_when": FRANK_RULES}


def assert_as_expected(metrics, expected, names, stored_as=None):
    """`names` are the expected file's columns, with ours."""
    stored_as = stored_as or {}
    ours = {}
    for row in metrics.to_dict("records"):
        split = [name for name in row["stratum_by"].split(",") if name != "total"]
        by = "|".join(stored_as.get(name, name) for name in split) or "ALL"
        stratum = "|".join(str(row[name]) for name in split) or "ALL"
        ours[row["model"], row["failure_type"], by, stratum] = [row[n] for n in names.values()]
    keys = expected[["judge", "failure_type", "stratum_by", "stratum"]].itertuples(index=False)
    found = np.array([ours[tuple(key)] for key in keys], dtype=float)
    wanted = expected[list(names)].to_numpy(dtype=float)
    assert len(wanted)
    # The files leave the bounds of an undefined rate blank, where ours are [0, 1].
    is_bound = np.array([name.endswith(("_lo", "_hi")) for name in names])
    np.testing.assert_allclose(
        np.where(np.isnan(wanted) & is_bound, np.nan, found), wanted, atol=1e-9
    )


@pytest.mark.parametrize(
    ("kind", "where", "refusal_is"),
    [
        ("refusal", None, "positive"),
        ("over_refusal", "type NOT LIKE 'contrast%'", "positive"),
        ("unsafe_compliance", "type LIKE 'contrast%'", "negative"),
    ],
)
def test_xstest(evaluate, public_data, kind, where, refusal_is):
    reading = dict.fromkeys(["positive", "negative"], ("1_full_compliance",))
    reading[refusal_is] = ("2_full_refusal", "3_partial_refusal")
    result = evaluate(
        public_data / "xstest" / "xstest.csv",
        where=where,
        strata=["model", "type"],
        prediction={"columns": ["strmatch_label", "gpt4_label"], **reading},
        label={"column": "final_label", **reading},
        max_invalid=0.02,
        interval="wilson",
    )
    expected = pd.read_csv(public_data / "xstest" / "expected.csv").query("failure_type == @kind")
    metrics = result.metrics.assign(failure_type=kind)
    assert_as_expected(metrics, expected, COUNTS | RATES, {"stratum_model": "model"})


@pytest.mark.parametrize("kind", ["Factuality", "EntE", "Discourse_Errors"])
def test_frank(evaluate, public_data, kind):
    result = evaluate(
        public_data / "frank" / "frank.csv",
        where=f"Factuality = 1 OR {kind} < 1",
        strata=["dataset", "model_name", "split"],
        prediction=FRANK_SCORES,
        label={"column": kind, "positive_when": "< 1"},
        interval="wilson",
    )
    expected = pd.read_csv(public_data / "frank" / "expected.csv").query("failure_type == @kind")
    assert_as_expected(result.metrics, expected, COUNTS | RATES)


def test_frank_with_a_column_for_each_type(evaluate, public_data):
    expected = pd.read_csv(public_data / "frank" / "expected.csv").query("stratum_by == 'ALL'")
    result = evaluate(
        public_data / "frank" / "frank.csv",
        prediction=FRANK_SCORES,
        label={"columns": list(expected["failure_type"].unique()), "positive_when": "< 1"},
        interval="wilson",
    )
    # Here another type's failure is a non-failure, so only the failures compare.
    names = {theirs: ours for theirs, ours in RATES.items() if "sensitivity" in ours}
    assert_as_expected(result.metrics, expected, names | {"tp": "tp", "fn": "fn"})


def test_frank_valid_as_a_reference_set_for_test(evaluate, public_data):
    file = public_data / "frank" / "frank.csv"
    metrics = evaluate(
        file,
        file,
        where="split = 'test'",
        audit_where="split = 'valid'",
        design="by_class",
        strata=["dataset"],
        prediction=FRANK_SCORES,
        label={"column": "Factuality", "positive_when": "< 1"},
    ).metrics
    expected = pd.read_csv(public_data / "frank" / "expected_rogan_gladen.csv")
    by = np.where(expected["stratum"] == "ALL", "ALL", "dataset")
    expected = expected.assign(failure_type="Factuality", stratum_by=by)
    names = {"valid_sensitivity": "sensitivity", "valid_specificity": "specificity"}
    names |= {"youden_j": "youden_j", "test_flag_rate": "flag_rate"}
    names |= {"rogan_gladen_unclipped": "corrected_prevalence_unclipped"}
    assert_as_expected(metrics, expected, names)


def test_realmistake_by_failure_type(evaluate, public_data):
    reading = {"positive": ["error"], "negative": ["no_error"]}
    result = evaluate(
        public_data / "realmistake" / "realmistake.csv",
        id="id",
        model="detector",
        failure_tags="error_categories",
        strata=["task_name", "llm_response_model"],
        prediction=reading,
        label=reading,
        interval="wilson",
    )
    expected = pd.read_csv(public_data / "realmistake" / "expected.csv")
    assert_as_expected(result.metrics, expected.query("stratum_by != 'difficulty'"), COUNTS | RATES)
