"""Finds names that exist nowhere, in functions that an example defines but may never run."""

from __future__ import annotations
import __future__

import ast
import builtins
import difflib
import dis
import inspect
import re
import symtable
import warnings
from collections.abc import Iterator, Mapping, Sequence
from types import CodeType

from docval.core.model import Example, Finding, Observation, Statement

_LOAD_GLOBAL = dis.opmap["LOAD_GLOBAL"]
_DEFINES = re.compile(r"\b(?:def|lambda)\b")
_STAR_IMPORT = re.compile(r"\bimport\s*\*")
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
        for name, line in _global_reads(statement)
        if name not in namespace and not hasattr(builtins, name) and not _is_dunder(name)
    ]
    if not uses:
        return ()

    excused: set[str] = set()
    for index, statement in enumerate(example.statements):
        if index not in ran and _STAR_IMPORT.search(statement.source):
            return ()
        excused |= _bound_names(statement)
    if excused & _BINDS_ANYTHING:
        return ()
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
        hint=f"Did you mean {close[0]!r}?" if close else "Define or import it in the example.",
    )


def _is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _compile(statement: Statement) -> CodeType | None:
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | __future__.annotations.compiler_flag
    try:
        with warnings.catch_warnings(action="ignore"):
            code: CodeType = compile(statement.source, "<names>", "exec", flags, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError):
        return None
    return code


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _functions(code: CodeType) -> Iterator[CodeType]:
    """Bodies that wait for a call, and all inside them. Class bodies and comprehensions ran."""
    for child in code.co_consts:
        if isinstance(child, CodeType):
            waits = child.co_name == "<lambda>" or not child.co_name.startswith("<")
            if waits and child.co_flags & inspect.CO_OPTIMIZED:
                yield child
                yield from _nested(child)
            else:
                yield from _functions(child)


def _global_reads(statement: Statement) -> list[tuple[str, int]]:
    """Each global that a function reads, with its line in the statement, in reading order."""
    code = _compile(statement)
    reads = [
        (instruction.argval, instruction.positions.lineno or function.co_firstlineno)
        for function in (_functions(code) if code else ())
        if _LOAD_GLOBAL in function.co_code[::2]
        for instruction in dis.get_instructions(function)
        if instruction.opname == "LOAD_GLOBAL" and instruction.positions
    ]
    return sorted(reads, key=lambda read: read[1])


def _bound_names(statement: Statement) -> set[str]:
    """The globals that a statement binds if all of it runs, and its uses of `exec` and the like."""
    try:
        with warnings.catch_warnings(action="ignore"):
            top = symtable.symtable(statement.source, "<names>", "exec")
    except (SyntaxError, ValueError, RecursionError):
        return set(re.findall(r"\w+", statement.source))
    names, scopes = set(), [top]
    while scopes:
        scope = scopes.pop()
        scopes += scope.get_children()
        for symbol in scope.get_symbols():
            binds = symbol.is_assigned() or symbol.is_imported()
            if symbol.get_name() in _BINDS_ANYTHING or (
                binds and (scope is top or symbol.is_declared_global())
            ):
                names.add(symbol.get_name())
    return names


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
