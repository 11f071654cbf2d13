"""Which locations are paths, and how Windows' own are read there."""

import ntpath
from types import SimpleNamespace

import pytest

from spec_metrics.engine.quoting import is_folder
from spec_metrics.storage import locations


@pytest.mark.parametrize(
    "path", [r"C:\data\rows", "c:rows", "D:/rows", r".\rows", r"data\rows", r"\\server\share"]
)
def test_a_windows_path_is_no_catalog_name(path):
    assert is_folder(path)


@pytest.mark.parametrize("name", ["c", "c.rows", "prod.eval.rows", "`c:`.rows"])
def test_a_catalog_name_is_no_path(name):
    assert not is_folder(name)


def test_on_windows_either_slash_divides_folders(monkeypatch):
    monkeypatch.setattr(locations, "os", SimpleNamespace(path=ntpath, sep="\\", environ={}))
    locations.refuse_foreign_path("source", r"C:\data")
    assert locations.absolute(r"C:\data\old\..\rows") == "C:/data/rows"
    assert locations.lies_in(r"C:\data\rows\results", r"C:/data\rows")
    assert not locations.lies_in(r"C:\data\rows2", r"C:\data\rows")
