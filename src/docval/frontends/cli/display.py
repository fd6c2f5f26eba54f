"""Shows a run's progress and its report in a terminal."""

from __future__ import annotations

import contextlib
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Set

import click

from docval.core.config import Settings
from docval.core.model import Finding, Report, Result
from docval.frontends.progress import Progress, cause_of, ticking
from docval.report.annotations import stopped_commands
from docval.report.terminal import (
    count,
    describe,
    printable,
    summary_lines,
    unread_lines,
    unrun_lines,
)
from docval.session import exit_status, write_reports

_LEAST_GROUP = 3
_MOST_NOTES = 10
_COLOURS = {"failed": "red", "flaky": "yellow", "passed": "green"}
_LINE_COLOURS = {"-": "red", "+": "green", "hint: ": "cyan"}


#: An error, by the id of its example.
Shown = tuple[str, Finding]


@contextlib.contextmanager
def progress(
    total: int, running: Collection[str] = (), shown: set[Shown] | None = None
) -> Iterator[Callable[[Result], None]]:
    """Draw a bar on standard error, or print a line now and then where that is no terminal.

    With `shown`, it prints errors as they become known, and adds them there.
    """
    state = Progress(total, running)

    def show_errors(aside: Callable[[], contextlib.AbstractContextManager[None]]) -> None:
        if shown is not None and (errors := list(state.new_errors())):
            with aside():
                for result, error in errors:
                    _show_finding(result, error)
                    shown.add((result.id, error))

    def log() -> None:
        show_errors(stopped_commands)
        if line := state.line():
            with stopped_commands():
                click.echo(line, err=True)

    if not sys.stderr.isatty():
        with ticking(log):
            yield state
        return
    from rich import progress
    from rich.console import Console

    @contextlib.contextmanager
    def without_bar() -> Iterator[None]:
        bar.stop()
        yield
        bar.start()

    def draw() -> None:
        show_errors(without_bar)
        failed = f"{state.failed} failed" * bool(state.failed)
        bar.update(task, completed=state.done, description=failed, running=state.running)

    bar = progress.Progress(
        progress.BarColumn(20),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", "red"),
        progress.TextColumn("{task.fields[running]:.50}", "dim", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task("", total=total, running="")
    with bar:
        with ticking(draw):
            yield state
        draw()


def conclude(
    report: Report,
    settings: Settings,
    verbose: bool,
    misses: Mapping[str, str] | None = None,
    shown: Set[Shown] = frozenset(),
) -> int:
    """Show a report, write its files, and give the exit status."""
    status = exit_status(report, settings)
    with stopped_commands():
        show_findings(report, verbose, misses, shown)
        *lines, tally = summary_lines(report, settings)
        for line in lines:
            click.echo(line)
        click.secho(tally, bold=True, fg="red" if status else "green")
        write_reports(report, settings)
    return status


def show_findings(
    report: Report, verbose: bool, misses: Mapping[str, str] | None, shown: Set[Shown] = frozenset()
) -> None:
    for result in report.examples if verbose else ():
        _show_result(result, (misses or {}).get(result.id))
    for line in unrun_lines(report) + unread_lines(report) if verbose else ():
        click.echo(line)
    _show_notes(report, verbose)
    _show_errors(report, verbose, shown)


def _show_result(result: Result, miss: str | None) -> None:
    remarks = [result.reason, "cached" if result.cached else miss and f"not cached: {miss}"]
    remark = f" ({'; '.join(filter(None, remarks))})" if any(remarks) else ""
    checked_something = result.claims.documented or result.gradients
    word = "ran" if result.status == "passed" and not checked_something else result.status
    status = click.style(f"{word:8}", fg=_COLOURS.get(result.status))
    click.echo(status + printable(result.id + remark))


def _show_notes(report: Report, verbose: bool) -> None:
    notes = [(r, f) for r in report.examples for f in r.findings if f.severity == "note"]
    many = len(notes) > _MOST_NOTES and not verbose
    hidden: Counter[str] = Counter()
    for result, note in notes:
        if many and note.code != "needless-skip":  # Those were asked for.
            hidden[note.code] += 1
        else:
            _show_finding(result, note)
    if hidden:
        kinds = ", ".join(f"{number:,} {code}" for code, number in hidden.most_common())
        click.echo(f"{count(hidden.total(), 'note')}, which -v shows: {kinds}\n")


def _show_errors(report: Report, verbose: bool, shown: Set[Shown]) -> None:
    errors = [(r, f) for r in report.examples if verbose or not r.known for f in r.errors]
    groups = defaultdict(list)
    for result, finding in errors:
        groups[cause_of(finding)].append((result, finding))
    grouped = {c: g for c, g in groups.items() if c and len(g) >= _LEAST_GROUP and not verbose}
    for result, finding in errors:
        if cause_of(finding) not in grouped and (result.id, finding) not in shown:
            _show_finding(result, finding)
    for cause, (first, *others) in grouped.items():
        click.secho(printable(f"{len(others) + 1:,} failures have one cause: {cause}"), bold=True)
        also = [f"    also {f.path}:{f.line}{_naming(result, f)}" for result, f in others]
        _show_finding(*first, also)


def _naming(result: Result, finding: Finding) -> str:
    return f" in {result.id}" if result.id != finding.path else ""


def _show_finding(result: Result, finding: Finding, also: list[str] | None = None) -> None:
    is_error = finding.severity == "error"
    label: str = finding.severity
    if is_error and (result.known or result.status == "flaky"):
        label = "known failure" if result.known else "flaky"
    message, *body = describe(finding).split("\n")
    click.echo(
        click.style(printable(f"{finding.path}:{finding.line}: "), bold=True)
        + click.style(f"{label}: ", bold=True, fg="red" if label == "error" else "yellow")
        + message
        + click.style(printable(f" [{finding.code}]{_naming(result, finding)}"), dim=True)
    )
    for line in body:
        colours = (c for start, c in _LINE_COLOURS.items() if line.startswith(f"    {start}"))
        click.secho(line, fg=next(colours, None))
    click.echo("".join(f"{printable(line)}\n" for line in also or ()))
