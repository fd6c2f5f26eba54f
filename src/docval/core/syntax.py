"""Which names a statement binds and reads, as far as its syntax tells."""

from __future__ import annotations

import ast

#: Stands for every `.grad`, which a `backward()` fills without naming it.
GRADIENTS = ".grad"
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_INNER_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def has_attribute(tree: ast.AST, name: str) -> bool:
    return any(isinstance(node, ast.Attribute) and node.attr == name for node in ast.walk(tree))


def bound_names(node: ast.AST) -> set[str]:
    """The global names that a statement binds."""
    if isinstance(node, _SCOPES):
        return {node.name}
    if isinstance(node, _INNER_SCOPES):
        return set()
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    return set().union(*map(bound_names, ast.iter_child_nodes(node)))


def used_names(node: ast.AST) -> set[str]:
    """The global names that a statement reads, and `GRADIENTS` if it reads a `.grad`."""
    if isinstance(node, ast.Name):
        return set() if isinstance(node.ctx, ast.Store) else {node.id}
    names: set[str] = set().union(*map(used_names, ast.iter_child_nodes(node)))
    if isinstance(node, ast.Attribute) and node.attr == "grad":
        names.add(GRADIENTS)
    elif isinstance(node, ast.AugAssign):
        names |= bound_names(node.target)
    elif isinstance(node, ast.For):
        names = (names - bound_names(node.target)) | used_names(node.iter)
    elif isinstance(node, _SCOPES + _INNER_SCOPES):
        for inner in ast.walk(node):
            if isinstance(inner, ast.arg):
                names.discard(inner.arg)
            elif isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store):
                names.discard(inner.id)
    return names


def root_name(node: ast.AST) -> str | None:
    """The `x` of `x.weight[0]`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None
