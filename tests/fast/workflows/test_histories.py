"""Night by night equals one run, on entries. The Spark tests play some histories on Delta."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest

from spec_metrics.analysis.failure_types import tag_types, tally_of
from spec_metrics.counting.rows.reading import Spellings
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.loading import load_settings
from spec_metrics.storage.delta.store import Head
from spec_metrics.tables.daily import ANY_TYPE, COUNTS, TALLY
from spec_metrics.tally.counts import counts_of
from spec_metrics.tally.scale import MISSING, NO_DOUBT
from spec_metrics.workflows import count as scan
from spec_metrics.workflows import run as job
from spec_metrics.workflows.count import Counted
from spec_metrics.workflows.nights.stored_days import as_entries, as_stored, stored_tables
from tests.support.histories import SHAPES, assert_same_series, random_history
from tests.support.nightly_cases import cell, day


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
    entries = rows.filter([*settings.breakdown.cell_keys, "tags"]).assign(
        verdict=rows["prediction"].astype(int),
        label=rows["label"].astype("Int64").fillna(MISSING).astype(int),
        drawn_on=MISSING,
        doubt=NO_DOUBT,
        n_rows=1,
        n_labels=rows["label"].notna().astype(int),
        is_shared=bool(types or settings.failure_tags),
    )
    if settings.failure_tags:
        types = tag_types(entries, settings)
    tally = tally_of(entries, settings.method)
    if len(tally):
        window = window.closed(min(tally.days), max(tally.days))
    return Counted(entries, tally, counts_of(tally), window, (), None, None, spellings, types)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", [2, *(pytest.param(n, marks=pytest.mark.long) for n in (0, 1))])
def test_a_random_history_ends_in_the_metrics_of_one_run(monkeypatch, shape, seed):
    history = random_history(seed, shape)
    settings = load_settings(history.settings, baseline_days=4)
    source = SimpleNamespace(
        location="rows",
        version=None,
        table_id=lambda: None,
        frame=SimpleNamespace(sparkSession=None),
    )
    scanned = set()

    def count(*arguments, **keywords):
        counted = count_by_pandas(*arguments, **keywords)
        scanned.update(counted.tally.days)
        return counted

    monkeypatch.setattr(scan, "count", count)

    def run(tables, night, **window):
        inputs = SimpleNamespace(
            source=source, audit=None, settings=settings, rows=history.as_of(night)
        )
        monkeypatch.setattr(job, "output_of", lambda *_: tables)
        monkeypatch.setattr(job, "open_inputs", lambda *_, **__: inputs)
        scanned.clear()
        asked = replace(Window.of(settings, **window), today=day(night + 1))
        run_id, tally = job.run_job(None, settings, asked).run_id, tables.frames["tally"]
        # A type that comes or goes rewrites no stored day.
        assert set(tally["day"][tally["run_id"] == run_id]) <= scanned

    by_night, at_once = Tables(), Tables()
    for night in history.nights:
        run(by_night, night, date=day(night))
    run(at_once, history.nights[-1])
    for table in ("metrics", "changes"):
        assert_same_series(by_night.frames[table], at_once.frames[table])
    counts = (tables.frames["counts"].drop(columns="run_id") for tables in (by_night, at_once))
    first, second = (own.sort_values(list(own.columns[:4]), ignore_index=True) for own in counts)
    pd.testing.assert_frame_equal(first, second, check_dtype=False)


def test_counts_says_which_days_are_stored_and_an_earlier_releases_replace_the_tallys():
    settings, tables = load_settings({"design": "random", "strata": [], "date": "day"}), Tables()
    cells = pd.DataFrame([cell(number, tp=10) for number in (1, 2, 3)])
    tables.commit(TALLY, as_stored(TALLY, as_entries(cells, settings), settings, "ours"))
    # The third day was deleted, and an earlier release has counted the second again.
    counts = cells[:2].assign(tp=[10, 30])
    tables.commit(COUNTS, as_stored(COUNTS, counts, settings, pd.Series(["ours", "earlier"])))
    found = counts_of(
        tally_of(stored_tables(tables, [TALLY], settings, "true")[TALLY], settings.method)
    )
    assert dict(zip(found["day"], found["tp"], strict=True)) == {day(1): 10, day(2): 30}
