"""Runs in processes of their own: killed between their commits, and racing on one output."""

import signal
from contextlib import ExitStack

import pytest

import spec_metrics as sm
from tests.support.nightly_cases import (
    as_of,
    assert_same_metrics,
    day,
    driver,
    job,
    save,
    stored,
    traffic,
)

ROWS = traffic(range(1, 12), 200)


def assert_as_one_run(spark, settings):
    keywords = {key: value for key, value in settings.items() if key != "output"}
    expected = sm.evaluate(spark=spark, **keywords)
    assert_same_metrics(stored(settings, "metrics"), expected.metrics)
    counts = stored(settings, "counts")
    assert len(counts) == len(expected.counts)
    assert counts["n_rows"].sum() == len(ROWS)


@pytest.mark.parametrize("engine", ["spark", "local"])
def test_the_next_run_finishes_what_killed_runs_began(spark, tmp_path, engine):
    settings = job(tmp_path, periods=["day", "week", "3d"], late_label_days=0)
    unlabelled = ROWS.assign(arrives=ROWS["arrives"].where(ROWS["number"] > 4, 10**6))
    save(as_of(unlabelled, 20), settings["source"])
    first = sm.run(settings, spark=spark)
    save(as_of(ROWS, 20), settings["source"])

    def labelled_days(rows, column, labels="n_labelled"):
        return set(rows[column][(rows[labels] > 0) & (rows[column] <= day(4))])

    for first_day, step, days_in_metrics in (
        (1, "Writing metrics", set()),
        (3, "Recording the run", {day(1), day(2), day(3), day(4)}),
    ):
        window = {"start": day(first_day), "end": day(first_day + 1)}
        with driver(engine, settings, window, step, is_fatal=True) as process:
            assert process.wait(600) == -signal.SIGKILL
        assert labelled_days(stored(settings, "tally"), "day", "n_labels") == {
            day(n) for n in range(1, first_day + 2)
        }
        assert labelled_days(stored(settings, "metrics"), "period_end") == days_in_metrics
        assert list(stored(settings, "runs")["run_id"]) == [first.run_id]

    gate = {"metric": "n_rows", "at_least": 1, "period": "day"}
    assert (
        "not finished"
        in sm.gate(settings, spark=spark, date=day(2), gates=gate).alerts["message"][0]
    )
    last = sm.run(settings, spark=spark, date=day(11))
    assert_as_one_run(spark, settings)
    assert set(stored(settings, "metrics")["run_id"]) == {first.run_id, last.run_id}


@pytest.mark.parametrize("engines", ["spark local", "local local"])
def test_two_processes_racing_on_a_new_output_lose_and_duplicate_nothing(spark, tmp_path, engines):
    """Their windows share a week and some trailing windows, and both are let go at once."""
    settings = job(tmp_path, periods=["day", "week", "3d"])
    save(as_of(ROWS, 20), settings["source"])
    windows = [{"start": day(1), "end": day(7)}, {"start": day(7), "end": day(11)}]
    with ExitStack() as stack:
        rivals = [
            stack.enter_context(driver(engine, settings, window, "Writing tally"))
            for engine, window in zip(engines.split(), windows, strict=True)
        ]
        assert [rival.stdout.readline() for rival in rivals] == ["waiting\n"] * 2
        for rival in rivals:
            rival.stdin.close()
        assert [rival.wait(600) for rival in rivals] == [0, 0]
    assert_as_one_run(spark, settings)
    assert list(stored(settings, "runs")["outcome"]) == ["succeeded"] * 2
