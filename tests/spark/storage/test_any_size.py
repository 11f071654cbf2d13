"""A file means the same at every size and in every packing, or is refused."""

import gzip
import unicodedata

import pandas as pd
import pytest

import spec_metrics as sm
from tests.support.readers import LARGE, WAYS, read_as


@pytest.fixture(params=WAYS)
def size(request, monkeypatch):
    read_as(request.param, monkeypatch)
    return request.param


def saved(folder, text, name="rows.csv", encoding="utf-8"):
    content = text.encode(encoding)
    (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return folder / name


def test_names_are_one_in_any_case_and_form(evaluate, totals, tmp_path, size):
    spellings = ["gpt"] * 40 + ["GPT"] * 20 + ["josé", unicodedata.normalize("NFD", "josé")]
    for part in (0, 1):
        rows = "".join(f"{name},1,1\n" for name in spellings[part::2][::-1])
        saved(tmp_path, "model,prediction,label\n" + rows, f"{part}.csv.gz")
    assert totals(evaluate(tmp_path), "model") == {"gpt": (60, 0, 0, 0), "josé": (2, 0, 0, 0)}


def test_thousands_of_strata_are_one_in_either_case(evaluate):
    names = [f"{word} {n}" for n in range(2000) for word in ("Shop", "Shop", " shop")]
    result = evaluate({"shop": [*names, None], "prediction": True, "label": True}, strata="shop")
    assert sorted(result.counts["n_rows"]) == [1] + [3] * 2000
    assert result.counts["shop"].dropna().str.startswith("Shop").all()


def test_names_are_one_in_a_typed_table_and_in_its_filter(evaluate, totals):
    rows = {"model": ["gpt", "gpt", "GPT", "other"], "prediction": True, "label": True}
    assert totals(evaluate(rows, where="model IN ('gpt')"), "model") == {"gpt": (3, 0, 0, 0)}


def test_an_untidy_file_with_guarded_ids(evaluate, totals, tmp_path, size):
    source = "item, città ,prediction\r\n007, “a” ,1\r\n,,\r\nitem,città,prediction\r\n7,€,0\r\n"
    result = evaluate(
        saved(tmp_path, source, encoding=(encoding := "utf-8" if size == "large" else "cp1252")),
        saved(tmp_path, "\ufeffitem;label\n'007;1\n7;0\n", "labels.csv"),
        id="item",
        strata="città",
        encoding=encoding,
    )
    assert totals(result) == (1, 0, 0, 1)
    by_place = result.metrics.dropna(subset="città").set_index("città")["n_rows"]
    assert (by_place.to_dict(), result.metrics["n_rows"][0]) == ({"“a”": 1, "€": 1}, 2)


@pytest.mark.parametrize("note", ["fine", '"fine, too"'])
def test_an_unclosed_quote_swallows_no_rows(evaluate, totals, tmp_path, size, note):
    rows = ["prediction,label,note", *["1,1,fine"] * 5, '1,1,"open', *[f"0,1,{note}"] * 6, ""]
    file = saved(tmp_path, "\n".join(rows), "rows.csv.gz")
    if note == "fine":
        assert totals(evaluate(file, quoting="none" if size == "large" else None)) == (6, 6, 0, 0)
    if note != "fine" or size == "large":
        with pytest.raises(sm.InputError, match=r"unclosed quote.*`quoting`"):
            evaluate(file)


def test_what_sparks_own_writer_wrote(spark, evaluate, totals, tmp_path, size):
    notes = ['a 5"', "plain", 'say "no", twice', "C:\\temp,\\", "two\nlines", 'a",b']
    rows = [(note, "1.10", True, True) for note in notes] + [("x", "1.1", False, True)]
    frame = spark.createDataFrame(
        rows, "note string, model string, prediction boolean, label boolean"
    )
    frame.coalesce(1).write.partitionBy("model").csv(str(tmp_path / "rows"), header=True)
    result = evaluate(tmp_path / "rows", strata="note")
    assert totals(result, "model") == {"1.10": (6, 0, 0, 0), "1.1": (0, 1, 0, 0)}
    assert set(result.metrics["note"].dropna()) == {*notes, "x"}


def test_files_that_were_cut_short(evaluate, tmp_path, size):
    text = "item,prediction,label\n" + "".join(f"{item},1,1\n" for item in range(5000))
    with pytest.raises(sm.InputError, match=r"cut short|Malformed"):
        evaluate(saved(tmp_path, text[:-3]))
    packed = saved(tmp_path, text, "rows.csv.gz")
    packed.write_bytes(packed.read_bytes()[:-3000])
    with pytest.raises(sm.InputError, match="cut short"):
        evaluate(packed)


@pytest.mark.parametrize("size", [LARGE], indirect=True)
@pytest.mark.parametrize(
    ("row", "complaint"),
    [("13/04/2026;0.5;1", "'13/04/2026' in 'day'"), ("2026-04-13;0,5;1", "'0,5' in 'prediction'")],
)
def test_what_a_cluster_cannot_read_is_refused(evaluate, tmp_path, size, row, complaint):
    file = saved(tmp_path, "day;prediction;label\n" + "2026-04-13;0.5;1\n" * 200 + row)
    with pytest.raises(sm.InputError, match=f"{complaint}. On a cluster, large CSV needs"):
        evaluate(file, date="day", prediction={"positive_when": ">= 0.5"})


def test_where_takes_a_columns_type_from_all_its_rows(evaluate, tmp_path, size):
    n_whole = 100_001 if size == "on this machine" else 5
    file = saved(tmp_path, "prediction,label,cost\n" + "1,1,0\n" * n_whole + "1,1,0.5\n1,1,free\n")
    assert evaluate(file, where="cost > 0").metrics["n_rows"].tolist() == [1]


@pytest.mark.parametrize("rest", ['{"prediction": 0, "label": 1}', '{"predic'])
def test_json_is_never_read_in_part(evaluate, tmp_path, size, rest):
    row = '{"prediction": 1, "label": 1, "parts": [{"a": NaN}, {"a": 1}]}'
    with pytest.raises(sm.InputError, match="not one whole JSON object"):
        evaluate(saved(tmp_path, f"{row}\n\n{row}{rest}\n", "rows.jsonl"))
    assert evaluate(saved(tmp_path, f"{row}\n\n{row}", "rows.jsonl")).metrics["tp"][0] == 2


@pytest.mark.parametrize(("zone", "day"), [("UTC", "2026-03-03"), (None, "2026-03-02")])
def test_parquet_with_nanoseconds_as_pandas_writes_it(evaluate, totals, tmp_path, zone, day):
    at = pd.to_datetime(["2026-03-02 23:30:00.000000001"]).tz_localize(zone)
    rows = pd.DataFrame({"at": at, "prediction": True, "label": True, "model": "1.10"})
    rows.to_parquet(tmp_path, partition_cols=["model"])
    result = evaluate(tmp_path, date="at", timezone="Europe/Berlin")
    assert totals(result, "model") == {"1.10": (1, 0, 0, 0)}
    assert str(result.metrics["period_end"][0]) == day


def test_parquet_types_widen_and_may_clash_where_unused(evaluate, tmp_path):
    at = pd.to_datetime(["2026-03-02 10:00"])
    days = [
        {"label": [1], "at": at.as_unit("ms"), "note": ["text"]},
        {"label": [0.0], "at": at.as_unit("ns"), "note": [7]},
        {"label": [None], "at": at.as_unit("us"), "note": [True]},
    ]
    for place, own in enumerate(days):
        (tmp_path / f"model=1.{place}0").mkdir()
        pd.DataFrame(own).assign(prediction=1).to_parquet(tmp_path / f"model=1.{place}0/a.parquet")
    found = evaluate(tmp_path, date="at").metrics[["model", "n_rows", "tp", "fp"]]
    assert found.to_numpy().tolist() == [["1.00", 1, 1, 0], ["1.10", 1, 0, 1], ["1.20", 1, 0, 0]]
    with pytest.raises(sm.InputError, match=r"column 'note' is .*one plain type"):
        evaluate(tmp_path, strata="note")


# 23:30 UTC on 2 March 2026, which in Berlin is the 3rd. Excel's day 46,084 is the 3rd too.
@pytest.mark.parametrize("kind", [int, float, str])
def test_times_since_1970_and_excels_days(evaluate, kind):
    times = [*(1_772_494_200 * 1000**n for n in range(4)), 46_084, 2_026_030_309, 7]
    rows = {"at": [kind(own) for own in times], "prediction": True, "label": True}
    result = evaluate(rows, date="at", timezone="Europe/Berlin", max_invalid=1)
    assert [(str(day), n) for day, n in result.counts[["day", "n_rows"]].to_numpy()] == [
        ("2026-03-03", 5)
    ]
    assert result.n_undated == 2


def test_excels_errors_are_missing(evaluate, tmp_path):
    file = saved(tmp_path, "prediction,label\n0.9,1\n#DIV/0!,1\n0.8,#VALUE!\n")
    (row,) = evaluate(file, prediction={"positive_when": "> 0.5"}).metrics.itertuples()
    assert (row.n_no_verdict, row.n_invalid, row.n_labelled) == (1, 0, 2)
