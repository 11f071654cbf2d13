"""An audit that has its own verdicts, and so stands beside the traffic instead of joining it."""

import pandas as pd

from spec_metrics.counting.rows.audit_kind import WHICH_KIND
from spec_metrics.counting.rows.reading import Reader
from spec_metrics.counting.rows.standard import Rows, reference_rows
from spec_metrics.errors import InputError, listed, shown
from spec_metrics.settings.job import Settings, setting_for
from spec_metrics.settings.window import Window
from spec_metrics.tables.counts import REFERENCE_SET
from spec_metrics.tables.tally import OF_TRAFFIC

# A judge is not thought too good to be true on fewer labels.
_TELLING_LABELS = 10
# Nor is it refused unless even a judge this good would hardly ever have made no mistake.
_BEST_SENSITIVITY, _BEST_SPECIFICITY, _TOO_LUCKY = 0.95, 0.99, 1e-3
_NOTABLE_SHARE = 0.01


def lacking_columns(audit: Reader) -> list[str]:
    """Refuses those that the design needs, and warns of the others."""
    settings, warnings = audit.settings, []
    is_curated = not settings.audit_design.samples_traffic
    # Failure rates among flags move with the prevalence, so they cannot serve other days.
    needs_days = not is_curated and settings.reported_periods != ("all",)
    if settings.date and needs_days and not audit.optional("date"):
        raise _lacks("date", settings.date, settings)
    absent = [name for name in settings.breakdown if not audit.schema.has(name)]
    for name in absent:
        if not is_curated or name in settings.stratified_by:
            raise _lacks("strata", name, settings)
    if absent:
        warnings.append(
            f"The audit has no column {listed(absent)}. Its labels stand under {REFERENCE_SET!r} "
            "there, and correct only the rows that are not split by it."
        )
    return warnings


def read_reference(audit: Reader, window: Window, traffic: pd.DataFrame) -> Rows:
    model = _only_value(audit, "model", traffic)
    kind = None if audit.settings.label.columns else _only_value(audit, "failure_type", traffic)
    return reference_rows(audit, window, model, kind)


def doubts_of_reference(
    labels: pd.DataFrame, traffic: pd.DataFrame, settings: Settings, is_guessed: bool
) -> list[str]:
    """Signs that its verdicts are not those of the traffic's judge. They stop a mere guess."""
    n_failures, n_others, *wrong = (labels[cell].sum() for cell in ("tp", "tn", "fp", "fn"))
    if (
        is_guessed
        and settings.method.is_binary
        and n_failures + n_others >= _TELLING_LABELS
        and not any(wrong)
    ):
        doubt = (
            f"The audit has {listed(settings.prediction.names, 3)} too, and all "
            f"{n_failures + n_others:,} of them equal their label, as people's own answers would. "
            f"{WHICH_KIND}"
        )
        if _BEST_SENSITIVITY**n_failures * _BEST_SPECIFICITY**n_others < _TOO_LUCKY:
            raise InputError(doubt)
        return [doubt]
    # A vote among several runs is a better judge than one run, so both sides need the same.
    sides = {"audit": labels, "source": traffic}
    split = [role for role, cells in sides.items() if cells["n_split"].any()]
    if len(split) != 1:
        return []
    doubt = (
        f"`on_duplicate` settled conflicting verdicts in the {split[0]} alone. Unless the judge "
        "ran as often on the audit's items as on the source's, the corrected prevalence is wrong."
    )
    voted = sides.pop(split[0])
    [single] = sides.values()
    is_common = voted["n_split"].sum() > _NOTABLE_SHARE * voted["n_rows"].sum()
    if is_guessed and is_common and not single["n_repeats"].any():
        raise InputError(
            f"{doubt} Keep one run of each with `{setting_for(split[0], 'where')}`. If the other "
            "side's verdicts are such votes already, set `audit_kind: reference`."
        )
    return [doubt]


def as_reference(labels: pd.DataFrame, traffic: pd.DataFrame) -> pd.DataFrame:
    """The audit's entries with no traffic."""
    labels = labels.assign(**{name: 0 for name in OF_TRAFFIC if name in labels})
    for key in ("model", "failure_type"):
        in_audit, in_source = (sorted(set(cells[key]), key=str) for cells in (labels, traffic))
        if in_audit and not set(in_audit) & set(in_source):
            raise InputError(
                f"`{key}`: the audit has {listed(in_audit, 5)} and the source "
                f"{listed(in_source, 5)}, with none in common. Use the same names in both."
            )
    return labels


def _only_value(audit: Reader, key: str, traffic: pd.DataFrame) -> str | None:
    name = audit.settings.column_for(key)
    if name is None or audit.schema.has(name):
        return None
    values = sorted(set(traffic[key]), key=str)
    if len(values) > 1:
        raise InputError(
            f"`{key}` is {shown(name)}, with the values {listed(values, 5)}, but the audit has "
            "verdicts of its own and no such column. Add it, or pick one value with `where`."
        )
    return values[0] or " "  # Trimmed to a missing value again.


def _lacks(setting: str, name: str, settings: Settings) -> InputError:
    return InputError(
        f"`{setting}` names {shown(name)}, but the audit has no such column. It has its own "
        f"{listed(settings.prediction.names, 3)}, so it is not joined to the source: add "
        f"{shown(name)} to it, or set `id` and `audit_kind: labels`."
    )
