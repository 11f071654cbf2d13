"""What a run counted from. Stored counts serve a later run only if it has the same origin."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from spec_metrics.engine.names import engine_of
from spec_metrics.settings.job import setting_for
from spec_metrics.spark_errors import spark_errors
from spec_metrics.storage.sources.input import Input
from spec_metrics.version import __version__
from spec_metrics.workflows.steps.inputs import Inputs

Record = Mapping[str, Any]


def described(inputs: Inputs) -> dict[str, object]:
    record: dict[str, object] = {"engine": engine_of(inputs.source.frame.sparkSession)}
    for setting, given in _by_setting(inputs).items():
        record |= {setting: given.location, f"{setting}_version": given.version}
    return record


def origin_of(inputs: Inputs) -> dict[str, object]:
    """Columns of `runs`."""
    with spark_errors("describe the inputs"):
        ids = {f"{name}_table_id": given.table_id() for name, given in _by_setting(inputs).items()}
    return {
        "package_version": __version__,
        "settings": inputs.settings.as_json(),
        "fingerprint": inputs.settings.fingerprint(),
        **described(inputs),
        **ids,
    }


def runs_alike(runs: pd.DataFrame, origin: Record) -> list[str]:
    """Another release may count otherwise, so its counts are not trusted either."""
    return [
        run["run_id"]
        for run in runs.to_dict("records")
        if all(run[name] == origin[name] for name in ("fingerprint", "package_version"))
        and not changed_inputs(run, origin)
    ]


def changed_inputs(before: Record, now: Record) -> list[str]:
    """The settings that now lead to other rows. A Delta table that was only moved is the same."""
    old, new = _identities(before), _identities(now)
    # Release 0.1 did not record how it read the audit.
    return [key for key in new if old[key] != new[key] and (old[key] or key != "audit_kind")]


def _identities(record: Record) -> dict[str, object]:
    settings = json.loads(record["settings"])
    identities = {"audit_kind": settings.get("audit_kind")}
    for role in ("source", "audit"):
        identities[role] = record.get(f"{role}_table_id") or record.get(role)
        keys = (setting_for(role, key) for key in ("sheet", "encoding"))
        identities |= {key: settings.get(key) for key in keys}
    return identities


def _by_setting(inputs: Inputs) -> dict[str, Input]:
    return {"source": inputs.source} | ({"audit": inputs.audit} if inputs.audit else {})
