"""The collector of a file, and the item of an example."""

from __future__ import annotations

import doctest
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from types import FunctionType
from typing import Any, cast

import pytest

from docval.core.config import Settings
from docval.core.model import Example, Result, Trace, UsageError
from docval.experiments.runs import first_seed
from docval.experiments.verify import verify
from docval.frontends.pytest import placement, private
from docval.frontends.pytest.in_process import InProcess
from docval.frontends.pytest.peer_names import peer_names
from docval.frontends.pytest.sources import Sources
from docval.report.terminal import described, printable
from docval.worker.checkout import require_current_copies


class ExampleFailed(Exception):
    """The message is the whole report."""


class ExampleFile(pytest.Module):
    """A module, so that fixtures of module scope have a node. pytest never imports it."""

    obj: Any = None

    def __init__(self, *, sources: Sources, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._sources = sources

    @classmethod
    def create(cls, parent: pytest.Collector, path: Path, sources: Sources) -> ExampleFile:
        node = cls.from_parent(parent, path=path, sources=sources)
        # A file's name need not be UTF-8, and pytest writes node ids into its XML unescaped.
        if (spelled := printable(node.nodeid)) != node.nodeid:
            return cls.from_parent(parent, path=path, sources=sources, nodeid=spelled)
        return node

    def collect(self) -> Iterator[ExampleItem]:
        examples = self._sources.engine.count_unrun(self._sources.examples(self))
        if examples and (module := self._sources.module_with_fixtures(self)):
            self.obj = module
            private.register_fixtures(module, self)
        names = peer_names(self.path, self._sources.engine.settings.relative(self.path), examples)
        parameter_sets = private.parameter_sets(self) if examples else []
        for example in examples:
            peer_name = names.get(example.id, example.id)
            # A script runs without fixtures, so one run is enough.
            for callspec in parameter_sets[: 1 if example.policy.fresh_worker else None] or [None]:
                yield ExampleItem.create(self, example, peer_name, self._sources, callspec)


class ExampleItem(pytest.DoctestItem):
    """A `DoctestItem`, since that is how conftests tell examples from tests."""

    example: Example
    result: Result | None = None
    #: Why it runs in pytest's process.
    in_process_for: str | None = None
    runner_here: InProcess | None = None
    _sources: Sources

    @classmethod
    def create(
        cls, parent: ExampleFile, example: Example, peer_name: str, sources: Sources, callspec: Any
    ) -> ExampleItem:
        prompts = [
            doctest.Example(statement.source, statement.claim.text if statement.claim else "")
            for statement in example.statements
        ]
        test = doctest.DocTest(prompts, {}, peer_name, example.path, example.line - 1, None)
        name = f"{example.id}[{callspec.id}]" if callspec and callspec.id else example.id
        item = cls.from_parent(
            cast(Any, parent), name=printable(name), runner=cast(Any, None), dtest=test
        )
        if callspec:
            vars(item).update(callspec=callspec, cls=None)
            item.own_markers.extend(callspec.marks)
            item.keywords.update({mark.name: mark for mark in callspec.marks})
        if parent.config.getoption("show_fixtures_per_test", False):
            vars(item)["function"] = _function_at(parent.path, example.line)
        item.example, item._sources = example, sources
        item.add_marker("docval")
        item.extra_keyword_matches.update([*example.names, peer_name])
        return item

    @property
    def _settings(self) -> Settings:
        return self._sources.engine.settings

    def begin(self) -> None:
        """Call before any hook or fixture prepares the item."""
        self.result = None
        self.in_process_for = placement.by_options(self.config)
        if not self.in_process_for and self._may_move():
            self.in_process_for = placement.by_project(self)
            if any("getfixture" in statement.source for statement in self.example.statements):
                self.in_process_for = self.in_process_for or "getfixture"
        if self.in_process_for or self._may_move():
            self.runner_here = InProcess(self, self.example, self._settings)
        if self.in_process_for and self.runner_here:
            self.runner_here.seed(first_seed(self._settings))

    def end(self) -> None:
        if self.runner_here:
            self.runner_here.close()
        self.runner_here = None
        self.dtest.globs.clear()

    def _may_move(self) -> bool:
        # sphinx-gallery runs a script without any conftest, so it cannot rely on one.
        return placement.is_automatic(self.config) and not self.example.policy.fresh_worker

    def setup(self) -> None:
        private.set_up_fixtures(self)
        request = private.request(self)
        for fixture in private.fixtures(self, placement.NAMESPACES):
            if fixture.name in placement.NAMESPACES:
                # --setup-plan gives None for every fixture.
                self.dtest.globs.update(request.getfixturevalue(fixture.name) or {})
        if self.dtest.globs and self._may_move():
            self.in_process_for = self.in_process_for or "doctest_namespace"
        self.dtest.globs["getfixture"] = request.getfixturevalue

    def runtest(self) -> None:
        try:
            result = self.result = self._verify()
        except UsageError as error:  # The other examples would fare no better.
            pytest.exit(f"docval: {error}", returncode=2)
        if result.status == "skipped":
            raise private.skipped_at_item(printable(result.reason or ""))
        if result.fails_run(self._settings.strict):
            failure = ExampleFailed(described(result))
            if self.runner_here and self.in_process_for and self.config.getoption("usepdb", False):
                raise failure.with_traceback(self.runner_here.traceback_of(result.errors[0]))
            raise failure
        if result.known:
            pytest.xfail(f"listed in {self._settings.known_failures}")
        if result.status == "flaky":
            pytest.xfail(f"flaky: {result.reason}")

    def _verify(self) -> Result:
        if not self.in_process_for or not self.runner_here:
            result = self._sources.engine.verify(self.example)
            doubtful = result.status == "failed" and not result.known and self.example.statements
            if not (doubtful and self.runner_here and placement.may_need_conftest(self)):
                return result
            if result.interrupted:
                return result
            self.in_process_for = "conftest.py, after a failure in a worker"
        assert self.runner_here
        require_current_copies(self._settings.root)
        return self._sources.engine.known.apply(
            verify(self.example, self._settings, self.runner_here)
        )

    def unchecked(self, reason: str) -> Result:
        """The result of an example that pytest did not let run."""
        example = replace(self.example, skip=reason, findings=())
        return verify(example, replace(self._settings, audit_skips=False), lambda plan: Trace())

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException]) -> Any:  # type: ignore[override]
        if not isinstance(excinfo.value, ExampleFailed) or not self.result:
            return super().repr_failure(excinfo)
        first = self.result.errors[0]
        path = str(self._settings.root / first.path)
        return private.failure(str(excinfo.value), path, first.line, printable(first.message))

    def reportinfo(self) -> tuple[os.PathLike[str] | str, int | None, str]:
        return printable(str(self.path)), self.example.line - 1, f"[docval] {self.name}"


def _function_at(file: Path, line: int) -> FunctionType:
    """`--fixtures-per-test` takes every item's place from its function."""
    code = compile("", file, "exec").replace(co_firstlineno=line)
    return FunctionType(code, {})
