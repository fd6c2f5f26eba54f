"""Annotations and the step summary of GitHub Actions. Neither needs a token."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from docval.core.config import Settings
    from docval.core.model import Finding, Report, Result
    from docval.report.comparison import Comparison
    from docval.report.markdown import Section

# GitHub's limits for one step. It drops further annotations, and the whole of a larger summary.
_ANNOTATIONS_PER_LEVEL = 10
_MESSAGE_LENGTH = 4096
_SUMMARY_BYTES = 1024 * 1024

#: The word that resumes workflow commands, while they are stopped.
_resume_words: list[str] = []


def emit(report: Report, settings: Settings) -> None:
    """Annotate a run's failures. Does nothing outside GitHub Actions."""
    if not _wanted():
        return
    from docval.report import markdown

    failed = [result for result in report.examples if result.fails_run(settings.strict)]
    flaky = [r for r in report.examples if r.status == "flaky" and not r.fails_run(settings.strict)]
    if settings.warn_only:
        _annotate("warning", _errors(failed + flaky), settings.root)
    else:
        _annotate("error", _errors(failed), settings.root)
        _annotate("warning", _errors(flaky), settings.root)
    links = markdown.Links()
    _summarise(
        [markdown.counts(report), markdown.coverage(report.claims), markdown.blocks(report)],
        [
            markdown.Section("Failed", [markdown.failure(r, r.errors, links) for r in failed]),
            markdown.Section("Flaky", [markdown.brief(r, links) for r in flaky], folded=True),
        ],
    )


def emit_comparison(comparison: Comparison, root: Path) -> None:
    """The same, where only the pull request's own failures are errors."""
    if not _wanted():
        return
    from docval.core.model import Finding
    from docval.report import markdown
    from docval.report.comparison import added_errors

    own = [(r.id, error) for r in comparison.blocking for error in added_errors(r, comparison.base)]
    for result, (first, *_) in zip(comparison.lost, comparison.losses, strict=True):
        message = f"this ran at the merge base, and is now skipped: {first.reason}"
        own.append((result.id, Finding("lost", "error", first.path, first.line_in_file, message)))
    excused = _errors(comparison.upstream, "broken upstream: ") + _errors(
        comparison.flaky, "flaky: "
    )
    _annotate("error", own, root)
    _annotate("notice", excused, root)
    before = comparison.base.claims if comparison.base else None
    opening = [
        f"**{markdown.verdict(comparison)}**",
        markdown.counts(comparison.head),
        markdown.coverage(comparison.head.claims, before),
        markdown.blocks(comparison.head),
    ]
    _summarise(opening, markdown.comparison_sections(comparison, markdown.Links()))


@contextmanager
def stopped_commands() -> Iterator[None]:
    """Keep the runner from obeying `::error::` or `##[...]` in what is printed meanwhile.

    `emit` still works inside it. Does nothing outside GitHub Actions.
    """
    if os.environ.get("GITHUB_ACTIONS") != "true" or _resume_words:
        yield
        return
    _resume_words.append(os.urandom(16).hex())
    _command(f"::stop-commands::{_resume_words[0]}")
    try:
        yield
    finally:
        _command(f"\n::{_resume_words.pop()}::")


def _wanted() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true" and os.environ.get("DOCVAL_ANNOTATE") != "0"


def _errors(results: Sequence[Result], label: str = "") -> list[tuple[str, Finding]]:
    return [(label + result.id, error) for result in results for error in result.errors]


def _annotate(level: str, errors: Sequence[tuple[str, Finding]], root: Path) -> None:
    from docval.report.markdown import excerpt, printable

    lines = []
    overflows = len(errors) > _ANNOTATIONS_PER_LEVEL
    shown = errors[: _ANNOTATIONS_PER_LEVEL - overflows]
    for title, finding in shown:
        properties = {"title": f"docval: {title}"[:200]}
        if file := _repository_path(finding.path, root):
            properties = {"file": file, "line": str(finding.line), **properties}
        spelled = ",".join(
            f"{key}={_property(printable(text))}" for key, text in properties.items()
        )
        message = "\n".join(filter(None, [finding.message, excerpt(finding), finding.hint]))
        lines.append(f"::{level} {spelled}::{_data(printable(message)[:_MESSAGE_LENGTH])}")
    if overflows:
        lines.append(f"::{level} title=docval::{len(errors) - len(shown)} more are in the summary.")
    if lines and _resume_words:
        # The runner echoes the word that resumes, so it serves only once.
        lines.insert(0, f"::{_resume_words.pop()}::")
        _resume_words.append(os.urandom(16).hex())
        lines.append(f"::stop-commands::{_resume_words[0]}")
    if lines:  # A progress display may have left its line open.
        _command("\n" + "\n".join(lines))


def _repository_path(path: str, root: Path) -> str | None:
    """GitHub counts from the repository, in which the project may be a subfolder."""
    if Path(path).is_absolute() or path.startswith("docstring of "):
        return None
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or root).resolve()
    folder = root.relative_to(workspace) if root.is_relative_to(workspace) else Path()
    return (folder / path).as_posix()


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A").replace("##[", "## [")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")


def _command(text: str) -> None:
    sys.stderr.flush()
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def _summarise(opening: list[str], sections: list[Section]) -> None:
    from docval.report.markdown import document

    if not (file := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    # A summary that cannot be written must not change the verdict.
    with suppress(OSError), open(file, "ab") as summary:
        room = _SUMMARY_BYTES - summary.tell() - 1
        text = document(["### docval", *opening], sections, "", room).encode()
        if len(text) <= room:
            summary.write(b"\n" + text)
