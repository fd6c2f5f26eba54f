"""The known-failures file: the failures that a project has accepted for now, one a line."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from urllib.parse import quote, unquote

from docval.core.config import Settings
from docval.core.files import read_settings_file, write_output
from docval.core.model import Finding, Result, UsageError
from docval.core.secrets import masked
from docval.report.migration import is_record_of

FORMAT = 2
_HEADER = f"""\
# docval known failures, format {FORMAT}
# Written by `docval baseline`. Each line: example | code | fingerprint | message.
"""
_VERSION = re.compile(r"# docval known failures, format (\d{1,9})")
_ENTRY = re.compile(r"(\S.*?) \| ([a-z-]+) \| ([0-9a-f]{16}|[0-9a-f]{12})(?: \|(.*))?")
_ESCAPED = re.compile(r"^[#\s]|[%|\x00-\x1f\x7f-\x9f\u2028\u2029\udc80-\udcff]")
_LONGEST_MESSAGE = 120


@dataclass(frozen=True, order=True, slots=True)
class Entry:
    id: str
    #: The fingerprint covers it, and stays when a later release gives a fault a better code.
    code: str = field(compare=False)
    fingerprint: str
    #: For the reviewer, and to recognise an entry of format 1.
    message: str = field(default="", compare=False)


def entries_of(result: Result) -> list[Entry]:
    """A fault of docval itself has no fingerprint, and cannot be accepted."""
    return [
        Entry(result.id, f.code, f.fingerprint, f.message) for f in result.errors if f.fingerprint
    ]


def ran_whole(result: Result) -> bool:
    """Otherwise a recorded failure may lie in what this run left out."""
    ended = any(finding.code == "internal" for finding in result.errors)
    skipped = any(outcome.state == "skipped" for outcome in result.outcomes)
    return not (skipped or result.status in ("skipped", "partial") or ended)


class KnownFailures:
    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries = tuple(entries)
        self._by_id: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.entries:
            self._by_id[entry.id].append(entry)

    def differences(self, result: Result) -> tuple[list[Finding], list[Entry]]:
        """The errors that are not recorded, and the entries that stand for no error."""
        new, missing = list(result.errors), list(self._by_id.get(result.id, ()))
        for matches in (_has_fingerprint, _was_written_for):  # The certain pairs go first.
            for finding in list(new):
                if entry := next((entry for entry in missing if matches(entry, finding)), None):
                    new.remove(finding)
                    missing.remove(entry)
        return new, missing

    def apply(self, result: Result) -> Result:
        """Mark a result as known where each of its errors is recorded."""
        known = bool(result.errors) and not self.differences(result)[0]
        return result if known == result.known else replace(result, known=known)

    def mended(self, results: Iterable[Result]) -> tuple[str, ...]:
        """The examples that ran whole with fewer failures than recorded, and with no new one."""
        recorded = (result for result in results if result.id in self._by_id and ran_whole(result))
        compared = ((result.id, *self.differences(result)) for result in recorded)
        return tuple(sorted(name for name, new, missing in compared if missing and not new))


def _has_fingerprint(entry: Entry, finding: Finding) -> bool:
    return finding.fingerprint.startswith(entry.fingerprint)


def _was_written_for(entry: Entry, finding: Finding) -> bool:
    return is_record_of(entry.code, entry.fingerprint, entry.message, finding)


def path(settings: Settings) -> Path:
    return settings.root / settings.known_failures


def load(settings: Settings) -> KnownFailures:
    name = settings.relative(path(settings))
    text = read_settings_file(path(settings))
    entries = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if (version := _VERSION.fullmatch(line)) and int(version[1]) > FORMAT:
            raise UsageError(
                f"{name}:{number}: format {version[1]} needs a newer docval than this one"
            )
        if not line or line.startswith("#"):
            continue
        if not (match := _ENTRY.fullmatch(line)):
            conflict = line.startswith(("<<<<<<<", "=======", ">>>>>>>"))
            problem = (
                "an unresolved merge conflict"
                if conflict
                else "expected `example | code | fingerprint | message`"
            )
            raise UsageError(
                f"{name}:{number}: {problem}. "
                "Mend the line, or delete the file and run `docval baseline`."
            )
        # A file's name need not be UTF-8.
        example = unquote(match[1], errors="surrogateescape")
        entries.append(Entry(example, match[2], match[3], (match[4] or "").strip()))
    return KnownFailures(entries)


def write(entries: Iterable[Entry], settings: Settings) -> None:
    lines = []
    for entry in sorted(entries, key=astuple):
        name = _ESCAPED.sub(lambda match: quote(match[0], "", errors="surrogateescape"), entry.id)
        message = " ".join(masked(entry.message).split())[:_LONGEST_MESSAGE]
        lines.append(f"{name} | {entry.code} | {entry.fingerprint} | {message}".rstrip() + "\n")
    write_output(path(settings), _HEADER + "".join(lines))
