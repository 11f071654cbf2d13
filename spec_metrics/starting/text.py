"""Users' names and values in a settings file, where they stay text."""

import math
import re
import textwrap
from collections.abc import Iterable

import yaml

from spec_metrics.formatting import printable


def scalar(value: str) -> str:
    if re.fullmatch(r"[A-Za-z_./~][\w./-]*", value, re.ASCII) and yaml.safe_load(value) == value:
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=math.inf).strip()


def sequence(values: Iterable[str]) -> str:
    return f"[{', '.join(map(scalar, values))}]"


def comment(text: str, indent: str = "") -> list[str]:
    lines = textwrap.wrap(printable(text), 96, break_on_hyphens=False)
    return [f"{indent}# {line}" for line in lines]


def with_setting(section: list[str], key: str, value: str) -> list[str]:
    """In place of the key's line, or else first."""
    line, start = f"{key}: {scalar(value)}", f"{key}:"
    if any(old.startswith(start) for old in section):
        return [line if old.startswith(start) else old for old in section]
    return [line, *section]
