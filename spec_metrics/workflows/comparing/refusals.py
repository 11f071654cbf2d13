"""What cannot be compared. Imports no Spark."""

from collections.abc import Callable

from spec_metrics.analysis.paired.items import WHOSE_FLAGS
from spec_metrics.errors import InputError, SettingsError, listed, shown, suggestion
from spec_metrics.settings.fields import folded, name_key
from spec_metrics.settings.goals import CompareGoal, refuse_beyond_span
from spec_metrics.settings.job import NO_OUTCOME, Settings

MOST_RANKED = 30


def refuse_incomparable(job: Settings, goal: CompareGoal) -> None:
    """What the settings alone show."""
    if goal.names and len(set(map(name_key, goal.names))) == 1:
        raise SettingsError(
            f"`first` and `second` are both {shown(goal.first)}. "
            f"Name two {'arms' if goal.by else 'models'}."
        )
    method = job.method
    refuse_beyond_span("margin", goal.margin, method.label_scale.span if goal.by else 1)
    if goal.by:
        _refuse_for_arms(job, goal, goal.by)
        return
    if method.is_graded and not method.scale.is_like(method.label_scale):
        raise SettingsError(
            "Judges on a `scale` are compared by kappa, and `prediction` and `label` have other "
            "classes. Give both the same `scale`, or leave it out to compare their flags."
        )
    if not job.id:
        raise SettingsError(
            "`id` is missing, and the models' verdicts cannot be paired without it. Set it to the "
            "columns that name an item. To compare versions of a system, give their column as `by`."
        )
    if job.audit_design.has_quota_by_verdict and not (job.flagged_by or job.output):
        raise SettingsError(WHOSE_FLAGS)


def _refuse_for_arms(job: Settings, goal: CompareGoal, by: str) -> None:
    if not job.method.outcome:
        raise SettingsError(
            f"`by` is {shown(by)}, but {NO_OUTCOME}. As a stratum, it shows shares."
        )
    if goal.shared_correction and job.method.is_graded:
        raise SettingsError(
            "`shared_correction` is set, but the job has a `scale`, and a judge's errors on "
            "several classes cannot be carried between arms. Label each arm, and leave it out."
        )
    roles = {
        "prediction": job.prediction.names,
        "label": job.label.names,
        "failure_type": [job.failure_type or ""],
        "failure_tags": [job.failure_tags or ""],
    }
    for setting, names in roles.items():
        if folded(by) in map(folded, names):
            raise SettingsError(
                f"`by` is {shown(by)}, which is also `{setting}`. Name the column that says which "
                "version, generator or group a row is from."
            )
    if job.driver and folded(by) == folded(job.model_column or "model"):
        raise SettingsError(
            f"`flagged_by` is {shown(job.driver)}, but with `by` {shown(by)} that is an arm "
            "and no judge. Remove it. If its flags picked the items of all arms, give `paired_on`."
        )
    if goal.paired_on and goal.shared_correction and job.audit_design.samples_traffic:
        raise SettingsError(
            "`paired_on` and `shared_correction` go together only under `by_class`, and `design` "
            f"is {job.design!r}: labels on the same items cannot be pooled. Leave out one of them."
        )
    if job.flagged_by and goal.paired_on:
        raise SettingsError(
            f"`paired_on` does not work with `flagged_by`, {shown(job.flags_drawn_on)}. Leave out "
            "`paired_on`, or pick the rows that were drawn on with `where` and remove `flagged_by`."
        )


def chosen(
    goal: CompareGoal, found: list[str], spelled: Callable[[str], str], what: str
) -> list[str]:
    """The two that were named, as the data spell them, or else all that were `found`."""
    names = [spelled(name) for name in goal.names]
    for argument, name in zip(("first", "second"), names, strict=False):
        if name not in found:
            raise SettingsError(
                f"`{argument}` is {shown(name)}, but the {what} are {listed(found)}."
                f"{suggestion(name, found)}"
            )
    if not names and len(found) < 2:
        column = "`by`" if goal.by else "`model`, or `by` for versions of a system"
        raise InputError(
            f"A ranking needs two {what}, and there is only {listed(found) or 'a blank'}. "
            f"Give the column that names them as {column}. Rows without a name take no part."
        )
    if not names and len(found) > MOST_RANKED:
        raise InputError(
            f"There are {len(found):,} {what}, and a ranking takes at most {MOST_RANKED}. "
            "Pick some with `where`, or name two."
        )
    return names or found
