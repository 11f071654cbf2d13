"""One spelling for each model, failure type and stratum, however its rows write it."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping

import pandas as pd

from spec_metrics.errors import shown
from spec_metrics.settings.fields import name_key
from spec_metrics.settings.job import Settings
from spec_metrics.tables.counts import ANY_TYPE

_MOST_SHOWN = 6


class Spellings:
    """A name keeps the first spelling that is learned. Everything here is by cell key."""

    def __init__(self, settings: Settings) -> None:
        self._keys = settings.breakdown.series_keys
        self._chosen: dict[str, dict[str, str]] = defaultdict(dict)
        self._in_settings = _names_in(settings)
        # The other spellings that the inputs have, and what each becomes.
        self.changes: dict[str, dict[str, str]] = defaultdict(dict)
        for key, names in self._in_settings.items():
            self.prefer(key, names)

    def prefer(self, key: str, names: Iterable[str]) -> None:
        chosen = self._chosen[key]
        for name in names:
            chosen.setdefault(name_key(name), name)

    def of(self, key: str, name: str) -> str:
        if name in self._in_settings.get(key, ()):
            return name
        return self._chosen[key].setdefault(name_key(name), unicodedata.normalize("NFC", name))

    def learn(self, cells: pd.DataFrame) -> bool:
        """Whether `cells` hold a spelling that must change, and that was not known to."""
        found = {key: _in_order(cells, key) for key in self._keys if key in cells}
        if "tags" in cells:
            tagged = cells[cells["tags"].notna()]
            tags = tagged.assign(tags=tagged["tags"].map(json.loads), n_rows=tagged["n_labels"])
            found["failure_type"] = _in_order(tags.explode("tags"), "tags")
        n_known = sum(map(len, self.changes.values()))
        for key, names in found.items():
            self.changes[key] |= {n: own for n in names if (own := self.of(key, n)) != n}
        return sum(map(len, self.changes.values())) > n_known

    @property
    def names(self) -> dict[str, list[str]]:
        return {key: list(chosen.values()) for key, chosen in self._chosen.items()}

    def applied_to(self, cells: pd.DataFrame, but: str | None = None) -> pd.DataFrame:
        """Cells that were counted earlier, under today's spellings. Several may now share keys."""
        for key in (key for key in self._keys if key != but):
            names = cells[key].dropna().unique()
            if changes := {name: own for name in names if (own := self.of(key, name)) != name}:
                cells = cells.assign(**{key: [changes.get(name, name) for name in cells[key]]})
        return cells

    def warnings(self) -> list[str]:
        pairs = [
            f"{shown(other)} as {shown(own)}"
            for changes in self.changes.values()
            for other, own in changes.items()
            if unicodedata.normalize("NFC", other) != own
        ]
        if not pairs:
            return []
        more = f" and {len(pairs) - _MOST_SHOWN:,} more" if pairs[_MOST_SHOWN:] else ""
        return [
            "Names that differ only in letter case or spacing are one name. Read so: "
            f"{', '.join(pairs[:_MOST_SHOWN])}{more}."
        ]


def _in_order(cells: pd.DataFrame, key: str) -> list[str]:
    """By their first day, and then the commonest first, which no later day can change."""
    names = list(cells[key].dropna().unique())
    if len(set(map(name_key, names))) == len(names):
        return names
    days = cells.groupby(["day", key], dropna=False, as_index=False)["n_rows"].sum()
    ordered = days.sort_values(["day", "n_rows", key], ascending=[True, False, False])
    return list(ordered[key].dropna().unique())


def _names_in(settings: Settings) -> Mapping[str, list[str]]:
    """The settings are compared with the rows as they stand, so their spellings come first."""
    names = {"model": [settings.driver] if settings.driver else [], "failure_type": []}
    names["failure_type"] += [ANY_TYPE] if settings.failure_tags else []
    for key, outcome in (("model", settings.prediction), ("failure_type", settings.label)):
        names[key] += outcome.columns
        names[key] += outcome.positive_when if isinstance(outcome.positive_when, dict) else ()
    return names
