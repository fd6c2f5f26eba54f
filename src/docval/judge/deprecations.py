"""Finds the deprecated calls that an example makes itself."""

from __future__ import annotations

import re

from docval.core.config import Settings
from docval.core.model import Example, Finding, Severity, Statement, Trace, Warned
from docval.judge.findings import fingerprint, levelled

#: A `FutureWarning` may announce any change, and torch's C++ code deprecates with a `UserWarning`.
_SAYS_SO = re.compile(r"deprecat|will be removed", re.IGNORECASE)
_HINT = "Use its replacement, or show the warning under the statement."


def deprecated_calls(example: Example, trace: Trace, settings: Settings) -> tuple[Finding, ...]:
    """One finding for each warning. A `deprecations` setting replaces this check."""
    if settings.deprecations:
        return ()
    severity: Severity = "error" if settings.scope == "all" else "note"
    findings: dict[str, Finding] = {}
    for statement, seen in zip(example.statements, trace.observations, strict=False):
        for warned in seen.warnings if seen.skipped is None else ():
            if _is_deprecated_call(warned) and not _is_intended(warned, statement, example):
                message = " ".join(f"{warned.category}: {warned.message}".split())
                finding = Finding(
                    "deprecation",
                    severity,
                    statement.path,
                    statement.line,
                    message,
                    source=statement.source,
                    hint=_HINT,
                    cause=message,
                    fingerprint=fingerprint("deprecation", statement.source, "", message),
                )
                findings.setdefault(message, finding)
    return levelled(findings.values(), example, settings)


def _is_deprecated_call(warned: Warned) -> bool:
    by_category = warned.deprecation and warned.category != "FutureWarning"
    return warned.direct and (by_category or bool(_SAYS_SO.search(warned.message)))


def _is_intended(warned: Warned, statement: Statement, example: Example) -> bool:
    """The docs show the warning, or they are those of the deprecated object itself."""
    claim = statement.claim.text if statement.claim else ""
    if f"{warned.category}:" in claim or "IGNORE_WARNINGS" in statement.flags:
        return True
    subject = _SAYS_SO.split(warned.message)[0]
    names = {part for name in example.names for part in _own_parts(name)}
    return bool(names.intersection(re.findall(r"\w+", subject)))


def _own_parts(name: str) -> list[str]:
    """An object's name; for a method, its class's too."""
    *outer, own = name.split(".")
    return [own, *(part for part in outer[-1:] if part[:1].isupper())]
