"""`docval baseline`."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from docval.frontends.cli import display
from docval.frontends.cli.options import run_options, settings_from
from docval.frontends.selection import gather
from docval.report import baseline, json_file, known_failures
from docval.session import Session, select_shard


@click.command("baseline")
@run_options()
@click.option(
    "--report",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Run nothing, and record the failures of this JSON report, as from pytest --docval-calls.",
)
def command(
    paths: tuple[Path, ...],
    modules: tuple[str, ...],
    only: tuple[str, ...],
    report: Path | None,
    **flags: object,
) -> None:
    """Record today's failures, so that only new or changed ones fail from now on."""
    settings = settings_from(flags)
    if report:
        checked = json_file.read(report)
    else:
        with Session(settings) as session:
            examples = gather(session, paths, modules, only)
            total = len(select_shard(examples, settings)[0])
            with display.progress(total, session.running) as advance:
                checked = session.check(examples, advance)
    if not checked.examples:
        click.echo("No example found.", err=True)
        sys.exit(5)

    # With no `paths` or `modules` setting, a run covers only the folder that it starts in.
    covered = settings.paths or settings.modules or Path.cwd() == settings.root
    whole = bool(covered) and not (paths or modules or only or report or settings.shard)
    if done := baseline.update(checked, whole, settings):
        name = settings.relative(known_failures.path(settings))
        counts = f"{done.total} ({done.added} added, {done.removed} removed)"
        click.echo(f"Known failures in {name}: {counts}.")
    else:
        click.echo("No example fails, so there is nothing to record.")
