"""The draws that an output's `audit_queue` holds."""

from contextlib import suppress
from dataclasses import replace

from spec_metrics.counting.rows.ids import id_keys
from spec_metrics.errors import OutputError
from spec_metrics.settings.fields import folded
from spec_metrics.storage.delta.output import Output
from spec_metrics.tables.audit_queue import AUDIT_QUEUE
from spec_metrics.tables.items import id_names, with_ids
from spec_metrics.workflows.steps.inputs import Inputs
from spec_metrics.workflows.steps.stored import output_of


def with_its_queue(inputs: Inputs, ids: tuple[str, ...] = ()) -> Inputs:
    if not inputs.settings.output:
        return inputs
    return with_queue(inputs, output_of(inputs.source.frame.sparkSession, inputs.settings), ids)


def with_queue(inputs: Inputs, output: Output, ids: tuple[str, ...] = ()) -> Inputs:
    """The queue's id columns are under `id_keys`. Draws by another `id` are left out.

    `ids` are the job's own, if the settings have further ones.
    """
    settings, ids = inputs.settings, ids or inputs.settings.id
    if not ids or settings.audit_kind == "reference":
        return inputs
    # A table of that name that is somebody else's holds no draw.
    with suppress(OutputError):
        queue = output.read(with_ids(AUDIT_QUEUE, ids))
        key_of = dict(zip(map(folded, settings.id), id_keys(settings.id), strict=True))
        keys = [key_of[folded(name)] for name in ids]
        queue = queue.rename(columns=dict(zip(id_names(AUDIT_QUEUE, ids), keys, strict=True)))
        if len(queue := queue.dropna(subset=keys).reset_index(drop=True)):
            return replace(inputs, queue=queue)
    return inputs
