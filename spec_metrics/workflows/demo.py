"""The main job on synthetic traffic, whose truth is known."""

import logging
import shutil
from itertools import accumulate, product
from pathlib import Path

import numpy as np
import pandas as pd

from spec_metrics.engine.choice import get_session, reading_only
from spec_metrics.errors import OutputError
from spec_metrics.workflows.api import run
from spec_metrics.workflows.from_counts import from_counts
from spec_metrics.workflows.results.evaluation import Evaluation

log = logging.getLogger(__name__)

SEED = 1
N_REDRAWS = 1000

_DAYS = [f"2026-01-{day:02}" for day in range(5, 19)]
_ITEMS = {"en": 120_000, "de": 45_000, "ja": 15_000}
_PREVALENCE = {
    "hallucination": {"en": 0.03, "de": 0.06, "ja": 0.14},
    "refusal": {"en": 0.18, "de": 0.15, "ja": 0.10},
}
# The story: a release cuts the refusals to this part, and on one day a judge flags more good rows.
RELEASE_DAY, _LEFT_BY_RELEASE = "2026-01-13", {"hallucination": 1, "refusal": 0.25}
DRIFT_DAY, _DRIFTING_JUDGE, _DRIFT = "2026-01-17", "strict", 0.2
# Sensitivity and specificity.
_JUDGES = {
    "strict": {"en": (0.92, 0.90), "de": (0.90, 0.87), "ja": (0.85, 0.80)},
    "lenient": {"en": (0.45, 0.995), "de": (0.40, 0.99), "ja": (0.25, 0.995)},
}
# For each judge, failure type and language.
_QUOTAS = {True: 150, False: 600}

_SETTINGS_FILE = "demo.yaml"
_SETTINGS = """\
# Written by `spec-metrics demo`. The traffic is synthetic.
source: {source}
output: {output}
design: by_flag
stratified_by: [language]
id: item
model: judge
failure_type: check
strata: [language]
date: day
periods: [day, all]
baseline_days: 7
prediction: {{column: verdict, positive: [fail], negative: [pass]}}
label: {{column: label, positive: [fail], negative: [pass]}}
"""


def run_demo(folder: Path, seed: int = SEED) -> tuple[Evaluation, pd.DataFrame]:
    """The result, and its rows for the whole window with `true_` rates beside the estimates."""
    folder = folder.expanduser().resolve()
    _refuse_foreign(folder)
    with reading_only():
        spark = get_session()
    log.info("Generating synthetic traffic")
    traffic = synthetic_traffic(np.random.default_rng(seed))
    try:
        settings_file = _lay_out(folder, traffic)
    except OSError as error:
        raise OutputError(
            f"`--output` is {str(folder)!r}: {error.strerror}. Name a folder to write to."
        ) from None
    result = run(settings_file, spark=spark)
    whole = result.metrics[result.metrics["period"] == "all"]
    return result, whole.merge(_truth(traffic), on=["model", "failure_type", "language"])


def synthetic_traffic(rng: np.random.Generator) -> pd.DataFrame:
    """Verdicts with a by-flag audit. `is_failure` is the truth, which the job never sees."""
    parts, first_item = [], dict(zip(_ITEMS, accumulate(_ITEMS.values(), initial=0), strict=False))
    for check, language in product(_PREVALENCE, _ITEMS):
        size = _ITEMS[language]
        day = np.resize(_DAYS, size)
        is_released = day >= RELEASE_DAY
        chance = _PREVALENCE[check][language] * np.where(is_released, _LEFT_BY_RELEASE[check], 1)
        is_failure = rng.random(size) < chance
        item = {"item": first_item[language] + np.arange(size)}
        item["version"] = np.where(is_released, "v2", "v1")
        for judge, rates in _JUDGES.items():
            sensitivity, specificity = rates[language]
            specificity -= _DRIFT * ((day == DRIFT_DAY) & (judge == _DRIFTING_JUDGE))
            flagged = rng.random(size) < np.where(is_failure, sensitivity, 1 - specificity)
            label = np.full(size, None)
            for flag, quota in _QUOTAS.items():
                drawn = rng.choice(np.flatnonzero(flagged == flag), quota, replace=False)
                label[drawn] = np.where(is_failure[drawn], "fail", "pass")
            keys = {"day": day, "judge": judge, "check": check, "language": language}
            outcomes = {"verdict": np.where(flagged, "fail", "pass"), "label": label}
            parts.append(pd.DataFrame({**item, **keys, **outcomes, "is_failure": is_failure}))
    return pd.concat(parts, ignore_index=True)


def coverage_over_audits(beside_truth: pd.DataFrame, seed: int) -> float:
    """How often the languages' intervals hold the truth when the audit is drawn again and again.

    One audit says little about that: its intervals share labels, and so they miss together.
    """
    rng = np.random.default_rng([seed, 1])
    groups = beside_truth[beside_truth["language"].notna()]
    n_rows, n_flagged, truth, sensitivity = (
        groups[name].to_numpy()
        for name in ("n_rows", "n_flagged", "true_prevalence", "true_sensitivity")
    )
    caught, missed = (
        np.rint(n_rows * truth * s).astype(int) for s in (sensitivity, 1 - sensitivity)
    )
    shape = (N_REDRAWS, len(groups))
    tp = rng.hypergeometric(caught, n_flagged - caught, _QUOTAS[True], shape)
    fn = rng.hypergeometric(missed, n_rows - n_flagged - missed, _QUOTAS[False], shape)
    fp, tn = _QUOTAS[True] - tp, _QUOTAS[False] - fn
    rates = from_counts(
        tp=tp, fn=fn, fp=fp, tn=tn, n_rows=n_rows, n_flagged=n_flagged, design="by_flag"
    )
    _, low, high = rates.corrected_prevalence
    return float(np.mean((low <= truth) & (truth <= high)))


def _refuse_foreign(folder: Path) -> None:
    settings_file, first_line = folder / _SETTINGS_FILE, _SETTINGS.splitlines()[0].encode()
    is_demo = settings_file.is_file() and settings_file.read_bytes().startswith(first_line)
    if not is_demo and any(folder.glob("*")):
        raise OutputError(
            f"`--output` is {str(folder)!r}, which holds files that the demo did not write. "
            "Name a new or empty folder."
        )


def _lay_out(folder: Path, traffic: pd.DataFrame) -> Path:
    settings_file, source = folder / _SETTINGS_FILE, folder / "traffic"
    folder.mkdir(parents=True, exist_ok=True)
    quote = {"source": source, "output": folder}
    paths = {key: "'" + str(path).replace("'", "''") + "'" for key, path in quote.items()}
    settings_file.write_text(_SETTINGS.format(**paths), encoding="utf-8")
    shutil.rmtree(source, ignore_errors=True)
    traffic.drop(columns="is_failure").to_parquet(source, partition_cols=["day"], index=False)
    return settings_file


def _truth(traffic: pd.DataFrame) -> pd.DataFrame:
    is_failure, flagged = traffic["is_failure"], traffic["verdict"] == "fail"
    facts = pd.DataFrame(
        {
            "true_prevalence": is_failure * 1.0,
            "true_sensitivity": (flagged * 1.0).where(is_failure),
            "true_specificity": (~flagged * 1.0).where(~is_failure),
        }
    )
    keys = [traffic["judge"].rename("model"), traffic["check"].rename("failure_type")]
    totals = facts.groupby(keys).mean().reset_index().assign(language=None)
    return pd.concat([totals, facts.groupby([*keys, traffic["language"]]).mean().reset_index()])
