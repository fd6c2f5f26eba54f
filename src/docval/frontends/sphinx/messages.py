"""Progress, findings and the summary in Sphinx's log."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from sphinx.util import logging
from sphinx.util.display import status_iterator

from docval.core.config import Settings
from docval.core.model import Finding, Report, Result
from docval.report.annotations import stopped_commands
from docval.report.terminal import describe, summary_lines, unrun_lines

logger = logging.getLogger("docval")


@contextlib.contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[Result], None]]:
    """Gives the function to call with each result."""
    names: list[str] = []
    steps = status_iterator(iter(lambda: names[-1], None), label, "darkgreen", total)

    def advance(result: Result) -> None:
        names.append(result.id)
        next(steps)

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
