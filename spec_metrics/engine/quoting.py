"""Users' names for columns and tables, quoted so that Spark reads them as names only."""

import re

from spec_metrics.errors import SettingsError, shown

_PART = r"`(?:[^`]|``)+`|[^.`]+"


def is_folder(location: str) -> bool:
    return "/" in location or location == "." or is_windows_path(location)


def is_windows_path(location: str) -> bool:
    """Whether it is a Windows path. Beside slashes, a backslash may be part of a name."""
    return bool(re.match(r"[A-Za-z]:|\\\\|[^/]*\\[^/]*$", location))


def quoted(*parts: str) -> str:
    return ".".join("`" + part.replace("`", "``") + "`" for part in parts)


def delta_name(path: str) -> str:
    return f"delta.{quoted(path)}"


def catalog_name(setting: str, name: str) -> str:
    """`a.b.c`, whose parts may already be in backticks, with every part quoted."""
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", name):
        raise SettingsError(
            f"`{setting}` is {shown(name)}, which is neither a catalog name such as "
            "'prod.eval' nor a path. A path needs a slash, as in './results'."
        )
    parts = re.findall(_PART, name)
    return quoted(*(p[1:-1].replace("``", "`") if p.startswith("`") else p for p in parts))
