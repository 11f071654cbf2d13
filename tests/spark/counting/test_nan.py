"""NaN is missing in `where` and `query`, whatever the format. Each count is made by hand."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

NAN = float("nan")
X = [0.9, 0.7, 0.2, NAN, NAN, None]
FLAT = {"prediction": [True] * 6, "label": [True] * 6, "x": X, "whole": [1, 2, 0, NAN, NAN, None]}
KEPT = {
    "x > 0.5": 2,
    "NOT x <= 0.5": 2,
    "x IS NULL": 3,
    "whole IS NULL": 3,
    "whole >= 1": 2,
    "NOT isnan(x)": 3,
    "nanvl(x, nanvl(whole, 1)) > 0.5": 5,
}


@pytest.fixture
def kept(evaluate):
    return lambda source, **sql: evaluate(str(source), **sql).totals["n_rows"].item()


def saved(folder, kind):
    path, table = folder / f"rows.{kind}", pa.table(FLAT)
    if kind == "parquet":
        pq.write_table(table, path, row_group_size=2)
    elif kind == "delta":
        write_deltalake(path, table)
    elif kind == "jsonl":
        path.write_text("\n".join(map(json.dumps, table.to_pylist())))
    else:
        cells = [
            ["" if v is None else str(v) for v in row] for row in zip(*FLAT.values(), strict=True)
        ]
        path.write_text("\n".join(map(",".join, [FLAT, *cells])))
    return path


@pytest.mark.parametrize("kind", ["parquet", "delta", "jsonl", "csv"])
def test_every_format_keeps_the_same_rows(kept, tmp_path, kind, is_local):
    path = saved(tmp_path, kind)
    # Spark's readers differ in what reaches the condition, and not in how they work it out.
    conditions = list(KEPT) if is_local or kind == "parquet" else ["x > 0.5"]
    assert {c: kept(path, where=c) for c in conditions} == {c: KEPT[c] for c in conditions}
    assert kept(path, query="SELECT * FROM input WHERE cast(x AS double) > 0.5") == 2


@pytest.mark.parametrize(
    "condition",
    [
        "judge.score > 0.5",
        "judge.score > 0.5 OR judge IS NULL AND x > 5",
        "exists(runs, run -> run.score > 0.5)",
        "runs[0].score > 0.5",
        "scores['a'] > 0.5",
        "written > 0.5",
    ],
)
def test_nan_inside_a_value_is_missing(kept, tmp_path, condition):
    judge = [{"name": "j", "score": x} for x in X[:-1]] + [None]
    scores = pa.array([[("a", x)] for x in X[:-1]] + [None], pa.map_(pa.string(), pa.float64()))
    nested = {"judge": judge, "runs": [[run] for run in judge], "scores": scores}
    nested["written"] = ["0.9", "0.7", "0.2", "NaN", "nan", None]
    pq.write_table(pa.table(FLAT | nested), tmp_path / "rows.parquet")
    assert kept(tmp_path / "rows.parquet", where=condition) == 2
