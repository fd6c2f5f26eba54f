"""Checks code without running it: attributes that a module lacks, keywords that a callee lacks."""

from __future__ import annotations

import ast
import importlib.util
import inspect
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from types import ModuleType

from docval.sources.code.lexer import parse
from docval.sources.code.placeholders import names_any_member

#: `f(a, ..., b=1)` parses, but `f(a=1, ...)` and `def f(a, ...)` do not.
_ELIDED_ARGUMENTS = re.compile(r",\s*\.\.\.(?=\s*[,)])|(?<=\()\s*\.\.\.\s*,?")
_UNKNOWN = object()


def misuses(source: str, namespace: Mapping[str, object]) -> Iterator[tuple[int, str]]:
    """The line in `source` and the message of each error that running it would raise."""
    tree = parse(source) or parse(
        _ELIDED_ARGUMENTS.sub(lambda dots: "\n" * dots[0].count("\n"), source)
    )
    if tree is None:
        return
    own = {_bound_by(node) for node in ast.walk(tree)}
    visible = {name: value for name, value in namespace.items() if name not in own}
    for node in _unguarded(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            owner = _resolve(node.value, visible)
            is_missing = _is_closed(owner) and _attribute(owner, node.attr) is None
            if is_missing and not names_any_member(owner, node.attr):
                kind = "module" if isinstance(owner, ModuleType) else "type object"
                name = getattr(owner, "__name__", "")
                yield node.lineno, f"AttributeError: {kind} {name!r} has no attribute {node.attr!r}"
        elif isinstance(node, ast.Call) and node.keywords:
            accepted = _keywords(_resolve(node.func, visible))
            for given in node.keywords:
                if given.arg and accepted is not None and given.arg not in accepted:
                    problem = f"got an unexpected keyword argument {given.arg!r}"
                    yield given.lineno, f"TypeError: {ast.unparse(node.func)}() {problem}"


def _bound_by(node: ast.AST) -> str | None:
    """The name that a node binds, in any scope."""
    match node:
        case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name):
            return name
        case ast.ClassDef(name):
            return name
        case ast.alias(module, alias):
            return alias or module.partition(".")[0]
    return None


def _unguarded(node: ast.AST) -> Iterator[ast.AST]:
    """Every node, but for code that provides for other versions of a library."""
    if isinstance(node, ast.If | ast.IfExp) and re.search(
        "hasattr|version", ast.unparse(node.test)
    ):
        return
    if not (isinstance(node, ast.Try) and node.handlers):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _unguarded(child)


def _resolve(node: ast.expr, namespace: Mapping[str, object]) -> object:
    if isinstance(node, ast.Name):
        return namespace.get(node.id, _UNKNOWN)
    if isinstance(node, ast.Attribute) and _is_closed(owner := _resolve(node.value, namespace)):
        return (_attribute(owner, node.attr) or [_UNKNOWN])[0]
    return _UNKNOWN


def _is_closed(owner: object) -> bool:
    """Whether no example adds attributes to it. `torch.ops`, a subclass of modules, grows."""
    if isinstance(owner, type):
        return owner.__module__ != "__main__"
    return type(owner) is ModuleType


def _attribute(owner: object, name: str) -> list[object] | None:
    """The attribute, in a list. None where there is none, nor a submodule that was not imported."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return [getattr(owner, name)]
    except AttributeError:
        is_package = isinstance(owner, ModuleType) and hasattr(owner, "__path__")
        found = is_package and importlib.util.find_spec(f"{owner.__name__}.{name}")  # type: ignore[attr-defined]
        return [_UNKNOWN] if found else None
    except Exception:  # A lazy import may lack a package.
        return [_UNKNOWN]


def _keywords(callee: object) -> Collection[str] | None:
    """The keywords that a function or class takes. None for any, or where that is unknown."""
    if not (inspect.isroutine(callee) or inspect.isclass(callee)):
        return None
    try:
        # A decorator may take more than the function under it.
        parameters = inspect.signature(callee, follow_wrapped=False).parameters
    except (TypeError, ValueError):
        if not str(getattr(callee, "__module__", "")).startswith("torch"):
            return None
        from docval.pytorch.signatures import keywords_of

        return keywords_of(callee)
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return None if takes_any else parameters.keys()
