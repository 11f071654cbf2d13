import dataclasses
import inspect
import re

import pytest

import spec_metrics as sm
from docs import generate
from spec_metrics import Settings
from tests.support.processes import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *generate.PAGES]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {*(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


@pytest.mark.parametrize("page", generate.PAGES, ids=lambda page: page.name)
def test_generated_tables_are_up_to_date(page):
    text = page.read_text(encoding="utf-8")
    assert generate.filled(text) == text, "Run `make docs`."


def test_every_setting_is_described():
    text = (ROOT / "docs/reference/settings.md").read_text(encoding="utf-8")
    first_cells = "".join(re.findall(r"^\|[^|]*", text, re.MULTILINE))
    assert [key for key in Settings.model_fields if f"`{key}`" not in first_cells] == []


@pytest.mark.parametrize("name", sm.__all__)
def test_the_python_reference_has_every_name_argument_and_attribute(name):
    text, thing = (ROOT / "docs/reference/python.md").read_text(encoding="utf-8"), getattr(sm, name)
    if inspect.isfunction(thing):
        arguments = inspect.signature(thing).parameters.values()
        named = ", ".join(a.name for a in arguments if a.kind is not a.VAR_KEYWORD)
        assert f"`{name}({named})`" in text
    elif dataclasses.is_dataclass(thing):
        section = text.partition(f"### `{name}`")[2].partition("\n#")[0]
        own = {*dir(thing), *(field.name for field in dataclasses.fields(thing))}
        assert [a for a in own if not a.startswith("_") and f"`{a}`" not in section] == []
    else:
        assert f"`{name}`" in text
