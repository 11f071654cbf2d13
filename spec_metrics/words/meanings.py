"""The tables' columns and statuses, for people who never ran the job."""

from spec_metrics.settings.job import Settings
from spec_metrics.tables.differences import DIFFERENCE_STATUSES
from spec_metrics.tables.metrics import PREVALENCE_STATUSES, RATES_STATUSES
from spec_metrics.words.text import capital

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
