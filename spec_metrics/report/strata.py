"""The strata worth showing, and why a rate is undefined."""

from typing import NamedTuple

import pandas as pd

from spec_metrics.formatting import Row


class Worst(NamedTuple):
    rows: list[Row]
    n_more: int
    n_more_undefined: int


def worst_strata(strata: pd.DataFrame, most: int) -> Worst:
    """By the upper limit of J: a stratum comes first when even its best case is poor.

    Ordered by the estimate, a long list would start with strata that are merely short of labels.
    Those with an undefined rate keep a quarter of the places, so that they are not lost from view.
    """
    ordered = strata.sort_values(
        ["youden_j_high", "youden_j", "n_rows"], ascending=[True, True, False], kind="stable"
    ).reset_index(drop=True)
    undefined = ordered["youden_j"].isna()
    reserved = ordered[undefined].head(most // 4).index
    kept = reserved.union(ordered.index.difference(reserved)[: most - len(reserved)])
    return Worst(
        ordered.loc[kept].to_dict("records"),
        len(ordered) - len(kept),
        int(undefined.drop(kept).sum()),
    )


def why_undefined(row: Row, rate: str) -> str:
    positives, negatives = row["tp"] + row["fn"], row["fp"] + row["tn"]
    needs_traffic = rate in ("corrected_prevalence", "accuracy")
    if needs_traffic and row["prevalence_status"] == "no_traffic":
        return "no verdicts" if row["n_rows"] else "no traffic"
    if positives + negatives == 0:
        return "no labels"
    # Rogan-Gladen needs both true classes; the other methods need both verdicts instead.
    needs_both = row["prevalence_status"] == "not_estimable"
    if positives == 0 and (rate == "sensitivity" or (needs_both and rate != "specificity")):
        return "no labelled failures"
    if negatives == 0 and (rate == "specificity" or (needs_both and rate != "sensitivity")):
        return "no labelled non-failures"
    if row["prevalence_status"] == "uninformative_judge":
        return "judge no better than chance"
    if needs_both and rate == "corrected_prevalence":
        return "this design cannot split it by type"
    if row["tp"] + row["fp"] == 0:
        return "no flagged row labelled"
    if row["fn"] + row["tn"] == 0:
        return "no passed row labelled"
    return "too few labels"
