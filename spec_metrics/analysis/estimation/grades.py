"""The figures of a job with a `scale`, and the tables that it has beside `metrics`."""

import numpy as np
import pandas as pd

from spec_metrics.designs.design import Design, Method
from spec_metrics.rates import ALL_RATES, HITS, LENIENCE, OF_TWO_CLASSES, SHARES, of_class
from spec_metrics.stats.bounded import Bands
from spec_metrics.stats.effective_sizes import Weights
from spec_metrics.stats.interval import Floats, Interval, ratio, z_score
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.daily import OF_FLAGS
from spec_metrics.tables.metrics import CLASSES, CONFUSION_TABLE, METRICS, OF_THE_GROUP
from spec_metrics.tables.strata import Level
from spec_metrics.tally.joint import Joint
from spec_metrics.tally.scale import Scale

# A column beside those of `metrics`, from which `confusion` is made.
SHARES_TABLE = "table of shares"
_ENDS = ("", "_low", "_high")
_ENDLESS = 1e18


def graded_rates(joint: Joint, design: Design) -> dict[str, Interval]:
    """Means run from 0 to 1 here. A class's own rates are those of it against the rest."""
    verdicts, labels = joint.tally.scale, joint.tally.label_scale
    rates, is_alike = {}, verdicts.is_like(labels)
    for place, is_class in enumerate(np.eye(len(labels))):
        rates[of_class("corrected_share", place)] = corrected(joint, is_class)
    if labels.values:
        rates["corrected_mean"] = corrected(joint, labels.unit_values)
    if verdicts.values:
        rates["verdict_mean"] = _verdict_mean(joint)
        for place in range(len(labels)):
            rates[of_class(LENIENCE, place)] = _given_to(joint, place, verdicts.unit_values)

    alone = joint.of_verdicts_alone()
    lacks_labels = joint.bands(joint.classes).lacks_labels
    for place, flags in enumerate(np.eye(len(verdicts), dtype=int).tolist()):
        own = alone.against_the_rest(flags, flags if is_alike else labels.flags)
        share = own.limits.direct(own.flag_rate(own.traffic.whole))
        rates[of_class("verdict_share", place)] = share
        if is_alike:
            rates[of_class(HITS, place)] = _given_to(joint, place, np.array(flags, dtype=float))
            found = _against_the_rest(own, design)
            # The rows of a verdict without labels may hold any of the class.
            found |= {n: found[n].unknown_where(lacks_labels) for n in OF_TWO_CLASSES[:2]}
            rates |= {of_class(name, place): found[name] for name in OF_TWO_CLASSES}
    if is_alike:
        rates["accuracy"] = joint.in_bands(np.eye(len(labels) + 1, len(labels)), joint.classes)
        rates |= {name: joint.kappa(own) for name, own in distances(labels).items()}
    return rates


def _against_the_rest(joint: Joint, design: Design) -> dict[str, Interval]:
    """The `OF_TWO_CLASSES`. Where no verdict was favoured, the labels show them as they are."""
    if design.favours_a_verdict or joint.checks:
        rates = design.fit(joint).rates
        return rates | {"specificity": rates["false_positive_rate"].complement()}
    s, f = (
        joint.limits.direct(joint.flagged_labels(x)) for x in (joint.failure, 1 - joint.failure)
    )
    precision = joint.in_labels(joint.failure, joint.flagged)
    return {"sensitivity": s, "specificity": f.complement(), "precision": precision}


def distances(scale: Scale) -> dict[str, Floats]:
    """Returns for each kind of kappa how far each verdict lies from each label."""
    found = {"kappa": 1 - np.eye(len(scale))}
    if scale.values:
        found["weighted_kappa"] = np.subtract.outer(scale.unit_values, scale.unit_values) ** 2
    return found


def corrected(joint: Joint, values: Floats) -> Interval:
    """The mean of the labels' values in all the traffic, with or without labels to speak for it."""
    mean = joint.mean(values)
    if len(values) == 2 and mean.undefined.any():
        mean = mean.unless(mean.undefined, joint.in_bands(values))
    return mean.widened(joint.outside(joint.covered))


def _verdict_mean(joint: Joint) -> Interval:
    """Each row with a verdict is its own label, in one band of an endless traffic."""
    rows = joint.traffic.whole[None, :-1]
    traffic = np.where(rows.any(axis=1), _ENDLESS, 0.0)
    alone = np.zeros_like(rows[:, 0], dtype=bool)
    bands = Bands(traffic, Weights(rows, rows), alone, joint.limits.confidence)
    values = joint.tally.scale.unit_values[None, :, None]
    return bands.mean(values, joint.units.size)


def _given_to(joint: Joint, label: int, of_verdicts: Floats) -> Interval:
    """The mean over one class's labels. Its limits imagine one more, half the scale away."""
    values = of_verdicts[:, None]
    weights, squares = (x[:-1, label] for x in (joint.labels.total, joint.labels.squares))
    total = weights.sum(axis=0)
    mean = ratio((weights * values).sum(axis=0), total)
    variance = (squares * (values - mean) ** 2).sum(axis=0) + ratio(squares.sum(0), 2 * total) ** 2
    variance *= joint.labels.of(np.arange(joint.labels.total.shape[1]) == label).bunching
    margin = z_score(joint.limits.confidence) * ratio(np.sqrt(variance), total)
    return Interval(mean, mean - margin, mean + margin)


def on_their_scales(figures: dict[str, np.ndarray], method: Method) -> dict[str, np.ndarray]:
    """The columns of `metrics` with each mean in its own units, and NaN for what the job lacks."""
    unknown, rates = np.full(len(figures["n_rows"]), np.nan), method.rates
    lacking = [name + end for name in ALL_RATES.keys() - rates.keys() for end in _ENDS]
    lacking += [name for name in OF_FLAGS if name in figures and not method.is_binary]
    lacking += ["flag_design_effect"] * ("flag_rate" not in rates)
    lacking += ["corrected_prevalence_unclipped"] * ("corrected_prevalence" not in rates)
    figures = figures | dict.fromkeys(lacking, unknown)
    for name in ("corrected_mean", "verdict_mean"):
        scale = method.scale_of(name)
        figures |= {name + e: scale.lowest + scale.span * figures[name + e] for e in _ENDS}
    return figures


def tables_of_shares(joint: Joint, level: Level) -> np.ndarray:
    """Returns for each total the three tables, by verdict and label, that `confusion` holds."""
    found = np.full(len(joint.groups.members), None, dtype=object)
    if not level:
        rows, weights = joint.traffic.whole[:, None], joint.labels.total
        within = np.where(rows > 0, ratio(weights, weights.sum(axis=1, keepdims=True)), 0)
        n_labels = joint.tally.table(joint.tally.all_labels, joint.groups)
        tables = np.broadcast_arrays(within * ratio(rows, rows.sum(axis=0)), n_labels, rows)
        for group, own in enumerate(np.moveaxis(np.array(tables), -1, 0)):
            found[group] = own
    return found


def apart(rows: pd.DataFrame, method: Method) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """`metrics`, `classes` and `confusion`, from rows that have the figures of all three."""
    names = [column.name for column in METRICS.columns(method.strata)]
    metrics = rows if len(names) == len(rows.columns) else rows[names]
    if not method.is_graded:
        tables = (CLASSES, CONFUSION_TABLE)
        classes, confusion = ([c.name for c in own.columns(method.strata)] for own in tables)
        return metrics, pd.DataFrame(columns=classes), pd.DataFrame(columns=confusion)
    return metrics, _classes(rows, method), confusion_of(rows, method)


def confusion_of(rows: pd.DataFrame, method: Method) -> pd.DataFrame:
    """Rows without a verdict are there only if the total has some."""
    totals, labels = rows[rows["stratum_by"] == TOTAL], method.label_scale.classes
    verdicts = np.array([*method.scale.classes, None], dtype=object).repeat(len(labels))
    tables = np.reshape([*totals[SHARES_TABLE]], (-1, 3, len(verdicts)))
    share, n_labels, n_verdicts = tables.swapaxes(0, 1).reshape(3, -1)
    keys = [*(key.name for key in CONFUSION_TABLE.keys), "run_id"]
    frame = totals[keys].loc[totals.index.repeat(len(verdicts))]
    frame = frame.assign(
        verdict=np.resize(verdicts, len(frame)),
        label=np.resize(np.array(labels, dtype=object), len(frame)),
        position=np.arange(len(frame)) % len(verdicts) + 1,
        share=share,
        n_labels=n_labels,
        n_verdicts=np.rint(n_verdicts).astype("int64"),
    )
    frame = frame[frame["verdict"].notna() | (frame["n_verdicts"] > 0)]
    return frame[[column.name for column in CONFUSION_TABLE.columns()]].reset_index(drop=True)


def _classes(rows: pd.DataFrame, method: Method) -> pd.DataFrame:
    """Where the scales differ, a class that only the verdicts have comes after the labels'."""
    labels, verdicts = method.label_scale.classes, method.scale.classes
    verdicts = labels if method.scale.is_like(method.label_scale) else verdicts
    names = [*dict.fromkeys([*labels, *verdicts])]
    strata = (own.stratum_names(method.strata) for own in (METRICS, CLASSES))
    kept = {column.name: column.name for column in (*METRICS.keys, *OF_THE_GROUP)}
    kept |= dict(zip(*strata, strict=True))
    columns = {own: rows[name].to_numpy().repeat(len(names)) for name, own in kept.items()}
    for rate in (*(share.name for share in SHARES), *OF_TWO_CLASSES):
        among = verdicts if rate == "verdict_share" else labels
        own = [of_class(rate, among.index(name) if name in among else -1) for name in names]
        for end in _ENDS:
            columns[rate + end] = rows.reindex(columns=[n + end for n in own]).to_numpy().ravel()
    places = np.arange(len(rows) * len(names)) % len(names)
    columns |= {"class": np.array(names, dtype=object)[places], "position": places + 1}
    if labels == verdicts:
        status = columns["rates_status"]
        for rate, lack in (("sensitivity", "no_positives"), ("specificity", "no_negatives")):
            status[np.isnan(columns[rate]) & np.isin(status, ("ok", "one_class"))] = lack
    return pd.DataFrame({c.name: columns[c.name] for c in CLASSES.columns(method.strata)})
