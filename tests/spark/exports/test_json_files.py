import json

import pytest

import spec_metrics as sm

RECORDS = [{"prediction": p, "label": y} for p, y in [(1, 1), (1, 0), (0, 1), (0, 0), (0, 0)]]
ARRAY = json.dumps(RECORDS, indent=2)


@pytest.mark.parametrize(
    "text",
    [ARRAY, json.dumps(RECORDS), "\ufeff" + ARRAY.replace("\n", "\r\n") + "\r\n"],
    ids=["indented", "one line", "saved on Windows"],
)
def test_one_array_is_read_whole(evaluate, totals, tmp_path, text):
    (tmp_path / "a.json").write_bytes(text.encode())
    assert totals(evaluate(str(tmp_path / "a.json"))) == (1, 1, 1, 2)


@pytest.mark.parametrize(
    "text",
    [
        ARRAY[:-1],
        ARRAY[:100],
        f"{ARRAY}\n{ARRAY}",
        json.dumps(RECORDS) * 2,
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        f"{ARRAY} done",
    ],
    ids=["unclosed", "cut", "pasted", "pasted on one line", "indented objects", "text behind"],
)
def test_a_file_is_never_read_in_part(evaluate, tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(sm.InputError, match=r"a.json.* not one whole JSON"):
        evaluate(str(tmp_path / "a.json"))
