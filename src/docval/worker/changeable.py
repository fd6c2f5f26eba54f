"""Tells which of the example's objects a skipped statement could have changed."""

from __future__ import annotations

import builtins
import gc
import inspect
import sys
from collections.abc import Collection, Iterator, Mapping
from types import FunctionType, ModuleType

from docval.core.flow import GRADIENTS, Names
from docval.core.paths import is_installed

_DEPTH, _MOST_OBJECTS = 5, 2000
#: Through these, every object would hold every other.
_SHARED = (ModuleType, type, FunctionType)


def spared(names: Names, namespace: Mapping[str, object]) -> frozenset[str]:
    """The names whose objects a statement's calls would have left as they are."""
    kinds: tuple[type, ...] = (int, float, complex, str, bytes, range, type, ModuleType)
    if "torch" in sys.modules and not _may_change_tensors(names, namespace):
        kinds += (sys.modules["torch"].Tensor,)
    handed = names.called | names.passed
    fixed = {name for name in handed if isinstance(namespace.get(name), kinds)}
    only_read = {name for name in names.given - handed if _is_data(namespace.get(name))}
    undefined = (handed | names.changed) - namespace.keys() - {GRADIENTS}
    return frozenset((fixed | only_read) - names.changed | undefined)


def _may_change_tensors(names: Names, namespace: Mapping[str, object]) -> bool:
    """Installed libraries follow torch in marking a call that does. Other code need not."""
    is_marked = any(name.endswith(("_", "hook", "grad")) for name in names.mentioned)
    has_unknown = any(it not in namespace and not hasattr(builtins, it) for it in names.given)
    code = [it for it in map(namespace.get, names.read) if callable(it) or inspect.ismodule(it)]
    return is_marked or has_unknown or any(map(_may_write, code))


def _is_data(value: object) -> bool:
    """A call that is made for its result only reads arrays, containers and functions."""
    is_code = inspect.isroutine(value) or isinstance(value, type)
    return is_code or type(value).__module__ == "builtins" or hasattr(type(value), "shape")


def _may_write(code: object) -> bool:
    module = code if inspect.ismodule(code) else sys.modules.get(getattr(code, "__module__", ""))
    own = not is_installed(getattr(module, "__file__", None) or "")
    return own or str(getattr(code, "__name__", "")).endswith("_")


def holders(names: Collection[str], namespace: Mapping[str, object]) -> Iterator[str]:
    """The variables whose objects hold one of these, as a trainer holds its model."""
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
