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
from docval.worker.sites import is_code

_DEPTH, _MOST_OBJECTS = 5, 2000
#: Through these, every object would hold every other.
_SHARED = (ModuleType, type, FunctionType)


def spared(names: Names, namespace: Mapping[str, object]) -> frozenset[str]:
    """The names whose objects a statement's calls would have left as they are."""
    kinds: tuple[type, ...] = (int, float, complex, str, bytes, range, type, ModuleType)
    if "torch" in sys.modules and not _may_change_tensors(names, namespace):
        kinds += (sys.modules["torch"].Tensor,)
    handed = names.called | names.passed
    fixed = {name for name in handed if issubclass(type(namespace.get(name)), kinds)}
    only_read = {name for name in names.given - handed if _is_data(namespace.get(name))}
    undefined = (handed | names.changed) - namespace.keys() - {GRADIENTS}
    return frozenset((fixed | only_read) - names.changed | undefined)


def _may_change_tensors(names: Names, namespace: Mapping[str, object]) -> bool:
    """Installed libraries follow torch in marking a call that does. Other code need not."""
    is_marked = any(name.endswith(("_", "hook", "grad")) for name in names.mentioned)
    has_unknown = any(it not in namespace and not hasattr(builtins, it) for it in names.given)
    code = [it for it in map(namespace.get, names.read) if callable(it) or is_code(it)]
    return is_marked or has_unknown or any(map(_may_write, code))


def _is_data(value: object) -> bool:
    """A call that is made for its result only reads arrays, containers and functions."""
    return is_code(value) or type(value).__module__ == "builtins" or hasattr(type(value), "shape")


def _may_write(code: object) -> bool:
    module = code if inspect.ismodule(code) else sys.modules.get(getattr(code, "__module__", ""))
    own = not is_installed(getattr(module, "__file__", None) or "")
    return own or str(getattr(code, "__name__", "")).endswith("_")


def linked(names: Collection[str], namespace: Mapping[str, object]) -> Iterator[str]:
    """The variables whose objects hold one of these or are held by it: a trainer and its model."""
    changed = [namespace[name] for name in names if _has_state(namespace.get(name))]
    own, parts = set(map(id, changed)), _parts(changed)
    for name, value in list(namespace.items()) if changed else ():
        is_variable = not name.startswith("__") and _has_state(value)
        if is_variable and (id(value) in parts or own & _parts([value])):
            yield name


def _has_state(value: object) -> bool:
    return gc.is_tracked(value) and not issubclass(type(value), _SHARED)


def _parts(level: list[object]) -> set[int]:
    found: set[int] = set()
    for _ in range(_DEPTH):
        found.update(map(id, level))
        level = [each for each in gc.get_referents(*level)[:_MOST_OBJECTS] if _has_state(each)]
    return found
