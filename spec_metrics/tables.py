"""The columns of each stored table, declared once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

FORMAT_VERSION = 1
FORMAT_PROPERTY = "spec_metrics.format_version"
TOTAL = "total"


class Column(NamedTuple):
    name: str
    type: str
    comment: str


def stratum_keys(strata: Sequence[str]) -> list[str]:
    """What the strata are called in frames of cells, where users' names could clash."""
    return [f"stratum_{position}" for position in range(len(strata))]


def cell_keys(strata: Sequence[str]) -> list[str]:
    return ["day", "model", "failure_type", *stratum_keys(strata)]


@dataclass(frozen=True)
class Table:
    """Stratum columns stand between `keys` and `values`."""

    name: str
    keys: tuple[Column, ...]
    values: tuple[Column, ...]

    def stratum_names(self, strata: Sequence[str]) -> list[str]:
        taken = {TOTAL, *(column.name for column in self.keys + self.values)}
        names = []
        for stratum in strata:
            name = re.sub(r"[ ,;{}()=\n\t]", "_", stratum)
            while name.lower() in taken:
                name = f"stratum_{name}"
            taken.add(name.lower())
            names.append(name)
        return names

    def columns(self, strata: Sequence[str] = ()) -> list[Column]:
        comment = "Stratum. NULL where the row is not split by it, or the value is missing."
        stratum_columns = [Column(name, "string", comment) for name in self.stratum_names(strata)]
        return [*self.keys, *stratum_columns, *self.values]


def _of_type(type_: str, comments: dict[str, str]) -> tuple[Column, ...]:
    return tuple(Column(name, type_, comment) for name, comment in comments.items())


RATES = {
    "flag_rate": "Share of the rows with a verdict that are flagged",
    "sensitivity": "Share of the failures that are flagged",
    "specificity": "Share of the non-failures that are passed",
    "false_positive_rate": "Share of the non-failures that are flagged",
    "youden_j": "Sensitivity + specificity - 1; 0 for a judge that guesses",
    "precision": "Share of the flagged rows that are failures",
    "npv": "Share of the passed rows that are not failures",
    "accuracy": "Share of the verdicts that are right",
    "corrected_prevalence": "Share of the rows that are failures, corrected for the judge's errors",
    "auc": "Area under the ROC curve",
}

# In order of precedence.
RATES_STATUSES = {
    "no_labels": "no row with a verdict is labelled",
    "design_mismatch": "the labels do not look drawn as `design` says; do not trust the figures",
    "no_positives": "no labelled failure, so sensitivity is unknown",
    "no_negatives": "no labelled non-failure, so specificity is unknown",
    "partly_audited": "part of the traffic has no labels; the rates describe the rest",
    "ok": "nothing stands against the figures",
}
PREVALENCE_STATUSES = {
    "no_traffic": "no row has a verdict",
    "not_estimable": "the labels needed for a correction are missing",
    "design_mismatch": RATES_STATUSES["design_mismatch"],
    "uninformative_judge": "the judge flags failures no more often than other rows",
    "inconsistent": "the audit's sensitivity and specificity cannot give this flag rate",
    "weak_judge": "the judge may be no better than chance, so the interval is wide",
    "clipped": "the correction fell outside 0 to 100% and was clipped; read the interval",
    "partly_audited": "part of the traffic has no labels; the interval allows any rate there",
    "approximate": "strata sampled by class were pooled with estimated weights",
    "ok": RATES_STATUSES["ok"],
}

CONFUSION = ("tp", "fn", "fp", "tn")

REPORTED_COUNTS = {
    "n_rows": "Rows of traffic, with or without a verdict.",
    "n_flagged": "Rows flagged, after `no_verdict` is applied.",
    "n_no_verdict": "Rows whose verdict is missing or invalid.",
    "n_invalid": "Rows whose verdict is not recognised.",
    "n_labelled": "Labelled rows, with or without a verdict. Audit counts are unweighted.",
    "tp": "Labelled failures that are flagged.",
    "fn": "Labelled failures that are passed.",
    "fp": "Labelled non-failures that are flagged.",
    "tn": "Labelled non-failures that are passed.",
    "n_no_verdict_positives": "Labelled failures without a verdict.",
    "n_no_verdict_negatives": "Labelled non-failures without a verdict.",
}
CELL_COUNTS = REPORTED_COUNTS | {
    "n_passed": "Rows passed, after `no_verdict` is applied.",
    "n_invalid_labels": "Rows whose label is not recognised. They count as unlabelled.",
}
WEIGHT_SUMS = {
    f"{cell}_{suffix}": f"Sum of the {what} of the {cell} rows. NULL unless weights are given."
    for cell in CONFUSION
    for suffix, what in (("weight", "weights"), ("weight_squared", "squared weights"))
}

_SERIES = _of_type(
    "string", {"model": "The judge or classifier.", "failure_type": "What it looks for."}
)
_RUN_ID = Column("run_id", "string", "The run that wrote the row.")
_FINGERPRINT = Column("fingerprint", "string", "Hash of the settings that define the counts.")


def _with_limits(rate: str, meaning: str) -> dict[str, str]:
    return {
        rate: f"{meaning}. NULL if undefined.",
        f"{rate}_low": f"Lower limit of {rate}.",
        f"{rate}_high": f"Upper limit of {rate}.",
    }


METRICS = Table(
    "metrics",
    keys=(
        Column("period", "string", "The kind of period."),
        Column("period_start", "date", "Its first day. NULL without a date column."),
        Column("period_end", "date", "Its last day. NULL without a date column."),
        *_SERIES,
        Column("stratum_by", "string", "`total`, or the stratum columns that split this row."),
    ),
    values=(
        *_of_type("bigint", REPORTED_COUNTS),
        *(column for rate in RATES.items() for column in _of_type("double", _with_limits(*rate))),
        Column("corrected_prevalence_unclipped", "double", "Before clipping to [0, 1]."),
        Column("prevalence_method", "string", "rogan_gladen, post_stratified or audit_only."),
        Column("unaudited_share", "double", "Share of the verdicts that no label speaks for."),
        Column("rates_status", "string", f"One of {', '.join(RATES_STATUSES)}."),
        Column("prevalence_status", "string", f"One of {', '.join(PREVALENCE_STATUSES)}."),
        Column("is_final", "boolean", "False while labels may still arrive for the period."),
        Column("confidence", "double", "The level of every interval."),
        _RUN_ID,
    ),
)

COUNTS = Table(
    "counts",
    keys=(Column("day", "date", "The day. NULL without a date column."), *_SERIES),
    values=(
        *_of_type("bigint", CELL_COUNTS),
        *_of_type("double", WEIGHT_SUMS),
        _FINGERPRINT,
        _RUN_ID,
    ),
)

RUNS = Table(
    "runs",
    keys=(_RUN_ID,),
    values=(
        Column("window_start", "date", "First day replaced. NULL without a date column."),
        Column("window_end", "date", "Last day replaced. NULL without a date column."),
        Column("started_at", "timestamp", "When the run began."),
        Column("finished_at", "timestamp", "When its results were written, or it failed."),
        Column("outcome", "string", "succeeded or failed."),
        Column("error", "string", "Why it failed."),
        Column("warnings", "string", "Its warnings, one on each line."),
        Column("package_version", "string", "The version of spec-metrics."),
        Column("settings", "string", "The settings, as JSON."),
        _FINGERPRINT,
        Column("source", "string", "Where the traffic was read."),
        Column("source_table_id", "string", "The id of that Delta table. NULL for other formats."),
        Column("source_version", "bigint", "The Delta version read. NULL for other formats."),
        *_of_type(
            "bigint",
            {
                "n_rows": "Rows of traffic counted.",
                "n_labelled": "Labelled rows counted.",
                "n_no_verdict": CELL_COUNTS["n_no_verdict"],
                "n_invalid": CELL_COUNTS["n_invalid"],
                "n_invalid_labels": CELL_COUNTS["n_invalid_labels"],
                "n_undated": "Rows left out because their date is missing or unreadable.",
            },
        ),
    ),
)
