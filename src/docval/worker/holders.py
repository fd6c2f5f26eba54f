"""Finds the variables whose objects hold another, as a trainer holds its model."""

from __future__ import annotations

import gc
from collections.abc import Collection, Iterator, Mapping
from types import FunctionType, ModuleType

_DEPTH, _MOST_OBJECTS = 5, 2000
#: Through these, every object would hold every other.
_SHARED = (ModuleType, type, FunctionType)


def holders(names: Collection[str], namespace: Mapping[str, object]) -> Iterator[str]:
    held = {id(namespace[name]) for name in names if _has_state(namespace.get(name))}
    for name, value in list(namespace.items()) if held else ():
        if not name.startswith("__") and _has_state(value) and _holds(value, held):
            yield name


def _has_state(value: object) -> bool:
    return gc.is_tracked(value) and not issubclass(type(value), _SHARED)


def _holds(value: object, held: set[int]) -> bool:
    level = [value]
    for _ in range(_DEPTH):
        if any(id(each) in held for each in level):
            return True
        level = [each for each in gc.get_referents(*level)[:_MOST_OBJECTS] if _has_state(each)]
    return False
