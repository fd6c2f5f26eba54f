"""Runs an item's example in pytest's process, each time on fixtures that were just set up."""

from __future__ import annotations

import bdb
import contextlib
import functools
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from types import TracebackType
from typing import Any

import pytest

from docval.core.config import Settings
from docval.core.model import Example, Finding, Interruption, Plan, Trace
from docval.core.rights import has_plain_code
from docval.frontends.pytest import leaks, private
from docval.worker import randomness
from docval.worker.forks import can_fork
from docval.worker.in_process import Fork, forked, run_here

_LEAVE_PYTEST = (pytest.exit.Exception, pytest.xfail.Exception)
_DEFAULT_TIMEOUT = 600


def _in_a_fork(run: Callable[..., Trace]) -> Trace:
    """Plain code gets the fixtures, and pytest's own process stays unconfined."""
    coverage: Any = sys.modules.get("coverage")
    measuring = coverage and coverage.Coverage.current()

    def work(fork: Fork) -> tuple[Trace, bytes]:
        if not measuring:
            return run(fork=fork), b""
        options = ("branch", "source", "source_pkgs", "include", "omit")
        same = {name: measuring.get_option(f"run:{name}") for name in options}
        own = coverage.Coverage(
            data_file=None, config_file=measuring.config.config_file or False, **same
        )
        own.start()
        trace = run(fork=fork)
        own.stop()
        return trace, own.get_data().dumps()

    crashed = Trace(interruption=Interruption("crash", None, "ended the process"))
    trace, measured = forked(work) or (crashed, b"")
    if measured:
        data = coverage.CoverageData(no_disk=True)
        data.loads(measured)
        measuring.get_data().update(data)
    return trace


class InProcess:
    """The runner of one item.

    The seed of a run is set before the fixtures, not after them. So what a fixture seeds is the
    same in every run and is checked by value, and what it draws varies like any other draw.
    """

    def __init__(self, item: pytest.DoctestItem, example: Example, settings: Settings) -> None:
        self._item = item
        self._example = example
        # The doctests that this mode takes over had no limit, so the default one is generous.
        unset = settings.timeout == Settings.timeout
        self._settings = replace(settings, timeout=_DEFAULT_TIMEOUT) if unset else settings
        self._interrupted: Trace | None = None
        self._seeding = contextlib.ExitStack()
        self._restore_generators = leaks.save_generators()
        #: The seed under which the fixtures were set up, while no run has used them.
        self._unused: int | None = None
        self._pytests_filters = list(warnings.filters)
        # Of the first run, for the debugger.
        self._runs = 0
        self._tracebacks: dict[int, TracebackType | None] = {}
        self._names: dict[str, Any] = {}

    def seed(self, seed: int) -> None:
        """Call before the fixtures are set up."""
        self._seeding.close()
        self._seeding.enter_context(randomness.seeded(seed))
        self._unused = seed

    @contextlib.contextmanager
    def shared_fixture(self) -> Iterator[None]:
        """Keep a fixture of a wider scope, which reruns cannot repeat, from seeding the first."""
        restore_ours = leaks.save_generators()
        self._restore_generators()
        absent = {"torch", "numpy.random"} - sys.modules.keys()
        try:
            yield
        finally:
            self._restore_generators = leaks.save_generators()
            restore_ours()
            if self._unused is not None and absent & sys.modules.keys():
                self.seed(self._unused)

    def close(self) -> None:
        self._seeding.close()
        self._restore_generators()

    def __call__(self, plan: Plan) -> Trace:
        if self._interrupted and plan.fresh:
            return self._interrupted  # There is no fresh process in which to confirm it.
        if self._unused != plan.seed:
            self._renew_fixtures(plan.seed)
        self._unused = None
        self._runs += 1
        debugs = self._item.config.getoption("usepdb", False)
        settings = replace(self._settings, peer=replace(self._settings.peer, folder=os.getcwd()))
        with warnings.catch_warnings(), leaks.settings_restored(self._example):
            self._filter_as_workers_do()
            own = private.temporary_folders(self._item.config)
            run = functools.partial(
                run_here, self._example, plan, settings, self._item.dtest.globs, seed=False, own=own
            )
            if has_plain_code(self._example) and not debugs and can_fork():
                trace = _in_a_fork(run)
            else:
                keep = self._names if debugs and self._runs == 1 else None
                trace = run(on_error=self._on_error, keep=keep)
        if self._runs == 1 and trace.interruption:
            self._interrupted = trace
        return trace

    def _renew_fixtures(self, seed: int) -> None:
        item = self._item
        private.tear_down_fixtures(item)
        self.seed(seed)
        plugins = item.config.pluginmanager
        others = plugins.get_plugins() - set(private.conftests(item))
        plugins.subset_hook_caller("pytest_runtest_setup", others)(item=item)
        private.set_up_again(item)

    def _filter_as_workers_do(self) -> None:
        """Drop pytest's warning filters, and keep those that fixtures added."""
        added = [entry for entry in warnings.filters if entry not in self._pytests_filters]
        warnings.resetwarnings()
        warnings.filters.extend(added)  # type: ignore[attr-defined]
        for category in (ImportWarning, ResourceWarning):
            warnings.simplefilter("ignore", category, append=True)
        warnings.simplefilter("always", append=True)

    def _on_error(self, index: int, error: BaseException) -> None:
        if isinstance(error, bdb.BdbQuit):
            pytest.exit("Quitting debugger")
        if isinstance(error, _LEAVE_PYTEST):
            raise error
        if self._runs == 1 and self._item.config.getoption("usepdb", False):
            self._tracebacks[index] = error.__traceback__

    def traceback_of(self, finding: Finding) -> TracebackType | None:
        """Where the debugger should stop: at the error, else at the statement, among its names."""
        for index, traceback in self._tracebacks.items():
            statement = self._example.statements[index]
            if (statement.path, statement.line) == (finding.path, finding.line):
                return traceback
        file = str(self._settings.root / finding.path)
        try:
            exec(compile("\n" * (finding.line - 1) + "raise Exception", file, "exec"), self._names)
        except Exception as stop:
            return stop.__traceback__
        return None
