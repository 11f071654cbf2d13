"""Night by night equals one run, on cells. The Spark tests play some histories on Delta."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest

from spec_metrics.counting.rows.spellings import Spellings
from spec_metrics.settings.loading import load_settings
from spec_metrics.settings.window import Window
from spec_metrics.storage.delta.commits import Head
from spec_metrics.tables.counts import ANY_TYPE
from spec_metrics.workflows import job
from spec_metrics.workflows.steps import scan
from spec_metrics.workflows.steps.count import Counted, daily_cells
from tests.support.cells import CELL_COUNTS
from tests.support.histories import SHAPES, assert_same_series, random_history
from tests.support.nightly_cases import day


class Tables:
    """Frames in place of Delta tables, with SQLite to run the job's own conditions."""

    def __init__(self):
        self.frames = {}

    def claim(self, tables, inputs):
        pass

    def head(self, table):
        return Head()

    def read(self, table, where="true", strata=()):
        frame = self._frame(table, strata)
        return frame.iloc[self._query(frame, f"SELECT place FROM t WHERE {where}")["place"]]

    def summary(self, table, where, strata, sums):
        keys = ", ".join(["model", "failure_type", *strata])
        query = f"SELECT {keys}, {', '.join(sums.values())} FROM t WHERE {where} GROUP BY {keys}"
        rows = self._query(self._frame(table, strata), query)
        rows.columns = [*strata.series_keys, *(column.name for column in sums)]
        dates = (column.name for column in sums if column.type == "date")
        return rows.assign(**{n: pd.to_datetime(rows[n]).dt.date.astype(object) for n in dates})

    def commit(self, table, frame, strata=(), replacing=None, *_):
        old = self._frame(table, strata)
        new = frame.reindex(columns=old.columns)
        if table.name == "runs":
            new = new.astype(object).where(new.notna(), None)
        if replacing:
            # Delta refuses a row that lies outside what it replaces.
            assert len(self._query(new, f"SELECT place FROM t WHERE {replacing}")) == len(new)
            old = old.drop(self.read(table, replacing, strata).index)
        self.frames[table.name] = pd.concat(
            [f for f in (old, new) if len(f)] or [old], ignore_index=True
        )

    write = commit

    def _frame(self, table, strata):
        return self.frames.get(
            table.name, pd.DataFrame(columns=[c.name for c in table.columns(strata)])
        )

    def _query(self, frame, sql):
        used = frame[[name for name in frame if name in sql]]
        plain = used.map(lambda value: value.isoformat() if hasattr(value, "isoformat") else value)
        with closing(sqlite3.connect(":memory:")) as database:
            plain.assign(place=range(len(frame))).to_sql("t", database)
            return pd.read_sql(sql.replace("DATE '", "'"), database)


def count_by_pandas(inputs, window, may_be_empty, known_names):
    settings, spellings = inputs.settings, Spellings(inputs.settings)
    rows = inputs.rows.rename(columns={"judged_on": "day", "language": "stratum_0"})
    types = None
    if settings.failure_type:
        in_audit = (
            rows["kind"].value_counts().rename_axis("failure_type").reset_index(name="n_rows")
        )
        spellings.learn(in_audit.assign(day=None))
        types = sorted({spellings.of("failure_type", name) for name in in_audit["failure_type"]})
    for key, names in known_names.items():
        spellings.prefer(key, names)
    days = rows["day"]
    rows = rows[(days >= (window.start or days.min())) & (days <= (window.end or days.max()))]
    spellings.learn(rows.assign(n_rows=1))
    rows = spellings.applied_to(rows.assign(failure_type=rows["kind"]))
    kind = rows["failure_type"]
    if types:
        copies = (rows.assign(failure_type=t, label=rows["label"].where(kind == t)) for t in types)
        rows = pd.concat(copies)
    elif settings.failure_tags:
        tags = ('["' + kind + '"]').where(rows["label"].fillna(False), None)
        rows = rows.assign(failure_type=ANY_TYPE, tags=tags)
    else:
        rows = rows.assign(failure_type="label")
    flag, label = rows["prediction"], rows["label"]
    counts = {"n_rows": 1, "n_flagged": flag, "n_passed": ~flag, "n_labelled": label.notna()}
    counts |= {"tp": label & flag, "fn": label & ~flag, "fp": ~label & flag, "tn": ~label & ~flag}
    rows = rows.assign(**dict.fromkeys(CELL_COUNTS, 0) | counts)
    rows = rows.assign(**{name: rows[name].fillna(False).astype(int) for name in counts})
    daily, finest, _ = daily_cells(rows.drop(columns=["item", "label", "prediction"]), settings)
    if settings.failure_tags:
        types = sorted({*daily["failure_type"], ANY_TYPE})
    if len(daily):
        window = window.closed(daily["day"].min(), daily["day"].max())
    return Counted(daily, finest, window, (), None, None, spellings, types)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 5))]
)
def test_a_random_history_ends_in_the_metrics_of_one_run(monkeypatch, shape, seed):
    history = random_history(seed, shape)
    settings = load_settings(history.settings, baseline_days=4)
    source = SimpleNamespace(
        location="rows",
        version=None,
        table_id=lambda: None,
        frame=SimpleNamespace(sparkSession=None),
    )
    monkeypatch.setattr(scan, "count", count_by_pandas)

    def run(tables, night, **window):
        inputs = SimpleNamespace(
            source=source, audit=None, settings=settings, rows=history.as_of(night)
        )
        monkeypatch.setattr(job, "output_of", lambda *_: tables)
        monkeypatch.setattr(job, "open_inputs", lambda *_, **__: inputs)
        job.run_job(None, settings, replace(Window.of(settings, **window), today=day(night + 1)))

    by_night, at_once = Tables(), Tables()
    for night in history.nights:
        run(by_night, night, date=day(night))
    run(at_once, history.nights[-1])
    for table in ("metrics", "changes"):
        assert_same_series(by_night.frames[table], at_once.frames[table])
