"""A label file, saved in the ways that spreadsheets save it, reads as the clean one."""

import datetime as dt
import io

import openpyxl
import pytest

import spec_metrics as sm
from spec_metrics.settings.loading import load_settings
from spec_metrics.storage.sources.files import Files
from spec_metrics.storage.sources.local_formats import respelled
from spec_metrics.storage.sources.sheets import Sheet

JOB = {"design": "weighted", "id": "item", "date": "day"}
CLEAN = "item,day,label,weight\n007,2026-04-03,yes,2.5\né1,2026-04-13,,1250\n"
ROWS = [["007", "2026-04-03", "yes", "2.5"], ["é1", "2026-04-13", None, "1250"]]


def read(content, name="labels.csv", **settings):
    content = content.encode() if isinstance(content, str) else content
    files = Files(
        None, "audit", name, load_settings(JOB | settings), [name], lambda _: io.BytesIO(content)
    )
    sheet = Sheet(files, name)
    batches = respelled(sheet.batches, sheet.header, files, name)
    rows = (
        row for batch in batches for row in zip(*(own.to_pylist() for own in batch), strict=True)
    )
    return [[cell and cell.removesuffix(" 00:00:00") for cell in row[:4]] for row in rows]


def dated(first, second):
    return CLEAN.replace("2026-04-03", first).replace("2026-04-13", second)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        sheet["A4"].number_format = "000"
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


TYPED = [["April's labels"], [], ["Item", "Day", "Label", "Weight"]]
TYPED += [[7, dt.datetime(2026, 4, 3), "yes", 2.5], ["é1", dt.date(2026, 4, 13), None, 1250.0]]

SAVED_AS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("2.5", "2,5"),
    "thousands": CLEAN.replace(",", ";").replace("2.5", "2,5").replace("1250", "1.250"),
    "quoted thousands": CLEAN.replace("1250", '"1,250"'),
    "tabs": CLEAN.replace(",", "\t"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\né", "\n,,,\n\né") + ",,,\n",
    "a title": "Labels; first round, label by item\n\n" + CLEAN,
    "a separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "case and spaces": CLEAN.replace("item,day", " ITEM , Day").replace("yes", "\u00a0yes "),
    "a quoted line break": CLEAN.replace("weight", "weight,note").replace("2.5", '2.5,"a,\n""b"""'),
    "trailing separators": CLEAN.replace("2.5", "2.5,,"),
    "a repeated header": CLEAN.replace("\né", "\nitem,day,label,weight\né"),
    "a guarded id": CLEAN.replace("007", "'007"),
    "every cell in quotes": '"' + CLEAN[:-1].replace(",", '","').replace("\n", '"\n"') + '"\n',
    "quotes that are only text": CLEAN.replace("weight", "weight,note")
    .replace("2.5", '2.5,"Mind the step')
    .replace("1250", '1250,a gap of 2"'),
    "a quoted line break under a title": "Labels\n" + CLEAN.replace("weight", 'weight,"a\nnote"'),
    "day first": dated("03/04/2026", "13/04/2026"),
    "month first": dated("4/3/26", "4/13/26"),
    "points": dated("3.4.2026", "13.04.2026"),
    "month names": dated("03-Apr-26", '"April 13, 2026"'),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_saved_form_reads_as_the_clean_file(form):
    assert read(SAVED_AS[form]) == ROWS


def test_a_workbook_reads_as_the_clean_file():
    assert read(workbook(notes=[["nothing here"]], labels=TYPED), "labels.xlsx") == ROWS


AMBIGUOUS = {
    "dates": (dated("03/04/2026", "2026-04-13"), "'03/04/2026'", {"date_order": "day_first"}),
    "a mark": (
        CLEAN.replace("2.5", "2.5e0").replace("2.5e0", '"2,500"'),
        "'2,500'",
        {"decimal": "comma"},
    ),
    "Windows": (CLEAN.encode("cp1252"), "not text in the encoding", {"audit_encoding": "cp1252"}),
    "Unicode Text": (CLEAN.encode("utf-16"), "not text in the", {"audit_encoding": "utf-16"}),
}


@pytest.mark.parametrize("form", AMBIGUOUS)
def test_an_ambiguous_form_names_the_setting_that_settles_it(form):
    content, cause, setting = AMBIGUOUS[form]
    with pytest.raises(sm.InputError, match=f"{cause}.*`{next(iter(setting))}`"):
        read(content)
    rows = read(content, **setting)
    assert [[*row[:3], float(row[3])] for row in rows] == [[*r[:3], float(r[3])] for r in ROWS]


def test_two_sheets_that_fit_need_a_choice():
    content = workbook(old=TYPED[:4], new=TYPED)
    with pytest.raises(sm.InputError, match=r"'old', 'new'.*`audit_sheet`"):
        read(content, "labels.xlsx")
    assert read(content, "labels.xlsx", audit_sheet="new") == ROWS


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (CLEAN.replace("2.5", "2,5"), "a.csv", "5 cells in row 2"),
        (CLEAN.replace("yes", '"yes').replace("1250", '"1,250"'), "a.csv", "quote in row 2"),
        (CLEAN.replace("\n0", '\n"1",0').replace("\né", '\n"2",é'), "a.csv", "If R wrote it"),
        (
            workbook(a=[*TYPED[:4], ["é1", None, "=C4"]]),
            "a.xlsx",
            "formula without a stored value in C5",
        ),
        (dated("13/04/2026", "04/13/2026"), "a.csv", "Write them all one way"),
        (CLEAN, "a.xlsx", "not an Excel workbook"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(content, name, cause):
    with pytest.raises(sm.InputError, match=cause):
        read(content, name)


def test_an_incomplete_date_is_not_filled_in():
    assert read(dated("3 April", "April 2026"))[0][1] == "3 April"


@pytest.mark.parametrize("zone", ["EST", "GMT-5", "-05:00"])
def test_a_local_date_keeps_its_zone(zone):
    assert read(dated(f"13 April 2026 18:30 {zone}", ""))[0][1] == "2026-04-13 18:30:00-05:00"


def test_a_merged_label_stands_in_each_of_its_rows():
    book = openpyxl.load_workbook(io.BytesIO(workbook(labels=TYPED)))
    book.active.merge_cells("C4:C5")
    book.active.merge_cells("A1:D1")
    book.save(content := io.BytesIO())
    assert [row[2] for row in read(content.getvalue(), "labels.xlsx")] == ["yes", "yes"]


@pytest.mark.parametrize("cell", [r'"{""a"": ""b \""c\""""}"', r'"{\"a\": \"b \\\"c\\\"\"}"'])
def test_json_in_a_cell_keeps_its_escapes(cell):
    assert read(f"item\tnote\n1\t{cell}\n", "a.tsv") == [["1", r'{"a": "b \"c\""}']]


def test_stray_quotes_among_rows_of_unlike_lengths_swallow_none():
    rows = [
        "item\tnote\tlabel",
        '1\t"Mind the step\tyes',
        "2\tplain\tno",
        '3\ta gap of 2"\tno',
        "4\tshort",
    ]
    with pytest.raises(sm.InputError, match=r"swallows rows.*`audit_quoting`"):
        read("\n".join([*rows, ""]), "a.tsv")
    assert len(read("\n".join([*rows, ""]), "a.tsv", audit_quoting="none")) == 4


def test_a_spelling_is_settled_by_the_whole_file_though_it_is_read_in_parts():
    early = "".join(f"{n};03/04/2026;yes;1.250\n" for n in range(5000))
    rows = read(f"item;day;label;weight\n{early}x;13/04/2026;no;2,5\n")
    assert (rows[0], rows[-1]) == (
        ["0", "2026-04-03", "yes", "1250"],
        ["x", "2026-04-13", "no", "2.5"],
    )
