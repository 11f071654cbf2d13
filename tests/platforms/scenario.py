"""Synthetic inputs for conf/nightly.yaml, and how results on two platforms are compared."""

import json
import re

import numpy as np
import pandas as pd
from deltalake import write_deltalake

from tests.platforms.workload import MISTAKES, records

_DAYS_OF_TRAFFIC = 4


def write_inputs(folder):
    """Two judges that meet the example's gates, and a random audit of a quarter of the items."""
    rng, size = np.random.default_rng(0), 6000
    seconds = rng.integers(_DAYS_OF_TRAFFIC * 86_400, size=size)
    is_failure = rng.random(size) < 0.06
    items = pd.DataFrame(
        {
            "item_id": np.arange(size),
            "judged_at": pd.Timestamp("2026-03-01", tz="UTC") + pd.to_timedelta(seconds, unit="s"),
            "check": "refusal",
            "language": rng.choice(["de", "ja", None], size),
            "product": rng.choice(["chat", "search"], size),
            "human": np.where(is_failure, "fail", "pass"),
        }
    ).astype({"judged_at": "datetime64[us, UTC]"})
    scores = {
        judge: np.round(rng.normal(np.where(is_failure, 0.8, 0.2), noise), 2)
        for judge, noise in (("new", 0.15), ("old", 0.25))
    }
    rows = pd.concat(
        [items.assign(judge=j, p_fail=p) for j, p in scores.items()], ignore_index=True
    )
    rows.loc[rows["item_id"] % 499 == 0, "p_fail"] = np.nan
    rows["verdict"] = np.where(rows["p_fail"] >= 0.5, "fail", "pass")
    rows["verdict"] = rows["verdict"].where(rows["p_fail"].notna(), None)
    labels = rows.loc[rows["item_id"] % 4 == 0, ["item_id", "judge", "check", "human"]]
    write_deltalake(folder / "verdicts", rows.drop(columns="human"), partition_by=["product"])
    write_deltalake(folder / "human_labels", labels.reset_index(drop=True))
    write_deltalake(folder / "foreign" / "metrics", labels.head(1))
    labels.to_csv(folder / "human_labels.csv", index=False, sep=";")
    rows.to_parquet(folder / "joined.parquet", index=False)
    (folder / "broken.parquet").write_text("This is not Parquet.")


def assert_same(found, expected):
    """Frames or their records, in any order. NumPy's and SciPy's releases differ in last digits."""
    found, expected = (_ordered(table) for table in (found, expected))
    assert len(expected) > 0
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-9, atol=1e-12)


def _ordered(table):
    rows = records(table) if isinstance(table, pd.DataFrame) else table

    def key(row):
        return json.dumps([round(v, 6) if isinstance(v, float) else v for v in row.values()])

    return pd.DataFrame(sorted(rows, key=key))


def assert_clear(results, mistake):
    _, error, words = MISTAKES[mistake]
    found, message = results[mistake]
    assert found == error, message
    assert words in message
    assert len(message) < 900, message
    assert not re.search(r"\n|\tat |org\.apache\.|JVM stacktrace", message), message
