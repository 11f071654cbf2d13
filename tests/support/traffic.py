"""Small synthetic traffic, and what scikit-learn counts in it."""

import datetime as dt

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix

DAYS = [dt.date(2026, 3, day) for day in (1, 2, 3)]
COUNTED = ["n_rows", "n_flagged", "n_labelled", "tp", "fn", "fp", "tn"]


def random_traffic(seed=0, size=1200, labelled=0.4):
    """Two judges whose names are one number, two checks, three languages and three days."""
    rng = np.random.default_rng(seed)
    is_failure = rng.random(size) < 0.3
    return pd.DataFrame(
        {
            "item": np.arange(size),
            "day": rng.choice(DAYS, size),
            "model": rng.choice(["1.1", "1.10"], size),
            "failure_type": rng.choice(["hallucination", "refusal"], size),
            "language": rng.choice(["de", "en", "ja"], size),
            "prediction": rng.random(size) < np.where(is_failure, 0.8, 0.1),
            "label": pd.Series(is_failure, dtype="boolean").where(rng.random(size) < labelled),
        }
    )


def counts_by_sklearn(traffic, keys):
    counts = {}
    for key, rows in traffic.groupby(keys):
        audit = rows[rows["label"].notna()]
        tn = fp = fn = tp = 0
        if len(audit):
            pair = (audit["label"].astype(bool), audit["prediction"])
            tn, fp, fn, tp = confusion_matrix(*pair, labels=[False, True]).ravel()
        counts[key] = [len(rows), rows["prediction"].sum(), len(audit), tp, fn, fp, tn]
    return counts


def counts_in(metrics, keys, stratum_by="total"):
    rows = metrics[metrics["stratum_by"] == stratum_by]
    assert not rows.duplicated(keys).any()
    return dict(zip(map(tuple, rows[keys].values), rows[COUNTED].values.tolist(), strict=True))


def rows_of_counts(n_rows, n_flagged, tp, fn, fp, tn, **keys):
    """Traffic of that size, which holds an audit with those confusion counts."""
    sizes = [tp, fn, fp, tn, n_flagged - tp - fp, n_rows - n_flagged - fn - tn]
    kinds = pd.DataFrame(
        {
            "prediction": [True, False] * 3,
            "label": pd.array([True, True, False, False, None, None], dtype="boolean"),
        }
    )
    return kinds.loc[kinds.index.repeat(sizes)].reset_index(drop=True).assign(**keys)


def comparable(table, keys=("period", "period_start", "model", "failure_type", "stratum_by")):
    """A result in a fixed order, without what differs from one run to the next."""
    order = [name for name in (*keys, "language") if name in table]
    return table.drop(columns="run_id").sort_values(order).reset_index(drop=True)
