"""The package's exceptions, and helpers for wording them."""

from collections.abc import Iterable
from difflib import get_close_matches


class SpecMetricsError(Exception):
    """The root of every error raised on purpose."""


class SettingsError(SpecMetricsError, ValueError):
    """A setting or an argument is wrong."""


class InputError(SpecMetricsError, ValueError):
    """The data is missing, unreadable, or not what the settings say."""


class OutputError(SpecMetricsError):
    """The output is not a place that this job may write to."""


class SetupError(SpecMetricsError):
    """An engine, Java or Delta is missing or mismatched, or the engine cannot reach a place."""


class EngineError(SpecMetricsError):
    """The engine failed for a reason that does not lie in the settings or the input."""


class SpecMetricsWarning(UserWarning):
    """The run went through, but something limits how far its figures can be trusted."""


def shown(value: object, width: int = 60) -> str:
    """A user's value, quoted, on one line and of bounded length."""
    text = repr(value)
    return text if len(text) <= width else text[: width - 3] + "..."


def listed(values: Iterable[object], most: int = 40) -> str:
    texts = [shown(value) for value in values]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence with a leading space that names the nearest choice, or nothing."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {shown(by_folded[nearest[0]])}?" if nearest else ""


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"
