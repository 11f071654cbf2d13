import dataclasses
import inspect
import re

import pytest

import spec_metrics as sm
from spec_metrics import Settings
from tests.support.processes import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_setting_is_described():
    text = (ROOT / "docs" / "settings.md").read_text(encoding="utf-8")
    first_cells = "".join(re.findall(r"^\|[^|]*", text, re.MULTILINE))
    assert [key for key in Settings.model_fields if f"`{key}`" not in first_cells] == []


@pytest.mark.parametrize("name", sm.__all__)
def test_the_python_reference_has_every_name_argument_and_attribute(name):
    text, thing = (ROOT / "docs" / "python.md").read_text(encoding="utf-8"), getattr(sm, name)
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
