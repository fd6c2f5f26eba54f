"""`docval compare`."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path

import click

from docval.core import config
from docval.core.files import write_output
from docval.core.model import Outcome, Report, UsageError
from docval.preview import baselines, ci, commits, console, subject
from docval.preview.errors import ServiceError, log, require_report
from docval.preview.hosts import open_host
from docval.report import json_file, markdown
from docval.report.annotations import emit_comparison, stopped_commands
from docval.report.changed import by_cause, describe
from docval.report.comparison import Comparison, added_errors, compare

_HEADINGS = {
    "new": "New in this pull request",
    "unclassified": "Unclassified",
    "upstream": "Broken upstream",
    "flaky": "Flaky",
    "fixed": "Fixed",
}


@click.command("compare")
@click.argument("report", type=click.Path(path_type=Path))
@click.option(
    "--base", type=click.Path(path_type=Path), metavar="REPORT", help="The merge base's report."
)
@click.option(
    "--from", "target", metavar="TARGET", help="Find that report where the main site is published."
)
@click.option(
    "--json",
    "output",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write the ids by group.",
)
def command(report: Path, base: Path | None, target: str | None, output: Path | None) -> None:
    """Say which failures in REPORT are a pull request's own, and which results it changes.

    Exits 1 when a failure is new, or cannot be classified for lack of the merge base's report,
    and when a statement that ran at the merge base is now skipped.
    """
    if base and target:
        raise UsageError("--base and --from exclude each other")
    with console.reporting():
        require_report(report)
        head = json_file.read(report)
        if target:
            comparison = compare(head, *_stored_reports(target))
        elif base and not base.exists():
            log.warning("%s does not exist, so failures are unclassified.", base)
            comparison = compare(head, None)
        else:
            comparison = compare(head, json_file.read(base) if base else None)
    if output:
        write_output(output, json.dumps(comparison.ids(), indent=1) + "\n")
    with stopped_commands():
        for line in _lines(comparison):
            click.echo(markdown.printable(" ".join(line.splitlines())))
    emit_comparison(comparison, config.find_root(Path.cwd()))
    raise SystemExit(1 if comparison.blocking or comparison.lost else 0)


def _stored_reports(target: str) -> tuple[Report | None, Report | None]:
    """The reports of the merge base and of the newest commit of the main branch."""
    job = ci.detect(os.environ)
    built = subject.Subject(
        job.number, commits.describe(job.commit) if job.commit else commits.find("HEAD")
    )
    try:
        with open_host(target, job.repository) as host:
            base = subject.merge_base(built, job, None, host)
            baseline = baselines.load(host, base) if base else None
            if base is None:
                log.warning("The merge base is not known. It needs a clone with its history.")
            elif not (baseline and baseline.report):
                log.warning("%s holds no report for the merge base %s.", host.name, base[:12])
            return baseline.report if baseline else None, baselines.newest_report(host)
    except ServiceError as error:  # A pull request with no failure should still pass.
        log.warning("The merge base's report cannot be read: %s", error)
        return None, None


def _lines(comparison: Comparison) -> list[str]:
    lines = [markdown.verdict(comparison)]
    for group, heading in _HEADINGS.items():
        if results := getattr(comparison, group):
            lines += ["", f"{heading} ({len(results)}):"]
        for result in results:
            mended = result.id in comparison.mended_on_main
            lines.append(f"  {result.id}{' (mended on the main branch: rebase)' if mended else ''}")
            errors = added_errors(result, comparison.base) if group == "new" else result.errors
            lines += [f"    {error.path}:{error.line}: {error.message}" for error in errors]
    lines += [*_lost(comparison), *_changed(comparison)]
    before = comparison.base.claims if comparison.base else None
    totals = [markdown.counts(comparison.head), markdown.coverage(comparison.head.claims, before)]
    return [*lines, "", *totals, *filter(None, [markdown.blocks(comparison.head)])]


def _lost(comparison: Comparison) -> Iterator[str]:
    if comparison.lost:
        yield from ("", f"Lost checks ({len(comparison.lost)}):")
        for result, statements in zip(comparison.lost, comparison.losses, strict=True):
            yield f"  {result.id}"
            yield from (f"    {_place(each)}: {each.reason}" for each in statements)
        yield markdown.LOST_ADVICE


def _changed(comparison: Comparison) -> Iterator[str]:
    if comparison.changed:
        yield from ("", f"Changed results ({len(comparison.changed)}):")
    for first, *others in by_cause(comparison.differences):
        yield f"  {first.example}"
        yield f"    {_place(first.statement)}: {first.statement.source}"
        if not first.only_draws:
            name, before, after = describe(first)
            yield from (f"    - {name}: {before}", f"    + {name}: {after}")
        if remarks := markdown.remarks(first, str):
            yield f"    {remarks}"
        yield from (f"    Likewise {_place(each.statement)}: {each.example}" for each in others)


def _place(statement: Outcome) -> str:
    return f"{statement.path}:{statement.line_in_file}"
