"""Gives findings their level and fingerprint."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from dataclasses import replace

from docval.compare.fingerprints import fingerprint
from docval.core.config import CHECKS, Settings
from docval.core.model import Example, Finding, Statement
from docval.core.transient import without_transients

#: The other checks give a note only where they found no fault, so `error` must not raise it.
_NOTES_BY_DEFAULT = frozenset({"ctx-tensor", "global-state", "deprecation"})


def statement_at(example: Example, finding: Finding) -> Statement | None:
    """The last statement that starts at or above a finding."""
    above = [s for s in example.statements if s.path == finding.path and s.line <= finding.line]
    above = [statement for statement in above if statement.role != "comment"]
    return max(above, key=lambda statement: statement.line, default=None)


def line_at_fault(statement: Statement, traceback: str) -> int:
    """A `testcode` block is judged as one statement, but an error belongs to one of its own."""
    frame = re.search(rf'File "[^"\n]*{re.escape(statement.path)}", line (\d+)', traceback)
    if not frame or not statement.claim or statement.claim.form != "testoutput":
        return statement.line
    try:
        starts = [statement.line + node.lineno - 1 for node in ast.parse(statement.source).body]
    except (SyntaxError, ValueError):
        return statement.line
    return max((start for start in starts if start <= int(frame[1])), default=statement.line)


def levelled(
    findings: Iterable[Finding], example: Example, settings: Settings
) -> tuple[Finding, ...]:
    """Apply `checks`, `IGNORE(...)` and `NOTE(...)`. A peer would not fail docval's own checks."""
    result = []
    for finding in findings:
        if finding.code in CHECKS:
            statement = statement_at(example, finding) or next(reversed(example.statements), None)
            levels = {**settings.checks, **dict(statement.levels if statement else ())}
            by_peer = settings.dialect_rules.is_peer
            level = levels.get(finding.code, "note" if by_peer else None)
            if level == "off":
                continue
            if level == "note":
                finding = replace(finding, severity="note")
            elif level == "error" and finding.code in _NOTES_BY_DEFAULT:
                finding = replace(finding, severity="error")
        result.append(finding)
    return tuple(result)


def with_fingerprint(finding: Finding, example: Example) -> Finding:
    """For a finding of a check or a reader: its code, its statement and its subject."""
    if finding.fingerprint:
        return finding
    at = statement_at(example, finding)
    # A failed import or `setup` quotes Python's error, which is a fact too.
    quoted = (line for line in finding.detail.splitlines() if finding.message.endswith(line))
    subject = finding.subject or next(filter(None, quoted), "")
    source = finding.source or (at.source if at else "")
    mark = fingerprint(finding.code, source, without_transients(subject))
    return replace(finding, subject=subject, fingerprint=mark)
