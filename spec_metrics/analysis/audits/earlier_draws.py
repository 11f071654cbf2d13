"""What the queue says of the rows that were drawn: how far labelling has got, and their weights.

A draw takes the rows with the lowest hashes in each cell. So a row's chance is the highest that
any draw gave its cell, and each draw notes the earlier rows whose chance it has raised.
"""

import json

import numpy as np
import pandas as pd

from spec_metrics.designs.sampled import Sampled
from spec_metrics.formatting import name_key
from spec_metrics.settings.job import Settings
from spec_metrics.stats.grouping import Grouping, positions_in
from spec_metrics.stats.interval import Floats, Mask, ratio
from spec_metrics.tables.daily import HEAVIEST, IS_RERUN, QUEUE_WEIGHT, SUMS
from spec_metrics.tables.items import DRAWN_ON, RAISED, SEEN
from spec_metrics.tally.scale import AWAITED, INVALID, MISSING, SKIPPED
from spec_metrics.tally.tally import Tally

_PLACE = ["draw_id", "position"]
# The verdict of a row that was drawn on none.
AT_RANDOM = INVALID


def with_progress(
    queue: pd.DataFrame, is_answered: Mask, keys: list[str], settings: Settings
) -> pd.DataFrame:
    """Adds whether each row `is_reached`, and its draw `has_begun` on its day.

    A draw is shuffled, so stopping early leaves a random part of it. Empty rows before its last
    answer may have been skipped, unless labellers mark the rows that they skip.
    """
    # A row that went out twice does not show how far either sheet has got.
    answered = queue["position"].where(is_answered & ~queue.duplicated(keys, keep=False))
    is_passed = queue["position"] < answered.groupby(queue["draw_id"]).transform("max")
    queue = queue.assign(is_reached=is_answered | (is_passed & (settings.label.skipped is None)))
    has_begun = queue.groupby(["draw_id", "day"], dropna=False)["is_reached"].transform("any")
    return queue.assign(
        has_begun=has_begun, doubt=np.where(queue["is_reached"] & ~is_answered, SKIPPED, AWAITED)
    )


def each_once(queue: pd.DataFrame, keys: list[str], classes: tuple[str, ...] = ()) -> pd.DataFrame:
    """The items of a queue `with_progress`, with their `queue_weight` and `drawn_as`.

    A row that is awaited has a weight only if a later draw needs it and its own has not begun.
    """
    noted = queue[RAISED][queue["has_begun"]].dropna()
    rows = [row for text in noted for row in json.loads(text)]
    raised = pd.DataFrame(rows, columns=[*_PLACE, "raised"]).astype({"raised": float})
    queue = queue.join(raised.groupby(_PLACE)["raised"].min(), on=_PLACE)

    # A flag or a class that today's scale lacks is none of its verdicts, so they have changed.
    places = {name: place for place, name in enumerate(classes)}
    given = queue[["is_flagged", DRAWN_ON.name]]
    is_by_flag = given.notna().any(axis=1).groupby(queue["draw_id"]).transform("any")
    verdict = given[DRAWN_ON.name].map(places) if classes else given["is_flagged"]
    verdict = verdict.astype(float).fillna(MISSING).where(is_by_flag, AT_RANDOM)
    queue = queue.assign(drawn_as=verdict.astype("int64"))
    items = queue.sort_values(["doubt", "weight", *_PLACE]).drop_duplicates(keys)

    reached = items.groupby(["draw_id", "day"], dropna=False)["is_reached"].transform("mean")
    weight = (np.fmin(items["weight"], items["raised"]) / reached).where(items["is_reached"])
    return items.assign(**{QUEUE_WEIGHT: weight.where(items["has_begun"], items["raised"])})


def with_raised_weights(drawn: pd.DataFrame, passed: pd.DataFrame) -> pd.DataFrame:
    """A new draw's queue, which notes the `weight` that it gives to these rows of earlier ones."""
    notes = {
        day: json.dumps(own[[*_PLACE, "weight"]].to_numpy(object).tolist())
        for day, own in passed.groupby(passed["day"].astype(str))
    }
    days = drawn["day"].astype(str)
    return drawn.assign(**{RAISED: days.map(notes.get).where(~days.duplicated(), None)})


# What has become of a day's traffic since `sample` drew from it: other verdicts, or more rows.

_OF_DRAW = ("day", "draw_id", "has_begun")
# Rows count as new when they exceed the earlier ones that remain by so many standard errors.
_TELLING = 3


def with_traffic_seen(
    drawn: pd.DataFrame, tally: Tally, is_drawn_from: Mask, settings: Settings
) -> pd.DataFrame:
    """A new draw's queue, which notes each day's cells. Those outside its stratum get no count."""
    columns = _columns(settings)
    cells = tally.grouped_by("day", "failure_type", *columns.values())
    own = tally.where(cells.members)
    counts = np.where(cells.any(is_drawn_from), tally.rows_in(cells), np.nan)
    seen = pd.DataFrame({name: own[key] for name, key in columns.items()}, index=range(len(own)))
    seen = seen.assign(**dict(zip(_count_names(settings), counts, strict=True)))
    # Failure types that share a verdict each have a copy of the traffic.
    days = pd.Series(own["day"]).astype(str)
    seen = seen[~seen.assign(**{"its day": days}).duplicated(["its day", *columns])]
    notes = {day: rows.to_json(orient="split", index=False) for day, rows in seen.groupby(days)}
    days = drawn["day"].astype(str)
    return drawn.assign(**{SEEN: days.map(notes.get).where(~days.duplicated(), None)})


def with_changes_since(
    entries: pd.DataFrame, queue: pd.DataFrame, settings: Settings
) -> pd.DataFrame:
    """Adds `heaviest_weight` and `n_late`, given each entry's `drawn_as`.

    `queue` has each item's `queue_weight` on one of its rows.
    """
    method = settings.method
    keys = [*method.strata.cell_keys, "verdict", "label", "drawn_on", "doubt", "n_rows", "n_labels"]
    keys += [IS_RERUN] if IS_RERUN in entries else []
    own = Tally.of(entries[keys], method.strata, method.scale, SUMS)
    tally = method.drawn(own)
    weight = entries[QUEUE_WEIGHT].fillna(0).to_numpy(float)
    drawn_as = entries["drawn_as"].to_numpy()
    has_flipped = (drawn_as != AT_RANDOM) & (method.scale.read(drawn_as) != tally.quota)

    then = _AtDraw(tally, queue, settings)
    version = [method.version] if method.version else []
    series, days = (tally.split(groups, version) for groups in (tally.judges, tally.totals))

    # Two things show that a day's verdicts have changed. A drawn row's verdict `has_flipped`, or
    # the day's counts `has_shifted` from one verdict to another.
    in_series, in_day = (groups.sum_beside(has_flipped) > 0 for groups in (series, days))
    # A judge that the draw did not see has verdicts of its own. Without any note of the day, as in
    # earlier releases' draws, all the labels are the evidence.
    has_note = ~np.isnan(then.items[then.cells.ids])
    has_flipped = np.where(then.is_known, in_day, has_note | in_series)
    has_shifted = days.sum_beside(then.has_shifted) > 0

    # Today's quotas are then no longer those of the draw, and each label keeps its drawn weight.
    # It does so too where rows arrived between two draws.
    draws = tally.across_models(tuple(version)) if method.driver else days
    has_other_quotas = has_flipped | (has_shifted & ~tally.follows)
    has_other_quotas = draws.sum_beside(has_other_quotas & tally.sets_quotas) > 0
    has_other_quotas |= has_flipped & tally.drives & ~tally.sets_quotas
    has_other_quotas &= method.design.has_quota_by_verdict
    has_moved = has_other_quotas | (draws.sum_beside(then.has_grown_between) > 0)
    has_moved &= (draws.sum_beside(weight) > 0) & (not settings.weight_column)

    strata, n_drawn = tally.sampling_strata, tally["n_labels"] * (weight > 0)
    mean = ratio(strata.sum_beside(tally["n_rows"]), strata.sum_beside(n_drawn))
    heaviest = np.fmax(pd.Series(weight).groupby(strata.ids).transform("max"), mean)
    n_late, are_guessed = then.n_late(weight * n_drawn, days, _drawn_weights(queue, tally))
    has_new_verdicts = has_flipped | has_shifted | are_guessed
    late = then.late_rows(n_late, weight * n_drawn, days, has_new_verdicts)
    found = {HEAVIEST: np.where(has_moved, heaviest * has_other_quotas, np.nan), "n_late": late}
    return entries.assign(**found)


class _AtDraw:
    """A tally's cells, beside the rows that the draws of their day saw in them.

    `now` and `counts` have each cell's rows by verdict: today, and at the draw that saw the most.
    `items` has the items of the cell's day at that time. Three masks have a value for each entry:
    its judge `is_known` to a draw, rows `has_shifted` between its cell's verdicts, and its cell
    `has_grown_between` two draws.
    """

    def __init__(self, tally: Sampled, queue: pd.DataFrame, settings: Settings) -> None:
        kinds = _count_names(settings)
        seen, columns = _seen(queue, set(tally.names["day"]), settings)
        self.tally, self.cells = tally, tally.grouped_by("day", "model", "failure_type", *columns)
        self.now = tally.rows_in(self.cells)
        own = tally.where(self.cells.members)
        names = pd.DataFrame({"day": own["day"], **{key: _plain(own[key]) for key in columns}})

        # A row for each cell and each draw of its day. A cell that the draw did not see was empty.
        draws = seen[["day", "draw_id", "has_begun"]].drop_duplicates()
        self.is_shared = queue["model"].nunique() <= 1
        both = names.assign(cell=np.arange(len(names))).merge(draws, on="day")
        series = [
            "day",
            "draw_id",
            *(key for key in ("model", "failure_type", settings.version_key) if key in columns),
        ]
        is_known = positions_in(seen[series].drop_duplicates(), both[series]) >= 0
        place = ["day", "draw_id", *columns]
        seen = seen.groupby(place, dropna=False, as_index=False)[kinds].sum(min_count=1)
        found = positions_in(seen[place], both[place])
        counts = np.vstack([seen[kinds].to_numpy(float), np.zeros(len(kinds))])[found].T
        cell = both["cell"].to_numpy()
        grown = np.where(is_known, self.now[:, cell] - counts, np.nan)
        sizes = pd.Series(np.where(is_known, counts.sum(axis=0), np.nan))

        def anywhere(holds: Mask) -> Mask:
            return np.bincount(cell, holds, len(names))[self.cells.ids] > 0

        self.is_known = anywhere(is_known)
        self.has_shifted = anywhere((grown.max(axis=0) > 0) & (grown.min(axis=0) < 0))
        self.has_grown_between = anywhere((sizes > sizes.groupby(cell).transform("min")).to_numpy())
        last = sizes[both["has_begun"].to_numpy(bool)].dropna().sort_values(kind="stable").index
        self.counts = np.full_like(self.now, np.nan)
        self.counts[:, cell[last]] = counts[:, last]

        # For a judge or a version that no draw has seen: the day's items, as any other had them.
        begun = seen[
            positions_in(draws[draws["has_begun"].astype(bool)][place[:2]], seen[place[:2]]) >= 0
        ]
        judges = [key for key in series if key != settings.version_key]
        totals = begun.groupby(judges, dropna=False)[kinds].sum().sum(axis=1)
        items = totals.groupby(level="day", dropna=False).max()
        self.items = np.append(items, np.nan)[positions_in(items.index.to_frame(), names[["day"]])]

    def n_late(self, stood_for: Floats, days: Grouping, drawn: Floats) -> tuple[Floats, Mask]:
        """Returns each cell's late rows, and the entries for which that number is an estimate.

        Rows that have left the source may hide as many new ones. The weights of the drawn rows
        that remain, of all that were `drawn`, tell how many have left.
        """
        members, in_day = self.cells.members, days.of(self.cells).sum_beside
        now, then, is_known = self.now.sum(axis=0), self.counts.sum(axis=0), self.is_known[members]
        counted = np.fmax(now - then, 0)
        # Versions that a draw has seen share its rows. One that came later may have any of them.
        is_first = ~self.tally.marked(IS_RERUN) & self.is_known
        of_judge = self.tally.totals.sum_beside(stood_for * is_first)
        there = np.where(self.is_known, of_judge, days.sum_beside(stood_for))[members]
        total, squares = drawn[:, members]
        share = np.clip(ratio(there, total), 0, 1)
        had_rows = ~is_known | ~np.isnan(then)
        size = np.where(is_known, in_day(np.nan_to_num(then)), self.items)
        # A judge that had only some of the day's items never had all the rows that were drawn.
        of_all = self.tally.totals.of(self.cells).sum_beside(np.nan_to_num(then)) >= self.items
        share = np.where(is_known & ~of_all & self.is_shared, 1, share)
        extra = in_day(now * had_rows) - share * size
        error = size * ratio(np.sqrt(squares * share * (1 - share)), total)
        is_guessed = (extra > in_day(counted) + _TELLING * error + 1) & (share > 0)
        guessed = np.nan_to_num(now * had_rows * ratio(extra, in_day(now * had_rows)))
        return np.where(is_guessed, guessed, counted), is_guessed[self.cells.ids]

    def late_rows(
        self, n_late: Floats, stood_for: Floats, series: Grouping, has_new_verdicts: Mask
    ) -> Floats:
        """Returns each entry's part of its cell's `n_late` rows.

        Where the verdicts have changed too, the labels show those of the earlier rows, and the
        late rows have the rest.
        """
        tally, cells = self.tally, self.cells
        days, now, then = series.of(cells), self.now, self.counts
        early = series.table(stood_for, tally.verdict, len(now))[:, days.ids]
        early = np.nan_to_num(ratio(early, early.sum(axis=0)))
        early *= days.sum_beside(now.sum(axis=0) - n_late)
        kinds = np.maximum([days.sum_beside(own) for own in now] - early, 0)
        guessed = np.nan_to_num(n_late * ratio(kinds, kinds.sum(axis=0)))
        late = np.where(has_new_verdicts[cells.members], guessed, np.fmax(now - then, 0))
        unlabelled = now - cells.table(tally.all_labels, tally.verdict, len(now))
        share = np.nan_to_num(ratio(np.clip(late, 0, np.maximum(unlabelled, 0)), now))
        return tally["n_rows"] * share[tally.verdict, cells.ids]


def _drawn_weights(queue: pd.DataFrame, tally: Sampled) -> Floats:
    """Returns for each entry the sums of its day's drawn weights, and of their squares."""
    keys = [key for key in ("model", "failure_type") if queue[key].nunique() > 1]
    own = tally.where(tally.totals.members)
    theirs = pd.DataFrame({"day": own["day"], **{key: _plain(own[key]) for key in keys}})
    weight = queue[QUEUE_WEIGHT].where(queue["is_reached"], 0).astype(float)
    by = [
        queue["day"],
        *(pd.Series(_plain(queue[key].to_numpy()), queue.index, name=key) for key in keys),
    ]
    sums = pd.DataFrame({"total": weight, "squares": weight**2}).groupby(by, dropna=False).sum()
    places = positions_in(sums.index.to_frame(index=False), theirs)
    return np.vstack([sums.to_numpy(), [np.nan, np.nan]])[places][tally.totals.ids].T


def _seen(
    queue: pd.DataFrame, days: set[object], settings: Settings
) -> tuple[pd.DataFrame, list[str]]:
    """The cells that the draws of these days noted, and the keys that all of them have."""
    noting = queue[queue[SEEN].notna() & queue["day"].map(lambda day: day in days).astype(bool)]
    frames = [
        pd.DataFrame(**json.loads(row[SEEN])).assign(**{f"its {k}": row[k] for k in _OF_DRAW})
        for row in noting.to_dict("records")
    ]
    kinds = _count_names(settings)
    frames = [own for own in frames if set(kinds) <= set(own)]  # Others are on another scale.
    names = {n: key for n, key in _columns(settings).items() if all(n in own for own in frames)}
    found = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
    found = found.reindex(columns=[*names, *kinds, *(f"its {key}" for key in _OF_DRAW)])
    seen = {key: _plain(found[name].to_numpy()) for name, key in names.items()}
    seen |= {key: found[f"its {key}"].to_numpy(object) for key in _OF_DRAW}
    return pd.DataFrame(seen).join(found[kinds].astype(float)), list(names.values())


def _count_names(settings: Settings) -> list[str]:
    """Returns the names of a note's counts, one for each verdict in the order of the scale."""
    classes = [f"of {name}" for name in settings.prediction.scale or ()] or ["passed", "flagged"]
    return [f"n {name}" for name in (*classes, "none")]


def _columns(settings: Settings) -> dict[str, str]:
    """Maps each column of the source that splits the traffic to its key in the cells."""
    model = settings.model_column or ("its model" if settings.prediction.columns else None)
    series = {model: "model", settings.failure_type: "failure_type"}
    return {name: key for name, key in (series | settings.breakdown.key_of).items() if name}


def _plain(names: np.ndarray) -> np.ndarray:
    codes, distinct = pd.factorize(names)
    return np.array([*map(name_key, distinct), ""], dtype=object)[codes]
