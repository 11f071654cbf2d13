"""Each notebook runs in a kernel of its own, and what its text claims is then checked there."""

import os
import re
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))

CLAIMS = {
    "1-validating-a-judge": """
assert passes_everything.accuracy.value > rates.accuracy.value
assert list(precision.round(2)) == [0.93, 0.77, 0.41, 0.12]
assert round(traffic.corrected_prevalence.value, 3) == 0.05
total = result.metrics.iloc[0]
assert total.corrected_prevalence_low < is_failure.mean() < total.corrected_prevalence_high
by_language = result.metrics.set_index("language")
assert by_language.sensitivity_high["ja"] < by_language.sensitivity_low["en"]
""",
    "2-auditing-rare-failures": """
assert 0.28 < plan.n_labels["by_flag"] / plan.n_labels["no_judge"] < 0.39
assert "prediction" not in audit.sheet
assert beside_truth.truth.between(beside_truth.low, beside_truth.high).all()
assert list(beside_truth["plain counts"] > beside_truth.truth) == [True, True, False]
assert wrong.rates_status == "design_mismatch"
""",
    "3-thresholds-and-comparison": """
assert (careful.specificity_low >= 0.95).all()
assert (cheapest.threshold < 0.5).all()
assert "candidate is better than current" in comparison.summary()
""",
    "4-is-the-new-version-better": """
(row,) = comparison.totals.to_dict("records")
assert row["flag_rate_difference_low"] > 0 > row["corrected_prevalence_difference_high"]
low, high = (row[f"corrected_prevalence_difference_{end}"] for end in ("low", "high"))
assert low < -0.025 < high
assert (row["cause"], comparison.meets("better")) == ("both", True)
assert list(shared.totals["status"]) == ["judge_differs"]
assert list(moved["cause"]) == ["failures", "judge", "unknown"]
for told in ("Failures rose on 12 November", "The judge drifted on 21 November", "rows of 30 "):
    assert told in result._repr_html_().replace("</b>", "")
""",
}


@pytest.mark.parametrize("name", CLAIMS)
def test_a_notebook_runs_and_shows_what_it_says(name, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("SPEC_METRICS_ENGINE", "local")
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(CLAIMS[name]))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output["data"] for output in outputs if "data" in output]
    assert any("image/png" in data for data in shown)
    assert any("Which judge to trust" in data.get("text/html", "") for data in shown)
    assert [output["text"] for output in outputs if output.get("name") == "stderr"] == []
    assert list(tmp_path.iterdir()) == []


def test_every_notebook_is_run_and_none_holds_a_local_path():
    assert [notebook.stem for notebook in NOTEBOOKS] == list(CLAIMS)
    for notebook in NOTEBOOKS:
        without_pictures = re.sub(r'"image/png": ".*"', "", notebook.read_text(encoding="utf-8"))
        assert not re.search(r"/(tmp|home|root|work|Users)/", without_pictures)
