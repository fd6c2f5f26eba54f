"""`docval watch`."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from docval.cache import Cache
from docval.core.config import Settings
from docval.core.model import Example, Report, Result, UsageError
from docval.frontends.cli import check, display
from docval.frontends.cli.options import settings_from
from docval.frontends.saves import Saves
from docval.frontends.selection import gather, split_line
from docval.pool.pool import Pool
from docval.pool.warm import WarmServers
from docval.report.terminal import printable, summary_lines
from docval.session import Session, exit_status, select_shard, write_report_files

_MOST_LISTED = 10


@click.command("watch", params=list(check.command.params))
def command(
    paths: tuple[Path, ...],
    modules: tuple[str, ...],
    only: tuple[str, ...],
    verbose: bool,
    **flags: object,
) -> None:
    """Check the examples, and again after each save. Ctrl-C ends it."""
    settings = settings_from(flags)
    with (
        contextlib.closing(Saves(settings)) as saves,
        contextlib.closing(_Rounds(settings, saves, verbose)) as rounds,
    ):
        saves.watch([str(settings.root), *(str(split_line(p)[0].resolve()) for p in paths)])
        rounds.run(settings, lambda session: gather(session, paths, modules, only))
        while True:
            names = ", ".join(_some([settings.relative(path) for path in saves.wait()]))
            click.secho(printable(f"\n[{time.strftime('%H:%M:%S')}] {names}"), dim=True)
            try:
                settings = saves.settings = settings_from(flags)
                rounds.run(settings, lambda session: gather(session, paths, modules, only))
            except UsageError as error:  # A file may be half written, or in mid-rename.
                click.secho(printable(f"Error: {error}"), fg="red", err=True)


class _Rounds:
    def __init__(self, settings: Settings, saves: Saves, verbose: bool) -> None:
        self._warm = WarmServers(settings)
        self._saves = saves
        self._verbose = verbose
        #: The results of the last round that was shown, by id.
        self._shown: dict[str, Result] | None = None

    def close(self) -> None:
        self._warm.close()

    def run(self, settings: Settings, select: Callable[[Session], list[Example]]) -> None:
        """Check once and show what changed, unless a save outdates the round first."""
        if settings != self._warm.settings:
            self._warm.close()
            self._warm = WarmServers(settings)
        if outcome := self._check(settings, select):
            self._show(*outcome, settings)
            self._warm.prepare()
        self._warm.remember(Cache(settings).snapshot)

    def _check(
        self, settings: Settings, select: Callable[[Session], list[Example]]
    ) -> tuple[Report, Mapping[str, str]] | None:
        pool = Pool(settings, self._warm)
        session = Session(settings, check.warn, pool)
        examples: list[Example] = []
        self._saves.begin_round(pool.close)
        try:
            with session:
                self._warm.drop_outdated(session.cache.is_unchanged)
                examples = select(session)
                total = len(select_shard(examples, settings)[0])
                with display.progress(total, session.running) as advance:
                    report = session.check(examples, advance)
                pool.give_back_server()
        except Exception:
            if not self._end_round(session, examples):
                raise
            return None
        return None if self._end_round(session, examples) else (report, session.cache.misses)

    def _end_round(self, session: Session, examples: Sequence[Example]) -> bool:
        files = {example.path for example in examples}
        files |= {statement.path for example in examples for statement in example.statements}
        read = {str(session.settings.root / file) for file in files} | session.cache.paths_read
        return self._saves.end_round(read, session.cache.paths_written)

    def _show(self, report: Report, misses: Mapping[str, str], settings: Settings) -> None:
        earlier, self._shown = self._shown, {result.id: result for result in report.examples}
        write_report_files(report, settings)
        news = [r for r in report.examples if _gist(r) != _gist((earlier or {}).get(r.id))]
        display.show_findings(replace(report, examples=tuple(news)), self._verbose, misses)
        *summary, tally = summary_lines(report, settings)
        for line in summary if earlier is None else _differences(earlier, report, settings):
            click.echo(printable(line))
        click.secho(tally, bold=True, fg="red" if exit_status(report, settings) else "green")
        if earlier is None:
            click.secho("Watching for changes. Ctrl-C ends it.", dim=True)


def _gist(result: Result | None) -> Any:
    """What stays the same while a result's lines move."""
    if result is None:
        return None
    return result.status, result.known, [f.fingerprint or f.message for f in result.findings]


def _differences(
    earlier: Mapping[str, Result], report: Report, settings: Settings
) -> Iterator[str]:
    failed = [
        r for r in report.examples if r.id in earlier and earlier[r.id].fails_run(settings.strict)
    ]
    mended = [r.id for r in failed if not r.fails_run(settings.strict)]
    still = [
        f"{r.errors[0].path}:{r.errors[0].line}" if r.errors else r.id
        for r in failed
        if r.fails_run(settings.strict) and _gist(r) == _gist(earlier[r.id])
    ]
    if mended:
        yield f"Mended: {', '.join(_some(mended))}"
    if still:
        yield f"Still failing: {', '.join(_some(still))}"


def _some(names: Sequence[str]) -> list[str]:
    rest = len(names) - _MOST_LISTED
    return [*names[:_MOST_LISTED], *[f"and {rest:,} more"] * (rest > 0)]
