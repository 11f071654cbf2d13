import gzip

import pandas as pd
import pytest

import spec_metrics as sm
from tests.support.readers import read_as

ON_A_CLUSTER = pytest.mark.jvm_only("the local engine is no cluster")
VERDICTS = "Export\nItem;Day;Prediction\n007;13.04.2026;0,75\n7;13.04.2026;0,25\n8;14.04.2026;0,5\n"


def test_spreadsheets_on_both_sides(evaluate, totals, tmp_path):
    (tmp_path / "verdicts.csv").write_text(VERDICTS, encoding="utf-8-sig", newline="\r\n")
    labels = pd.DataFrame({"item": ["007", 7, 8], "label": [True, "Yes", 0]})
    labels.to_excel(tmp_path / "labels.xlsx", index=False)
    result = evaluate(
        tmp_path / "verdicts.csv",
        tmp_path / "labels.xlsx",
        id="item",
        date="day",
        prediction={"positive_when": ">= 0.5"},
    )
    by_day = {str(day): cells for day, cells in totals(result, "period_start").items()}
    assert by_day == {"2026-04-13": (1, 1, 0, 0), "2026-04-14": (0, 0, 1, 0)}


def test_files_of_a_folder_are_read_by_name(evaluate, totals, tmp_path):
    (tmp_path / "a.csv").write_text("prediction,label\n1,0\n")
    (tmp_path / "b.csv").write_text("Label;note;Prediction\n0;x;1\n")
    assert totals(evaluate(tmp_path)) == (0, 0, 2, 0)
    (tmp_path / "c.csv").write_text("prediction,lable\n1,0\n")
    with pytest.raises(sm.InputError, match=r"'c\.csv' has no column 'label'"):
        evaluate(tmp_path)


@ON_A_CLUSTER
def test_files_that_spark_reads_are_never_read_by_position(evaluate, totals, tmp_path, monkeypatch):
    read_as("large", monkeypatch)

    def save(name, text):
        (tmp_path / name).write_bytes(gzip.compress(text.encode()))

    save("a.csv.gz", "note;prediction;label\nx;1;0\n")
    assert totals(evaluate(tmp_path)) == (0, 0, 1, 0)
    save("b.csv.gz", "note;label;prediction\nx;0;1\n")
    with pytest.raises(sm.InputError, match="header"):
        evaluate(tmp_path)
    save("b.csv.gz", "note;prediction;label\nx;0;1;0\n")
    with pytest.raises(sm.InputError, match=r"Malformed|3 cells in its header, and 4"):
        evaluate(tmp_path)


def test_where_compares_a_text_files_numbers_as_numbers(evaluate, tmp_path):
    (tmp_path / "v.csv").write_text(
        "prediction,label,cost,version\n1,1,0.5,1.1\n1,1,0.5,1.10\n1,1,0,1.10\n1,1,NA,1.10\n"
    )
    result = evaluate(tmp_path / "v.csv", where="cost > 0 AND version = '1.10'", strata="cost")
    assert list(result.metrics["n_rows"]) == [1, 1]
    assert result.metrics["cost"][1] == "0.5"


@pytest.mark.parametrize("text", [",prediction,label\n0,1,0\n", "prediction,label,\n1,0,\n"])
@ON_A_CLUSTER
def test_a_large_file_may_have_a_nameless_column(evaluate, totals, tmp_path, monkeypatch, text):
    read_as("large", monkeypatch)
    (tmp_path / "a.csv").write_text(text)
    assert totals(evaluate(tmp_path)) == (0, 0, 1, 0)


@ON_A_CLUSTER
def test_a_large_file_s_header_may_repeat_beside_a_nameless_column(evaluate, tmp_path, monkeypatch):
    read_as("large", monkeypatch)
    (tmp_path / "a.csv").write_text(",prediction,label\n0,1,0\n" * 2)
    assert list(evaluate(tmp_path).metrics["n_rows"]) == [2]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Weekly verdicts,\nprediction,label\n1,0\n", "title.*header on its first line"),
        ("prediction,label,label\n1,0,1\n", "name twice|mean 'label2'"),
    ],
)
@ON_A_CLUSTER
def test_a_large_file_s_fault_is_named(evaluate, tmp_path, monkeypatch, text, said):
    read_as("large", monkeypatch)
    (tmp_path / "a.csv").write_text(text, newline="")
    with pytest.raises(sm.InputError, match=said):
        evaluate(tmp_path)


@ON_A_CLUSTER
@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("prediction,label\r\n1,0\n1,0\r\n", "same kind of line end"),
        ("prediction,label,,\n1,0,,\n1,0,,\n", "no name twice or left out"),
    ],
)
def test_what_a_cluster_refuses_is_read_on_this_machine(
    evaluate, totals, tmp_path, monkeypatch, text, said
):
    (tmp_path / "a.csv").write_text(text, newline="")
    assert totals(evaluate(tmp_path)) == (0, 0, 2, 0)
    read_as("large", monkeypatch)
    with pytest.raises(sm.InputError, match=said):
        evaluate(tmp_path)
