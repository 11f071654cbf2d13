"""The studies' results as Markdown tables."""

import pandas as pd
from scipy.stats import binom

from benchmarks.coverage.studies import MAIN_RATES

SINGLE_TARGET, ROLL_UP_TARGET = 0.93, 0.90


def under_target(results: pd.DataFrame) -> pd.Series:
    """Settings whose coverage is below the target by more than simulation error (p < 0.01)."""
    target = (results["strata"] > 1).map({True: ROLL_UP_TARGET, False: SINGLE_TARGET})
    if "week" in results:
        target = SINGLE_TARGET
    held = (results["coverage"] * results["draws"]).round()
    return pd.Series(binom.cdf(held, results["draws"], target) < 0.01, index=results.index)


def summarised(study: str, results: pd.DataFrame) -> str:
    if study == "false_alarms":
        return _markdown(results.groupby(["design", "strata"]).sum())
    if study == "steady_judges":
        return _markdown(results.groupby(["design", "strata"])[["groups", "dropped"]].sum())
    if study == "drifting_judges":
        shares = results.pivot_table("dropped", ["event", "days", "labels"], "design", sort=False)
        return _markdown(shares.map("{:.1%}".format))
    if study == "noisy_labels":
        groups = results.groupby(["rate", "audit"], sort=False)
        shares = groups[["noisy", "missed under ok", "with a tie"]].agg(["mean", "max"])
        shares.columns = [f"{name}, {kind}" for name, kind in shares.columns]
        return _markdown(shares.map("{:.1%}".format))
    if study == "power":
        caught = results.pivot_table("caught", "fault", "labels", sort=False)
        return _markdown(caught.map("{:.0%}".format))
    if study in (
        "ranks",
        "causes",
        "quiet_strata",
        "quiet_years",
        "leads",
        "told_changes",
        "told_thresholds",
    ):
        rows = results.set_index(list(results.columns[:3]))
        shown = "{:.1f}" if study == "quiet_years" else "{:.3f}"
        return _markdown(rows.map(shown.format, na_action="ignore").fillna(""))
    if study == "planned_power":
        misses = results.groupby(["design", "planned"])["miss"].agg(["min", "mean", "max"])
        return _markdown((misses * 100).map("{:+.1f}".format))
    if study == "cluster_widths":
        ratios = results.pivot_table("ratio", ["size", "prevalence"], "clusters", sort=False)
        return _markdown(ratios.map("{:.2f}".format))
    if study == "clusters":
        return _of_clusters(results)
    if study == "real":
        is_guessed = (results["design"] == "by_class") & (results["strata"] > 1)
        results = results.assign(
            audits=is_guessed.map({True: "by_class roll-ups", False: "others"})
        )
    if study == "peers":
        is_real = results.reindex(columns=["data_set"])["data_set"].notna()
        results = results.assign(strata=1, audits=is_real.map({True: "real", False: "synthetic"}))
        return _coverage(results, ["audits", "design", "tool"])
    order = {rate: position for position, rate in enumerate(MAIN_RATES)}
    results = results.sort_values("rate", key=lambda r: r.map(order), kind="stable")
    keys = {
        "arms": ["rate", "arms", "design"],
        "paired_arms": ["rate", "audit"],
        "paired_jobs": ["rate", "audit"],
        "clustered_scores": ["rate"],
        "agreement": ["rate"],
        "first_labels": ["event", "labels"],
        "real_arms": ["rate", "audit"],
        "direct_intervals": ["interval"],
        "real": ["rate", "audits"],
        "unlabelled_days": ["rise"],
        "moving_audits": ["situation", "rate"],
        "weeks": ["rate", "audit"],
    }
    usual = ["rate", "audit" if study.startswith(("grade", "experts")) else "design"]
    return _coverage(results, keys.get(study, usual))


def _of_clusters(results: pd.DataFrame) -> str:
    judges = results.dropna(subset="marked")
    once = results[results["rate"] == "flag_rate"]
    return (
        f"{_coverage(results[results['marked'].isna()].dropna(axis=1), ['rate', 'audit'])}\n\n"
        f"{_coverage(judges, ['rate'])}\n\n"
        f"Marked: {once['marked'].mean():.0%}. "
        f"False alarms: {once['alarms'].sum():,} in {once['draws'].sum():,} audits."
    )


def _coverage(results: pd.DataFrame, keys: list[str]) -> str:
    groups = results.assign(under=under_target(results)).groupby(keys, sort=False)
    table = {
        "mean": groups["coverage"].mean().map("{:.1%}".format),
        "worst": groups["coverage"].min().map("{:.1%}".format),
        "under target": groups["under"].agg(lambda under: f"{under.sum()} of {len(under)}"),
        "width": groups["width"].mean().map("{:.3f}".format),
        "no estimate": groups["no_estimate"].mean().map("{:.1%}".format),
        "zero width": groups["zero_width"].mean().map(lambda x: f"{x:.1%}" if x else "none"),
    }
    if "unless_marked" in results:
        silent = results.assign(coverage=results["unless_marked"], strata=1)
        silent = silent.assign(under=under_target(silent)).groupby(keys, sort=False)
        table["worst, unless marked"] = silent["coverage"].min().map("{:.1%}".format)
        table["silently under 93%"] = silent["under"].sum().astype(str)
    frame = pd.DataFrame(table)
    # A verdict has no width.
    frame.loc[groups["width"].mean().isna(), "width":] = ""
    return _markdown(frame)


def _markdown(table: pd.DataFrame) -> str:
    rule = ["---"] * table.index.nlevels + ["--:"] * len(table.columns)
    table = table.reset_index()
    lines = [table.columns, rule, *table.itertuples(index=False)]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
