"""Replaces functions for a while, under every name that the example's code has for them."""

from __future__ import annotations

import builtins
import contextlib
import ctypes
import functools
import gc
import sys
from collections.abc import Callable, Iterable
from types import FrameType, ModuleType
from typing import Any

#: Their own calls get true answers, or their timeouts and device checks would go wrong.
_LIBRARIES = sys.stdlib_module_names | {"docval", "numpy", "torch"}


def is_library(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES


class StandIns(contextlib.ExitStack):
    """Closing it puts the functions back."""

    def __init__(self) -> None:
        super().__init__()
        self._pairs: list[tuple[object, object]] = []
        self.callback(self._pairs.clear)
        self.callback(lambda: _rebind((stand_in, original) for original, stand_in in self._pairs))

    def add(self, module: str, path: str, handle: Callable[..., Any], every_caller: bool) -> None:
        """Hand the calls of a function, if this version has it, to `handle(function, ...)`.

        A built-in function is replaced in the module `__main__` alone.
        """
        *owners, name = path.split(".")
        try:
            owner = functools.reduce(getattr, owners, sys.modules[module])
            original = getattr(builtins if module == "__main__" else owner, name)
        except AttributeError:
            return

        @functools.wraps(original)
        def function(*arguments: Any, **options: Any) -> Any:
            caller = str(sys._getframe(1).f_globals.get("__name__")).partition(".")[0]
            # An object that outlives the run may still hold this.
            if self._pairs and caller != "docval" and (every_caller or caller not in _LIBRARIES):
                return handle(original, *arguments, **options)
            return original(*arguments, **options)

        # Only a method takes the object that it is called on.
        is_method = isinstance(owner, type) and not hasattr(original, "__self__")
        stand_in = function if is_method else staticmethod(function)
        if module != "__main__":
            self._pairs.append((original, stand_in))
        elif hasattr(owner, name):
            return
        self.callback(_set, owner, name, vars(owner).get(name))
        _set(owner, name, stand_in)

    def cover_aliases(self) -> None:
        """Also replace the names that modules have already imported the functions under."""
        _rebind(self._pairs)


def _set(owner: Any, name: str, value: object) -> None:
    """Set an attribute, or remove it for None. `setattr` would refuse a class written in C."""
    is_class = isinstance(owner, type)
    attributes = gc.get_referents(vars(owner))[0] if is_class else vars(owner)
    attributes[name] = value
    if value is None:
        del attributes[name]
    if is_class:
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))


def _rebind(pairs: Iterable[tuple[object, object]]) -> None:
    """In each module but the libraries', put the second of a pair where the first is."""
    listed = list(pairs)
    new, kinds = {id(first): second for first, second in listed}, {type(it) for it, _ in listed}
    for name, module in list(sys.modules.items()) if new else ():
        if name.partition(".")[0] not in _LIBRARIES and issubclass(type(module), ModuleType):
            names = object.__getattribute__(module, "__dict__")  # A lazy module stays unloaded.
            # Each call of `id` raises an audit event, so most values are ruled out by type.
            alike = [item for item in list(names.items()) if type(item[1]) in kinds]
            names.update({k: new[id(v)] for k, v in alike if id(v) in new})
