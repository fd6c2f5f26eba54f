"""What a call reaches beside its tensors: globals, which may be rebound later, and modules."""

from __future__ import annotations

import contextlib
import dis
import functools
import inspect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import torch

#: Holding on to one of these changes no lifetime that an example would show.
_LIGHT = (bool, int, float, complex, str, type(None), type, FunctionType, ModuleType)


@dataclass(frozen=True)
class Scope:
    namespace: dict[str, Any]
    light: dict[str, object]
    #: The `id` of each other value.
    heavy: dict[str, int]
    code: list[CodeType]

    @classmethod
    def of(cls, functions: Iterable[Any], namespace: dict[str, Any]) -> Scope:
        scope = cls(namespace, {}, {}, [])
        pending = list(functions)
        while pending:
            function = inspect.unwrap(pending.pop())
            if getattr(function, "__globals__", None) is not namespace:
                continue
            bodies = list(_bodies(function.__code__))
            scope.code.extend(bodies)
            # Attributes are among these. `lost` tells them apart, which is slow and seldom needed.
            for name in {name for body in bodies for name in body.co_names} & namespace.keys():
                value = namespace[name]
                if not issubclass(type(value), _LIGHT):
                    scope.heavy[name] = id(value)
                elif name not in scope.light:
                    scope.light[name] = value
                    pending += [value] if isinstance(value, FunctionType) else []
        return scope

    def lost(self) -> list[str]:
        """The names whose values cannot be put back."""
        rebound = {name for name, was in self.heavy.items() if id(self.namespace.get(name)) != was}
        steps = (step for body in self.code if rebound for step in dis.get_instructions(body))
        return sorted(rebound & {step.argval for step in steps if step.opname == "LOAD_GLOBAL"})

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


def modules_behind(value: object, depth: int = 3) -> Iterator[torch.nn.Module]:
    """The modules that an argument is, holds or closes over."""
    if isinstance(value, torch.nn.Module):
        yield value
    elif depth:
        for part in _parts(value):
            yield from modules_behind(part, depth - 1)


def _parts(value: Any) -> Iterator[object]:
    if type(value) in (list, tuple, dict):
        yield from value.values() if type(value) is dict else value
    elif isinstance(value, MethodType):
        yield value.__self__
    elif isinstance(value, functools.partial):
        yield from (value.func, *value.args, *value.keywords.values())
    elif isinstance(value, FunctionType):
        names = (name for body in _bodies(value.__code__) for name in body.co_names)
        yield from map(value.__globals__.get, names)
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # It is not filled yet.
                yield cell.cell_contents


def _bodies(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _bodies(inner)
