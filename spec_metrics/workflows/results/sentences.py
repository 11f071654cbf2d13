"""A comparison's totals in words."""

from collections.abc import Iterator

import pandas as pd

from spec_metrics.formatting import Row, digits, in_points, or_missing, percent, with_limits
from spec_metrics.tables.comparison import COMPARED_RATES
from spec_metrics.tables.differences import DIFFERENCE_STATUSES, cause_in_words

_VERDICTS = {
    "better": "{first} is better than {second}",
    "worse": "{first} is worse than {second}",
    "equivalent": "{first} and {second} are equivalent",
    "trade_off": "it is a trade-off between {first} and {second}",
    "cannot_tell": "these labels cannot tell whether {first} is better than {second}",
}


def of_judges(row: Row) -> str:
    changes = ", ".join(f"{rate} {in_points(row, f'{rate}_difference')}" for rate in COMPARED_RATES)
    status = "" if row["status"] == "ok" else f" Status: {row['status']}."
    return f"{row['failure_type']}: {_verdict(row)}. In points: {changes}.{status}"


def of_arms(row: Row, margin: float | None) -> str:
    def both(rate: str) -> str:
        return f"{percent(row[f'{rate}_first'])} against {percent(row[f'{rate}_second'])}"

    within = f" within {digits(margin)} points" if margin and row["verdict"] == "equivalent" else ""
    gap = in_points(row, "corrected_prevalence_difference")
    figures = "" if gap == "n/a" else f": {both('corrected_prevalence')} failures, {gap} points"
    sentences = [
        f"{_series(row)}: {_verdict(row)}{within}{figures}.",
        f"The judge flags {both('flag_rate')}.",
    ]
    if row["cause"] != "none":
        sentences.append(cause_in_words(row))
    return " ".join([*sentences, *_caveats(row)])


def of_ranking(ranking: pd.DataFrame, totals: pd.DataFrame) -> Iterator[str]:
    is_of_arms = "arm" in ranking
    name, rate = ("arm", "corrected_prevalence") if is_of_arms else ("model", "youden_j")
    scope = ["model", "failure_type"] if is_of_arms else ["failure_type"]
    pairs = {tuple(map(or_missing, key)): own for key, own in totals.groupby(scope, dropna=False)}
    for key, own in ranking.groupby(scope, dropna=False):
        places = (
            f"{row[name]} {with_limits(row, rate)}, {rank_in_words(row)}"
            + ("" if row["status"] == "ok" else f" ({row['status']})")
            for row in own.to_dict("records")
        )
        key = tuple(map(or_missing, key))
        order = "fewest failures first" if is_of_arms else "highest Youden's J first"
        statuses = set(pairs[key]["status"]) if key in pairs else set()
        caveats = (
            _status(s)
            for s in ("judge_differs", "shared_correction", "mix_differs")
            if s in statuses
        )
        yield " ".join([f"{' / '.join(key)}, {order}: {'; '.join(places)}.", *caveats])


def rank_in_words(row: Row) -> str:
    low, high = row["rank_low"], row["rank_high"]
    return f"rank {low}" if low == high else f"rank {low} to {high}"


def _series(row: Row) -> str:
    return f"{or_missing(row['model'])} / {or_missing(row['failure_type'])}"


def _verdict(row: Row) -> str:
    return _VERDICTS[row["verdict"]].format(first=row["first"], second=row["second"])


def _caveats(row: Row) -> Iterator[str]:
    if pd.notna(row["mix_effect"]):
        rest = (row["corrected_prevalence_difference"] - row["mix_effect"]) * 100
        yield (
            f"The arms' mix of {row['mix_by']} differs: with the same mix, the difference would be "
            f"about {rest:+.2g} points."
        )
    if row["status"] not in ("ok", "mix_differs"):
        yield _status(row["status"])


def _status(status: str) -> str:
    return f"Status {status}: {DIFFERENCE_STATUSES[status]}."
