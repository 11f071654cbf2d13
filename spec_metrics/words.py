"""Names from the data, round numbers and statuses, as a reader sees them."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from spec_metrics.designs.design import Method
from spec_metrics.formatting import Row, moved_by, or_missing, percent, plain, with_limits
from spec_metrics.settings.job import Settings
from spec_metrics.settings.outcome import TIE, is_numeric
from spec_metrics.tables.daily import ANY_TYPE
from spec_metrics.tables.differences import DIFFERENCE_STATUSES
from spec_metrics.tables.metrics import METRICS, PREVALENCE_STATUSES, RATES_STATUSES
from spec_metrics.tables.strata import Parts, stratum_parts

# Control characters, marks that reorder their neighbours, and halves of surrogate pairs.
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def name(value: object, longest: int = 80) -> str:
    """One line of bounded length. It is cut in the middle, since names often differ at the end."""
    text = _UNSHOWABLE.sub(lambda found: ascii(found[0])[1:-1], or_missing(value))
    if len(text) <= longest:
        return text
    tail = longest // 3
    return f"{text[: longest - tail - 1]}…{text[-tail:]}"


def stratum_name(row: Row, longest: int = 80) -> str:
    parts = stratum_parts(row)
    return ", ".join(f"{name(column, longest)}: {name(value, longest)}" for column, value in parts)


def column_name(column: str) -> str:
    """A stratum's column in words, without the prefix that keeps it apart from a table's own."""
    own = re.sub("^(stratum_)+", "", column)
    return name(own if METRICS.stratum_names([own]) != [own] else column, 30).replace("_", " ")


def some_of(names: list[str], n_all: int | None = None) -> str:
    """The first three, and how many more there are."""
    n_more = (n_all or len(names)) - len(names[:3])
    *first, last = [*names[:3], *[f"{n_more:,} more"] * (n_more > 0)]
    return f"{', '.join(first)} and {last}" if first else last


def segment(parts: Parts) -> str:
    """A stratum as it stands in a sentence, such as: task name “maths”."""
    return " and ".join(
        f"{column_name(column)} “{isolated(name(value, 40))}”" for column, value in parts
    )


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def isolated(text: str) -> str:
    """Right-to-left text would otherwise carry off the figures that follow it."""
    runs_leftwards = any(unicodedata.bidirectional(c) in ("R", "AL") for c in text)
    return f"\u2068{text}\u2069" if runs_leftwards else text


def type_name(failure_type: object, settings: Settings, longest: int = 80) -> str:
    """A lone type is called after the labels' column, which tells a reader nothing."""
    if settings.failure_tags and failure_type == ANY_TYPE:
        return "any failure"
    is_lone = not (settings.failure_tags or settings.failure_type or settings.label.columns)
    is_unnamed = is_lone and failure_type in settings.label.names
    return (
        "failures" if is_unnamed and not settings.method.is_graded else name(failure_type, longest)
    )


def about(number: float, margin: float, rounding: Callable[[float], int] = round) -> int:
    """An estimated count with two digits, or as many more as its margin can vouch for."""
    unit: int = 10 ** math.floor(math.log10(max(min(number / 10, margin), 1)))
    return rounding(number / unit) * unit


def counts_of(row: Row, n_rows: int) -> tuple[int, int, int]:
    """The failures among so many rows, and their limits rounded outwards."""
    value, low, high = (row[f"corrected_prevalence{end}"] * n_rows for end in ("", "_low", "_high"))
    margin = (high - low) / 2
    most = min(about(high, margin, math.ceil), n_rows)
    return min(about(value, margin), most), about(low, margin, math.floor), most


def figure_parts(row: Row, rate: str, shown_as: str | None) -> list[str]:
    """The value, and its two limits or empty texts. The upper one has the unit."""
    limits = {f"{rate}_{end}": row.get(f"{rate}_{end}", math.nan) for end in ("low", "high")}
    text = with_limits({rate: row[rate], **limits}, rate, shown_as)
    value, low, high = [*re.split(r" \[|, ", text.rstrip("]")), "", ""][:3]
    return [value, low, high + "%" * (bool(high) and value.endswith("%"))]


def in_words(figure: str) -> str:
    """Limits in brackets, as a sentence has them: (1 to 2) for [1, 2]."""
    return re.sub(r"\[([-+<>\d.]+), ([-+<>\d.]+|inf)\]", r"(\1 to \2)", figure)


def rough(rate: float) -> str:
    """A share for a sentence: whole percents, but for those near none or all."""
    return f"{rate:.0%}" if 0.095 <= rate < 0.985 else percent(rate)


def axis_percent(rate: float, _position: object = None) -> str:
    return f"{rate * 100:.6f}".rstrip("0").rstrip(".") + "%"


def prevalence_scale(rows: pd.DataFrame | list[Row]) -> float:
    """Where an axis of prevalence ends. A few very wide intervals may run off it."""
    frame = pd.DataFrame(rows)
    highs = frame["corrected_prevalence_high"][frame["corrected_prevalence"].notna()]
    largest = frame[["flag_rate", "corrected_prevalence"]].astype(float).max().max()
    reach = min(highs.max(), max(2 * largest, highs.median())) if len(highs) else 0
    return scale_end(max(largest * 1.05, reach))


def scale_end(largest: float) -> float:
    """The round rate at which an axis that must reach `largest` ends."""
    if not 0 < largest < 1:
        return 1.0
    unit = 10 ** math.floor(math.log10(largest))
    return next(step * unit for step in (1, 1.5, 2, 3, 4, 5, 6, 8, 10) if step * unit >= largest)


# The tables' columns and statuses, for people who never ran the job.

MEASURES = {
    "flag_rate": "the share of rows flagged",
    "sensitivity": "the share of failures caught",
    "specificity": "the share of good rows passed",
    "false_positive_rate": "the share of good rows flagged",
    "youden_j": "the judge's lead over guessing",
    "precision": "the share of flags that are real",
    "npv": "the share of passed rows that are good",
    "accuracy": "the share of verdicts that are right",
    "corrected_prevalence": "the share of rows that fail",
    "auc": "the area under the ROC curve",
    "f1": "the F1 score",
    "kappa": "Cohen's kappa",
    "mcc": "the Matthews correlation",
    "lr_positive": "the likelihood ratio of a flag",
    "lr_negative": "the likelihood ratio of a pass",
    "corrected_mean": "the corrected mean",
    "verdict_mean": "the judge's own mean",
    "weighted_kappa": "the weighted kappa",
    "n_rows": "the number of rows",
    "n_labelled": "the number of labels",
    "n_no_verdict": "the number of rows without a verdict",
    "n_invalid": "the number of unreadable verdicts",
    "n_tied": "the number of tied votes",
    "n_skipped": "the number of rows that labellers skipped",
    "n_awaited": "the number of labels still awaited",
}

# A few words to stand beside a figure that has the status.
MARKS = {
    "no_labels": "no labels",
    "no_traffic": "no verdicts",
    "no_positives": "no labelled failures",
    "no_negatives": "no labelled good rows",
    "one_class": "only one class",
    "not_estimable": "too few labels",
    "judge_drifted": "judge drifted",
    "design_mismatch": "labels do not fit",
    "inconsistent": "labels do not fit",
    "uninformative_judge": "judge is guessing",
    "provisional": "awaiting labels",
    "weak_judge": "judge may be guessing",
    "clipped": "read the range",
    "partly_audited": "partly labelled",
    "noisy_labels": "labellers err",
    "partly_checked": "partly checked",
    "few_clusters": "labels from few groups",
    "approximate": "approximate",
    "judge_differs": "judge treats them unlike",
    "shared_correction": "assumes a like judge",
    "mix_differs": "mix of segments differs",
}
_MEANINGS = DIFFERENCE_STATUSES | PREVALENCE_STATUSES | RATES_STATUSES
CAVEATS = {status: f"{capital(_MEANINGS[status])}." for status in MARKS}
NO_VERDICT_FATES = {
    "exclude": "left out of the judge's rates",
    "negative": "taken as passed in the judge's rates",
    "positive": "taken as flagged in the judge's rates",
}


def readings(settings: Settings, ending: str = "") -> list[tuple[str, str]]:
    """How the verdicts and the labels are read."""
    sides = {("Verdicts", "Flagged"): settings.prediction, ("Labels", "Failure"): settings.label}
    found = []
    for (classes, positive), outcome in sides.items():
        found += [(classes, outcome.describe_scale())] * bool(outcome.scale)
        found += [(positive + ending, outcome.describe_positive())] * any(outcome.classes.flags)
    return found


# A job's figures in the language of its `scale`: grades, a win rate, or classes.

_ENDS = ("", "_low", "_high")
_WIN = r"wins?|won|better|preferred"


@dataclass(frozen=True)
class Outcomes:
    method: Method

    @cached_property
    def winner(self) -> str | None:
        """If the mean is a win rate, the class that wins, or nothing if that is just `win`."""
        scale = self.method.label_scale
        if (scale.lowest, scale.span) != (0, 1) or not scale.values:
            return None
        if re.fullmatch(_WIN, top := scale.classes[-1], re.IGNORECASE):
            return ""
        has_tie = any(re.fullmatch(TIE, own, re.IGNORECASE) for own in scale.classes)
        return top if has_tie or {*map(str.lower, scale.classes)} == {"a", "b"} else None

    @property
    def noun(self) -> str:
        if self.method.outcome == "corrected_prevalence":
            return "failure rate"
        if self.winner is not None:
            return "win rate"
        return "mean grade" if is_numeric(self.method.label_scale.classes) else "mean value"

    @property
    def kappa(self) -> str:
        return self.method.judged_by[0]

    @property
    def is_alike(self) -> bool:
        return self.method.scale.is_like(self.method.label_scale)

    def shown_as(self, rate: str) -> str:
        """A win rate is a percentage."""
        is_share = self.winner is not None and self.method.scale_of(rate).span == 1
        return "accuracy" if is_share and rate.endswith("_mean") else rate

    def figure(self, row: Row, rate: str) -> str:
        return with_limits(row, rate, self.shown_as(rate))

    def plain(self, value: float, rate: str) -> str:
        return plain(value, self.shown_as(rate))

    def gap(self, row: Row, rate: str) -> str:
        return moved_by(row, f"{rate}_difference", self.shown_as(rate))

    def size(self, difference: float) -> str:
        """Words the size of a difference in the outcome."""
        if self.noun.endswith("rate"):
            return f"{abs(difference) * 100:.2g} points"
        return f"{abs(difference):.2g}"

    def on_a_bar(self, row: Row) -> Row:
        """The outcome and the judge's own, from 0 to 1, under the names that a bar draws."""
        outcome, method = self.method.outcome or "corrected_prevalence", self.method
        scale = method.scale_of(outcome)
        names = {f"corrected_prevalence{end}": outcome + end for end in _ENDS}
        found = {key: (row[own] - scale.lowest) / scale.span for key, own in names.items()}
        own = (row[method.uncorrected] - scale.lowest) / scale.span
        return found | {"flag_rate": own if self.is_alike else None}

    def headline(self, row: Row, classes: pd.DataFrame) -> str:
        """Returns the headline for one row of `metrics`, which has these rows of `classes`."""
        outcome = self.method.outcome
        if outcome == "corrected_mean" and pd.notna(row[outcome]):
            subject = f"The {self.noun} is"
            subject = f"{isolated(name(self.winner, 40))} wins" if self.winner else subject
            has_ties = self.winner is not None and 1 / 2 in self.method.label_scale.values
            ties = " A tie counts as half." * has_ties
            return f"{subject} {self.figure(row, outcome)}{self._bias(row)}.{ties}"
        shares = classes.dropna(subset="corrected_share")
        if shares.empty:
            what = f"The {self.noun}" if outcome else "Each class's share"
            lack = "some verdicts have" if row["n_labelled"] else "there are"
            return f"{what} is unknown: {lack} no labels."
        top = shares.sort_values("corrected_share", kind="stable").to_dict("records")[-1]
        said = f"; the judge says {percent(top['verdict_share'])}" * pd.notna(top["verdict_share"])
        share, own = with_limits(top, "corrected_share"), isolated(name(top["class"], 40))
        return f"The commonest class is {own}, with {share} of rows{said}."

    def agreement(self, row: Row) -> str:
        if not self.is_alike or pd.isna(row["accuracy"]):
            return ""
        kappa = f"{capital(self.kappa.replace('_', ' '))} is {self.figure(row, self.kappa)}."
        return f"It agrees with the label on {self.figure(row, 'accuracy')} of rows. {kappa}"

    def _bias(self, row: Row) -> str:
        if not self.is_alike or pd.isna(own := row["verdict_mean"]):
            return ""
        said = f"; the judge says {self.plain(own, 'verdict_mean')}"
        if row["corrected_mean_low"] <= own <= row["corrected_mean_high"]:
            return f"{said}, which is within that range"
        excess = own - row["corrected_mean"]
        verb = "" if self.winner is not None else "and so grades "
        return f"{said}, {verb}{self.size(excess)} too {'high' if excess > 0 else 'low'}"
