"""The command line. A command's module imports the library inside its function, so that help answers at once."""

import atexit
import gc
import logging
import warnings
from importlib import import_module
from typing import Any

import click

from fcombine import __version__
from fcombine.errors import DataWarning, InputError, collect, logger

COMMANDS = ("backtest", "combine", "report", "simulate", "live", "list")


class _Refusal(click.ClickException):
    exit_code = 2


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"note: {record.getMessage()}", err=True)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    click.echo(f"warning: {message}", err=True)


class _Commands(click.Group):
    """Finds each command in the module of its name, and turns faults into one message and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*COMMANDS]  # here the name `list` is the module of that command, once it is imported

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return import_module(f"fcombine.cli.{name}").command if name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        handler, level = _ToStderr(), logger.level
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        try:
            with warnings.catch_warnings(action="always", category=DataWarning), collect():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except InputError as error:
            raise _Refusal(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(str(error)) from error
        finally:
            logger.removeHandler(handler)
            logger.setLevel(level)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="fcombine")
def main() -> None:
    """Combine competing forecasts online, backtest the combination, and run it from cron.

    Start with: fcombine backtest portugal
    """


def run() -> None:
    """`main` as a whole process. Collecting garbage in imports and at exit would take a third of a short command."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    main()
