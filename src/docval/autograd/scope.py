"""The globals that a Function read when it was applied. The example may rebind them later."""

from __future__ import annotations

import contextlib
import dis
import functools
import inspect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any

#: Holding on to one of these changes no lifetime that an example would show.
_LIGHT = (bool, int, float, complex, str, type(None), type, FunctionType, ModuleType)


@dataclass(frozen=True)
class Scope:
    namespace: dict[str, Any]
    light: dict[str, object]
    #: The `id` of each other value.
    heavy: dict[str, int]

    @classmethod
    def of(cls, functions: Iterable[Any], namespace: dict[str, Any]) -> Scope:
        scope = cls(namespace, {}, {})
        pending = list(functions)
        while pending:
            function = inspect.unwrap(pending.pop())
            if getattr(function, "__globals__", None) is not namespace:
                continue
            for name in _names(function.__code__) & namespace.keys():
                value = namespace[name]
                if not issubclass(type(value), _LIGHT):
                    scope.heavy[name] = id(value)
                elif name not in scope.light:
                    scope.light[name] = value
                    pending += [value] if isinstance(value, FunctionType) else []
        return scope

    def lost(self) -> list[str]:
        """The names whose values cannot be put back."""
        return sorted(
            name for name, was in self.heavy.items() if id(self.namespace.get(name)) != was
        )

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        now = {name: self.namespace[name] for name in self.light if name in self.namespace}
        self.namespace.update(self.light)
        try:
            yield
        finally:
            for name in self.light:
                self.namespace.pop(name, None)
            self.namespace.update(now)


@functools.lru_cache(maxsize=64)
def _names(code: CodeType) -> set[str]:
    names = {i.argval for i in dis.get_instructions(code) if i.opname == "LOAD_GLOBAL"}
    return names.union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))
