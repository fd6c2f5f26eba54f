"""Gathers the results, from xdist's workers too, and concludes the run."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Generator, Iterable

import msgspec
import pytest

from docval.core.model import Report, Result, UnrunBlock, UsageError
from docval.report.annotations import stopped_commands
from docval.report.terminal import count, described, printable, summary_lines, unrun_lines
from docval.session import Session, write_reports

_MOST_NOTES = 10
_GRAVITY = ("skipped", "partial", "passed", "flaky", "failed")
_FINISHED = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)


def attach(report: pytest.TestReport, result: Result, in_process_for: str | None) -> None:
    """xdist sends a report's attributes on, if they are plain."""
    vars(report)["docval"] = json.dumps([msgspec.to_builtins(result), in_process_for])


def send_unrun(config: pytest.Config, blocks: Iterable[UnrunBlock]) -> None:
    """Under xdist only the workers read files, so they tell the controller what they left out."""
    if (output := getattr(config, "workeroutput", None)) is not None:
        output["docval_unrun"] = [(block.path, block.line, block.reason) for block in blocks]


class Summary:
    def __init__(self, session: Session, notices: list[str]) -> None:
        self._session = session
        self._notices = notices
        self._results: dict[str, Result] = {}
        self._in_process: Counter[str] = Counter()
        self._report: Report | None = None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if attached := vars(report).get("docval"):
            result, in_process_for = json.loads(attached)
            self._results[report.nodeid] = msgspec.convert(result, Result)
            self._in_process.update([in_process_for] if in_process_for else [])

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        sent = getattr(node, "workeroutput", {}).get("docval_unrun", ())
        self._session.unrun.update(UnrunBlock(*fields) for fields in sent)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        settings = self._session.settings
        # An example that ran once for each parameter of a fixture is reported by its worst run.
        runs = sorted(self._results.values(), key=lambda r: (_GRAVITY.index(r.status), not r.known))
        results = list({r.id: r for r in runs}.values())
        if hearing := session.config.pluginmanager.get_plugin("docval-calls"):
            results = hearing.conclude(results, session)
        results.sort(key=lambda r: (r.path, r.line, r.id))
        collecting = session.config.getoption("collectonly")
        if not collecting and (results or session.exitstatus in _FINISHED):
            self._report = self._session.report(results)
            if self._report.falls_short(settings.fail_under) and not session.exitstatus:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
            try:
                write_reports(self._report, settings)
            except UsageError as error:
                self._notices.append(str(error))
                session.exitstatus = pytest.ExitCode.USAGE_ERROR
        # The terminal reporter prints the failures in here.
        with stopped_commands():
            return (yield)

    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter, exitstatus: int
    ) -> None:
        lines = list(self._notices)
        if self._report:
            by_tests = (result for result in self._report.examples if result.basis == "tests")
            lines += (described(result) + "\n" for result in by_tests if result.fails_run())
            lines += self._notes(self._report, terminalreporter.verbosity > 0)
            for reason, number in self._in_process.most_common():
                lines.append(
                    f"{count(number, 'example')} ran in pytest's process, for {reason}: "
                    "no isolation from a crash, no memory limit, no cache."
                )
            lines += unrun_lines(self._report) if terminalreporter.verbosity > 0 else []
            lines += summary_lines(self._report, self._session.settings)
        elif (
            exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED
            and "deselected" not in terminalreporter.stats
            and self._session.unrun
        ):
            # Blocks that wait for a switch may be all that there is.
            empty = self._session.report([])
            lines += unrun_lines(empty) if terminalreporter.verbosity > 0 else []
            lines += summary_lines(empty, self._session.settings)
        if lines:
            terminalreporter.write_sep("=", "docval")
            terminalreporter.write_line("\n".join(lines))

    def _notes(self, report: Report, verbose: bool) -> list[str]:
        """Those of a failed example are in its report already."""
        shown = (result for result in report.examples if not result.fails_run())
        notes = [f for result in shown for f in result.findings if f.severity == "note"]
        if len(notes) > _MOST_NOTES and not verbose:
            return [f"{count(len(notes), 'note')}, which -v shows."]
        return [printable(f"{f.path}:{f.line}: note: {f.message} [{f.code}]") for f in notes]
