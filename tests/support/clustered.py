"""Synthetic claims, whose failures and verdicts go together within an answer."""

import numpy as np
import pandas as pd

from tests.support.nightly_cases import day


def claims(n_answers=300, size=6, seed=0, labelled_share=0.4, n_days=1):
    """Whole answers are labelled. Each has claims in both languages, and some span midnight."""
    rng = np.random.default_rng(seed)
    answer, n = np.repeat(np.arange(n_answers), size), n_answers * size
    truth = rng.random(n) < rng.beta(0.4, 1.6, n_answers)[answer]
    score = (rng.normal(size=n_answers)[answer] + rng.normal(size=n)) / 2 + 1.5 * truth
    is_labelled = (rng.random(n_answers) < labelled_share)[answer]
    return pd.DataFrame(
        {
            "answer": [f"a{number}" for number in answer],
            "claim": np.arange(n) % size,
            "judged_on": [day(int(number)) for number in 1 + np.arange(n) * n_days // n],
            "language": rng.choice(["en", "de"], n),
            "score": score.round(1),
            "prediction": score > 0.8,
            "truth": truth,
            "label": pd.Series(truth, dtype="boolean").where(is_labelled),
        }
    )


def width(rows, rate="corrected_prevalence"):
    return rows[f"{rate}_high"] - rows[f"{rate}_low"]
