"""The same 20 synthetic items, as eight tools export them, from `init` on."""

import json
import shutil

import pandas as pd
import pytest

import spec_metrics as sm

# The folder's README has the right answer, and says which files have no row for the failed verdict.
CELLS = {"tp": 4, "fn": 2, "fp": 3, "tn": 7, "n_flagged": 8}
EXPORTS = [
    ("label_studio/verdicts.csv", "label_studio/export.json", 20),
    ("label_studio/verdicts.csv", "label_studio/export.csv", 20),
    ("argilla/records.json", None, 20),
    ("argilla/records_flat.parquet", None, 20),
    ("inspect_ai/log.json", "inspect_ai/labels.csv", 20),
    ("inspect_ai/samples.parquet", "inspect_ai/labels.csv", 20),
    ("inspect_ai/samples.csv", "inspect_ai/labels.csv", 20),
    ("promptfoo/results.jsonl", "promptfoo/labels.csv", 20),
    ("promptfoo/results.json", "promptfoo/labels.csv", 20),
    ("promptfoo/results_rated.json", None, 20),
    ("mlflow/search_traces.jsonl", None, 20),
    ("mlflow/databricks_trace_metadata.parquet", None, 20),
    ("langfuse/scores.jsonl", None, 19),
    ("langfuse/scores_ui.csv", None, 19),
    ("phoenix/annotations.csv", None, 19),
    ("openai_batch/output.jsonl", "openai_batch/labels.csv", 20),
]
FRAMES = {
    "mlflow/search_traces.jsonl": lambda path: pd.read_json(path, lines=True),
    "mlflow/databricks_trace_metadata.parquet": pd.read_parquet,
    "phoenix/annotations.csv": lambda path: pd.read_csv(path, index_col="span_id"),
    "inspect_ai/samples.parquet": lambda path: pd.read_parquet(path, dtype_backend="pyarrow"),
    "argilla/records_flat.parquet": pd.read_parquet,
    "argilla/records.json": lambda path: pd.DataFrame(json.loads(path.read_text())),
}


@pytest.fixture
def exports(public_data, monkeypatch):
    monkeypatch.chdir(public_data / "exports")
    return public_data / "exports"


def assert_right(result, n_rows):
    [row] = result.metrics.query("stratum_by == 'total'").to_dict("records")
    assert {key: row[key] for key in CELLS} == CELLS
    assert (row["n_rows"], row["n_no_verdict"]) == (n_rows, n_rows - 19)
    assert row["corrected_prevalence"] == pytest.approx(0.369, abs=0.0005)


def marked(source, *rest):
    """test_shipped_recipes.py takes each recipe through Spark, but on no Parquet file."""
    is_on_spark = source.endswith(".parquet") or source.startswith("mlflow")
    return pytest.param(source, *rest, marks=() if is_on_spark else pytest.mark.local_only)


@pytest.mark.parametrize(("source", "audit", "n_rows"), [marked(*case) for case in EXPORTS])
@pytest.mark.long
def test_a_file_needs_no_edit(exports, started, source, audit, n_rows):
    assert_right(started(source, audit), n_rows)


@pytest.mark.parametrize("name", FRAMES)
@pytest.mark.long
def test_a_pandas_frame_needs_no_edit(exports, started, name):
    audit, n_rows = next(rest for source, *rest in EXPORTS if source == name)
    assert_right(started(FRAMES[name](exports / name), audit), n_rows)


def test_a_batch_s_failed_requests_are_counted(exports, started, tmp_path):
    (tmp_path / "batch").mkdir()
    for name in ("output.jsonl", "errors.jsonl"):
        shutil.copy(exports / "openai_batch" / name, tmp_path / "batch")
    assert_right(started(str(tmp_path / "batch"), "openai_batch/labels.csv"), 21)


def test_an_export_of_labels_is_taken_for_the_audit(exports, spark):
    assert "\naudit: label_studio/export.json\n" in sm.init("label_studio/export.json", spark=spark)
    with pytest.raises(sm.InputError, match=r"holds only labels. Give it as `audit`"):
        sm.init("label_studio/export.json", audit="label_studio/verdicts.csv", spark=spark)
