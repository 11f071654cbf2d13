"""`spec-metrics init`."""

from typing import Annotated, Any

import typer

import spec_metrics as sm
from spec_metrics.cli.terminal import clean_exit, progress
from spec_metrics.designs import DESIGNS
from spec_metrics.engine.brief_jvm import reading_only


def init(
    source: Annotated[str, typer.Argument(help="A tool's export, or any table of verdicts.")],
    audit: Annotated[str | None, typer.Option(help="The labels, if they are apart.")] = None,
    design: Annotated[
        str | None, typer.Option(help=f"How rows came to be labelled: {', '.join(DESIGNS)}.")
    ] = None,
    set_: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="What opens the files: sheet=Labels. Repeatable."
        ),
    ] = None,
) -> None:
    """Print a settings file to start from. Save it with > job.yaml."""
    given: dict[str, Any] = {"audit": audit, "design": design}
    given |= dict(pair.partition("=")[::2] for pair in set_ or ())
    with clean_exit(), progress(), reading_only(source, audit):
        text = sm.init(given.pop("source", source), **given)
    # The file must be UTF-8, whatever the terminal's encoding.
    typer.echo(text.encode(), nl=False)
