"""The `docval` command. Each subcommand is a module here with a `command`, imported when used."""

from __future__ import annotations

import os
from importlib import import_module
from typing import Any

import click

from docval import __version__
from docval.core.model import UsageError, internal_fault

_COMMANDS = ("check", "watch", "fix", "baseline", "init", "merge", "compare", "preview")


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UsageError as error:
            raise _Refusal(str(error)) from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(130)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("DOCVAL_DEBUG"):
                raise
            raise _Refusal(internal_fault(error)) from None


@click.group("docval", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="docval")
def main() -> None:
    """Run and check the examples in a project's documentation."""
