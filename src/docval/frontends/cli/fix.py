"""`docval fix`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from docval.core.config import Settings
from docval.core.model import Example, Report
from docval.fix.fixtures import SecondOpinion
from docval.fix.repair import Repair, repair
from docval.frontends.cli import display
from docval.frontends.cli.options import gather, run_options, settings_from
from docval.report.annotations import stopped_commands
from docval.report.terminal import count, printable
from docval.session import Session
from docval.sources.rewrite.mend import Refusal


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
    settings = replace(settings_from(flags), shard=None, audit_skips=False)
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
    mended = [mend.statement for edit in done.edits for mend in edit.mends]
    left = sorted(set(_left_alone(done, settings)))
    with stopped_commands():
        for edit in done.edits if diff else ():
            patch = edit.diff(edit.mends[0].statement.path)
            click.echo(patch.encode(errors="backslashreplace"), nl=False)
        for statement in () if diff else mended:
            click.echo(printable(f"{statement.path}:{statement.line}: mended"))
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


def _left_alone(done: Repair, settings: Settings) -> Iterator[Refusal]:
    """Every failure that remains, but for those that the project has accepted."""
    yield from done.refusals
    mended = {(m.statement.path, m.statement.line) for edit in done.edits for m in edit.mends}
    explained = mended | {(refusal.path, refusal.line) for refusal in done.refusals}
    for result in (result for result in done.results if result.fails_run(settings.strict)):
        for finding in result.errors:
            is_claim = finding.code in ("output", "error", "warning")
            if not (is_claim and (finding.path, finding.line) in explained):
                varies = finding.code == "output" and result.claims.by_structure
                why = "its output varies" if varies else "a new output would not mend this"
                if is_claim and result.interrupted:
                    why = "the example does not finish"
                message = finding.message.partition("\n")[0]
                yield Refusal(finding.path, finding.line, f"{why}: {message} [{finding.code}]")


def _tally(claims: int, files: int, left: int, diff: bool) -> str:
    verb = "Would mend" if diff else "Mended"
    done = f"{verb} {count(claims, 'claim')} in {count(files, 'file')}."
    rest = f" {count(left, 'failure')} left alone, which `docval check` shows in full."
    return (done if claims else "Nothing to mend.") + rest * bool(left)
