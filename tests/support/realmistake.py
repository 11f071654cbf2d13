"""ReaLMistake (Kamoi et al., COLM 2024): 12 LLM judges, against its authors' expert labels."""

import numpy as np
import pandas as pd

STRATA = ["task_name", "llm_response_model"]
SETTINGS = {
    "design": "random",
    "model": "detector",
    "strata": STRATA,
    "prediction": {"column": "prediction", "positive": ["error"], "negative": ["no_error"]},
    "label": {"column": "label", "positive": ["error"], "negative": ["no_error"]},
}
_OURS = {
    "n": "n_labelled",
    "no_verdict_pos": "n_no_verdict_positives",
    "no_verdict_neg": "n_no_verdict_negatives",
    **{cell: cell for cell in ("tp", "fn", "fp", "tn")},
    **{
        rate + theirs: rate + ours
        for rate in ("sensitivity", "specificity")
        for theirs, ours in (("", ""), ("_lo", "_low"), ("_hi", "_high"))
    },
}


def _keyed(metrics):
    def stratum(row):
        by = row["stratum_by"]
        return "ALL" if by == "total" else "|".join(row[name] for name in by.split(","))

    return metrics.set_index(["model", metrics.apply(stratum, axis=1)])


def assert_expected_rows(metrics, public_data, strata=STRATA):
    """Against the counts of scikit-learn and the Wilson limits of statsmodels."""
    expected = pd.read_csv(public_data / "realmistake" / "expected.csv")
    levels = ["ALL", *strata, "|".join(strata)]
    expected = expected[(expected["failure_type"] == "any") & expected["stratum_by"].isin(levels)]
    assert len(metrics) == len(expected) > 0
    ours = _keyed(metrics).loc[list(zip(expected["judge"], expected["stratum"], strict=True))]
    for their_name, our_name in _OURS.items():
        np.testing.assert_allclose(ours[our_name], expected[their_name], 0, 1e-9, err_msg=our_name)


def assert_published_cells(metrics, public_data):
    """The authors count a missing verdict as a pass."""
    cells = {"tp": "tp", "fp": "fp", "fn+no_verdict_pos": "fn", "tn+no_verdict_neg": "tn"}
    published = pd.read_csv(public_data / "realmistake" / "published_check.csv")
    published = published[published["metric"].isin(cells)]
    assert len(published) == 72 * 4
    ours = _keyed(metrics)
    found = [ours.at[(r.judge, r.stratum), cells[r.metric]] for r in published.itertuples()]
    assert found == published["published"].tolist()
