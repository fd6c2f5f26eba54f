"""The hooks that are active under `--docval`."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from docval.core.config import Settings
from docval.core.model import UsageError
from docval.core.secrets import masked
from docval.frontends.pytest import settings, summary
from docval.frontends.pytest.nodes import ExampleFile, ExampleItem
from docval.frontends.pytest.private import matches
from docval.frontends.pytest.sources import Sources
from docval.gaps import wording
from docval.session import Session

_PEERS = ("_pytest.doctest", "pytest_doctestplus", "xdoctest", "scipy_doctest")


def register(config: pytest.Config) -> None:
    with _usage_errors():
        found, notices = settings.read(config)
        plugin = Plugin(found)
    config.add_cleanup(plugin.engine.close)
    config.pluginmanager.register(plugin, "docval-examples")
    if found.hears_tests:
        from docval.frontends.pytest.calls import Hearing

        hearing = Hearing(plugin.engine, lambda: plugin.sources)
        config.pluginmanager.register(hearing, "docval-calls")
    if not hasattr(config, "workerinput"):  # Only xdist's workers have it.
        config.pluginmanager.register(summary.Summary(plugin.engine, notices), "docval-summary")


@contextlib.contextmanager
def _usage_errors() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(f"docval: {error}") from None


class Plugin:
    sources: Sources

    def __init__(self, settings: Settings) -> None:
        self.engine = Session(settings)
        self._running: ExampleItem | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        with _usage_errors():
            self.sources = Sources(session.config, self.engine)
        if report := session.config.getoption("xmlpath", None):
            self.engine.cache.add_outputs([session.config.invocation_params.dir / report])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        summary.send_unrun(session.config, self.engine.unrun)

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
        collectors = yield
        if not self.sources.owns(file_path):
            return collectors
        kept = [node for node in collectors if not self._is_replaced(node)]
        if self.sources.is_switched_off(file_path):
            return kept
        return [ExampleFile.create(parent, file_path, self.sources), *kept]

    def _is_replaced(self, node: pytest.Collector) -> bool:
        if any(kind.__module__.startswith(_PEERS) for kind in type(node).__mro__):
            return True
        # pytest imports any Python file that is named on its command line, to look for tests.
        return type(node) is pytest.Module and (
            node.path in self.sources.files or not _may_hold_tests(node)
        )

    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        """Let `--deselect` name an example as the peers do, too."""
        prefixes = tuple(config.getoption("deselect") or ())
        dropped = [
            item
            for item in items
            if isinstance(item, ExampleItem)
            and f"{item.nodeid.partition('::')[0]}::{item.dtest.name}".startswith(prefixes)
        ]
        if dropped:
            config.hook.pytest_deselected(items=dropped)
            items[:] = [item for item in items if item not in dropped]

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        if isinstance(item, ExampleItem):
            self._running = item
            item.begin()
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, Any]:
        item = self._running
        if fixturedef.scope == "function" or not (
            item and item.in_process_for and item.runner_here
        ):
            return (yield)
        with item.runner_here.shared_fixture():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        try:
            return (yield)
        finally:
            self._running = None
            if isinstance(item, ExampleItem):
                item.end()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, ExampleItem):
            report.sections = masked(report.sections)  # What pytest captured, such as the log.
        if not isinstance(item, ExampleItem) or report.when == "teardown":
            return report
        if item.result:
            summary.attach(report, item.result, item.in_process_for)
            if item.result.status == "partial":
                vars(report)["docval_partial"] = item.result.reason
        elif not report.passed:
            fault = "its fixtures failed" if report.when == "setup" else "its item did not finish"
            reason = wording.SKIPPED_BY_PYTEST if report.skipped else fault
            summary.attach(report, item.unchecked(reason), None)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        reason = vars(report).get("docval_partial")
        if reason and report.passed and not hasattr(report, "wasxfail"):
            return "passed", ".", "PASSED IN PART"
        return None


def _may_hold_tests(node: pytest.Collector) -> bool:
    config = node.config
    if any(matches(pattern, node.path) for pattern in config.getini("python_files")):
        return True
    try:
        source = node.path.read_text("latin-1")
    except OSError:
        return False
    patterns = [*config.getini("python_functions"), *config.getini("python_classes")]
    return "TestCase" in source or any(
        name.startswith(pattern) or Path(name).match(pattern)
        for name in re.findall(r"^(?:async +def|def|class) +(\w+)", source, re.MULTILINE)
        for pattern in patterns
    )
