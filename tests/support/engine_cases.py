"""Untidy synthetic inputs, and calls on them whose answers must not depend on the engine.

python -m tests.support.engine_cases FOLDER RESULTS CASE ... pickles one engine's answers.
"""

import datetime as dt
import decimal
import json
import pickle
import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake

import spec_metrics as sm

DAYS = [
    "2026-03-29",
    "2026-3-8",
    "2026/10/25",
    "20261101",
    "2026-02-30",
    "0000-00-00",
    "٢٠٢٦-01-01",
]
CLOCKS = [
    *("", "T02:30:00", " 00:30", " 23:30:59.123456789", ", 12:15 am", " 11.45 P.M.", " 13:00 PM"),
    *("T24:00:00", " 23:59:60", "T2330", " 23", " ٢:30", "T23:30:00,5", " 23:61"),
]
ZONES = [
    *("", "Z", "+02:00", " -0800", " +5", " GMT+5:30", " +19:00", " CEST", " IST", " utc"),
    *(" Asia/Tokyo", " asia/tokyo", " No/Where", "+01:00[Europe/Paris]", " -0700 PDT m=+1.5"),
]
FLOATS = [0.0, 1.0, -2.5, 0.1 + 0.2, 1e-3, 9.9e-4, -1.25e-7, 1e-300, 9999999.0, 1e7, 12345678.9]
FLOATS += [1e-5, -1.5e21, float("inf"), float("-inf"), float("nan"), None]
NUMBERS = ["1", "1.", ".5", "+.49", "5e-1", "1E400", "-Inf", "infinity", "NaN", " 0.7 ", "0x1"]
NUMBERS += ["1d", "٣", "0,5", "", None, "1e", "--1"]


def write_inputs(folder):
    texts = ["".join(parts) for parts in product(DAYS, CLOCKS, ZONES)]
    rows = {"row": range(len(texts)), "at": texts, "prediction": True, "label": True}
    pd.DataFrame(rows).to_parquet(folder / "times.parquet")

    def cycled(values, type_=None):
        return pa.array([values[i % len(values)] for i in range(len(NUMBERS))], type_)

    moments = [dt.datetime(2026, 3, 28, 23, 30, 0, 120000), dt.datetime(1969, 12, 31, 23), None]
    typed = {
        "double": cycled(FLOATS),
        "float": cycled(FLOATS).cast(pa.float32(), safe=False),
        "decimal": cycled([decimal.Decimal("1.50"), decimal.Decimal("0.00"), None]),
        "instant": cycled(moments, pa.timestamp("us", "Asia/Tokyo")),
        "clock": cycled(moments, pa.timestamp("us")),
        "category": cycled(["İ", "ß", "ΑΣ", None]).dictionary_encode(),
        "unsigned": cycled([0, 200], pa.uint8()),
        "number": cycled(NUMBERS),
        "row": cycled(range(len(NUMBERS))),
        "prediction": cycled([True]),
        "label": cycled([True]),
    }
    pq.write_table(pa.table(typed), folder / "typed.parquet")

    values = [1, 2.5, "x", True, None, {"b": [1, None], "a": "e"}, [1, "y"], 10**30, "\ud83d"]
    records = [
        {"prediction": 1, "label": 0, "mixed": value, "nest": {"n": [1, 1.5][i % 2], "none": {}}}
        for i, value in enumerate(values)
    ]
    lines = (json.dumps(record, separators=(",", ":")) + "\n" for record in records)
    (folder / "mixed.jsonl").write_text("".join(lines))


def untidy_traffic(rng, strays, n_items=150):
    """Two judges in two arms, with repeats that disagree, gaps, and names spelled in two ways.

    With `strays`, an item's rows lie in several strata.
    """

    def drawn(values, size=n_items):
        return rng.choice(np.array(values, dtype=object), size)

    items = pd.DataFrame(
        {
            "item": [f"i{n}" if n % 50 else None for n in range(n_items)],
            "prompt": [f"p{n // 2}" for n in range(n_items)],
            "arm": np.resize(["old", "new"], n_items),
            "answer": drawn([*map(str, range(40)), None]),
            "truth": rng.random(n_items) < 0.4,
            "is_audited": rng.random(n_items) < 0.6,
            "weight": drawn([1.0, 2.5, 1 / 3, 40.0]).astype(float),
            "day": drawn(["2026-03-01", "2026-03-02"]),
            "language": np.repeat(drawn(["en", "de", None], size=n_items // 2), 2),
        }
    )
    rows = pd.concat([items, items.sample(frac=0.9, replace=True, random_state=rng)])
    n = len(rows)
    votes = np.where(rows["truth"] ^ (rng.random(n) < 0.15), "yes", "no")
    rows = rows.assign(
        label=np.where(rows["is_audited"] & (rng.random(n) < 0.9), votes, None),
        voter=drawn(["x", "y", "Y", "z", None], size=n),
        at=drawn(["2026-03-03 10:00:00", "2026-03-04T09:00:00Z", None], size=n),
        tags=drawn(['["t", "u"]', "['u']", "t", "[]", None], size=n),
        note=drawn(['a "b"', "c,\nd", None], size=n),
    )
    rows, n = pd.concat([rows.assign(model=name) for name in ("a", "b")]), 2 * n
    says = rows["truth"] ^ (rng.random(n) < 0.2)
    score = np.round(np.where(says, 0.5, 0) + rng.random(n) * 0.49, 2)
    other = drawn(["EN", " de", None], size=n) if strays else rows["language"].str.upper()
    return rows.assign(
        language=np.where(rng.random(n) < 0.2, other, rows["language"]),
        score=np.where(rng.random(n) < 0.05, np.nan, score),
    ).drop(columns=["truth", "is_audited"])


def random_job(seed, folder):
    rng = np.random.default_rng(seed)
    rows = untidy_traffic(rng, strays=seed % 2).reset_index(drop=True)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    def saved(frame, name):
        path = folder / f"{name}-{seed}{one_of('', '.csv', '.jsonl', '.parquet')}"
        if not path.exists():
            {
                "": lambda: write_deltalake(path, frame),
                ".csv": lambda: frame.to_csv(path, index=False),
                ".jsonl": lambda: frame.to_json(path, orient="records", lines=True),
                ".parquet": lambda: frame.to_parquet(path),
            }[path.suffix]()
        return str(path)

    job = {"id": "item", "prediction": {"column": "score", "positive_when": ">= 0.5"}}
    job |= one_of({"design": "random"}, {"design": "weighted"}, {"design": "by_flag"})
    job |= {"flagged_by": "a"} if job["design"] == "by_flag" else {}
    job["on_duplicate"] = one_of("majority", "any_positive", {"latest": "at"})
    job["no_verdict"] = one_of("exclude", "positive", "negative")
    extras = {"strata": ["language"], "date": "day", "cluster": "answer", "failure_tags": "tags"}
    extras["annotator"] = {"column": "voter", "latest": "at"}
    job |= {key: value for key, value in extras.items() if rng.random() < 0.6}
    if rng.random() < 0.5:
        of_labels = ["label", "voter", "tags", "weight"]
        job["audit"] = saved(rows.dropna(subset="label")[["item", "at", *of_labels]], "audit")
        rows = rows.drop(columns=of_labels)
    return job | {"source": saved(rows, "source")}


def _evaluated(job):
    result = sm.evaluate(**job)
    tables = ("metrics", "counts", "roc", "agreement", "warnings", "n_duplicated", "n_unmatched")
    return {name: getattr(result, name) for name in tables}


def _compared(job, **how):
    result = sm.compare(job, **how)
    return {"differences": result.differences, "warnings": result.warnings}


def _days(folder, file, column):
    job = {"source": folder / file, "design": "random", "strata": "row", "max_invalid": 1}
    return {
        zone: sm.evaluate(**job, date=column, timezone=zone).counts[["row", "day"]]
        for zone in ("Europe/Berlin", "America/New_York")
    }


def _names(folder, file, *columns):
    counts = sm.evaluate(folder / file, design="random", strata=columns).counts
    return {"names": counts[list(columns)]}


def _scores(folder):
    job = {"design": "random", "strata": "row", "max_invalid": 1}
    rules = {"columns": ["number", "double", "float", "decimal"], "positive_when": "> 0.3"}
    return {"counts": sm.evaluate(folder / "typed.parquet", prediction=rules, **job).counts}


ON_VALUES = {
    "times": lambda folder: _days(folder, "times.parquet", "at"),
    "instants": lambda folder: _days(folder, "typed.parquet", "instant"),
    "types": lambda folder: _names(
        folder, "typed.parquet", "row", "double", "float", "decimal", "instant", "clock"
    ),
    "writers": lambda folder: _names(folder, "typed.parquet", "row", "category", "unsigned"),
    "json": lambda folder: _names(folder, "mixed.jsonl", "mixed", "nest.n"),
    "scores": _scores,
}
ON_A_JOB = {
    "evaluate": _evaluated,
    "misjudged": lambda job: {"rows": sm.misjudged(job, show="note")},
    "check": lambda job: {"findings": sm.check(job)},
    "judges": _compared,
    "arms": lambda job: _compared(job, by="arm", paired_on="prompt"),
    "sample": lambda job: {"rows": sm.sample(job, 30, min_per_cell=1, show="note").queue},
}


def answer(case, folder):
    """`case` is a key of ON_VALUES, or one of ON_A_JOB with a seed, as in 'check 3'."""
    name, _, seed = case.partition(" ")
    with warnings.catch_warnings(action="ignore"):
        try:
            return (
                ON_A_JOB[name](random_job(int(seed), folder)) if seed else ON_VALUES[name](folder)
            )
        except sm.SpecMetricsError as error:
            return {"refusal": repr(error)}


def assert_same(found, expected):
    assert found.keys() == expected.keys(), (found.get("refusal"), expected.get("refusal"))
    for name, value in expected.items():
        if not isinstance(value, pd.DataFrame):
            assert found[name] == value, name
            continue
        frames = [
            f.drop(columns=["run_id", "draw_id"], errors="ignore") for f in (found[name], value)
        ]
        pd.testing.assert_frame_equal(*frames, rtol=1e-9, obj=name)


if __name__ == "__main__":
    inputs, results, *cases = sys.argv[1:]
    Path(results).write_bytes(pickle.dumps({case: answer(case, Path(inputs)) for case in cases}))
