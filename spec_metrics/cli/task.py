"""`spec-metrics-task`: the command line for a Databricks wheel task.

Such a task can fail on any exit, even with 0, and ignores a returned code. So this never exits: it
returns or raises.
"""

import datetime as dt
import os
import sys
from importlib import import_module
from pathlib import Path
from zoneinfo import ZoneInfo

import typer

from spec_metrics.cli.main import app
from spec_metrics.cli.measuring import EXIT_GATE_FAILED
from spec_metrics.cli.printing import print_warnings
from spec_metrics.errors import SettingsError, shown
from spec_metrics.settings.loading import load_settings
from spec_metrics.workflows.gate import VARIABLE, GateFailed

_TRIGGER, _SECRET = "--triggered-at=", "--notify-secret="


def main() -> None:
    command = typer.main.get_command(app)
    try:
        with command.make_context("spec-metrics-task", _arguments(sys.argv[1:])) as context:
            command.invoke(context)
    except typer.Exit as exit_:
        if exit_.exit_code == EXIT_GATE_FAILED:
            raise GateFailed("A gate failed. The task's output says which, and why.") from None
        if exit_.exit_code:
            raise (exit_.__cause__ or exit_) from None


def _arguments(given: list[str]) -> list[str]:
    """A job's parameters can be empty but not absent, so `--name=` counts as not given."""
    arguments = [a for a in given if not (a.startswith("--") and a.partition("=")[1:] == ("=", ""))]
    for secret in [a for a in arguments if a.startswith(_SECRET)]:
        _set_urls(secret.removeprefix(_SECRET))
        arguments[arguments.index(secret)] = "--notify"
    triggers = [a for a in arguments if a.startswith(_TRIGGER)]
    arguments = [a for a in arguments if a not in triggers]
    has_days = any(a.partition("=")[0] in ("--date", "--start", "--end") for a in arguments)
    if not triggers or has_days:
        return arguments
    if len(arguments) < 2 or arguments[1].startswith("-"):
        raise SettingsError(
            "`--triggered-at` needs the command and its settings file to come first."
        )
    zone = load_settings(Path(arguments[1])).timezone
    return [*arguments, f"--date={_day_before(triggers[-1].removeprefix(_TRIGGER), zone)}"]


def _set_urls(secret: str) -> None:
    """A serverless task can have no environment variable from a secret, so it reads one itself."""
    try:
        dbutils = import_module("databricks.sdk.runtime").dbutils
        os.environ[VARIABLE] = dbutils.secrets.get(*secret.split("/", 1))
    except Exception:  # The gates must still be judged.
        print_warnings(
            [f"`--notify-secret` is {shown(secret)}, which cannot be read as SCOPE/KEY."]
        )


def _day_before(moment: str, zone: str) -> dt.date:
    """Returns the day before the trigger, so that a retry after midnight keeps its day."""
    try:
        instant = dt.datetime.fromisoformat(moment)
    except ValueError:
        raise SettingsError(
            f"`--triggered-at` is {shown(moment)}. Give a time such as 2026-12-25T02:00:00Z, "
            "which Databricks puts in place of {{job.trigger.time.iso_datetime}}."
        ) from None
    local = instant.replace(tzinfo=instant.tzinfo or dt.UTC).astimezone(ZoneInfo(zone))
    return local.date() - dt.timedelta(days=1)
