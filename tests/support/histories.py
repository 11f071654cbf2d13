"""Random synthetic histories: late and changed labels, types that come and go, missed nights."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tests.support.nightly_cases import METRIC_KEYS, assert_same_metrics, day

LATE_LABEL_DAYS = 2
SHAPES = ("plain", "tags", "types in the audit")
_TYPES = ("toxic", "off topic", "leak")


@dataclass
class History:
    """Each label is `first_label` from the night `arrives`, and `last_label` from `settles`."""

    shape: str
    settings: dict
    rows: pd.DataFrame
    nights: list[int]

    def as_of(self, night):
        """Every verdict so far, with its `label` and the `kind` of failure that this speaks of."""
        rows = self.rows[self.rows["number"] <= night]
        is_settled, is_in = rows["settles"] <= night, rows["arrives"] <= night
        label = rows["last_label"].where(is_settled, rows["first_label"]).astype("boolean")
        kind = rows["last_kind"].where(is_settled, rows["first_kind"])
        own = rows[["item", "judged_on", "model", "language", "prediction"]]
        return own.assign(label=label.where(is_in), kind=kind.where(is_in, None))


def random_history(seed, shape, n_days=12, n_nights=7):
    rng = np.random.default_rng(seed)
    numbers = [
        n for n in range(1, n_days + 1) if n in (1, 2) or n > n_days - 2 or rng.random() > 0.1
    ]
    number = np.repeat(numbers, rng.integers(15, 60, len(numbers)))
    size = len(number)

    def spelled(names):
        forms = (str.lower, str.lower, str.title, str.upper)
        return [forms[rng.integers(len(forms))](name) for name in names]

    # The first type is always there. The others are for a few days, the last maybe by mistake.
    starts = rng.integers(1, n_days + 1, len(_TYPES))

    def kinds(types):
        picked = rng.integers(len(types), size=size)
        is_in_season = (number >= starts[picked]) & (number <= starts[picked] + 2)
        return spelled(np.array(types)[np.where(is_in_season, picked, 0)])

    truth, last_kind = rng.random(size) < 0.3, kinds(_TYPES[:2])
    is_corrected = rng.random(size) < 0.2
    arrives = number + rng.integers(0, LATE_LABEL_DAYS + 1, size)
    rows = pd.DataFrame(
        {
            "item": np.arange(size),
            "number": number,
            "judged_on": [day(int(n)) for n in number],
            "model": spelled(rng.choice(["gpt", "claude"], size)),
            "language": spelled(rng.choice(["en", "de"], size)),
            "prediction": rng.random(size) < np.where(truth, 0.8, 0.15),
            "first_label": truth ^ is_corrected,
            "last_label": truth,
            "first_kind": np.where(is_corrected, kinds(_TYPES), last_kind),
            "last_kind": last_kind,
            "arrives": np.where(rng.random(size) < 0.6, arrives, 10**6),
            "settles": number + LATE_LABEL_DAYS,
        }
    )
    settings = {
        "design": str(rng.choice(["random", "by_flag"])),
        "date": "judged_on",
        "model": "model",
        "strata": ["language"],
        "periods": ["day", str(rng.choice(["week", "5d"]))],
        "late_label_days": LATE_LABEL_DAYS,
        "calibration_days": int(rng.choice([0, 3])),
    } | {
        "plain": {},
        "tags": {"failure_tags": "kind"},
        "types in the audit": {"failure_type": "kind", "id": ["item"]},
    }[shape]
    # The first night reaches back to the first day.
    between = rng.choice(numbers[2:-1], n_nights - 2, replace=False)
    return History(shape, settings, rows, [2, *sorted(map(int, between)), n_days])


def assert_same_series(by_night, at_once):
    """Which spelling a name takes may depend on the route, but it has only one."""
    names = ["model", "failure_type", "language"]
    for name in names:
        assert by_night[name].nunique() == by_night[name].str.lower().nunique()
    assert not by_night.duplicated([*METRIC_KEYS, "language"]).any()
    lower = (m.assign(**{name: m[name].str.lower() for name in names}) for m in (by_night, at_once))
    assert_same_metrics(*lower)
