"""An input under standard names, with one spelling for each judge, failure type and stratum."""

import dataclasses
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from spec_metrics.counting.rows.keys import (
    cluster_number,
    day_of,
    id_keys,
    id_of,
    in_window,
    order_in_time,
)
from spec_metrics.counting.rows.outcomes import (
    as_double,
    as_name,
    outcome_state,
    score_of,
    tags_of,
    trimmed,
)
from spec_metrics.counting.rows.schema import Field, Schema
from spec_metrics.errors import SettingsError, listed, shown, suggestion
from spec_metrics.formatting import folded, name_key
from spec_metrics.settings.arguments import Window
from spec_metrics.settings.job import Settings
from spec_metrics.settings.scoring import has_scores
from spec_metrics.settings.voters import ANNOTATION_ID, Latest
from spec_metrics.tables.daily import ANY_TYPE, CLUSTER_KEY
from spec_metrics.tally.scale import POSITIVE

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
    """Returns the names by their first day, the commonest first. No later day changes that."""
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


# An input's columns under standard names, with a wide table turned into a long one.

Part = dict[str, Column]

_ITEM_ID = re.compile(
    r"((item|example|sample|row|record|case|task|question|answer|trace|span|request|response"
    r"|message).?)?(uu)?id"
)


@dataclasses.dataclass(frozen=True)
class Reader:
    """Each method gives columns for `select`. A `raw_` column is a value as found, for messages."""

    role: str
    frame: DataFrame
    settings: Settings
    spellings: Spellings | None = None
    # Columns to carry along as text, by their key in the rows, which starts with `repeats.SHOWN`.
    show: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @cached_property
    def schema(self) -> Schema:
        return Schema(self.role, self.frame.schema)

    def optional(self, setting: str) -> Field | None:
        name = self.settings.column_for(setting)
        return self.schema.find(setting, name) if name and self.schema.has(name) else None

    @property
    def id_like_columns(self) -> list[str]:
        """The columns whose names say that they name an item."""
        plain = (f.name for f in self.frame.schema.fields if isinstance(f.dataType, T.AtomicType))
        return [name for name in plain if _ITEM_ID.fullmatch(folded(name))]

    def spelled(self, key: str, name: Column) -> Column:
        """A judge or a failure type, as `key` says, in its one spelling."""
        if not (changes := self.spellings and self.spellings.changes.get(key)):
            return name
        own = F.from_json(F.lit(json.dumps(changes)), "map<string,string>")
        # A map is searched entry by entry, so most rows are spared that.
        text = trimmed(name)
        return F.when(text.isin(*changes), F.try_element_at(own, text)).otherwise(name)

    def name(self, setting: str) -> Column | None:
        """The `model` or the `failure_type`, if the input has that column."""
        field = self.optional(setting)
        return self.spelled(setting, field.as_text()) if field else None

    def select(self, window: Window | None, *groups: list[Part]) -> DataFrame:
        """Turns each row into one row for every way to choose one part from each group."""
        frame = self.frame
        if window and not window.is_everything and (date := self.optional("date")):
            frame = frame.filter(in_window(date, self.settings.timezone, window))
        rows = frame.select(
            *(
                (F.array(*(part[name] for part in parts)) if parts[1:] else first).alias(name)
                for parts in groups
                for name, first in parts[0].items()
            )
        )
        for key in self.settings.breakdown.stratum_keys:
            if any(key in parts[0] for parts in groups):
                rows = self._with_one_spelling(rows, key)
        for parts in (parts for parts in groups if parts[1:]):
            rows = rows.withColumn("part", F.explode(F.array(*map(F.lit, range(len(parts))))))
            rows = rows.withColumns({name: F.get(name, F.col("part")) for name in parts[0]})
        return rows.drop("part")

    def day(self, required: bool = True) -> Part:
        """`raw_date` is kept only where it gives no day."""
        name = self.settings.date
        if name is None or not (required or self.schema.has(name)):
            return {"day": F.lit(None).cast("date"), "raw_date": F.lit(None).cast("string")}
        date = self.schema.find("date", name)
        day = day_of(date, self.settings.timezone)
        return {"day": day, "raw_date": F.when(day.isNull(), date.as_text())}

    def strata(self, if_absent: str | None = None) -> Part:
        return {
            key: F.lit(if_absent)
            if if_absent and not self.schema.has(name)
            else self.schema.find("strata", name).as_text()
            for name, key in self.settings.breakdown.key_of.items()
        }

    def ids(self) -> Part:
        names = self.settings.id
        fields = (self.schema.find("id", name) for name in names)
        return dict(zip(id_keys(names), map(id_of, fields), strict=True))

    def cluster(self, required: bool = True) -> Part:
        names = self.settings.cluster
        if not names:
            return {}
        if not (required or all(map(self.schema.has, names))):
            return {CLUSTER_KEY: F.lit(None).cast("long")}
        return {CLUSTER_KEY: cluster_number([id_of(self.schema.find("cluster", n)) for n in names])}

    def shown(self) -> Part:
        return {key: self.schema.find("show", name).for_people() for key, name in self.show.items()}

    def verdicts(self, if_unnamed: str | None = None) -> list[Part]:
        """One part for each prediction column. Without `if_unnamed`, `model` must be there."""
        settings, parts = self.settings, []
        for name in settings.prediction.names:
            field = self.schema.find("prediction", name)
            model = F.lit(name if settings.prediction.columns else if_unnamed or name)
            if settings.model_column and (not if_unnamed or self.schema.has(settings.model_column)):
                model = self.spelled(
                    "model", self.schema.find("model", settings.model_column).as_text()
                )
            own = settings.prediction.for_column(name)
            part = {"model": model, "verdict": outcome_state(field, own, model)}
            if settings.score:
                scores = self.schema.find("score", settings.score.column)
                is_same = folded(scores.name) == folded(name)
                part["score"] = score_of(field, own) if is_same else as_double(scores)
            elif has_scores(settings):
                part["score"] = score_of(field, own)
            if own.may_hold_codes:
                part["verdict_grade"] = score_of(field, own)
            if rule := settings.drawing_rule:
                drawn_on = self.schema.find("flagged_by", rule.names[0])
                part["drawn_on"] = outcome_state(drawn_on, rule, model)
            parts.append(part | {"raw_verdict": field.as_text()})
        return parts

    def drivers_verdict(self) -> Part:
        """Returns the verdict of the `flagged_by` judge, if the table is wide."""
        driver, models = self.settings.driver, self.settings.prediction.columns
        if not (driver and models):
            return {}
        if driver not in models:
            raise unknown_driver(driver, list(models))
        return {"drawn_on": self.verdicts()[models.index(driver)]["verdict"]}

    def labels(self, if_unnamed: str | None = None) -> list[Part]:
        """One part for each label column, with the failure type that it speaks of."""
        settings, parts = self.settings, []
        for name in settings.label.names:
            field = self.schema.find("label", name)
            kind = F.lit(ANY_TYPE if settings.failure_tags else name)
            if not settings.label.columns:
                if (named := self.name("failure_type")) is not None:
                    kind = named
                elif if_unnamed:
                    kind = F.lit(if_unnamed)
            label = outcome_state(field, settings.label.for_column(name), kind)
            part = {"failure_type": kind, "label": label, "raw_label": field.as_text()}
            if settings.label.may_hold_codes:
                part["label_grade"] = score_of(field, settings.label)
            if settings.failure_tags:
                tagged = self.schema.find("failure_tags", settings.failure_tags)
                tags = tags_of(tagged, lambda tag: self.spelled("failure_type", tag))
                part["tags"] = F.when(label == POSITIVE, F.to_json(tags))
            parts.append(part)
        return parts

    def weight(self) -> Part:
        if not self.settings.weight_column:
            return {}
        return {"weight": as_double(self.schema.find("weight", self.settings.weight))}

    def latest(self, required: bool = True) -> Part:
        rule = self.settings.on_duplicate
        if not isinstance(rule, Latest):
            return {}
        if not (required or self.schema.has(rule.latest)):
            return {"latest": F.lit(None).cast("double")}
        return {"latest": self._in_time("on_duplicate.latest", rule.latest)}

    def voter(self) -> Part:
        """Who gave the label, and when. An annotation's id at least tells its copies."""
        given, rule = self.settings.annotator, self.settings.on_duplicate
        if given is None and (rule != "majority" or not self.schema.has(ANNOTATION_ID)):
            return {}
        field = self.schema.find("annotator", given.column if given else ANNOTATION_ID)
        part = {"voter": as_name(id_of(field).cast("string"))}
        if given and given.latest:
            part["voted_at"] = self._in_time("annotator.latest", given.latest)
        elif isinstance(rule, Latest):
            part["voted_at"] = self.latest()["latest"]
        elif date := self.optional("date"):
            part["voted_at"] = self._in_time("date", date.name)
        return part

    def _with_one_spelling(self, rows: DataFrame, key: str) -> DataFrame:
        """Respells a stratum by a join, as it may have too many values for `spelled` to search."""
        if not (changes := self.spellings and self.spellings.changes.get(key)):
            return rows
        names = rows.sparkSession.createDataFrame([*changes.items()], "written string, own string")
        rows = F.broadcast(names).join(rows, trimmed(F.col(key)) == F.col("written"), "right")
        return rows.withColumn(key, F.coalesce("own", key)).drop("written", "own")

    def _in_time(self, setting: str, name: str) -> Column:
        field = self.schema.find(setting, name)
        is_text = isinstance(field.type, T.StringType | T.NullType)
        if not is_text and not isinstance(field.type, T.AtomicType):
            raise field.wrong_type("dates, timestamps or numbers")
        return order_in_time(field, self.settings.timezone) if is_text else field.column


def unknown_driver(driver: str, models: list[str]) -> SettingsError:
    return SettingsError(
        f"`flagged_by` is {shown(driver)}, but the judges are {listed(models)}."
        f"{suggestion(driver, models)} Name the one whose flags decided what was labelled."
    )
