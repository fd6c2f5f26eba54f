"""Finds the deprecated calls that an example makes itself."""

from __future__ import annotations

import re

from docval.core.claims import class_name
from docval.core.config import Settings
from docval.core.model import Example, Finding, Severity, Statement, Trace, Warned
from docval.judge.findings import levelled, with_fingerprint

#: A `FutureWarning` may announce any change, and torch's C++ code deprecates with a `UserWarning`.
_SAYS_SO = re.compile(r"deprecat|will be removed", re.IGNORECASE)
_HINT = "Use its replacement, or show the warning under the statement."


def deprecated_calls(example: Example, trace: Trace, settings: Settings) -> tuple[Finding, ...]:
    """One finding for each warning; with `deprecations = "error"`, at each of its statements."""
    if settings.deprecations == "ignore":
        return ()
    strict = settings.deprecations == "error"
    severity: Severity = "error" if strict or settings.scope == "all" else "note"
    findings: dict[object, Finding] = {}
    for statement, seen in zip(example.statements, trace.observations, strict=False):
        for warned in seen.warnings if seen.skipped is None else ():
            own = _is_deprecated_call(warned) and not _documents_it(example, warned)
            if (warned.deprecation if strict else own) and not _is_shown(warned, statement):
                message = " ".join(f"{class_name(warned.category)}: {warned.message}".split())
                finding = Finding(
                    "deprecation",
                    severity,
                    statement.path,
                    statement.line,
                    message,
                    source=statement.source,
                    hint=_HINT,
                    cause=message,
                    subject=message,
                )
                findings.setdefault(
                    (statement.path, statement.line) if strict else message, finding
                )
    found = tuple(with_fingerprint(finding, example) for finding in findings.values())
    return found if strict else levelled(found, example, settings)


def _is_deprecated_call(warned: Warned) -> bool:
    by_category = warned.deprecation and warned.category != "FutureWarning"
    return warned.direct and (by_category or bool(_SAYS_SO.search(warned.message)))


def _is_shown(warned: Warned, statement: Statement) -> bool:
    claim = statement.claim.text if statement.claim else ""
    return f"{class_name(warned.category)}:" in claim or "IGNORE_WARNINGS" in statement.flags


def _documents_it(example: Example, warned: Warned) -> bool:
    """Whether the docs are those of the deprecated object itself."""
    subject = _SAYS_SO.split(warned.message)[0]
    names = {part for name in example.names for part in _own_parts(name)}
    return bool(names.intersection(re.findall(r"\w+", subject)))


def _own_parts(name: str) -> list[str]:
    """An object's name; for a method, its class's too."""
    *outer, own = name.split(".")
    return [own, *(part for part in outer[-1:] if part[:1].isupper())]
