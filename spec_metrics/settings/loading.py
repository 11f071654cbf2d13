"""From a YAML file or keywords to validated settings, with errors a person can act on."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from spec_metrics.designs import DESIGNS
from spec_metrics.errors import SettingsError, listed, shown, suggestion
from spec_metrics.settings.job import Settings

Config = str | os.PathLike[str] | Mapping[str, Any] | Settings
Model = TypeVar("Model", bound=BaseModel)

_MOST_BYTES = 1_000_000
_DESIGN_HELP = "Say how rows came to be labelled: " + "; ".join(
    f"{name} ({design.meaning})" for name, design in DESIGNS.items()
)


class _TextLoader(yaml.SafeLoader):
    """Keeps `yes`, `no`, `007` and `1.10` as typed, and refuses a repeated key."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, form) for tag, form in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"{shown(key.value)} is set twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load_settings(config: Config, **overrides: Any) -> Settings:
    """Settings from a YAML file, a mapping or other settings, with `overrides` on top."""
    if isinstance(config, Settings):
        given = config.model_dump(exclude_unset=True)
    elif isinstance(config, Mapping):
        given = dict(config)
    elif isinstance(config, str | os.PathLike):
        given = _read_yaml(Path(config))
    else:
        raise SettingsError(
            f"The settings are a {type(config).__name__}. Give a YAML file's path, or a mapping."
        )
    return validated(Settings, given | overrides)


def validated(model: type[Model], given: Mapping[str, Any]) -> Model:
    """A key set to nothing takes its default."""
    present = {k: v for k, v in given.items() if v is not None or k not in model.model_fields}
    try:
        return model.model_validate(present)
    except ValidationError as error:
        problems = dict.fromkeys(_explain(model, problem) for problem in error.errors())
        raise SettingsError("\n".join(problems)) from None


def _read_yaml(path: Path) -> dict[str, Any]:
    name = f"The settings file {str(path)!r}"
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise SettingsError(f"{name} is over 1 MB. Pass the YAML file, not the data.")
        document = yaml.load(content, Loader=_TextLoader)
    except OSError as error:
        raise SettingsError(f"{name} cannot be read: {error.strerror}. Check the path.") from None
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SettingsError(
            f"{name} is not valid YAML{line}: {error.problem}. Indent with spaces, set each key "
            'once, and put a rule such as ">= 0.5" in quotes.'
        ) from None
    except yaml.YAMLError:
        raise SettingsError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    if not isinstance(document, dict):
        raise SettingsError(f"{name} holds no settings. Write one `key: value` on each line.")
    return document


def _explain(model: type[BaseModel], problem: ErrorDetails) -> str:
    path = [part for part in problem["loc"] if isinstance(part, str) and "[" not in part]
    key = ".".join(path)
    if problem["type"] == "extra_forbidden":
        known = _keys_under(model, path[:-1])
        hint = suggestion(path[-1], known) or f" The settings are {listed(known)}."
        return f"`{key}` is not a setting.{hint}"
    if problem["type"] == "value_error":
        message = problem["msg"].removeprefix("Value error, ")
        return f"`{key}`: {message}" if key else message
    found = "is missing" if problem["type"] == "missing" else f"is {shown(problem['input'])}"
    if key == "design":
        return f"`design` {found}. {_DESIGN_HELP}."
    if problem["type"] == "missing":
        return f"`{key}` {found}. Add it."
    wanted = {"tuple_type": "It should be a list", "model_type": "It should be a mapping"}.get(
        problem["type"], problem["msg"].replace("Input should", "It should")
    )
    return f"`{key}` {found}. {wanted}."


def _keys_under(model: type[BaseModel], path: list[str]) -> list[str]:
    for key in path:
        if field := model.model_fields.get(key):
            model = next(_models_in(field.annotation), model)
    return list(model.model_fields)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for part in get_args(annotation):
        yield from _models_in(part)
