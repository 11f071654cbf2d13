"""Drawing items by a hash of their ids, which no partitioning changes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import Window as SparkWindow
from pyspark.sql import functions as F

from spec_metrics.counting.rows.keys import id_keys
from spec_metrics.counting.rows.outcomes import as_name, doubt_of, named, value_of
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.rows.repeats import has_id
from spec_metrics.counting.rows.standard import Rows
from spec_metrics.engine.sail.expressions import least, sortable
from spec_metrics.errors import InputError
from spec_metrics.settings.arguments import MOST_DRAWN, Window
from spec_metrics.settings.job import Settings
from spec_metrics.tables.daily import CLUSTER_KEY, FIRST_LABEL, IS_RERUN, MOST_CELLS, REVIEW
from spec_metrics.tables.items import DRAWN_ON
from spec_metrics.tally.counts import with_reviews
from spec_metrics.tally.scale import AWAITED, MISSING, POSITIVE, SKIPPED, TIED


@dataclass(frozen=True)
class Pool:
    """What can be drawn from standard `rows`: one unit for each label that could be asked for.

    The units of a cluster share their `lot`, and with it their cell and their hashes. `seeds` has,
    by the day as text, those that are not `seed`.
    """

    rows: DataFrame
    settings: Settings
    seed: int
    seeds: Mapping[str, int] = field(default_factory=dict)

    @property
    def cell_keys(self) -> list[str]:
        """The keys of a quota. Under `weighted` every stratum is one, not just `stratified_by`."""
        settings, strata = self.settings, self.settings.breakdown
        own = strata if settings.weight_column else settings.stratified_by
        keys = (key for name, key in strata.key_of.items() if name in own)
        return [*self.settings.unit_keys, *keys, *self._verdict_keys]

    @property
    def _verdict_keys(self) -> list[str]:
        """On a `scale`, no row `is_flagged`, and its class splits the cells instead."""
        return ["is_flagged", *[DRAWN_ON.name] * bool(self.settings.drawn_classes)]

    def cells(self) -> tuple[pd.DataFrame, int]:
        """The cells, and the number of rows that are in none for want of an id."""
        label = F.col("label")
        sums = {
            "n_rows": F.count(F.lit(1)),
            "n_delivered": F.sum("n_delivered"),
            "n_labelled": F.count(label),
            "n_out": F.count(F.when(label.isNull() & F.col("is_out"), 1)),
            "n_failures": F.count(F.when(label == POSITIVE, 1)),
        }
        sums |= {"largest_lot": F.max("lot_size"), "crosses_cells": F.bool_or("crosses_cells")}
        grouped = self._units.groupBy(*self._of_cell(), has_id(self.settings).alias("has_id"))
        cells = grouped.agg(*named(sums))
        cell = F.to_json(F.struct(*self.cell_keys)).alias("cell")
        found: pd.DataFrame = cells.select(cell, "*").limit(MOST_CELLS + 1).toPandas()
        if len(found) > MOST_CELLS:
            raise InputError(
                f"The draw has more than {MOST_CELLS:,} quotas (judge x failure type x strata x "
                "verdict), which is the limit. Name fewer `strata`, or group their values."
            )
        with_id = found["has_id"].to_numpy(dtype=bool)
        n_without = int(found["n_delivered"][~with_id].sum())
        return found[with_id].sort_values("cell", ignore_index=True), n_without

    def drawn(self, cells: pd.DataFrame) -> pd.DataFrame:
        """Each cell's `n_drawn` free units with the lowest hashes, shuffled.

        Among them are those that have a lower hash than the last, but are not `is_free`.

        No cluster is cut: a cell stops short of its quota, or gets one cluster that is larger.
        """
        ids, unit_keys = id_keys(self.settings.id), self.settings.unit_keys
        strata = self.settings.breakdown.stratum_keys
        quota, lot = cells["n_drawn"], cells["largest_lot"]
        # An earlier draw with this seed has taken the very lowest hashes.
        reach = quota + cells["n_labelled"] + cells["n_out"]
        # Spark sends only hashes so low that a cell falls short less than once in 10^12 draws.
        cutoff = (reach + 8 * np.sqrt(reach * lot) + 30 * lot) / cells["n_rows"]
        wanted = pd.DataFrame({"cell": cells["cell"], "cutoff": cutoff * (quota > 0)})
        cutoffs = self.rows.sparkSession.createDataFrame(wanted, "cell string, cutoff double")
        chance = F.shiftrightunsigned(self._hash("draw"), 11) / 2.0**53
        # The first filter is on ids alone, so Spark applies it before it groups the rows.
        units = self._units.filter(has_id(self.settings) & (chance < float(wanted["cutoff"].max())))
        units = units.withColumn("is_free", F.col("label").isNull() & ~F.col("is_out"))
        units = units.join(F.broadcast(cutoffs), "cell").filter(chance < F.col("cutoff"))
        units = units.select(
            *ids, *unit_keys, "day", *strata, *self._verdict_keys, "is_free", "seed", "lot", "cell"
        )
        place = self._hash("place", *unit_keys)
        found: pd.DataFrame = units.withColumns({"chance": chance, "place": place}).toPandas()
        keys = [*ids, "cell"]
        taken = found[~found["is_free"]]
        found = found[found["is_free"]].sort_values(["chance", *keys])
        rank = found.groupby("cell").cumcount().groupby([found["cell"], found["lot"]])
        is_first, last = rank.transform("min") == 0, rank.transform("max")
        within_quota = is_first | (last < found["cell"].map(cells.set_index("cell")["n_drawn"]))
        kept = found[within_quota]
        taken = taken[
            taken["chance"] <= taken["cell"].map(kept.groupby("cell")["chance"].max()).astype(float)
        ]
        kept = pd.concat([kept, taken] if len(taken) else [kept]).drop(columns="lot")
        return kept.sort_values(["place", *keys], ignore_index=True)

    def shown(
        self, source: Reader, window: Window, drawn: pd.DataFrame, names: tuple[str, ...]
    ) -> pd.DataFrame:
        """The source's columns `names` for each drawn unit, in a scan that moves no other text."""
        own = {
            k: as_name(name)
            for k in self.settings.unit_keys
            if (name := source.name(k)) is not None
        }
        own |= {key: column.cast("string") for key, column in source.ids().items()}
        texts = {
            f"shown_{i}": source.schema.find("show", n).for_people() for i, n in enumerate(names)
        }
        rows = source.select(window, [own | texts])
        ids = id_keys(self.settings.id)
        schema = ", ".join(f"{key} string" for key in ids)
        wanted = F.broadcast(rows.sparkSession.createDataFrame(drawn[ids], schema))
        units = rows.join(wanted, ids, "left_semi").groupBy(*own)
        firsts = units.agg(F.min(sortable(*texts)).alias("row"))
        found = firsts.select(*own, *(f"row.{key}" for key in texts)).toPandas()
        shown = drawn[list(own)].merge(found, how="left", on=list(own))[list(texts)]
        return shown.set_axis(list(names), axis=1)

    @cached_property
    def _units(self) -> DataFrame:
        settings, strata = self.settings, self.settings.breakdown.stratum_keys
        ids = id_keys(settings.id)
        rows = self.rows
        if settings.date:
            rows = rows.filter(F.col("day").isNotNull())
        rows = rows.withColumns(
            {key: as_name(F.col(key)) for key in ("model", "failure_type", *strata)}
            | {key: F.col(key).cast("string") for key in ids}
        )
        if IS_RERUN in rows.columns:
            rows = rows.filter(~F.col(IS_RERUN))
        verdict, label = F.col("drawn_on" if settings.drawing_rule else "verdict"), F.col("label")
        drives = F.col("model") == settings.driver if settings.driver else F.lit(True)
        classes = settings.drawn_classes
        flag = F.when(verdict < MISSING, (verdict == POSITIVE) & F.lit(not classes))
        drawn_on = value_of(F.min(F.when(drives, verdict)), classes).alias(DRAWN_ON.name)
        flag = flag if settings.audit_design.favours_a_verdict else F.lit(False)
        is_out = doubt_of(rows).isin(AWAITED, SKIPPED)
        # Sail is far quicker at `bool_or` than at the `max` of booleans.
        units = rows.groupBy(*ids, *self.settings.unit_keys).agg(
            F.bool_or(F.when(drives, flag)).alias("is_flagged"),
            F.bool_or(drives).alias("is_judged"),
            F.max(F.when(label < MISSING, label)).alias("label"),
            F.bool_or(F.coalesce(is_out, F.lit(False))).alias("is_out"),
            least(F.when(has_id(settings), sortable("day", *strata))).alias("first"),
            F.count(F.lit(1)).alias("n_delivered"),
            *([F.min(CLUSTER_KEY).alias(CLUSTER_KEY)] if settings.draws_clusters else []),
            *([drawn_on] if classes else []),
        )
        units = units.filter("is_judged").select("*", *(f"first.{key}" for key in ("day", *strata)))
        seed, day = F.lit(self.seed), F.coalesce(F.col("day").cast("string"), F.lit(str(None)))
        if self.seeds:
            seeds = F.from_json(F.lit(json.dumps(dict(self.seeds))), "map<string,bigint>")
            seed = F.coalesce(F.try_element_at(seeds, day), seed)
        units = self._in_lots(
            units.drop("first", "is_judged").withColumn("seed", seed.cast("long"))
        )
        return units.withColumn("cell", F.to_json(F.struct(*self._of_cell())))

    def _of_cell(self) -> list[Column]:
        return [F.col("of_cell")[key].alias(key) for key in self.cell_keys]

    def _in_lots(self, units: DataFrame) -> DataFrame:
        """A cluster counts as flagged if any of its rows is, and lies in the first of its cells."""
        own = sortable(*self.cell_keys)
        units = units.withColumn("lot", self._key())
        if not self.settings.draws_clusters:
            single = {"of_cell": own, "lot_size": F.lit(1), "crosses_cells": F.lit(False)}
            return units.withColumns(single)
        number = F.col(CLUSTER_KEY).cast("string")
        units = units.withColumn("lot", F.coalesce(number, F.col("lot"))).drop(CLUSTER_KEY)
        lot = SparkWindow.partitionBy("lot", *self.settings.unit_keys)
        return units.withColumns({k: F.max(k).over(lot) for k in self._verdict_keys}).withColumns(
            {
                "of_cell": F.min(own).over(lot),
                "seed": F.min("seed").over(lot),
                "lot_size": F.count(F.lit(1)).over(lot),
                "crosses_cells": F.min(own).over(lot) != F.max(own).over(lot),
            }
        )

    def _key(self, *more: str) -> Column:
        # As JSON, unlike separate columns, ("a", NULL) and (NULL, "a") hash apart.
        return F.to_json(F.array(*id_keys(self.settings.id), *more))

    def _hash(self, purpose: str, *more: str) -> Column:
        key = F.to_json(F.array("lot", *more)) if self.settings.draws_clusters else self._key(*more)
        seed = F.col("seed").cast("string") if self.seeds else F.lit(str(self.seed))
        return F.xxhash64(F.concat(F.lit(f"{purpose} "), seed), key)


def labelled_items(rows: Rows, keys: list[str], seed: int) -> pd.DataFrame:
    """The rows with votes and an id, with a random `chance` and `place` that `keys` set."""
    settings, label = rows.settings, F.col("label")
    has_votes = (label < MISSING) | (doubt_of(rows.voted) == TIED)
    items = rows.voted.filter(has_id(settings) & has_votes)
    texts = {key: F.col(key).cast("string") for key in id_keys(settings.id)}
    name = F.to_json(F.array(*keys))
    hashes = {use: F.xxhash64(F.lit(f"check {use} {seed}"), name) for use in ("chance", "place")}
    kept = [*settings.breakdown.cell_keys, *texts, "verdict", "label", *hashes, REVIEW, "weight"]
    items = items.withColumns(texts).withColumns(hashes)
    found: pd.DataFrame = (
        items.select(*(n for n in kept if n in items.columns)).limit(MOST_DRAWN + 1).toPandas()
    )
    if not 0 < len(found) <= MOST_DRAWN:
        raise InputError(
            f"`recheck` draws from 1 to {MOST_DRAWN:,} labelled rows, and there are "
            f"{'more' if len(found) else 'none'}. Check `audit`, `start` and `end`."
        )
    found = with_reviews(found.reindex(columns=[*dict.fromkeys([*found, REVIEW])]))
    return found if settings.experts else found.assign(**{FIRST_LABEL: found["label"]})
