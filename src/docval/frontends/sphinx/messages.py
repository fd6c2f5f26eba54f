"""Progress, findings and the summary in Sphinx's log."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator

from sphinx.util import logging
from sphinx.util.display import status_iterator

from docval.core.config import Settings
from docval.core.model import Finding, Report, Result
from docval.frontends.progress import Progress, ticking
from docval.report.annotations import stopped_commands
from docval.report.terminal import describe, printable, summary_lines, unrun_lines

logger = logging.getLogger("docval")


@contextlib.contextmanager
def progress(
    label: str, total: int, running: Collection[str]
) -> Iterator[Callable[[Result], None]]:
    """Gives the function to call with each result. The warnings for failures come at the end."""
    names: list[str] = []
    steps = status_iterator(iter(lambda: names[-1], None), label, "darkgreen", total)
    state = Progress(total, running)

    def advance(result: Result) -> None:
        state(result)
        names.append(result.id)
        next(steps)

    def log() -> None:
        lines = [f"failed at line {f.line} of {f.path}: {f.message}" for _, f in state.new_errors()]
        for line in filter(None, [*lines, state.line()]):
            with stopped_commands():
                logger.info("\n%s", printable(line))

    with ticking(log):
        yield advance
    if names:
        logger.info("")


def log_report(report: Report, settings: Settings) -> None:
    with stopped_commands():
        _log_findings(report, settings)
        for line in unrun_lines(report):
            logger.verbose("%s", line)
        logger.info("docval:", color="bold")
        for line in summary_lines(report, settings):
            logger.info("    %s", line)


def _log_findings(report: Report, settings: Settings) -> None:
    """What fails the run is a warning. The rest is not, or `-W` would fail it all the same."""
    for result in sorted(report.examples, key=lambda result: (result.path, result.line)):
        for finding in result.findings:
            place = f"{_file(finding, settings)}:{finding.line}"
            text = describe(finding)
            if finding.severity == "note":
                logger.verbose("%s: note: %s", place, text)
            elif result.fails_run(settings.strict):
                logger.warning("%s", text, location=place, type="docval", subtype=finding.code)
            elif result.known:
                logger.verbose("%s: known failure: %s", place, text)
            else:
                logger.info("%s: %s: %s", place, result.status, text)


def _file(finding: Finding, settings: Settings) -> str:
    """Absolute, as in Sphinx's own warnings, unless it is "docstring of X"."""
    file = settings.root / finding.path
    return str(file) if file.exists() else finding.path
