"""Scores with scikit-learn's signature, for use with its `make_scorer`."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spec_metrics.errors import InputError, counted, listed, shown
from spec_metrics.stats.interval import Floats, ratio
from spec_metrics.workflows.steps.arrays import as_arrays, refuse_where


def sensitivity_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: Any = 1,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Of the rows whose `y_true` is positive, the share predicted positive. NaN if none is."""
    actual, predicted, weight = _binary(y_true, y_pred, pos_label, sample_weight)
    return float(ratio(weight[actual & predicted].sum(), weight[actual].sum()))


def specificity_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: Any = 1,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Of the rows whose `y_true` is negative, the share predicted negative. NaN if none is."""
    actual, predicted, weight = _binary(y_true, y_pred, pos_label, sample_weight)
    return float(ratio(weight[~actual & ~predicted].sum(), weight[~actual].sum()))


def _binary(
    y_true: ArrayLike, y_pred: ArrayLike, pos_label: Any, sample_weight: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, Floats]:
    actual, predicted = _column("y_true", y_true), _column("y_pred", y_pred)
    if len(actual) != len(predicted):
        raise InputError(
            f"`y_true` has {len(actual)} entries and `y_pred` {len(predicted)}. "
            "Give two lists of one length."
        )
    _check_classes(sorted({*pd.unique(actual), *pd.unique(predicted)}, key=str), pos_label)
    return actual == pos_label, predicted == pos_label, _weights(sample_weight, len(actual))


def _column(name: str, given: ArrayLike) -> np.ndarray:
    values = np.asarray(given, dtype=object)
    if not values.ndim or values.shape[1:] not in ((), (1,)):
        raise InputError(f"`{name}` has shape {values.shape}. Give a flat list, one entry a row.")
    if n_missing := pd.isna(values).sum():
        raise InputError(
            f"`{name}` is missing in {counted(n_missing, 'row')}. Leave those rows out."
        )
    if pd.api.types.infer_dtype(values.ravel()) == "mixed" and any(map(np.ndim, values.ravel())):
        raise InputError(f"`{name}` holds lists. Give a flat list, one entry a row.")
    return values.ravel()


def _check_classes(classes: list[Any], pos_label: Any) -> None:
    found = f"`y_true` and `y_pred` hold {listed(classes, 6)}."
    if any(isinstance(c, float | np.floating) and c % 1 for c in classes):
        raise InputError(f"{found} Turn scores into classes first, as in `y_pred >= 0.5`.")
    is_text = {isinstance(c, str) for c in classes}
    if len(is_text) > 1:
        raise InputError(f"{found} Write the classes as text or as numbers, not both.")
    if len(classes) > 2:
        raise InputError(f"{found} Reduce them to two classes.")
    # One class alone may be the negative one, but not if it is text and `pos_label` a number.
    other_kind = bool(is_text - {isinstance(pos_label, str)})
    if pos_label not in classes and (len(classes) == 2 or other_kind):
        raise InputError(
            f"`pos_label` is {shown(pos_label)}, but the classes are {listed(classes)}. "
            "Name the one that means a failure."
        )


def _weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weight = as_arrays({"sample_weight": sample_weight})[1]["sample_weight"]
    unusable = ~np.isfinite(weight) | (weight < 0)
    refuse_where("sample_weight", weight, unusable, "Give weights of 0 or more.")
    if len(weight) != n_rows:
        raise InputError(
            f"`sample_weight` has {len(weight)} entries for {n_rows} rows. Give one a row."
        )
    return weight
