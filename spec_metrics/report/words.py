"""The tables' columns and statuses, for people who never ran the job."""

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
    "n_rows": "the number of rows",
    "n_labelled": "the number of labels",
    "n_no_verdict": "the number of rows without a verdict",
    "n_invalid": "the number of unreadable verdicts",
    "n_tied": "the number of tied votes",
    "n_skipped": "the number of rows that labellers skipped",
    "n_awaited": "the number of labels still awaited",
}

# For each status: a few words to stand beside a figure, and a sentence.
CAVEATS = {
    "no_labels": ("no labels", "No row with a verdict has a label."),
    "no_traffic": ("no verdicts", "There are no verdicts to go by."),
    "no_positives": ("no labelled failures", "No labelled row is a failure."),
    "no_negatives": ("no labelled good rows", "Every labelled row is a failure."),
    "not_estimable": ("too few labels", "The labels needed to count failures are missing."),
    "judge_drifted": (
        "judge drifted",
        "There are no labels yet, and the judge has drifted, so earlier ones cannot stand in.",
    ),
    "design_mismatch": (
        "labels do not fit",
        "The labelled rows were not picked in the way that the job assumes, so the figures are "
        "not to be used.",
    ),
    "inconsistent": (
        "labels do not fit",
        "A judge that behaves as it did on the labelled rows could not have flagged this share of "
        "the traffic.",
    ),
    "uninformative_judge": (
        "judge is guessing",
        "The judge flags failures no more often than good rows.",
    ),
    "provisional": (
        "awaiting labels",
        "There are too few labels yet, so the figure holds only if the judge has not drifted.",
    ),
    "weak_judge": ("judge may be guessing", "The judge may be guessing, so the range is wide."),
    "clipped": ("read the range", "The estimate fell outside 0 to 100%, so go by its range."),
    "partly_audited": (
        "partly labelled",
        "Part of the traffic has no labels. The range allows for any share of failures there.",
    ),
    "few_clusters": (
        "labels from few groups",
        "The labels come from so few groups of related rows that the ranges may be too narrow.",
    ),
    "approximate": ("approximate", "Segments were combined by estimated weights."),
    "judge_differs": (
        "judge treats them unlike",
        "One correction was used for both, but the labels show that the judge treats them "
        "differently. The difference is not to be used.",
    ),
    "shared_correction": (
        "assumes a like judge",
        "This assumes that the judge treats both alike. If not, even the direction may be wrong.",
    ),
    "mix_differs": (
        "mix of segments differs",
        "Much of the difference comes from a different mix of segments.",
    ),
}
