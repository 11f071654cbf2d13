"""Which labelled rows the experts should check, and how many it takes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spec_metrics.analysis.audits.queue import whole_quotas
from spec_metrics.errors import InputError, SettingsError, counted
from spec_metrics.formatting import Row
from spec_metrics.settings.arguments import PlanGoal
from spec_metrics.stats.binomial import Proportion, binomial_interval
from spec_metrics.stats.bounded import Bands
from spec_metrics.stats.corrections import post_stratified
from spec_metrics.stats.effective_sizes import Weights
from spec_metrics.stats.interval import Floats, Interval, ratio
from spec_metrics.stats.sample_size import least_labels
from spec_metrics.tables.columns import TOTAL
from spec_metrics.tables.daily import FIRST_LABEL, IS_CHECKED, IS_SPLIT
from spec_metrics.tally.scale import MISSING

# Two checks are the fewest that show a cell's spread.
_LEAST = 2
# How many of a cell's rows experts are guessed to call failures: by verdict, then by first label.
_GUESSED = np.array([[0.002, 0.4], [0.1, 0.95]])


def drawn_for_experts(
    labels: pd.DataFrame, traffic: pd.Series, keys: list[str], series: list[str], budget: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows, shuffled, and their cells. A cell's part goes by the root of the rows behind it.

    `labels` has a row for each labelled item and model, with a random `chance` and `place`. `keys`
    name an item, and each of its `series` has cells of its own. `traffic` is beside each label: the
    rows with its model and verdict.
    """
    by_verdict = labels.groupby(["model", "failure_type", "verdict"], dropna=False)["chance"]
    labels = labels.assign(
        stands_for=traffic / by_verdict.transform("size"),
        is_disputed=labels[IS_SPLIT] | labels["differs"],
        is_shared=labels.duplicated(keys, keep=False),
    )
    items = labels.groupby(keys, dropna=False)
    labels = labels.assign(**items[["is_disputed", IS_CHECKED]].transform("max"))
    # An item's label serves several judges, or types, only if none of them has a say of its own.
    if labels["is_shared"].any():
        labels = labels.assign(verdict=MISSING, **{IS_SPLIT: labels["is_disputed"]})
        if items["failure_type"].nunique().max() > 1:
            labels[FIRST_LABEL] = items[FIRST_LABEL].transform("max")
    rows = labels.sort_values(["chance", "model", "failure_type"]).drop_duplicates(keys)
    cells = rows.groupby([*series, "verdict", FIRST_LABEL, IS_SPLIT], dropna=False)
    sizes = cells.agg(n_labelled=("chance", "size"), n_checked=(IS_CHECKED, "sum"))
    n, n_checked = (sizes[name].to_numpy(float) for name in sizes)
    least = np.maximum(np.minimum(_LEAST, n), n_checked)
    if not (n > n_checked).any():
        raise InputError("`recheck` is set, but no labelled row is left that no expert has seen.")
    if (needed := (least - n_checked).sum()) > budget:
        raise SettingsError(
            f"`budget` is {budget:,}, but checking each of {counted(len(n), 'cell')} of verdict "
            f"and first label takes {needed:,.0f} rows. Raise it."
        )
    importance = np.sqrt(cells["stands_for"].sum().clip(lower=1).to_numpy())
    n_drawn = whole_quotas(importance, least, n, budget + int(n_checked.sum())) - n_checked
    free = rows.assign(cell=cells.ngroup())[~rows[IS_CHECKED]]
    drawn = free[free.groupby("cell").cumcount() < n_drawn[free["cell"]]]
    shuffled = drawn.sort_values(["place", *keys], ignore_index=True)
    return shuffled, sizes.assign(n_drawn=n_drawn.astype("int64")).reset_index()


@dataclass(frozen=True)
class RecheckForecast:
    """What experts' checks would do to one total of `metrics`, under usual errors of labellers."""

    total: Row
    confidence: float

    @property
    def n_labels(self) -> Floats:
        return np.array(
            [[self.total[cell] for cell in own] for own in (("tn", "fn"), ("fp", "tp"))], float
        )

    def half_width(self, n_checks: int) -> float:
        labels, q, n_rows = (
            self.n_labels,
            self.total["flag_rate"],
            np.array([self.total["n_rows"]], float),
        )
        behind = np.nan_to_num(ratio(labels, labels.sum(axis=1, keepdims=True))) * [[1 - q], [q]]
        least = np.minimum(_LEAST, labels).ravel()
        quotas = whole_quotas(
            np.sqrt(behind.ravel()) + 1e-9, least, labels.ravel(), max(n_checks, int(least.sum()))
        )
        counts = quotas.reshape(2, 2, 1) * np.dstack([1 - _GUESSED, _GUESSED])
        counts = counts.transpose(1, 2, 0)
        bands = Bands(labels.T, Weights(counts, counts), np.zeros((2, 2), bool), self.confidence)
        rates = bands.mean(np.array([[[0.0], [1.0]]]))
        b, a = (Interval(rates.value[own], rates.low[own], rates.high[own]) for own in ([0], [1]))
        flags = binomial_interval(Proportion(q * n_rows, n_rows), "midp", self.confidence)
        prevalence = post_stratified(flags, a, b)
        return float(prevalence.high[0] - prevalence.low[0]) / 2

    def needed_for(self, half_width: float) -> int | None:
        """Returns the checks that this margin takes, or None if all the labels are too few."""
        return least_labels(lambda n: self.half_width(n) <= half_width, self.n_labels.sum())

    def plan(self, goal: PlanGoal) -> dict[str, object]:
        if not (self.n_labels.sum(axis=1).all() and pd.notna(self.total["flag_rate"])):
            return {"status": "no_rates"}
        most = int(self.n_labels.sum())
        n = self.needed_for(goal.half_width) if goal.half_width else min(goal.budget or 0, most)
        if n is None:
            return {"status": "unreachable"}
        return {"n_labels": n, "prevalence_half_width": self.half_width(n), "status": "ok"}


def checks_advised(total: Row) -> dict[str, float]:
    """Enough to halve the margin that the labellers' errors leave, as far as that is in reach."""
    forecast = RecheckForecast(total, total["confidence"])
    now = total["corrected_prevalence_high"] - total["corrected_prevalence_low"]
    if forecast.plan(PlanGoal(budget=2))["status"] != "ok":
        return {"n_checks": min(100, total["n_labelled"]), "half_width_checked": np.nan}
    most = int(forecast.n_labels.sum())
    n = forecast.needed_for(max(now / 4, 1.5 * forecast.half_width(most))) or most
    n = min(max(-(-n // 10) * 10, 50), most)
    return {"n_checks": n, "half_width_checked": forecast.half_width(n)}


def is_noisy(metrics: pd.DataFrame) -> pd.Series:
    return (metrics[["prevalence_status", "rates_status"]] == "noisy_labels").any(axis=1)


def noise_cautions(metrics: pd.DataFrame) -> list[str]:
    totals = metrics[metrics["stratum_by"] == TOTAL]
    if (noisy := totals[is_noisy(totals)]).empty:
        return []
    advised = checks_advised(noisy.nlargest(1, "n_labelled").to_dict("records")[0])
    return [
        "noisy_labels: the labellers disagree so often that their errors could move the figures, "
        "and more such labels will not help. Have experts check some of the labelled rows: "
        f"`spec-metrics sample --recheck --budget {advised['n_checks']}` draws them."
    ]
