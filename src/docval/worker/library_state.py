"""Finds the state that libraries keep between calls, and which of it a statement sets or reads.

A skipped `configure(plan=mine)` explains a later error only if both touch the same state. Each
piece of state has a key that holds within one process.
"""

from __future__ import annotations

import functools
import inspect
import sys
import textwrap
from collections.abc import (
    Collection,
    Iterable,
    Iterator,
    Mapping,
    MutableMapping,
    MutableSequence,
    MutableSet,
)
from types import CodeType, FunctionType, ModuleType
from typing import Any

from docval.core.flow import Names, names_of
from docval.core.source_code import source_of
from docval.worker.inputs import watch

#: They keep their state in compiled code, or have none that docs rely on.
_NOT_FOLLOWED = sys.stdlib_module_names | {"torch", "numpy"}
_MOST_FUNCTIONS = 30
_IMPLICIT_CALLS = frozenset({"__new__", "__init__", "__post_init__", "__call__", "forward"})
_CONTAINERS = (MutableMapping, MutableSequence, MutableSet)
_IMMUTABLE = (type(None), bool, int, float, str, tuple)

Scope = Mapping[str, object]


def written(source: str, namespace: Scope) -> frozenset[str]:
    keys: set[str] = set()
    for names, scope in _reached(source, namespace):
        keys.update(_writes(names, scope))
        # An empty container exists to be filled, perhaps under another name.
        named = _resolved(names.used, names.mentioned, scope)
        keys.update(key for key, value in named if type(value) in (dict, list, set) and not value)
    return frozenset(keys)


def read(source: str, namespace: Scope) -> frozenset[str]:
    keys: set[str] = set()
    for names, scope in _reached(source, namespace):
        keys |= keys_of(names.used | names.mentioned, scope) - set(_writes(names, scope))
    return frozenset(keys)


def keys_of(identifiers: Collection[str], scope: Scope) -> set[str]:
    """The state that these global names, and these attributes of them, stand for."""
    found = _resolved(identifiers, identifiers, scope)
    return {key for key, value in found if not callable(value)}


def _writes(names: Names, scope: Scope) -> Iterator[str]:
    yield from (
        key for key, it in _resolved(names.changed, names.mentioned, scope) if not callable(it)
    )
    # Only a container is known to change when a method is called. A logger does not.
    called = _resolved(names.called, names.mentioned, scope)
    yield from (key for key, value in called if issubclass(type(value), _CONTAINERS))
    if scope.get("__name__") != "__main__":  # The ledger follows the example's own variables.
        yield from (_slot(scope, name) for name in names.bound)


def _reached(source: str, namespace: Scope) -> Iterator[tuple[Names, Scope]]:
    """The statement, and the nearest functions that it may call."""
    pending: list[tuple[Names, Scope, tuple[type, ...]]] = [(names_of(source), namespace, ())]
    seen: set[CodeType] = set()
    for names, scope, owners in pending:
        yield names, scope
        values = [value for _, value in _resolved(names.used, names.mentioned, scope, True)]
        classes: list[Any] = [it if issubclass(type(it), type) else type(it) for it in values]
        candidates: list[tuple[object, tuple[type, ...]]] = [(value, ()) for value in values]
        for cls in dict.fromkeys(filter(_is_followed, [*owners, *classes])):
            wanted = sorted(names.mentioned | (frozenset() if cls in owners else _IMPLICIT_CALLS))
            candidates += ((inspect.getattr_static(cls, name, None), (cls,)) for name in wanted)
        for candidate, owner in candidates:
            function = _function_in(candidate)
            if function and len(seen) < _MOST_FUNCTIONS and function.__code__ not in seen:
                seen.add(function.__code__)
                pending.append((_names_in(function.__code__), function.__globals__, owner))


def _resolved(
    roots: Iterable[str],
    attributes: Collection[str],
    scope: Scope,
    own: bool = False,
    depth: int = 3,
) -> Iterator[tuple[str, object]]:
    """Each value with its key. The example's own variables count only with `own`."""
    for name in sorted(name for name in roots if name in scope):
        value = scope[name]
        is_holder = issubclass(type(value), ModuleType | type)
        if is_holder and depth:
            inner = (
                vars(value)
                if isinstance(value, type)
                else object.__getattribute__(value, "__dict__")
            )
            yield from _resolved(attributes, attributes, inner, own, depth - 1)
        if not issubclass(type(value), ModuleType) and (own or scope.get("__name__") != "__main__"):
            yield _slot(scope, name) if type(value) in _IMMUTABLE else f"@{id(value)}", value


def _slot(scope: Scope, name: str) -> str:
    return f"@{scope.get('__name__') or scope.get('__module__')}.{name}"


def _function_in(value: object) -> FunctionType | None:
    if type(value) in (staticmethod, classmethod, property):
        value = getattr(value, "__func__", None) or getattr(value, "fget", None)
    function = inspect.unwrap(value) if type(value) is FunctionType else None
    return function if type(function) is FunctionType and _is_followed(function) else None


def _is_followed(code: object) -> bool:
    return str(getattr(code, "__module__", "")).partition(".")[0] not in _NOT_FOLLOWED


@functools.lru_cache(1024)
def _names_in(code: CodeType) -> Names:
    with watch.paused():  # The cache already counts a function whose code is looked at.
        source = source_of(code)
    names = names_of(textwrap.dedent(source))
    return Names(
        names.used,
        {},
        names.bound - {code.co_name},
        changed=names.changed,
        called=names.called,
        mentioned=names.mentioned,
    )
