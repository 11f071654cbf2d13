"""Arguments that several commands take."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from spec_metrics.cli.printing import Format, clean_exit, progress
from spec_metrics.engine.choice import reading_only
from spec_metrics.settings.job import Settings
from spec_metrics.settings.loading import load_settings

ConfigFile = Annotated[Path, typer.Argument(help="The YAML settings file.", metavar="CONFIG")]
FormatOption = Annotated[Format, typer.Option("--format", help="A table for people, json or csv.")]
SourceOption = Annotated[str | None, typer.Option(help="Overrides the file's source.")]
AuditOption = Annotated[str | None, typer.Option(help="Overrides the file's audit.")]
ShowOption = Annotated[
    list[str] | None, typer.Option(help="A column for people to read beside each row. Repeatable.")
]
HalfWidthOption = Annotated[
    float | None, typer.Option(help="The margin wanted: 0.01 is one point either way.")
]
OutputOption = Annotated[str | None, typer.Option(help="Overrides the file's output.")]


def day_option(help_: str) -> object:
    return typer.Option(help=help_, metavar="YYYY-MM-DD")


StartOption = Annotated[str | None, day_option("The first day to take in.")]
EndOption = Annotated[str | None, day_option("The last day to take in.")]


@contextmanager
def job(config: Path, reads_inputs: bool = True, **options: str | None) -> Iterator[Settings]:
    """The file's settings, under the options that were given, for a command to work on."""
    with clean_exit(), progress():
        settings = load_settings(
            config, **{k: text for k, text in options.items() if text is not None}
        )
        with reading_only(*((settings.source, settings.audit) if reads_inputs else ())):
            yield settings
