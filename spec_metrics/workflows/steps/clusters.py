"""Clusters that the settings do not declare, but that the labelled rows show."""

import math
from dataclasses import replace

import pandas as pd

from spec_metrics.counting.scans.clusters import collect_bunches, n_values_of
from spec_metrics.errors import shown
from spec_metrics.settings.fields import folded
from spec_metrics.spark_errors import spark_errors
from spec_metrics.stats.clustering import FEWEST_CLUSTERS, evidence_of_clusters
from spec_metrics.workflows.steps.inputs import Inputs

_CLEAR_EVIDENCE = math.log(1000)
# This design effect takes a 95% interval down to 94%.
_NOTABLE_EFFECT = 1.1
_MOST_VALUES = 0.75


def with_clusters(inputs: Inputs, arm: str | None = None) -> Inputs:
    """With `cluster` set to the column of `id`, if any, whose labelled rows clearly fail together.

    It goes by the labels of all days, so that a night and a run over all of them decide alike.
    """
    settings = inputs.settings
    # No figure pools the values of these.
    series = {folded(name or "") for name in (settings.model_column, settings.failure_type, arm)}
    apart = [name for name in settings.id if folded(name) in series]
    others = series | {folded(name or "") for name in (settings.date, *settings.breakdown)}
    columns = [name for name in settings.id if folded(name) not in others]
    if len(settings.id) - len(apart) < 2 or not columns or "cluster" not in inputs.unset:
        return inputs
    labels = inputs.audit_reader or inputs.source_reader
    if not all(map(labels.schema.has, (*settings.id, *settings.label.names))):
        return inputs
    with spark_errors(
        f"count the rows of {inputs.source.location}", "Check its files and `where`."
    ):
        bunches = collect_bunches(labels, columns, apart)
        totals = bunches.assign(n=bunches["n"] * bunches["count"]).groupby(["place", "series"])
        n_labels, n_values = (totals[name].sum().groupby("place").max() for name in ("n", "count"))
        most_shared = n_values[n_values < n_labels].max()
        effects = {place: _clear_effect(own) for place, own in bunches.groupby("place")}
        for place in sorted(effects, key=effects.__getitem__, reverse=True):
            if effects[place] < _NOTABLE_EFFECT:
                break
            name, n_own = columns[place], n_values[place]
            # A turn's number has few values, and the labels have them all. No draw lies in that.
            has_many = n_own >= FEWEST_CLUSTERS or most_shared == n_own >= n_labels[place] / n_own
            if has_many or n_own <= _MOST_VALUES * n_values_of(inputs.source_reader, name):
                note = (
                    f"Labelled rows of one {shown(name)} fail together, so the intervals allow for "
                    f"that, as under `cluster: [{name}]`. Set that, or decline with `cluster: []`."
                )
                clustered = settings.model_copy(update={"cluster": (name,)})
                return replace(inputs, settings=clustered, notes=(*inputs.notes, note))
    return inputs


def _clear_effect(bunches: pd.DataFrame) -> float:
    """The greatest design effect among the series in which it is no accident, or else 1."""
    found = [
        evidence_of_clusters(*(own[name].to_numpy(float) for name in ("n", "n_failures", "count")))
        for _, own in bunches.groupby("series")
    ]
    least = _CLEAR_EVIDENCE + math.log(len(found))
    return max((effect for evidence, effect in found if evidence > least), default=1.0)
