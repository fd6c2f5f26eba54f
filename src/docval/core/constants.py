"""Values that a check puts in place of an example's own, such as `epochs = 1` for `100`."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Constant:
    name: str
    #: Its repr.
    value: str
    #: It is assigned once the statement has run, as papermill and nbmake do after a cell.
    #: Otherwise it replaces the value that the statement gives to that name.
    after: bool = False

    def __str__(self) -> str:
        return f"{self.name} = {self.value}"


def constants_in(source: str, values: Mapping[str, object]) -> tuple[Constant, ...]:
    """Those of `values` that a statement sets."""
    names: set[str] = set()
    if any(name in source for name in values):
        with contextlib.suppress(SyntaxError, ValueError):
            names = {name for name, _ in _places(ast.parse(source))}
    return tuple(Constant(name, repr(value)) for name, value in values.items() if name in names)


def substituted(tree: ast.Module, constants: tuple[Constant, ...]) -> ast.Module:
    """The tree, changed in place. Its nodes keep their order, by which watches find them."""
    values = {it.name: ast.literal_eval(it.value) for it in constants if not it.after}
    for name, node in list(_places(tree)) if values else ():
        if name in values:
            new = ast.parse(repr(values[name]), mode="eval").body
            for part in ast.walk(new):
                ast.copy_location(part, node)
            node.__class__, node.__dict__ = new.__class__, new.__dict__
    return tree


def assigned_after(constants: tuple[Constant, ...]) -> dict[str, object]:
    return {it.name: ast.literal_eval(it.value) for it in constants if it.after}


def _places(tree: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Each name with what sets it: `n = 5`, `a, n = 1, 5`, `f(n=5)`, `def f(n=5)`."""
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                pairs = list(zip(targets, values, strict=True))
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                pairs = [(target, value)]
            case ast.keyword(str(name), ast.Constant() as value):
                pairs = [(ast.Name(name), value)]
            case ast.arguments(args=arguments, defaults=values):
                names = (ast.Name(argument.arg) for argument in reversed(arguments))
                pairs = list(zip(names, reversed(values), strict=False))
            case _:
                continue
        for target, value in pairs:
            # `n = n + 1` goes on from the value, and does not set it.
            used = {part.id for part in ast.walk(value) if isinstance(part, ast.Name)}
            if isinstance(target, ast.Name) and target.id not in used:
                yield target.id, value
