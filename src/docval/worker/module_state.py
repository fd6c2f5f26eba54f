"""Tells whether the objects that modules hold have changed."""

from __future__ import annotations

import contextvars
import functools
import gc
import itertools
import random
import sys
from collections import deque
from collections.abc import Callable, Container, Iterable
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

#: How many references away from a module an object is still watched.
_DEPTH = 8
#: A container with more items is watched, but its items are not.
_MOST_ITEMS = 1000
_MOST_ARRAY_BYTES = 2**16
_CONTAINERS = (dict, list, set, deque, CellType)
#: The modules of the standard library whose instances hold their user's data. Others, such as a
#: `Path` or a logger, hold caches that change with any use.
_DATA_MODULES = ("types", "argparse", "collections", "configparser", "_thread")
_CACHED_FUNCTION = type(functools.cache(len))
#: Put between containers, so that an item cannot move from one to the next unseen.
_SEPARATOR = (object(),)


class _Number:
    """Equal only to the same number of the same type, since `1 == 1.0 == True`."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return other is self._value or (type(other) is type(self._value) and other == self._value)


def _exact(value: object) -> object:
    return _Number(value) if type(value) in (int, float, bool) else value


class ModuleState:
    """Keeps a shallow copy of each watched object. Comparing them all takes a few calls into C."""

    def __init__(self) -> None:
        #: Everything that was visited, kept alive so that its id stays its own.
        self._visited: dict[int, object] = {}
        #: The attributes of modules, classes and functions.
        self._namespaces: list[dict[str, Any]] = []
        #: The ids of those that may gain entries.
        self._growing: set[int] = set()
        self._containers: list[object] = []
        self._dicts: list[dict[object, object]] = []
        #: Each gives the state of an object that hides it from the garbage collector.
        self._readers: list[Callable[[], object]] = []
        self._empty_caches: list[Any] = []
        self.accept()

    def watch(self, module: ModuleType, own_packages: set[str] | None) -> None:
        """Add a module, as it is now.

        With `own_packages`, this follows all that it holds, and the classes of those packages.
        Without, only its public data, since a library's other objects are mostly caches.
        """
        attributes = _attributes(module)
        if attributes is None or id(attributes) in self._visited:
            return
        counts = len(self._namespaces), len(self._containers), len(self._dicts), len(self._readers)
        values = self._add_namespace(attributes, public=own_packages is None)
        for _ in range(_DEPTH):
            found: list[object] = []
            for value in values:
                if id(value) not in self._visited and type(value) not in (str, int, float):
                    self._visited[id(value)] = value
                    found += self._add(value, own_packages)
            values = found
        self._copy(*counts)

    def accept(self) -> None:
        """Take the present state as the one to compare with."""
        self._copies: list[dict[str, object]] = []
        self._attributes: list[object] = []
        self._items: list[object] = []
        self._keys: list[object] = []
        self._readings: list[object] = []
        self._copy(0, 0, 0, 0)

    def clear_caches(self) -> None:
        """Empty the `functools` caches that were empty after the import."""
        for cached in self._empty_caches:
            cached.cache_clear()

    def has_changed(self) -> bool:
        if (
            self._items != gc.get_referents(*self._containers)
            or self._keys != _keys_of(self._dicts)
            or self._readings != [read() for read in self._readers]
        ):
            return True
        if self._attributes == gc.get_referents(*self._namespaces):
            return False
        if any(map(self._is_rebound, self._namespaces, self._copies)):
            return True
        self.accept()
        return False

    def _copy(self, namespaces: int, containers: int, dicts: int, readers: int) -> None:
        """Note the state of what was added to each list from these positions on."""
        self._copies += map(dict.copy, self._namespaces[namespaces:])
        self._attributes += map(_exact, gc.get_referents(*self._namespaces[namespaces:]))
        self._items += map(_exact, gc.get_referents(*self._containers[containers:]))
        self._keys += _keys_of(self._dicts[dicts:])
        self._readings += [read() for read in self._readers[readers:]]

    def _is_rebound(self, namespace: dict[str, Any], earlier: dict[str, object]) -> bool:
        for name, value in namespace.items():
            if name in earlier:
                if earlier[name] is not value and _exact(earlier[name]) != value:
                    return True
            elif id(namespace) not in self._growing and not _is_added_by_python(name, value):
                return True
        return not earlier.keys() <= namespace.keys()

    def _add_namespace(self, namespace: dict[str, Any], public: bool = False) -> list[object]:
        self._visited[id(namespace)] = namespace
        self._namespaces.append(namespace)
        if public:
            return [value for name, value in namespace.items() if name[:1] != "_"]
        return [value for name, value in namespace.items() if name[:2] != "__" or callable(value)]

    def _add(self, value: Any, own_packages: set[str] | None) -> Iterable[object]:
        """Watch an object, and give those that it holds."""
        kind = type(value)  # `isinstance` would wake a lazy proxy.
        if issubclass(kind, ModuleType) or (own_packages is None and callable(value)):
            return ()
        if issubclass(kind, type):
            if _package_of(value) not in (own_packages or ()):
                return ()
            return self._add_namespace(gc.get_referents(vars(value))[0])
        if kind is FunctionType:
            defaults = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
            return [*self._add_namespace(vars(value)), *defaults, *(value.__closure__ or ())]
        if kind is _CACHED_FUNCTION:
            if not value.cache_info().currsize:
                self._empty_caches.append(value)
                return [value.__wrapped__]
            if _is_exported_by_library(value, own_packages or ()):
                return ()
            self._readers.append(lambda: value.cache_info().misses)
            return gc.get_referents(value)
        if own_packages and (reader := _reader_of(value)):
            self._readers.append(reader)
            return ()
        held: list[object] = []
        if issubclass(kind, _CONTAINERS) or _holds_data(kind):
            attributes = _attributes(value)  # Python makes an instance's dict on first use.
            # A library's objects add attributes as they are used, to remember what they computed.
            if attributes and _package_of(kind) not in (*_DATA_MODULES, *(own_packages or ())):
                self._growing.add(id(attributes))
                held = self._add_namespace(attributes)
            self._containers += [value, _SEPARATOR]
            self._dicts += [value] * issubclass(kind, dict)
        elif not issubclass(kind, tuple | property | classmethod | staticmethod | MethodType):
            return ()
        held += gc.get_referents(value)
        return held if len(held) <= _MOST_ITEMS else ()


def _attributes(value: object) -> dict[str, Any] | None:
    try:
        attributes = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return None
    return attributes if type(attributes) is dict else None


def _package_of(kind: type) -> str:
    return str(vars(kind).get("__module__") or kind.__module__).partition(".")[0]


def _is_exported_by_library(function: object, own_packages: Container[str]) -> bool:
    """False for a wrapper that the project put around a library's function."""
    module = str(getattr(function, "__module__", None))
    exported = (_attributes(sys.modules.get(module)) or {}).values()
    return module.partition(".")[0] not in own_packages and any(f is function for f in exported)


def _holds_data(kind: type) -> bool:
    package = _package_of(kind)
    return package in _DATA_MODULES or package not in sys.stdlib_module_names


def _reader_of(value: Any) -> Callable[[], object] | None:
    kind, torch, numpy = type(value), sys.modules.get("torch"), sys.modules.get("numpy")
    if kind in (itertools.count, bytearray):
        return lambda: repr(value)
    if kind is random.Random:
        return lambda: value.getstate()
    if kind is contextvars.ContextVar:
        return lambda: value.get(None)
    if numpy and kind is numpy.ndarray and value.nbytes <= _MOST_ARRAY_BYTES:
        return lambda: value.tobytes()
    if torch and kind in (torch.Tensor, torch.nn.Parameter) and not value.is_inference():
        return lambda: (value._version, value.dtype, value.requires_grad)
    return None


def _keys_of(dicts: list[dict[object, object]]) -> list[object]:
    return list(itertools.chain.from_iterable(map(dict.keys, dicts)))


def _is_added_by_python(name: str, value: object) -> bool:
    """Imports add submodules, and Python adds data such as `__warningregistry__`."""
    return issubclass(type(value), ModuleType) or (name[:2] == "__" and not callable(value))
