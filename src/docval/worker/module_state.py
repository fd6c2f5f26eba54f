"""Tells whether the objects that modules hold have changed."""

from __future__ import annotations

import contextvars
import ctypes
import functools
import gc
import io
import itertools
import operator
import pickle
import sys
import threading
import zlib
from collections import deque
from collections.abc import Callable, Collection, Container, Iterable
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MappingProxyType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

from docval.worker.registries import is_added_by_python

#: How many references away from a module an object is still watched.
_DEPTH = 8
#: A container with more items is watched, but its items are not.
_MOST_ITEMS = 1000
#: Reading more state than this after each example costs more than a new worker.
_MOST_BYTES = 2**23
_CONTAINERS = (dict, list, set, deque, CellType)
#: The modules of the standard library whose instances hold their user's data. Others, such as a
#: `Path` or a logger, hold caches that change with any use.
_DATA_MODULES = ("types", "argparse", "collections", "configparser", "_thread")
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
#: Written in C, but with no state beyond what they hold.
_TRANSPARENT = (*_CONTAINERS, tuple, MappingProxyType, threading.local, SimpleNamespace)
#: Parts of classes and functions, by the start of their type's name.
_STATELESS = ("_abc_data", "PyCapsule", "pybind11_detail_function_record")
_HEAP_TYPE = 1 << 9
_CACHED_FUNCTION = type(functools.cache(len))
#: Put between containers, so that an item cannot move from one to the next unseen.
_SEPARATOR = (object(),)


def _are_identical(first: Collection[object], second: Collection[object]) -> bool:
    """Equality would not do, since `1 == 1.0 == True`."""
    return len(first) == len(second) and all(map(operator.is_, first, second))


def _is_same(first: object, second: object) -> bool:
    kind = type(first)
    return first is second or (
        kind in (int, float, str) and kind is type(second) and first == second
    )


class ModuleState:
    """Keeps a shallow copy of each watched object. Comparing them all takes a few calls into C."""

    def __init__(self) -> None:
        #: Everything that was visited, kept alive so that its id stays its own.
        self._visited: dict[int, object] = {}
        #: The attributes of modules, classes and functions.
        self._namespaces: list[dict[str, Any]] = []
        #: Those that were empty, as nearly every function's is. They are quicker to check.
        self._empty: list[dict[str, Any]] = []
        #: The ids of those whose private entries may change, as when a library sets itself up.
        self._lazy: set[int] = set()
        #: The ids of those that may gain entries.
        self._growing: set[int] = set()
        self._containers: list[object] = []
        self._dicts: list[dict[object, object]] = []
        #: Each gives the state of an object that hides it from the garbage collector.
        self._readers: list[Callable[[], object]] = []
        self._empty_caches: list[Any] = []
        #: The ids of what a library's objects hold. If that cannot be read, it is left to them.
        self._foreign: set[int] = set()
        self._bytes = 0
        #: Whether some object's state cannot be read, so that it may always have changed.
        self._is_opaque = False
        self._copies: list[dict[str, object]] = []
        self._attributes: list[object] = []
        self._items: list[object] = []
        self._keys: list[object] = []
        self._readings: list[object] = []

    def watch(self, module: ModuleType, own_packages: set[str] | None) -> None:
        """Add a module, as it is now.

        With `own_packages`, this follows all that it holds, and the classes of those packages.
        Without, only its public data, since a library's other objects are mostly caches.
        """
        attributes = _attributes(module)
        if attributes is None or (
            id(attributes) in self._visited and id(attributes) not in self._lazy
        ):
            return
        self._lazy.discard(id(attributes))
        counts = len(self._namespaces), len(self._containers), len(self._dicts), len(self._readers)
        values = self._add_namespace(attributes, public=own_packages is None)
        for _ in range(_DEPTH):
            found: list[object] = []
            for value in values:
                if id(value) not in self._visited and type(value) not in (str, int, float):
                    self._visited[id(value)] = value
                    found += (held := list(self._add(value, own_packages)))
                    if id(value) in self._foreign or _is_of_library(type(value), own_packages):
                        self._foreign.update(map(id, held))
            values = found
        self._copy(*counts)

    def watch_globals(self, module: object) -> None:
        """Add a module's public names alone, without what they hold."""
        if (attributes := _attributes(module)) and id(attributes) not in self._visited:
            self._lazy.add(id(attributes))
            self._add_namespace(attributes)
            self._copies.append(attributes.copy())
            self._attributes += gc.get_referents(attributes)

    def accept(self) -> None:
        """Take the present state as the one to compare with."""
        self._copies, self._attributes, self._items, self._keys, self._readings = [], [], [], [], []
        self._copy(0, 0, 0, 0)

    def clear_caches(self) -> None:
        """Empty the `functools` caches that were empty after the import."""
        for cached in self._empty_caches:
            cached.cache_clear()

    def has_changed(self) -> bool:
        if (
            self._is_opaque
            or not _are_identical(self._items, gc.get_referents(*self._containers))
            or self._keys != _keys_of(self._dicts)
            or self._readings != [read() for read in self._readers]
            or any(self._is_rebound(namespace, {}) for namespace in filter(None, self._empty))
        ):
            return True
        attributes = gc.get_referents(*self._namespaces)
        if _are_identical(self._attributes, attributes):
            return False
        for index, (namespace, copy) in enumerate(zip(self._namespaces, self._copies, strict=True)):
            if not _are_identical(namespace.values(), copy.values()):
                if self._is_rebound(namespace, copy):
                    return True
                self._copies[index] = namespace.copy()
        self._attributes = attributes
        return False

    def _copy(self, namespaces: int, containers: int, dicts: int, readers: int) -> None:
        """Note the state of what was added to each list from these positions on."""
        self._copies += map(dict.copy, self._namespaces[namespaces:])
        self._attributes += gc.get_referents(*self._namespaces[namespaces:])
        self._items += gc.get_referents(*self._containers[containers:])
        self._keys += _keys_of(self._dicts[dicts:])
        self._readings += [read() for read in self._readers[readers:]]

    def _is_rebound(self, namespace: dict[str, Any], earlier: dict[str, object]) -> bool:
        for name, value in namespace.items():
            if name[:1] == "_" and id(namespace) in self._lazy:
                continue
            if name in earlier:
                if not _is_same(earlier[name], value):
                    return True
            elif id(namespace) not in self._growing and not is_added_by_python(name, value):
                return True
        return not earlier.keys() <= namespace.keys()

    def _add_namespace(self, namespace: dict[str, Any], public: bool = False) -> list[object]:
        self._visited[id(namespace)] = namespace
        (self._namespaces if namespace else self._empty).append(namespace)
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
        if own_packages and _hides_state(kind) and not _is_standard_stream(value):
            self._add_reader(value)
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

    def _add_reader(self, value: object) -> None:
        try:
            size, read = _reader_of(value)
            self._bytes += size
            if self._bytes <= _MOST_BYTES and read() == read():
                self._readers.append(read)
                return
        except Exception:  # It cannot be pickled, as a connection or a generator cannot.
            pass
        self._is_opaque |= id(value) not in self._foreign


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


def _is_of_library(kind: type, own_packages: Container[str] | None) -> bool:
    package = _package_of(kind)
    return package not in sys.stdlib_module_names and package not in (own_packages or ())


def _holds_data(kind: type) -> bool:
    package = _package_of(kind)
    return package in _DATA_MODULES or package not in sys.stdlib_module_names


def _hides_state(kind: type) -> bool:
    """Whether instances have a part that is written in C, and that can change."""
    if issubclass(kind, _TRANSPARENT) or kind.__name__.startswith(_STATELESS):
        return False
    for base in kind.__mro__[:-1]:
        members = vars(base)
        if not base.__flags__ & _HEAP_TYPE or type(members.get("__new__")) is BuiltinFunctionType:
            is_value = members.get("__hash__") and "__eq__" in members
            is_code = "__call__" in members or "__get__" in members
            return kind is contextvars.ContextVar or not (is_value or is_code)
    return False


def _is_standard_stream(value: object) -> bool:
    return type(value) is io.TextIOWrapper and value in (sys.__stdin__, sys.stdout, sys.stderr)


def _reader_of(value: Any) -> tuple[int, Callable[[], object]]:
    """How many bytes an object's state takes, and a function that reads it."""
    kind, torch = type(value), sys.modules.get("torch")
    if kind is itertools.count or kind in _LOCKS:
        return 0, lambda: repr(value)
    if kind is contextvars.ContextVar:
        return 0, lambda: value.get(None)
    if torch and issubclass(kind, torch.Tensor) and value.is_cpu:

        def read() -> object:  # A write through `.data` or NumPy leaves the version alone.
            storage = value.untyped_storage()
            data = zlib.crc32(ctypes.string_at(storage.data_ptr(), storage.nbytes()))
            has_gradient = value.is_leaf and value.grad is not None
            return data, value.shape, value.dtype, value.requires_grad, has_gradient

        return value.untyped_storage().nbytes(), read
    size = getattr(value, "nbytes", 0) or len(pickle.dumps(value))
    return size, lambda: pickle.dumps(value)


def _keys_of(dicts: list[dict[object, object]]) -> list[object]:
    return list(itertools.chain.from_iterable(map(dict.keys, dicts)))
