"""Scores with scikit-learn's signature, for use with its `make_scorer`."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spec_metrics.errors import InputError, counted, listed, shown
from spec_metrics.stats.interval import Floats, ratio
from spec_metrics.workflows.arguments import as_arrays, refuse_where

Average = Literal["binary", "micro", "macro", "weighted"] | None


def sensitivity_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
) -> Any:
    """Returns the share of a class's rows that are predicted as it, for scikit-learn's scorers.

    The class is `pos_label`. With `average` None, `micro`, `macro` or `weighted`, it is each of
    `labels` in turn. An undefined rate is NaN, and is left out of an average.
    """
    tp, fn, _, _ = _counts(y_true, y_pred, labels, pos_label, average, sample_weight)
    return _averaged(tp, tp + fn, tp + fn, average)


def specificity_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
) -> Any:
    """Returns the share of the rows outside a class that are not predicted as it.

    The class is `pos_label`. With `average` None, `micro`, `macro` or `weighted`, it is each of
    `labels` in turn. An undefined rate is NaN, and is left out of an average.
    """
    tp, fn, fp, tn = _counts(y_true, y_pred, labels, pos_label, average, sample_weight)
    return _averaged(tn, tn + fp, tp + fn, average)


def _averaged(right: Floats, of: Floats, support: Floats, average: Average) -> Any:
    """A class whose rate is undefined is left out of an average."""
    rates = ratio(right, of)
    if average is None:
        return rates
    weights = {"macro": np.ones(len(of)), "weighted": support}.get(average, of) * (of > 0)
    return float(
        ratio(right.sum(), of.sum())
        if average in ("binary", "micro")
        else ratio(np.nansum(rates * weights), weights.sum())
    )


def _counts(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    labels: ArrayLike | None,
    pos_label: Any,
    average: Average,
    sample_weight: ArrayLike | None,
) -> Floats:
    """tp, fn, fp and tn, for each class against the rest."""
    if average not in (averages := ("binary", "micro", "macro", "weighted", None)):
        raise InputError(f"`average` is {shown(average)}. Use one of {listed(averages)}.")
    actual, predicted = _column("y_true", y_true), _column("y_pred", y_pred)
    if len(actual) != len(predicted):
        raise InputError(
            f"`y_true` has {len(actual)} entries and `y_pred` {len(predicted)}. "
            "Give two lists of one length."
        )
    classes = sorted({*pd.unique(actual), *pd.unique(predicted)}, key=str)
    _check_classes(classes)
    if average == "binary":
        _check_positive(classes, pos_label)
        labels = [pos_label]
    wanted = sorted(classes) if labels is None else _column("labels", labels)
    if average != "binary" and classes and not set(wanted) & set(classes):
        raise InputError(f"`labels` is {listed(wanted)}, but the classes are {listed(classes)}.")
    weight, counts = _weights(sample_weight, len(actual)), np.zeros((len(wanted), 4))
    for place, own in enumerate(wanted):
        counts[place] = np.bincount(2 * (actual != own) + (predicted != own), weight, 4)
    return counts.T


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


def _check_classes(classes: list[Any]) -> None:
    found = f"`y_true` and `y_pred` hold {listed(classes, 6)}."
    if any(isinstance(c, float | np.floating) and c % 1 for c in classes):
        raise InputError(f"{found} Turn scores into classes first, as in `y_pred >= 0.5`.")
    if len({isinstance(c, str) for c in classes}) > 1:
        raise InputError(f"{found} Write the classes as text or as numbers, not both.")


def _check_positive(classes: list[Any], pos_label: Any) -> None:
    if len(classes) > 2:
        raise InputError(
            f"`y_true` and `y_pred` hold {listed(classes, 6)}. Reduce them to two classes, or set "
            "`average` to None, 'micro', 'macro' or 'weighted'."
        )
    # One class alone may be the negative one, but not if it is text and `pos_label` a number.
    other_kind = any(isinstance(c, str) != isinstance(pos_label, str) for c in classes)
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
