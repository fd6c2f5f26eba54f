"""Suggests `docval fix` only for the claims that it would rewrite."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from docval.core.model import Example, Finding, Result, Statement
from docval.sources.source import Unreadable, read_source

FIX_HINT = "If the new output is right, `docval fix` writes it into the docs."
_GENERATED = "its text is filled in at run time"


def without_vain_hints(result: Result, example: Example, root: Path) -> Result:
    """Where `fix` would refuse a claim, the hint says why instead."""
    if all(FIX_HINT not in (finding.hint or "") for finding in result.findings):
        return result
    from docval.sources.rewrite.choice import choose

    mends, refusals = choose([(example, result)])
    reasons = {(refusal.path, refusal.line): refusal.reason for refusal in refusals}
    for statement in (mend.statement for mend in mends if example.module):
        if not _is_written_out(statement, root):
            reasons[statement.path, statement.line] = _GENERATED

    def revised(finding: Finding) -> Finding:
        if not finding.hint or not (reason := reasons.get((finding.path, finding.line))):
            return finding
        return replace(
            finding, hint=finding.hint.replace(FIX_HINT, f"Mend this by hand: {reason}.")
        )

    return replace(result, findings=tuple(map(revised, result.findings)))


def _is_written_out(statement: Statement, root: Path) -> bool:
    """Whether a docstring's claim stands in its file, however its string escapes it."""
    if (claim := statement.claim) is None:
        return True
    try:
        lines = read_source(root / statement.path).text.split("\n")[claim.line - 1 : claim.end_line]
    except Unreadable:
        return False
    return set(re.findall(r"\w+", claim.text)) <= set(re.findall(r"\w+", " ".join(lines)))
