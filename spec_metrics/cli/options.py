"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from spec_metrics.cli.formats import Format
from spec_metrics.settings.job import Settings
from spec_metrics.settings.loading import load_settings

ConfigFile = Annotated[Path, typer.Argument(help="The YAML settings file.", metavar="CONFIG")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the results.")]
SourceOption = Annotated[str | None, typer.Option(help="Overrides the file's source.")]
AuditOption = Annotated[str | None, typer.Option(help="Overrides the file's audit.")]
OutputOption = Annotated[str | None, typer.Option(help="Overrides the file's output.")]


def day_option(help_: str) -> object:
    return typer.Option(help=help_, metavar="YYYY-MM-DD")


def settings_from(config: Path, **options: str | None) -> Settings:
    """The file's settings, under the options that were given."""
    return load_settings(config, **{key: text for key, text in options.items() if text is not None})
