"""A result as a few lines of plain text, for a Python prompt."""

from collections.abc import Iterator

from spec_metrics.analysis.findings.answers import Answers
from spec_metrics.analysis.findings.finding import Urgency
from spec_metrics.formatting import printable
from spec_metrics.words.text import in_words

_MOST_FINDINGS, _MOST_JUDGES = 5, 3


def in_brief(answers: Answers) -> Iterator[str]:
    view = answers.view
    urgent = [own for own in answers.findings if own.urgency not in (Urgency.NEXT, Urgency.NOTE)]
    lines = [own.text for own in urgent[:_MOST_FINDINGS]]
    rates = [rate for rate in view.settings.method.judged_by if rate in view.settings.method.rates]
    for row in (judge.row for judge in view.judges[:_MOST_JUDGES]):
        own = [f"{r.replace('_', ' ')} {in_words(view.outcomes.figure(row, r))}" for r in rates]
        sizes = f"{row['n_labelled']:,} labels on {row['n_rows']:,} rows"
        lines.append(f"{view.title(row, 40)}: {', '.join([*own, sizes])}.")
    yield from map(printable, lines)
    yield "There is more in .findings, .metrics and .report('report.html')."
