"""One message for a failed run of the gates, through Apprise. Its URLs hold secrets."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

from spec_metrics.analysis.findings.finding import Finding
from spec_metrics.errors import counted

VARIABLE = "SPEC_METRICS_NOTIFY"
_MOST_FINDINGS, _LONGEST = 8, 3500
# Chat services read these as mentions, links, markup or emoji, so each gives way to a look-alike.
_DEFUSED = str.maketrans("@<>[]`*~|&\\", "\uff20\u2039\u203a()'\u2217\u223c\u2223\uff06\uff3c")
# An address would become a link, and an underscore at a word's edge would begin italics.
_BETWEEN = re.compile(r"(?<=:)(?=//)|(?<=\bwww)(?=\.)", re.IGNORECASE)
_AT_EDGE = re.compile(r"(?<![^\W_])_|_(?![^\W_])")


def notify(title: str, findings: Sequence[Finding]) -> list[str]:
    """Sends the findings, if there are any. It raises nothing, and returns what went wrong."""
    if not (urls := os.environ.get(VARIABLE, "").split()):
        return [f"`notify` is asked for, but {VARIABLE} is not set. Set it to an Apprise URL."]
    if not find_spec("apprise"):
        return ["`notify` needs Apprise. Install the extra, as in 'spec-metrics[notify]'."]
    problems = []
    with _without_logs():
        import apprise

        for place, url in enumerate(urls, 1):
            which = f"URL {place} of {len(urls)} in {VARIABLE}"
            service = apprise.Apprise()
            try:
                if not service.add(url):
                    problems.append(f"{which} is not one that Apprise knows. Check its form.")
                    continue
                kinds = apprise.NotifyType.FAILURE, apprise.NotifyFormat.TEXT
                is_sent = not findings or bool(
                    service.notify(_body(findings), _as_text(title), *kinds)
                )
            except Exception:  # Its text may hold the URL.
                is_sent = False
            if not is_sent:
                problems.append(
                    f"The message was not sent to {which}. Check that the service can be reached, "
                    "and that its token still holds."
                )
    return problems


def _body(findings: Sequence[Finding]) -> str:
    """Short enough for a chat service to take as one message."""
    parts: list[str] = []
    for own in findings[:_MOST_FINDINGS]:
        part = _as_text(f"{own.text} {own.what_to_do}".strip())
        if parts and len("\n\n".join([*parts, part])) > _LONGEST:
            break
        parts.append(part[:_LONGEST])
    if n_more := len(findings) - len(parts):
        parts.append(f"The report has {counted(n_more, 'more finding')}.")
    return "\n\n".join(parts)


def _as_text(text: str) -> str:
    return _AT_EDGE.sub("\uff3f", _BETWEEN.sub("\u200b", text.translate(_DEFUSED)))


@contextmanager
def _without_logs() -> Iterator[None]:
    """Apprise and its HTTP library log the URLs, and a scheduler keeps what is logged."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(before)
