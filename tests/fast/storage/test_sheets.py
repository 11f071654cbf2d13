"""A label file, saved in the ways that spreadsheets save it, reads as the clean one."""

import datetime as dt
import io

import openpyxl
import pytest

import spec_metrics as sm
from spec_metrics.settings.loading import load_settings
from spec_metrics.storage.sources.local_formats import respelled
from spec_metrics.storage.sources.sheets import Sheet

JOB = {"design": "weighted", "id": "item", "date": "day"}
CLEAN = "item,day,label,weight\n007,2026-04-03,yes,2.5\né1,2026-04-13,,1250\n"
ROWS = [["007", "2026-04-03", "yes", "2.5"], ["é1", "2026-04-13", None, "1250"]]


def read(content, name="labels.csv", **settings):
    content = content.encode() if isinstance(content, str) else content
    sheet = Sheet("audit", name, content, load_settings(JOB | settings))
    table = respelled(sheet.table(), sheet)
    return [
        [cell and cell.removesuffix(" 00:00:00") for cell in row[:4]] for row in table.to_numpy()
    ]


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
        (CLEAN.replace("yes", '"yes'), "a.csv", "unclosed quote in row 2"),
        (dated("13/04/2026", "04/13/2026"), "a.csv", "Write them all one way"),
        ("\n\n", "a.csv", "is empty"),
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
