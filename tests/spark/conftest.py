import pandas as pd
import pytest

import spec_metrics as sm


@pytest.fixture
def evaluate(spark):
    """`sm.evaluate` on pandas frames or dictionaries of columns, under `random` unless told."""

    def as_frame(data):
        return pd.DataFrame(data) if isinstance(data, dict) else data

    def call(source, audit=None, **settings):
        settings.setdefault("design", "random")
        return sm.evaluate(as_frame(source), audit=as_frame(audit), spark=spark, **settings)

    return call


@pytest.fixture
def totals():
    """(tp, fn, fp, tn) of each total row, by the given key columns."""

    def confusion(result, *keys):
        rows = result.metrics[result.metrics["stratum_by"] == "total"]
        cells = [tuple(row) for row in rows[["tp", "fn", "fp", "tn"]].to_numpy()]
        if not keys:
            (only,) = cells
            return only
        index = rows.set_index(list(keys)).index
        return dict(zip(index, cells, strict=True))

    return confusion
