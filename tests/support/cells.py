"""The metrics of cells that are written out by hand, and values to hold them to."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.coverage.cells import as_asked, tally_of_counts
from spec_metrics.analysis.estimation.metrics import build_metrics
from spec_metrics.rates import RATES
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.loading import load_settings
from spec_metrics.tables.daily import CONFUSION, COUNTS

CELL_COUNTS = [column.name for column in COUNTS.values if column.type == "bigint"]
# Over half come from a prototype of our own formulas. The file names the source of each.
_REFERENCE_FILE = Path(__file__).with_name("reference_values.json")
REFERENCE_VALUES = json.loads(_REFERENCE_FILE.read_text())["cases"]


def metrics_of(counts, **keywords):
    """The frame and its warnings. Strata go by their own names, and counts left out are 0."""
    job = load_settings({"strata": [], **keywords})
    given = pd.DataFrame(counts).rename(columns=job.breakdown.key_of)
    sums = (
        given.reindex(columns=CELL_COUNTS)
        .fillna(0)
        .eval(f"n_rows = n_flagged + n_passed + n_no_verdict\nn_labelled = {' + '.join(CONFUSION)}")
    )
    keys = {"day": None, "model": "judge", "failure_type": "error"}
    daily = tally_of_counts(pd.DataFrame(keys | dict(given) | dict(sums)), job)
    days = daily.days
    window = Window.of(job).closed(min(days, default=None), max(days, default=None))
    return build_metrics(*as_asked(daily, job, window, "synthetic"))


def assert_sound(name, value, low, high):
    """Limits of some width, within the rate's range and around its estimate."""
    rate = RATES[name]
    if rate.highest == np.inf:
        high = np.where(np.isnan(high), np.inf, high)
    assert np.all((rate.lowest <= low) & (low < high) & (high <= rate.highest)), name
    assert np.all(np.isnan(value) | ((low <= value) & (value <= high))), name
