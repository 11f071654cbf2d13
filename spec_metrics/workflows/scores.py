"""Scores with scikit-learn's signature, for use with its `make_scorer`."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spec_metrics.errors import InputError, listed, shown
from spec_metrics.stats.interval import Floats, ratio
from spec_metrics.workflows.arrays import as_arrays, refuse_where


def sensitivity_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: Any = 1,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The share of true positives that are predicted positive. NaN if there are none."""
    actual, predicted, weight = _binary(y_true, y_pred, pos_label, sample_weight)
    return float(ratio(weight[actual & predicted].sum(), weight[actual].sum()))


def specificity_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: Any = 1,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The share of true negatives that are predicted negative. NaN if there are none."""
    actual, predicted, weight = _binary(y_true, y_pred, pos_label, sample_weight)
    return float(ratio(weight[~actual & ~predicted].sum(), weight[~actual].sum()))


def _binary(
    y_true: ArrayLike, y_pred: ArrayLike, pos_label: Any, sample_weight: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, Floats]:
    actual, predicted = np.asarray(y_true, dtype=object), np.asarray(y_pred, dtype=object)
    if actual.shape != predicted.shape or actual.shape[1:] not in ((), (1,)) or not actual.ndim:
        raise InputError(
            f"`y_true` has shape {actual.shape} and `y_pred` {predicted.shape}. "
            "Give two flat lists of one length."
        )
    actual, predicted = actual.ravel(), predicted.ravel()
    for name, values in (("y_true", actual), ("y_pred", predicted)):
        if n_missing := pd.isna(values).sum():
            raise InputError(f"`{name}` is missing in {n_missing} rows. Leave those rows out.")
    classes = sorted({*actual, *predicted}, key=str)
    if len(classes) > 2:
        raise InputError(
            f"`y_true` and `y_pred` hold {listed(classes, 6)}. Reduce them to two classes."
        )
    # One class alone may be the negative one, but not if it is text and `pos_label` a number.
    other_kind = any(isinstance(c, str) != isinstance(pos_label, str) for c in classes)
    if pos_label not in classes and (len(classes) == 2 or other_kind):
        raise InputError(
            f"`pos_label` is {shown(pos_label)}, but the classes are {listed(classes)}. "
            "Name the one that means a failure."
        )
    weight = np.ones(len(actual))
    if sample_weight is not None:
        weight = as_arrays({"sample_weight": sample_weight})[1]["sample_weight"]
        unusable = ~np.isfinite(weight) | (weight < 0)
        refuse_where("sample_weight", weight, unusable, "Give weights of 0 or more.")
        if len(weight) != len(actual):
            raise InputError(
                f"`sample_weight` has {len(weight)} entries for {len(actual)} rows. Give one a row."
            )
    return actual == pos_label, predicted == pos_label, weight
