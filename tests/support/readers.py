"""The ways in which text reaches the engine. The embedded Spark can stand in for a cluster."""

import pytest

from spec_metrics.engine import kinds as names
from spec_metrics.storage.sources import opening

_CLUSTER = pytest.mark.jvm_only("the local engine is no cluster")
LARGE = pytest.param("large", marks=_CLUSTER)
WAYS = ["on this machine", pytest.param("sent to a cluster", marks=_CLUSTER), LARGE]


def read_as(way, monkeypatch):
    if way != "on this machine":
        monkeypatch.setattr(names, "embedded_sessions", set())
    if way == "large":
        monkeypatch.setattr(opening, "MOST_BYTES_SENT", 0)
