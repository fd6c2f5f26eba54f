"""Follows a value through an example by the names that its statements read and write."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from docval.core.model import Statement
from docval.core.syntax import GRADIENTS, bound_names, has_attribute, root_name, used_names

#: Methods that change their object by convention. Any other is taken to leave it alone.
_CHANGING = re.compile(
    r"\w*[^_]_|(?:add|set|register|load|reset|remove|update|clear|pop|fit|zero)(?:_\w+)?"
    r"|append|extend|insert|discard|sort|reverse|write|step|train|eval|to|cuda|xpu"
)


@dataclass(frozen=True, slots=True)
class Names:
    used: frozenset[str] = frozenset()
    bound: frozenset[str] = frozenset()
    #: Their objects are probably changed in place.
    changed: frozenset[str] = frozenset()
    imported: frozenset[str] = frozenset()


def _changed(tree: ast.AST) -> Iterator[str | None]:
    for node in ast.walk(tree):
        match node:
            case ast.Expr(ast.Call(ast.Attribute(owner, method), arguments)):
                if _CHANGING.fullmatch(method):
                    yield root_name(owner)
                if arguments and method.endswith("_") and ast.unparse(owner).endswith("init"):
                    yield root_name(arguments[0])
            case ast.Attribute(ctx=ast.Store() | ast.Del()):
                yield root_name(node)
            case ast.Subscript(ctx=ast.Store() | ast.Del()):
                yield root_name(node)
            case ast.keyword("out", target):
                yield root_name(target)


@functools.lru_cache(maxsize=1024)
def names_of(source: str) -> Names:
    try:
        tree = ast.parse(source)
        used, bound = used_names(tree), bound_names(tree)
        changed = set(filter(None, _changed(tree)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Names()
    if has_attribute(tree, "backward"):
        changed.add(GRADIENTS)
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.alias))
    imported = frozenset().union(*map(bound_names, imports))
    return Names(frozenset(used), frozenset(bound), frozenset(changed), imported)


def downstream(
    statements: Sequence[Statement], sources: set[int], wipes: Mapping[int, str] | None = None
) -> dict[int, int]:
    """Each statement that reads what one of `sources` wrote, at any remove, with that source.

    `wipes` gives the name whose value a statement overwrites in place, unread.
    """
    reached: dict[int, int] = {}
    carriers: dict[str, int] = {}
    # Modules stay out of it, or one `torch.set_...` would reach every later statement.
    variables = {GRADIENTS}
    for index, statement in enumerate(statements if sources else ()):
        names = names_of(statement.source)
        variables |= names.bound - names.imported
        if wipes and index in wipes:
            carriers.pop(wipes[index], None)
        if read := [carriers[name] for name in names.used if name in carriers]:
            reached[index] = min(read)
        for name in names.bound:
            carriers.pop(name, None)
        if (source := index if index in sources else reached.get(index)) is not None:
            carriers |= dict.fromkeys((names.bound | names.changed) & variables, source)
    return reached


def with_downstream(
    statements: Sequence[Statement], sources: set[int], wipes: Mapping[int, str] | None = None
) -> set[int]:
    return sources | downstream(statements, sources, wipes).keys()
