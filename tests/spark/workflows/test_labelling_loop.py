"""Three weeks of drawing, labelling in part and late, and nightly runs. All of it is synthetic."""

import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import spec_metrics as sm
from spec_metrics.cli.main import app
from tests.support.nightly_cases import assert_same_metrics
from tests.support.processes import settings_file

pytestmark = [pytest.mark.long, pytest.mark.local_only]

DAYS = list(pd.date_range("2026-03-02", periods=21).date)


def traffic(n=63_000):
    """A third of the failures are hard to tell, and few of the other rows."""
    rng = np.random.default_rng(0)
    truth = rng.random(n) < 0.1
    columns = {"item": [f"i{number}" for number in range(n)], "day": np.repeat(DAYS, n // 21)}
    columns["language"] = rng.choice(["en", "de"], n, p=[0.8, 0.2])
    columns["prediction"] = rng.random(n) < np.where(truth, 0.8, 0.06)
    is_hard = rng.random(n) < np.where(truth, 0.35, 0.02)
    return pd.DataFrame(columns | {"truth": truth, "is_hard": is_hard})


def test_three_weeks_of_the_loop(spark, tmp_path):
    rows, labels = traffic(), tmp_path / "labels"
    rows.drop(columns=["truth", "is_hard"]).to_parquet(tmp_path / "rows.parquet")
    settings = {"source": tmp_path / "rows.parquet", "audit": labels, "output": tmp_path / "out"}
    settings |= {"design": "by_flag", "id": ["item"], "date": "day", "periods": ["week"]}
    settings |= {"strata": ["language"], "stratified_by": ["language"], "late_label_days": 14}
    settings |= {"annotator": "who", "on_duplicate": "majority"}
    # At 95%, chance alone would put the truth outside one of two intervals a tenth of the time.
    settings |= {"confidence": 0.99}
    gates = [{"metric": "n_skipped", "at_most": 0, "stratum_by": "total"}]
    job = settings_file(tmp_path, **settings, gates=gates)

    def draw(week, name, *size, **options):
        days = {"start": DAYS[7 * week], "end": DAYS[7 * week + 6]}
        return sm.sample(job, *size, file=labels / f"{name}.csv", spark=spark, **days, **options)

    def hand_in(name, share=1.0, skips=False, ending="csv"):
        sheet = pd.read_csv(labels / f"{name}.csv")[["item"]].merge(rows)
        is_done = (sheet.index < share * len(sheet)) & ~(sheet["is_hard"] & skips)
        sheet = sheet[["item"]].assign(label=sheet["truth"].where(is_done), who="first")
        sheet = pd.concat([sheet, sheet[:40].assign(who="second")])
        getattr(sheet, f"to_{'excel' if ending == 'xlsx' else ending}")(
            labels / f"{name}.{ending}", index=False
        )
        return is_done

    def night(week):
        result = sm.run(job, date=DAYS[7 * week + 6], spark=spark)
        return result, [text for text in result.warnings if "skipped" in text]

    def truth_of(total):
        return rows["truth"][rows["day"].between(total.period_start, total.period_end)].mean()

    # The labellers stop early.
    first = draw(0, "first", 1000)
    hand_in("first", share=0.6, ending="xlsx")
    result, skipped = night(0)
    assert skipped == []
    assert list(result.totals[["n_labelled", "n_skipped", "n_awaited"]].iloc[0]) == [600, 0, 400]

    # German is topped up to a margin, while the rest of the first sheet is still out.
    top_up = draw(0, "german", half_width=0.02, stratum={"Language": "DE"})
    assert set(top_up.queue["language"]) == {"de"}
    cells = top_up.cells
    taken = cells["n_labelled"] + cells["n_out"] + cells["n_drawn"]
    assert cells["n_out"].sum() == (first.queue["language"][600:] == "de").sum()
    assert list(cells["weight"]) == pytest.approx(list(cells["n_rows"] / taken))
    second = draw(1, "second", 1000)
    for name in ("german", "second"):
        hand_in(name)
    hand_in("first", ending="xlsx")
    result, skipped = night(1)
    assert skipped == []
    german = result.metrics.query("language == 'de'").iloc[0]
    margin = (german["corrected_prevalence_high"] - german["corrected_prevalence_low"]) / 2
    assert margin == pytest.approx(0.02, rel=0.25)
    for total in result.totals.itertuples():
        assert total.corrected_prevalence_low < truth_of(total) < total.corrected_prevalence_high

    # They skip the hard rows.
    third = draw(2, "third", 3000)
    is_done = hand_in("third", skips=True)
    printed = CliRunner(env={"COLUMNS": "100"}).invoke(app, ["run", str(job), f"--date={DAYS[-1]}"])
    by_night = sm.load(job, spark=spark)
    last = list(by_night.totals.itertuples())[-1]
    assert last.n_skipped == (~is_done[: np.flatnonzero(is_done)[-1]]).sum()
    assert last.corrected_prevalence < truth_of(last) < last.corrected_prevalence_high
    assert last.prevalence_status == "partly_audited"
    assert not sm.gate(job, date=DAYS[-1], spark=spark)
    text = " ".join(printed.output.split())
    limits = re.search(r"\[([\d.]+), ([\d.]+)\] partly_audited", text)
    low, high = map(float, limits.groups())
    assert low < 100 * truth_of(last) < high < 15
    assert f"Left empty {last.n_skipped} skipped" in text
    assert "prediction (judge)" in text

    drawn = pd.concat(sample.queue for sample in (first, top_up, second, third))
    assert drawn["item"].is_unique
    at_once = sm.evaluate(**settings, spark=spark)
    assert_same_metrics(by_night.metrics, at_once.metrics)
    pd.testing.assert_frame_equal(
        *(r.agreement.drop(columns=["run_id", "is_final"]) for r in (by_night, at_once)),
        check_dtype=False,
    )
    assert list(by_night.agreement["n_items"][by_night.agreement["annotator"].isna()][:2]) == [
        80,
        40,
    ]
