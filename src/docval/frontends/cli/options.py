"""The arguments and flags that `check`, `fix` and `baseline` share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from docval.core import config
from docval.core.config import Settings
from docval.core.dialects import DIALECTS
from docval.frontends.selection import split_line

Command = TypeVar("Command", bound=Callable[..., Any])
#: Flags that name a file do so from the working folder, and settings from the root.
_FILES = ("json", "junit", "durations")


class _Place(click.Path):
    """A path that exists, or such a file with `:LINE` after it."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        super().convert(split_line(Path(value))[0], param, ctx)
        return Path(value)


def switch(name: str, help: str) -> Callable[[Command], Command]:
    """A flag that leaves its setting alone when it is not given."""
    return click.option(name, is_flag=True, default=None, help=help)


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def run_options() -> Callable[[Command], Command]:
    """Passes `paths`, `modules`, `only`, and flags named as their settings."""
    return _together(
        click.argument(
            "paths",
            nargs=-1,
            metavar="[PATH]...",
            type=_Place(exists=True, readable=False, path_type=Path),
        ),
        click.option(
            "-m",
            "--module",
            "modules",
            multiple=True,
            metavar="MODULE",
            help="Walk an installed package. May be repeated.",
        ),
        click.option(
            "--only",
            multiple=True,
            metavar="ID",
            help="Take only this example; * is a wildcard. May be repeated.",
        ),
        click.option(
            "--scope",
            metavar="prompts|all",
            help="`all` runs plain code and notebooks too.  [default: prompts]",
        ),
        click.option("--setup", metavar="CODE", help="Run this before each example."),
        click.option(
            "--seed", metavar="N", help="Seed torch, NumPy and random, and check what they draw."
        ),
        click.option("--dialect", metavar="NAME", help=f"Judge as one of: {', '.join(DIALECTS)}."),
        click.option("-j", "--jobs", metavar="N", help="Workers at a time.  [default: all cores]"),
        click.option("--timeout", metavar="SECONDS", help="For each example.  [default: 60]"),
        click.option(
            "--memory", metavar="SIZE", help="For each example.  [default: half the machine's]"
        ),
        click.option(
            "--total-memory",
            metavar="SIZE",
            help="For all workers together.  [default: most of what is free]",
        ),
        switch("--offline", "Skip statements that try to reach another machine."),
        switch("--isolate", "Give every example a process of its own."),
        click.option(
            "--cache/--no-cache", default=None, help="Use and update cached results, or neither."
        ),
    )


def report_options() -> Callable[[Command], Command]:
    """Passes `verbose`, and flags named as their settings."""
    return _together(
        click.option("--json", metavar="FILE", help="Write a JSON report."),
        click.option("--junit", metavar="FILE", help="Write a JUnit XML report."),
        click.option(
            "--fail-under", metavar="PERCENT", help="Fail if fewer of the claims are checked."
        ),
        switch("--strict", "Fail on flaky examples too."),
        click.option(
            "-v",
            "--verbose",
            is_flag=True,
            help="List every example and note, and why the cache missed.",
        ),
    )


def settings_from(flags: Mapping[str, object]) -> Settings:
    """The project's settings, overridden by the flags that were given."""
    values = {k: Path(str(v)).absolute() if k in _FILES and v else v for k, v in flags.items()}
    return config.override(
        config.load(Path.cwd()), values, lambda key: f"--{key.replace('_', '-')}"
    )
