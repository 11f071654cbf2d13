"""Writes the manual's tables from the package's declarations: python -m docs.generate

A page asks for one with `<!-- NAME: ARGUMENTS -->`, and ends it with `<!-- end -->`.
"""

import ast
import inspect
import re
from collections.abc import Callable, Iterable
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import typer
from pydantic import BaseModel

import spec_metrics as sm
from spec_metrics.cli.main import app
from spec_metrics.settings.gates import Gate
from spec_metrics.tables import agreement, differences, items, metrics, records
from spec_metrics.tables.columns import Column

PAGES = sorted(Path(__file__).parent.rglob("*.md"))
_BLOCK = re.compile(r"(<!-- (\w+):? ?(.*?) -->\n)(?s:.*?)(<!-- end -->)")
_DECLARED = {
    name: value
    for module in (agreement, differences, items, metrics, records)
    for name, value in vars(module).items()
}
_SHARED_OPTIONS = ("--start", "--end", "--source", "--audit", "--output", "--format")


def _table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    headings = list(headings)
    lines = [" | ".join(" ".join(cell.split()) for cell in row) for row in (headings, *rows)]
    rule = "|---" * len(headings) + "|\n"
    return f"| {lines[0]} |\n{rule}" + "".join(f"| {line} |\n" for line in lines[1:])


def _code(*names: str) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _fields(model: type[BaseModel], keys: Iterable[str]) -> str:
    """A field's description is the text below it. One that has none shares the next one's."""
    body = ast.parse(inspect.getsource(model)).body[0].body
    texts = {
        field.target.id: below.value.value
        for field, below in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }
    rows, names = [], []
    for key in keys:
        names.append(key)
        if key in texts:
            field = model.model_fields[key]
            default = "required" if field.is_required() else ""
            if isinstance(
                value := getattr(field.default, "column", field.default), str | int | float
            ):
                default = _code(str(value))
            rows.append((_code(*names), default, texts[key]))
            names = []
    return _table(("Key", "Default", "Meaning"), rows)


def settings(*keys: str) -> str:
    return _fields(sm.Settings, keys)


def gate() -> str:
    return _fields(Gate, Gate.model_fields)


def columns(name: str) -> str:
    table, in_metrics = _DECLARED[name], set(metrics.METRICS.columns())
    own = [column for column in table.columns() if not column.name.endswith(("_low", "_high"))]
    shared = [] if table is metrics.METRICS else [c for c in own if c in in_metrics]

    def meaning(column: Column) -> str:
        if re.search("_(first|second|difference)$", column.name):
            return "Each side's figure, and the difference of a rate."
        return re.sub(r" (NULL if undefined|(Higher|Lower) is better)\.", "", column.comment)

    rows = [(_code(*(c.name for c in shared)), "As in `metrics`.")] if shared else []
    for text, alike in groupby((c for c in own if c not in shared), meaning):
        rows.append((_code(*(c.name for c in alike)), text))
    return _table(("Columns", "Meaning"), rows)


def meanings(name: str, column: str) -> str:
    rows = ((_code(key), _sentence(text)) for key, text in _DECLARED[name].items())
    return _table((_code(column), "Meaning"), rows)


def statuses() -> str:
    of_rates, of_prevalence = metrics.RATES_STATUSES, metrics.PREVALENCE_STATUSES
    rows = (
        (_code(key), "the same" if of_rates.get(key) == text else _sentence(text))
        for key, text in of_prevalence.items()
    )
    own = [row for row in rows if row[1] != "the same"]
    shared = _code(*(key for key in of_prevalence if key in of_rates))
    prevalence = _table(("`prevalence_status`", "Meaning"), [*own, (shared, "As above.")])
    return f"{meanings('RATES_STATUSES', 'rates_status')}\n{prevalence}"


def commands() -> str:
    group: Any = typer.main.get_command(app)

    def row(option: Any) -> tuple[str, str]:
        name = option.opts[0] if option.opts[0].startswith("-") else option.name.upper()
        default = getattr(option.default, "value", option.default)
        has_default = default is not None and default is not False and not option.required
        return _code(name), option.help + (f" The default is `{default}`." * has_default)

    shared = [row(o) for o in group.commands["run"].params if o.opts[0] in _SHARED_OPTIONS]
    parts = [_table(("Option", "Meaning"), shared)]
    for name, command in group.commands.items():
        rows = [row(option) for option in command.params]
        also = [own[0] for own in rows if own in shared or own[1] == "The YAML settings file."]
        takes = f" It takes {', '.join(also)}." if also else ""
        parts.append(f"## {name}\n\n{' '.join(command.help.split())}{takes}\n")
        if own := [own for own in rows if own[0] not in also]:
            parts.append(_table(("Option", "Meaning"), own))
    return "\n".join(parts)


def functions() -> str:
    rows = []
    for name in sm.__all__:
        if inspect.isfunction(function := getattr(sm, name)):
            signature = inspect.signature(function)
            named = (a.name for a in signature.parameters.values() if a.kind is not a.VAR_KEYWORD)
            rows.append((_code(f"{name}({', '.join(named)})"), inspect.getdoc(function)))
    return _table(("Function", "What it does"), rows)


def errors() -> str:
    kinds = (sm.SpecMetricsError, *sm.SpecMetricsError.__subclasses__())
    public = (kind for kind in kinds if kind.__name__ in sm.__all__)
    return _table(("Class", "Meaning"), ((_code(kind.__name__), kind.__doc__) for kind in public))


_WRITERS: dict[str, Callable[..., str]] = {
    writer.__name__: writer
    for writer in (settings, gate, columns, meanings, statuses, commands, functions, errors)
}


def filled(page: str) -> str:
    return _BLOCK.sub(lambda m: m[1] + _WRITERS[m[2]](*m[3].split()) + m[4], page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(filled(path.read_text(encoding="utf-8")), encoding="utf-8")
