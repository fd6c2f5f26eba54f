"""Tells which functions an edit to a module changed."""

from __future__ import annotations

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterator

from docval.cache.docstrings import split_docstrings

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def edited_functions(old: bytes, new: bytes, with_docstrings: bool) -> list[str] | None:
    """The outermost functions whose bodies differ, as `Class.method`.

    None where anything else does, such as a signature, a decorator or a constant.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(new, "<edited>", "exec", dont_inherit=True)  # Parsing misses some errors.
            (old_rest, before), (new_rest, after) = (
                _split(source if with_docstrings else split_docstrings(source)[0])
                for source in (old, new)
            )
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return [name for name in after if after[name] != before[name]] if old_rest == new_rest else None


def _split(source: bytes) -> tuple[str, dict[str, list[str]]]:
    """A module without the bodies of its functions, and the bodies by name."""
    tree = ast.parse(source)
    bodies: dict[str, list[str]] = defaultdict(list)
    for name, function in functions_in(tree, ""):
        bodies[name] += map(ast.dump, function.body)
        bodies[name].append("")  # A property's getter and setter share a name.
        # These two can be seen without running the body.
        seen = ast.get_docstring(function, clean=False), _yields(function)
        function.body = [ast.Expr(ast.Constant(repr(seen)))]
    return ast.dump(tree), bodies


def functions_in(node: ast.AST, prefix: str) -> Iterator[tuple[str, _Function]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _Function):
            yield prefix + child.name, child
        elif isinstance(child, ast.ClassDef):
            yield from functions_in(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from functions_in(child, prefix)


def _yields(node: ast.AST) -> bool:
    return any(
        isinstance(child, ast.Yield | ast.YieldFrom)
        or (not isinstance(child, _Function | ast.Lambda) and _yields(child))
        for child in ast.iter_child_nodes(node)
    )
