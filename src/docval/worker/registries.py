"""Tells whether a library's registries or objects have gained or lost an entry."""

from __future__ import annotations

import functools
import gc
import sys
from collections import deque
from collections.abc import Sized
from importlib.machinery import EXTENSION_SUFFIXES
from types import FunctionType, ModuleType
from typing import Any

from docval.core.signatures import annotations_of
from docval.worker.inputs import attributes_of

#: How many references away from a module a container is still watched.
_DEPTH = 3
#: A container with more items is a table of data. It is watched, but its items are not.
_MOST_ITEMS = 100
_CONTAINERS = (dict, list, set, deque)
_CACHED_FUNCTION = type(functools.cache(len))
#: Nearly every example fills the caches of these, which hold only their own results. Their
#: settings, those written in C too, are compared one by one in `isolation`.
_FAMILIAR = {"torch", "numpy", "matplotlib", *sys.stdlib_module_names}
#: Python's own modules that keep settings or registries in C.
_OPAQUE = {
    *("atexit", "codecs", "csv", "ctypes", "curses", "faulthandler", "gc", "readline"),
    *("sqlite3", "syslog", "tkinter", "tracemalloc"),
}
#: What changes in these is put back after an example, is compared elsewhere, or is a cache.
_LEFT_OUT = {
    *("docval", "sys", "builtins", "importlib", "logging", "warnings", "linecache", "os"),
    *("ctypes", "enum", "inspect", "typing", "sympy", "mpmath"),
}


class Registries:
    """Keeps only the size of each container, since there are tens of thousands."""

    def __init__(self) -> None:
        #: The libraries whose state cannot be seen, since it may be kept in C.
        self.opaque = set(_OPAQUE)
        self._visited: set[int] = set()
        self._containers: list[Sized] = []
        self._sizes: list[int] = []
        #: For each container, the global that holds it. For a namespace, its owner.
        self._names: list[str] = []
        self._cached_functions: list[tuple[Any, int]] = []

    def watch(self, name: str, module: object) -> None:
        package, attributes = name.partition(".")[0], attributes_of(module)
        if package in _LEFT_OUT or package[:1] == "_" or not attributes:
            return
        familiar = package in _FAMILIAR
        if not familiar and str(attributes.get("__file__")).endswith(tuple(EXTENSION_SUFFIXES)):
            self.opaque.add(package)
        self._add_namespace(attributes, name, package, 0)

    def accept(self) -> None:
        """Take the present state as the one to compare with."""
        self._sizes = list(map(len, self._containers))
        self._cached_functions = [(f, f.cache_info().currsize) for f, _ in self._cached_functions]

    def change(self) -> str | None:
        """The name of something that has changed."""
        for function, size in self._cached_functions:
            if not size:
                function.cache_clear()
            elif function.cache_info().currsize != size:
                return f"the cache of {function.__name__}"
        earlier, self._sizes = self._sizes, list(map(len, self._containers))
        if earlier == self._sizes:
            return None
        rows = zip(self._names, self._containers, earlier, self._sizes, strict=True)
        changed = (name for name, each, then, now in rows if then != now and _is_leak(each, then))
        return next(changed, None)

    def _add(self, container: Any, name: str) -> bool:
        if id(container) in self._visited:
            return False
        self._visited.add(id(container))
        self._containers.append(container)
        self._sizes.append(len(container))
        self._names.append(name)
        return True

    def _add_namespace(
        self,
        namespace: dict[Any, Any],
        name: str,
        package: str,
        depth: int,
        is_instance: bool = False,
    ) -> None:
        if id(namespace) in self._visited:
            return
        # The familiar libraries have ten thousand classes. What an example assigns to one shows
        # in its code.
        if package not in _FAMILIAR or (depth == 1 and is_instance):
            self._add(namespace, name)
        self._visited.add(id(namespace))
        if depth == _DEPTH:
            return
        for key, value in list(namespace.items()):
            if type(value) not in (FunctionType, str, int) and str(key)[:2] != "__":
                label = f"{name}.{key}"
                if package not in _FAMILIAR or "cache" not in label.lower():
                    self._add_value(value, label, package, depth + 1)

    def _add_value(self, value: Any, name: str, package: str, depth: int) -> None:
        kind = type(value)  # `isinstance` would wake a lazy proxy.
        if kind in _CONTAINERS or (issubclass(kind, _CONTAINERS) and _has_plain_length(kind)):
            if self._add(value, name) and depth < _DEPTH and len(value) <= _MOST_ITEMS:
                for item in gc.get_referents(value):
                    if type(item) in _CONTAINERS:
                        self._add_value(item, name, package, depth + 1)
        elif issubclass(kind, type):
            if name.startswith(f"{vars(value).get('__module__')}.") and depth == 1:
                self._add_namespace(gc.get_referents(vars(value))[0], name, package, depth)
        elif kind is _CACHED_FUNCTION:
            # A memoised question, such as whether a package is installed, keeps no one's state.
            is_question = annotations_of(value).get("return") in (bool, "bool")
            is_own = str(value.__module__).partition(".")[0] == package
            if is_own and package not in _FAMILIAR and not is_question:
                self._cached_functions.append((value, value.cache_info().currsize))
        elif kind.__dictoffset__ and _is_watched_kind(kind):
            self._add_namespace(_instance_attributes(value), name, package, depth, True)


def _is_watched_kind(kind: type) -> bool:
    package = str(kind.__module__).partition(".")[0]
    return not issubclass(kind, ModuleType) and package not in _LEFT_OUT


def _has_plain_length(kind: type) -> bool:
    return not isinstance(kind.__len__, FunctionType)  # type: ignore[attr-defined]


def _instance_attributes(value: object) -> dict[str, Any]:
    try:
        attributes = object.__getattribute__(value, "__dict__")
    except Exception:
        return {}
    return attributes if type(attributes) is dict else {}


def _is_leak(container: object, earlier_size: int) -> bool:
    """False where a namespace grew by the import of a submodule, or by `__warningregistry__`."""
    added = list(container.items())[earlier_size:] if type(container) is dict else []
    return not any(is_added_by_python(str(key), value) for key, value in added)


def is_added_by_python(name: str, value: object) -> bool:
    return issubclass(type(value), ModuleType) or (name[:2] == "__" and not callable(value))
