"""The draws that an output's `audit_queue` holds."""

from contextlib import suppress
from dataclasses import replace

from spec_metrics.counting.rows.ids import id_keys
from spec_metrics.errors import OutputError
from spec_metrics.storage.delta.output import Output
from spec_metrics.tables.audit_queue import AUDIT_QUEUE
from spec_metrics.tables.items import id_names, with_ids
from spec_metrics.workflows.steps.inputs import Inputs


def with_queue(inputs: Inputs, output: Output) -> Inputs:
    """The queue's id columns are under `id_keys`. Draws by another `id` are left out."""
    settings = inputs.settings
    if not settings.id or settings.audit_kind == "reference":
        return inputs
    # A table of that name that is somebody else's holds no draw.
    with suppress(OutputError):
        queue = output.read(with_ids(AUDIT_QUEUE, settings.id))
        keys = id_keys(settings.id)
        queue = queue.rename(
            columns=dict(zip(id_names(AUDIT_QUEUE, settings.id), keys, strict=True))
        )
        if len(queue := queue.dropna(subset=keys).reset_index(drop=True)):
            return replace(inputs, queue=queue)
    return inputs
