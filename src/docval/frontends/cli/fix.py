"""`docval fix`."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from docval.core.model import Example, Report
from docval.fix.fixtures import SecondOpinion
from docval.fix.repair import repair
from docval.frontends.cli import display
from docval.frontends.cli.options import run_options, settings_from
from docval.frontends.selection import gather
from docval.report.annotations import stopped_commands
from docval.report.terminal import count, printable
from docval.session import Session


@click.command("fix")
@run_options()
@click.option("--diff", is_flag=True, help="Print the change as a patch, and write nothing.")
def command(
    paths: tuple[Path, ...],
    modules: tuple[str, ...],
    only: tuple[str, ...],
    diff: bool,
    **flags: object,
) -> None:
    """Rewrite stale outputs and error messages in place.

    Random outputs, undocumented errors and examples with a wrong gradient are left alone.
    """
    settings = settings_from(flags)
    done = repair(
        settings,
        paths,
        lambda session: gather(session, paths, modules, only),
        _check,
        SecondOpinion(settings, flags),
        write=not diff,
    )
    if not done.results:
        click.echo("No example found.", err=diff)
        sys.exit(5)
    mended = done.mended
    left = done.left_alone(settings.strict)
    with stopped_commands():
        for edit in done.edits if diff else ():
            patch = edit.diff(edit.mends[0].statement.path)
            click.echo(patch.encode(errors="backslashreplace"), nl=False)
        for statement in () if diff else mended:
            click.echo(printable(f"{statement.path}:{statement.line_in_file}: mended"))
        for refusal in left:
            line = f"{refusal.path}:{refusal.line}: left alone: {refusal.reason}"
            click.echo(printable(line), err=diff)
        if done.need_fixtures:
            held = count(done.need_fixtures, "example")
            click.echo(f"Right under `pytest --docval` only, with conftest.py: {held}.", err=diff)
        click.echo(_tally(len(mended), len(done.edits), len(left), diff), err=diff)
    sys.exit(int(bool(left or (diff and mended))))


def _check(session: Session, examples: list[Example]) -> Report:
    with display.progress(len(examples)) as advance:
        return session.check(examples, advance)


def _tally(claims: int, files: int, left: int, diff: bool) -> str:
    verb = "Would mend" if diff else "Mended"
    done = f"{verb} {count(claims, 'claim')} in {count(files, 'file')}."
    rest = f" {count(left, 'failure')} left alone, which `docval check` shows in full."
    return (done if claims else "Nothing to mend.") + rest * bool(left)
