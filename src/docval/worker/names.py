"""Finds names that exist nowhere, in functions that an example defines but may never run."""

from __future__ import annotations

import ast
import builtins
import difflib
import re
import warnings
from collections.abc import Mapping, Sequence

from docval.core.flow import ANY_NAME, names_of
from docval.core.model import Example, Finding, Observation, Statement

_DEFINES = re.compile(r"\b(?:def|lambda)\b")
_MISSED_AT_RUN_TIME = re.compile(r"name '(\w+)' is not defined")
#: Code that uses one of these can bind names that its text does not show.
_BINDS_ANYTHING = frozenset({"exec", "globals"})
#: Compilers that resolve names by rules of their own, and report a missing one themselves.
_COMPILERS = frozenset({"script", "script_method"})


def undefined_names(
    example: Example, namespace: Mapping[str, object], observations: Sequence[Observation]
) -> tuple[Finding, ...]:
    """One finding for each such name, at its first use in a statement that ran."""
    ran = {
        index
        for index, seen in enumerate(observations)
        if seen.skipped is None and seen.raised is None
    }
    uses = [
        (statement, name, line)
        for index, statement in enumerate(example.statements)
        if index in ran and _DEFINES.search(statement.source)
        for name, lines in names_of(statement.source).deferred.items()
        for line in lines
        if name not in namespace and not hasattr(builtins, name) and not _is_dunder(name)
    ]
    if not uses:
        return ()

    excused: set[str] = set()
    for index, statement in enumerate(example.statements):
        names = names_of(statement.source)
        if names.used & _BINDS_ANYTHING or (index not in ran and ANY_NAME in names.bound):
            return ()
        excused |= names.bound | names.imported if names.compiles else names.mentioned
    for seen in observations:  # The run met it: it is documented, or reported as an error.
        text = seen.output + (seen.raised.message if seen.raised else "")
        excused.update(_MISSED_AT_RUN_TIME.findall(text))

    findings = []
    for statement, name, line in uses:
        if name not in excused and line not in _guarded_lines(statement):
            excused.add(name)
            findings.append(_finding(statement, name, line, namespace))
    return tuple(findings)


def _finding(
    statement: Statement, name: str, line: int, namespace: Mapping[str, object]
) -> Finding:
    nearby = {*re.findall(r"[^\W\d]\w*", statement.source), *map(str, namespace)} - {name}
    close = difflib.get_close_matches(name, sorted(nearby), n=1, cutoff=0.75)
    return Finding(
        "undefined-name",
        "error",
        statement.path,
        statement.line + line - 1,
        f"name {name!r} is defined nowhere, so this code raises NameError when it runs",
        source=statement.source,
        subject=name,
        hint=f"Did you mean {close[0]!r}?" if close else "Define or import it in the example.",
    )


def _is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _guarded_lines(statement: Statement) -> set[int]:
    """Lines that expect a NameError, or that Python does not run."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(statement.source)
    lines: set[int] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Try):
            guards = [handler.type for handler in node.handlers if handler.type]
            guarded = any("NameError" in ast.unparse(guard) for guard in guards)
        elif isinstance(node, ast.If):
            guarded = ast.unparse(node.test).rpartition(".")[2] == "TYPE_CHECKING"
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            names = (ast.unparse(decorator) for decorator in node.decorator_list)
            guarded = any(name.rpartition(".")[2] in _COMPILERS for name in names)
        else:
            continue
        if guarded:
            lines.update(range(node.body[0].lineno, (node.body[-1].end_lineno or 0) + 1))
    return lines
