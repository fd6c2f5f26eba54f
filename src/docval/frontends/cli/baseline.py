"""`docval baseline`."""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path

import click

from docval.frontends.cli import display
from docval.frontends.cli.options import run_options, settings_from
from docval.frontends.selection import gather
from docval.report import known_failures
from docval.session import Session, select_shard


@click.command("baseline")
@run_options()
def command(
    paths: tuple[Path, ...], modules: tuple[str, ...], only: tuple[str, ...], **flags: object
) -> None:
    """Record today's failures, so that only new or changed ones fail from now on."""
    settings = settings_from(flags)
    known = known_failures.load(settings)
    before = known.entries
    with Session(settings) as session:
        examples = gather(session, paths, modules, only)
        with display.progress(len(select_shard(examples, settings)[0])) as advance:
            results = session.check(examples, advance).examples
    if not results:
        click.echo("No example found.", err=True)
        sys.exit(5)

    # Another machine may run what this one skips. Only a run of everything shows what is gone.
    judged = {r.id for r in results if r.status != "skipped" and not known.unproven(r)}
    skipped = {result.id for result in results} - judged
    in_part = bool(paths or modules or only or settings.shard)
    entries = [e for e in before if e.id not in judged and (in_part or e.id in skipped)]
    entries += [entry for r in results if r.id in judged for entry in known_failures.entries_of(r)]

    file = known_failures.path(settings)
    if not entries and not file.exists():
        click.echo("No example fails, so there is nothing to record.")
        return
    known_failures.write(entries, settings)
    old, new = Counter(before), Counter(entries)
    click.echo(
        f"Known failures in {settings.relative(file)}: {new.total()} "
        f"({(new - old).total()} added, {(old - new).total()} removed)."
    )
