"""Brings the known-failures file up to date, and drops an entry only on evidence."""

from __future__ import annotations

import importlib.util
import re
from dataclasses import dataclass

from docval.core.config import Settings
from docval.core.files import locked
from docval.core.model import BY_TESTS, Report
from docval.report import known_failures

_FILE = re.compile(r"/|\.(?:rst|rest|md|txt|py|ipynb)$")


@dataclass(frozen=True, slots=True)
class Update:
    total: int
    added: int
    removed: int


def update(report: Report, whole: bool, settings: Settings) -> Update | None:
    """`whole` says that the run covered the project. None where there is nothing to record."""
    file, results = known_failures.path(settings), report.examples
    if not file.exists() and not any(map(known_failures.entries_of, results)):
        return None
    with locked(file.parent):  # Another `baseline` may have written since this one started.
        known = known_failures.load(settings)
        checked = {result.id for result in results}
        absent = {entry.id for entry in known.entries} - checked
        kept = absent - _gone(absent, report, settings) if whole else absent
        entries = [entry for entry in known.entries if entry.id in kept]
        added = 0
        for result in results:
            new, missing = known.differences(result)
            added += sum(bool(finding.fingerprint) for finding in new)
            entries += known_failures.entries_of(result)
            entries += () if known_failures.ran_whole(result) else missing
        known_failures.write(entries, settings)
    return Update(len(entries), added, len(known.entries) + added - len(entries))


def _gone(absent: set[str], report: Report, settings: Settings) -> set[str]:
    """The ids that this run would have found, if their examples still existed."""
    results = report.examples
    unrun = {block.path for block in report.unrun_blocks}  # Another `scope` may run these.
    unread = {result.id for result in results if not result.outcomes and not result.sections}
    packages = {_top(result.id) for result in results if result.kind == "docstring"}
    places = [settings.root / path for path in settings.paths or ([] if settings.modules else ".")]
    lacks_a_package = not all(map(_is_installed, settings.optional_packages))

    def is_gone(name: str) -> bool:
        if name.endswith(BY_TESTS):  # Only a run of the tests can tell.
            return False
        if _FILE.search(page := name.partition("#")[0]) or (settings.root / page).is_file():
            file = settings.root / page
            is_whole = page not in unread and page not in unrun
            was_read = is_whole and any(map(file.is_relative_to, places))
            return was_read or not file.exists()
        # An object's public name need not start with that of its module, which may be unread.
        if lacks_a_package or _top(name) in map(_top, unread):
            return False
        return _top(name) in packages or not _is_installed(name)

    return set(filter(is_gone, absent))


def _top(name: str) -> str:
    return name.partition(".")[0]


def _is_installed(name: str) -> bool:
    try:
        return importlib.util.find_spec(_top(name)) is not None
    except ValueError:
        return False
