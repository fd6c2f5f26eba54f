"""`docval check`."""

from __future__ import annotations

import atexit
import gc
import sys
from pathlib import Path

import click

from docval.frontends.cli import display
from docval.frontends.cli.options import report_options, run_options, settings_from, switch
from docval.frontends.selection import gather, split_line
from docval.session import Session, select_shard


@click.command("check")
@run_options()
@report_options()
@switch(
    "--audit-skips",
    "List skips that are no longer needed. Runs code that the authors switched off.",
)
@click.option("--shard", metavar="I/N", help="Run only part I of N, for `docval merge`.")
@click.option("--durations", metavar="REPORT", help="Balance shards by this earlier JSON report.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
def command(
    paths: tuple[Path, ...],
    modules: tuple[str, ...],
    only: tuple[str, ...],
    verbose: bool,
    **flags: object,
) -> None:
    """Run the examples in files, folders and packages, and check what they claim."""
    # Results pile up until the end, so collections would only look at them again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    settings = settings_from(flags)
    if settings.audit_skips:
        warn("auditing skips runs code that its authors switched off.")
    with Session(settings, warn) as session:
        if not only and all(split_line(path)[1] is None for path in paths):
            session.start_early()
        examples = gather(session, paths, modules, only)
        total = len(select_shard(examples, settings)[0])
        shown: set[display.Shown] = set()
        with display.progress(total, session.running, shown) as advance:
            report = session.check(examples, advance)
        status = display.conclude(report, settings, verbose, session.cache.misses, shown)
    sys.exit(status)


def warn(message: str) -> None:
    click.echo(f"Warning: {message}", err=True)
