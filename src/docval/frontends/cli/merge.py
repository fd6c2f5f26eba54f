"""`docval merge`."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from docval.core.model import UsageError
from docval.frontends.cli import display
from docval.frontends.cli.options import report_options, settings_from
from docval.report import json_file, merging


@click.command("merge")
@click.argument("reports", nargs=-1, required=True, metavar="REPORT...")
@report_options()
def command(reports: tuple[str, ...], verbose: bool, **flags: object) -> None:
    """Join the JSON reports of all shards of one run."""
    settings = settings_from(flags)
    if repeated := [name for name in reports if reports.count(name) > 1]:
        raise UsageError(f"{repeated[0]} is repeated")
    report = merging.merge({name: json_file.read(Path(name)) for name in reports})
    sys.exit(display.conclude(report, settings, verbose))
