"""Each recipe on a few rows, so that it is tested without the sample exports too."""

import json
from importlib import resources

import pandas as pd
import pytest

from tests.spark.exports import shapes

# For each recipe, the source and the audit: a file's name and its records.
CASES = {
    "mlflow": [("traces.jsonl", shapes.mlflow())],
    "langfuse": [("scores.jsonl", shapes.langfuse())],
    "langfuse_ui": [("scores.csv", shapes.langfuse(("traceId", "stringValue", "dataType")))],
    "phoenix": [("annotations.csv", shapes.phoenix())],
    "label_studio": [("v.csv", shapes.verdicts()), ("export.json", shapes.label_studio())],
    "label_studio_csv": [("v.csv", shapes.verdicts()), ("export.csv", shapes.label_studio_csv())],
    "argilla": [("records.json", shapes.argilla())],
    "argilla_flat": [("records.jsonl", shapes.argilla_flat())],
    "inspect": [("log.json", shapes.inspect()), ("l.csv", shapes.labels("id", epoch=1))],
    "inspect_samples": [
        ("samples.csv", shapes.inspect_samples()),
        ("l.csv", shapes.labels("id", epoch=1)),
    ],
    "promptfoo": [("results.jsonl", shapes.promptfoo()), ("l.csv", shapes.labels("item_id"))],
    "promptfoo_json": [
        ("results.json", shapes.promptfoo_json(is_rated=False)),
        ("l.csv", shapes.labels("item_id")),
    ],
    "promptfoo_rated": [("results.json", shapes.promptfoo_json(is_rated=True))],
    "openai_batch": [("out.jsonl", shapes.openai_batch()), ("l.csv", shapes.labels("custom_id"))],
}
RECIPES = [
    path.name.removesuffix(".yaml")
    for path in (resources.files("spec_metrics") / "recipes").iterdir()
]


def saved(path, records):
    records = records if isinstance(records, dict) else list(records)
    if path.suffix == ".csv":
        pd.DataFrame(records).to_csv(path, index=False)
    elif path.suffix == ".json":
        path.write_text(json.dumps(records, indent=2))
    else:
        path.write_text("\n".join(map(json.dumps, records)))
    return str(path)


@pytest.mark.parametrize("recipe", sorted(RECIPES))
def test_a_recipe_avoids_its_tool_s_traps(started, totals, tmp_path, recipe):
    result = started(*(saved(tmp_path / name, records) for name, records in CASES[recipe]))
    assert totals(result) == (1, 1, 1, 1)
    [row] = result.totals.to_dict("records")
    has_row_for_error = not recipe.startswith(("langfuse", "phoenix"))
    assert (row["n_flagged"], row["n_rows"]) == (2, 5 + has_row_for_error)
