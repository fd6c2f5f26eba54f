"""Finds docstrings that are written in a module but are no object's `__doc__`."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from docval.sources.code.lexer import parse
from docval.sources.docstrings.literals import Literal
from docval.sources.source import Unreadable, read_source


class Unattached(NamedTuple):
    qualname: str
    doc: str
    line: int
    #: It follows an assignment, where autodoc finds it.
    of_attribute: bool
    #: It stands under an `if` or `try`, so its definition may never have run.
    conditional: bool


def unattached_docstrings(file: str, unclaimed: Collection[Literal]) -> list[Unattached]:
    """Those of the module's and its classes' attributes and definitions among `unclaimed`."""
    starts = {literal.start for literal in unclaimed if literal.stands_alone}
    try:
        tree = parse(read_source(Path(file)).text) if starts else None
    except Unreadable:
        return []
    return [found for found in _walk(tree.body if tree else [], "", False) if found.line in starts]


def _walk(body: list[ast.stmt], prefix: str, conditional: bool) -> Iterator[Unattached]:
    for node, after in zip(body, [*body[1:], None], strict=False):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from _string(node.body[0], prefix + node.name, False, conditional)
            if isinstance(node, ast.ClassDef):
                yield from _walk(node.body, f"{prefix}{node.name}.", conditional)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name):
                yield from _string(after, prefix + target.id, True, conditional)
        elif isinstance(node, ast.If) and "__main__" in ast.unparse(node.test):
            continue
        elif isinstance(node, ast.If | ast.Try):
            handlers = [handler.body for handler in getattr(node, "handlers", ())]
            for branch in (node.body, node.orelse, *handlers):
                yield from _walk(branch, prefix, True)


def _string(
    node: ast.stmt | None, qualname: str, of_attribute: bool, conditional: bool
) -> Iterator[Unattached]:
    value = node.value if isinstance(node, ast.Expr) else None
    if isinstance(value, ast.Constant) and isinstance(value.value, str):
        yield Unattached(qualname, value.value, value.lineno, of_attribute, conditional)
