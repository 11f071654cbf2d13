"""A new draw: its budget spread over the quotas, which `Sample` calls `cells`, and its frames."""

import hashlib

import numpy as np
import pandas as pd

from spec_metrics.errors import InputError, SettingsError, counted, listed, shown, suggestion
from spec_metrics.formatting import folded, name_key
from spec_metrics.settings.arguments import DrawGoal, refuse_beyond_span
from spec_metrics.settings.job import Settings
from spec_metrics.settings.voters import Latest
from spec_metrics.stats.grouping import Grouping, codes_of
from spec_metrics.stats.interval import Floats, ratio
from spec_metrics.stats.sample_size import UNINFORMED_FLAGGED_SHARE, flagged_share
from spec_metrics.tables.items import AUDIT_QUEUE, CELLS, DRAWN_ON, item_names, with_ids

# With fewer earlier labels on either verdict, their failure rates say too little to plan by.
_ENOUGH_EARLIER_LABELS = 20
_BISECTIONS = 100
# Nothing foretells a row without a verdict, so it gets this many times the others' mean chance.
_WITHOUT_VERDICT = 2


def allocate(cells: pd.DataFrame, draw: DrawGoal, by_cluster: bool = False) -> np.ndarray:
    """How many rows to draw in each cell. Each judge and failure type gets an equal part.

    Cells have `is_flagged`, `n_rows`, `n_available`, and the earlier `n_labelled` and `n_failures`.
    """
    assert draw.budget
    available = cells["n_available"].to_numpy(dtype=float)
    least = np.minimum(draw.min_per_cell, available)
    if least.sum() > draw.budget:
        raise SettingsError(
            f"`budget` is {draw.budget:,}, but giving each of {counted(len(cells), 'cell')} up to "
            f"{counted(draw.min_per_cell, 'label')} takes {least.sum():,.0f}. Raise `budget`, "
            "lower `min_per_cell`, or split by fewer strata."
        )
    return whole_quotas(importance_of(cells, draw, by_cluster), least, available, draw.budget)


def importance_of(cells: pd.DataFrame, draw: DrawGoal, by_cluster: bool) -> Floats:
    """Within a verdict, in proportion to traffic, which keeps the weights of its strata equal."""
    series = Grouping.by_columns(cells, "model", "failure_type")
    is_flagged, is_passed = (cells["is_flagged"].eq(flag).to_numpy() for flag in (True, False))

    def by_verdict(column: str) -> tuple[Floats, Floats]:
        values = cells[column].to_numpy(dtype=float)
        return series.sum_beside(values * is_flagged), series.sum_beside(values * is_passed)

    (flagged, passed), labels = by_verdict("n_rows"), by_verdict("n_labelled")
    q = np.nan_to_num(ratio(flagged, flagged + passed))
    if draw.flagged_share is None and by_cluster:
        # Most clusters may have a flag, so the others get half of their due and no fixed share.
        share = (1 + q) / 2
    elif draw.flagged_share is None:
        a, b = (ratio(*pair) for pair in zip(by_verdict("n_failures"), labels, strict=True))
        each = (draw.budget or 0) / len(series.members)
        informed = flagged_share(q, a, b, np.full(len(q), each))
        uninformed = np.maximum(q, UNINFORMED_FLAGGED_SHARE)
        share = np.where(np.minimum(*labels) >= _ENOUGH_EARLIER_LABELS, informed, uninformed)
    else:
        share = np.full(len(q), draw.flagged_share)
    share = np.where((q == 0) | (q == 1), q, share)
    per_row = np.where(is_flagged, ratio(share, flagged), ratio(1 - share, passed))
    if DRAWN_ON.name in cells:
        # By the root of a verdict's traffic, which serves both the mean and the rare classes.
        rows = cells["n_rows"].to_numpy(float) * is_passed
        per_row = np.nan_to_num(
            ratio(1, series.split(codes_of(cells[DRAWN_ON.name])).sum_beside(rows) ** 0.5)
        )
        per_row = ratio(per_row, series.sum_beside(per_row * rows))
    per_row = np.where(
        is_flagged | is_passed, per_row, _WITHOUT_VERDICT / np.maximum(flagged + passed, 1)
    )
    importance = per_row * cells["n_rows"].to_numpy(dtype=float)
    return importance / series.sum_beside(importance)


def whole_quotas(importance: Floats, least: Floats, most: Floats, budget: int) -> np.ndarray:
    """Splits the budget in proportion to importance. What a full quota leaves goes to others."""
    if most.sum() <= budget:
        return most.astype("int64")
    low, high = 0.0, float((most / importance).max())
    for _ in range(_BISECTIONS):
        scale = (low + high) / 2
        fits = np.clip(scale * importance, least, most).sum() <= budget
        low, high = (scale, high) if fits else (low, scale)
    exact = np.clip(low * importance, least, most)
    quotas = np.floor(exact).astype("int64")
    remainders = np.where(quotas < most, np.round(exact - quotas, 9), -1)
    quotas[np.argsort(-remainders, kind="stable")[: budget - quotas.sum()]] += 1
    return quotas


# A draw as its frames: the queue, its cells, and the sheet for the labellers.


def refuse_unfit(settings: Settings, draw: DrawGoal) -> None:
    if not settings.id:
        raise SettingsError(
            "`id` is missing, and labels could not be joined back without it. "
            "Set it to the columns that name an item."
        )
    if not settings.audit_design.samples_traffic:
        raise SettingsError(
            f"`design` is {settings.design!r}, but a row's true class is unknown until it is "
            "labelled. Set `design: by_flag`, which also finds many failures."
        )
    refuse_beyond_span("half_width", draw.half_width, settings.label.classes.span / 2)
    if draw.flagged_share and settings.drawn_classes:
        raise SettingsError(
            f"`flagged_share` is {draw.flagged_share:g}, but on a `scale` each verdict's quota "
            "goes by its traffic. Remove it."
        )
    if draw.stratum and settings.weight_column:
        raise SettingsError(
            f"`stratum` names {listed(draw.stratum)}, but under `design: weighted` each draw must "
            "cover all the traffic. Leave it out, or set `design: by_flag` and `stratified_by`."
        )
    with_quotas = set(map(folded, settings.stratified_by))
    if others := [name for name in draw.stratum if folded(name) not in with_quotas]:
        raise SettingsError(
            f"`stratum` names {listed(others)}, which is not in `stratified_by`, so its further "
            "labels would tilt the totals. Add it there, in the job that reads the labels too."
        )
    if draw.flagged_share and not settings.audit_design.favours_a_verdict:
        raise SettingsError(
            f"`flagged_share` is {draw.flagged_share:g}, but `design` is {settings.design!r}, "
            "which ignores flags. Set `design: by_flag`, or remove it."
        )
    if settings.method.lacks_driver and settings.prediction.columns[1:]:
        raise SettingsError(
            f"`flagged_by` is missing, but {listed(settings.prediction.columns, 6)} share their "
            "labels. Set it to the judge whose flags should decide what is labelled."
        )


def refuse_telling_columns(settings: Settings, show: tuple[str, ...]) -> None:
    hidden = [*settings.prediction.names, *settings.label.names, settings.failure_tags]
    hidden += [settings.model_column, settings.version]
    hidden += [given.column for given in (settings.score, settings.drawing_rule) if given]
    if telling := [name for name in show if folded(name) in {folded(n) for n in hidden if n}]:
        raise SettingsError(
            f"`show` names {listed(telling)}, but labellers must not see a judge, its verdict or "
            "score, or an earlier label. Take it out."
        )


def in_stratum(cells: pd.DataFrame, draw: DrawGoal, settings: Settings) -> pd.Series:
    """Which of any cells have the values that `stratum` asks for."""
    keys = {folded(name): key for name, key in settings.breakdown.key_of.items()}
    is_wanted = pd.Series(True, index=cells.index)
    for name, value in draw.stratum.items():
        values = cells[keys[folded(name)]].fillna("")
        is_wanted &= values.map(name_key) == name_key(value)
        if not is_wanted.any():
            known = sorted(set(values))
            raise InputError(
                f"`stratum` asks for {shown(value)} in {shown(name)}, which no row that could be "
                f"drawn has.{suggestion(value, known)} Its values are {listed(known)}."
            )
    return is_wanted


def with_weights(cells: pd.DataFrame, reached: pd.DataFrame, is_top_up: bool) -> pd.DataFrame:
    """A row's chance of being labelled counts the earlier labels of its cell too.

    A top-up has `reached` all of a cell's rows up to some hash. Those beyond it had other cells.
    """

    def n_in_cell(rows: pd.DataFrame) -> pd.Series:
        return cells["cell"].map(rows["cell"].value_counts()).fillna(0).astype("int64")

    n_drawn = n_in_cell(reached[reached["is_free"]])
    n_taken = n_in_cell(reached) if is_top_up else cells["n_labelled"] + cells["n_out"] + n_drawn
    return cells.assign(n_drawn=n_drawn, weight=cells["n_rows"] / n_taken.where(n_drawn > 0))


def with_series(frame: pd.DataFrame, models: list[str], settings: Settings) -> pd.DataFrame:
    """Where labels do not belong to one judge or type, names the only one that there is."""
    models = [settings.driver] if settings.driver else models
    only = {"model": models, "failure_type": settings.default_types}
    return frame.assign(
        **{key: None if names[1:] else names[0] for key, names in only.items() if key not in frame}
    )


def cells_frame(cells: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    strata = settings.breakdown
    if classes := settings.drawn_classes:
        places = cells[DRAWN_ON.name].map({name: place for place, name in enumerate(classes)})
        cells = cells.loc[places.sort_values(kind="stable").index].reset_index(drop=True)
    frame = _with_flag(cells, settings).rename(columns=strata.keys_to(CELLS))
    return frame[[column.name for column in CELLS.columns(strata) if column.name in frame]]


def queue_frame(
    drawn: pd.DataFrame, ids: list[str], seed: int, file: str | None, settings: Settings
) -> pd.DataFrame:
    table, strata = with_ids(AUDIT_QUEUE, settings.id), settings.breakdown
    stored = item_names(AUDIT_QUEUE, settings.id, strata)
    names = dict(zip([*ids, *strata.stratum_keys], stored, strict=True))
    content = drawn[[*ids, "model", "failure_type", "day"]].to_csv(lineterminator="\n")
    frame = _with_flag(drawn, settings).assign(
        position=np.arange(1, len(drawn) + 1, dtype="int64"),
        labelling_file=file,
        draw_id=hashlib.sha256(f"{seed}\n{content}".encode()).hexdigest()[:16],
    )
    names |= {column.name: table.name_of(column.name, strata) for column in table.added}
    frame = frame.drop(columns=["cell", "chance", "place", "is_free"]).rename(columns=names)
    return frame.reindex(columns=[column.name for column in table.columns(strata)])


def sheet_frame(
    keys: pd.DataFrame, context: pd.DataFrame, weight: pd.Series, settings: Settings
) -> pd.DataFrame:
    """What joins a label back, what the labellers read, and the empty columns that they fill."""
    rule = settings.on_duplicate
    empty = [*settings.label.names, settings.failure_tags]
    empty += [rule.latest] if isinstance(rule, Latest) else []
    empty += [settings.annotator.column, settings.annotator.latest] if settings.annotator else []
    own = {name.casefold() for name in (*keys, *empty) if name}
    sheet = keys.join(context[[name for name in context if name.casefold() not in own]])
    sheet = sheet.assign(**{name: None for name in empty if name})
    return sheet.assign(**{settings.weight: weight}) if settings.weight_column else sheet


def draw_cautions(
    cells: pd.DataFrame,
    drawn: pd.DataFrame,
    traffic: pd.DataFrame,
    draw: DrawGoal,
    settings: Settings,
) -> list[str]:
    """`traffic` is the daily cells of the rows that were drawn from."""
    warnings = []
    if draw.budget and len(drawn) > draw.budget:
        warnings.append(
            f"{counted(len(drawn), 'row')} were drawn, on a budget of {draw.budget:,}, as each "
            "quota needs one whole cluster. Intervals need dozens of clusters."
        )
    if draw.budget and cells["n_available"].sum() < draw.budget:
        warnings.append(
            f"Only {counted(len(drawn), 'row')} could be drawn, of a budget of {draw.budget:,}: "
            "no other has an id, and is neither labelled nor drawn already."
        )
    if cells["model"].nunique() > 1:
        warnings.append(
            f"Each of {counted(cells['model'].nunique(), 'judge')} has its own part of the budget. "
            "With `flagged_by`, every label serves them all, and `compare` can use them."
        )
    if settings.weight_column:
        return [
            *warnings,
            f"The labellers' file has {shown(settings.weight)}, which hints at the verdict: hide "
            f"that column{'' if settings.cluster else ', or use `design: by_flag`'}. "
            "Do not mix it with other labels of these rows.",
        ]
    is_top_up = bool(draw.stratum) or cells[["n_labelled", "n_out"]].any(axis=None)
    for name, key in settings.breakdown.key_of.items():
        sizes = traffic["n_rows"].groupby(traffic[key].fillna("")).sum()
        n_drawn = drawn[key].fillna("").value_counts().reindex(sizes.index, fill_value=0)
        thin = sizes.index[n_drawn < np.minimum(sizes, draw.min_per_cell)]
        if name not in settings.stratified_by and len(thin) and not is_top_up:
            warnings.append(
                f"In {shown(name)}, fewer than {draw.min_per_cell} rows were drawn for "
                f"{listed(thin, 5)}. To give each value a quota, add the column to "
                "`stratified_by`, here and in the job that reads the labels."
            )
    return warnings


def _with_flag(frame: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    has_flags = settings.audit_design.favours_a_verdict and not settings.drawn_classes
    return frame if has_flags else frame.assign(is_flagged=None)
