"""Finds a `Raises` section that names another error than an example or an `assert` shows.

A section that only leaves an error out is not false. So a documented error is blamed only if the
code never names it, and it cannot come from elsewhere or is described as the one that is raised.
"""

from __future__ import annotations

import ast
import builtins
import inspect
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from docval.core.model import Statement
from docval.core.sections import Fault
from docval.core.source_code import source_of
from docval.sources.code.lexer import parse
from docval.sources.docstrings.objects import attribute, layers_of
from docval.sources.docstrings.sections.reading import Item
from docval.sources.docstrings.sections.signatures import own_source

_FILLERS = {
    "if",
    "when",
    "is",
    "are",
    "the",
    "a",
    "an",
    "of",
    "not",
    "in",
    "to",
    "be",
    "than",
    "or",
}
_ABOUT_TYPES = re.compile(r"\btypes?\b|\bnot an?\b|\bneither\b|instance|callable|iterable")
_HARMLESS_CALLS = ("len", "isinstance")


def raises_faults(
    items: Sequence[Item], value: Any, scope: Mapping[str, object], statements: Sequence[Statement]
) -> list[Fault] | None:
    """None where nothing shows an error that the object raises itself. `offset` is the line."""
    claims = "\n".join(statement.claim.text for statement in statements if statement.claim)
    shows_error = re.search(r"Traceback|Error|Exception", claims)
    if not items or not (shows_error or "assert " in own_source(layers_of(value)[-1])):
        return None
    if not (tree := parse(textwrap.dedent(source_of(value)))):
        return None
    documented = [(item, kind) for item in items if (kind := _error_type(item.name, scope))]
    raised = [(kind, guard) for name, guard in _raised(tree) if (kind := _error_type(name, scope))]
    shown = [(kind, guard) for kind, guard in raised if re.search(rf"\b{kind.__name__}\b", claims)]
    # An `assert` that tests what an item describes needs no example.
    asserted = [
        (kind, guard)
        for kind, guard in raised
        if kind is AssertionError and any(_describes(item, guard) for item in items)
    ]
    if not (shown or asserted) or len(documented) < len(items):
        return None
    named = [_error_type(ast.unparse(n), scope) for n in ast.walk(tree) if _is_dotted_name(n)]
    unraised = [
        (item, kind)
        for item, kind in documented
        if not any(other and issubclass(other, kind) for other in named)
    ]
    faults = {}
    for actual, guard in shown or asserted:
        if not any(issubclass(actual, kind) for _, kind in documented):
            for item, kind in unraised:
                if _describes(item, guard) or (shown and not _may_arise(kind, item, tree)):
                    witness = "the example shows" if shown else "an `assert` raises"
                    message = f"documented {item.name}, but {witness} {actual.__name__}"
                    faults[item] = Fault(item.line, message, item.name)
    return list(faults.values())


def _is_dotted_name(node: ast.AST) -> bool:
    return isinstance(node, ast.Name | ast.Attribute)


def _error_type(name: str, scope: Mapping[str, object]) -> type | None:
    head, *path = name.split(".")
    value = scope.get(head, getattr(builtins, head, None))
    for part in path:
        value = attribute(value, part)
    return value if inspect.isclass(value) and issubclass(value, BaseException) else None


def _raised(node: ast.AST, condition: str = "") -> Iterator[tuple[str, str]]:
    """The type of each `raise` and `assert`, with the text of its condition and message."""
    if isinstance(node, ast.Raise) and node.exc:
        kind = node.exc.func if isinstance(node.exc, ast.Call) else node.exc
        yield ast.unparse(kind), f"{condition} {ast.unparse(node.exc)}"
    elif isinstance(node, ast.Assert):
        yield "AssertionError", ast.unparse(node)
    for child in ast.iter_child_nodes(node):
        yield from _raised(child, ast.unparse(node.test) if isinstance(node, ast.If) else condition)


def _describes(item: Item, guard: str) -> bool:
    """Whether most words of an item's description are in a `raise` or its condition."""
    description = item.text.partition(item.name)[2]
    words = set(re.findall(r"[a-z]+", description.lower())) - _FILLERS
    return 2 * len(words.intersection(re.findall(r"[a-z]+", guard.lower()))) > len(words)


def _may_arise(kind: type, item: Item, tree: ast.AST) -> bool:
    """Whether Python, or something that the code calls, may raise this error."""
    if issubclass(kind, TypeError | AttributeError):
        return bool(_ABOUT_TYPES.search(item.text.partition(item.name)[2]))
    messages = {inner for n in ast.walk(tree) if isinstance(n, ast.Raise) for inner in ast.walk(n)}
    for node in (node for node in ast.walk(tree) if node not in messages):
        match node:
            case ast.Call(function) if ast.unparse(function) not in _HARMLESS_CALLS:
                return True
            case ast.Subscript() if issubclass(kind, LookupError):
                return True
            case ast.BinOp() if issubclass(kind, ArithmeticError | RuntimeError):
                return True
            case ast.Assert() if issubclass(kind, AssertionError):
                return True
            case ast.Import() | ast.ImportFrom() if issubclass(kind, ImportError):
                return True
    return False
