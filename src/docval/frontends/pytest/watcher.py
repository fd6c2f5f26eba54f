"""Hears what ordinary tests do with the project's documented objects."""

from __future__ import annotations

import fnmatch
import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any
from unittest import mock

import pytest

from docval.core.config import Settings
from docval.core.model import Example
from docval.core.sections import PublicObject, Reference, Usage
from docval.worker import listening
from docval.worker.calls import Calls, Occasion, resolve
from docval.worker.repeats import Step, copied

_MOST_APPLICATIONS = 3
_MOST_TRIES = 30


@dataclass
class Heard:
    """What one process saw. xdist's workers send it to the controller."""

    objects: list[PublicObject] = field(default_factory=list)
    usages: list[tuple[Example, Usage]] = field(default_factory=list)
    #: For each `Function`, as `module:qualname`: copies of its arguments, by test.
    applications: dict[str, dict[str, Step]] = field(default_factory=dict)


class Watcher:
    """It imports nothing of the project's, and starts on a module once the tests have."""

    def __init__(
        self, examples: list[Example], objects: list[PublicObject], settings: Settings
    ) -> None:
        self._objects = objects
        self._patterns = settings.library_functions
        self._examples = {it.reference.target: it for it in examples if it.reference}
        plain = (Reference(target=f"{it.module}:{it.name}") for it in objects)
        documented = (it.reference for it in examples if it.reference)
        self._pending = {it.target: it for it in (*plain, *documented) if it.target}
        self._occasion = Occasion()
        self._patches = _Patches(self._occasion)
        self._calls: dict[str, Calls] = {}
        self._functions: dict[type, _Applications] = {}
        self._modules = 0

    def during(self, test: str) -> AbstractContextManager[None]:
        if self._modules != len(sys.modules):
            for target in [it for it in self._pending if it.partition(":")[0] in sys.modules]:
                self._calls[target] = Calls(self._pending.pop(target), self._occasion)
            for function in self._library_functions():
                self._functions[function] = _Applications(function, self._occasion)
            self._modules = len(sys.modules)
        return self._occasion.of(test)

    def _library_functions(self) -> Iterator[type]:
        autograd = sys.modules.get("torch.autograd") if self._patterns else None
        pending = [autograd.Function] if autograd else []
        for cls in pending:
            pending += cls.__subclasses__()
            name = f"{cls.__module__}.{cls.__qualname__}"
            if cls not in self._functions and "<" not in name:
                yield from [cls] * any(fnmatch.fnmatchcase(name, it) for it in self._patterns)

    def finish(self) -> Heard:
        listeners: list[listening.Listener] = [self._patches, *self._calls.values()]
        for listener in [*listeners, *self._functions.values()]:
            listening.forget(listener)
        # A dataclass or a named tuple has no code to hear, but its instances show up.
        seen = {
            id(base) for it in self._calls.values() for cls in it.classes for base in cls.__mro__
        }
        used = {re.sub(r"(:\w+).*", r"\1", name) for name, it in self._calls.items() if it.returned}
        targets = ((it, f"{it.module}:{it.name}") for it in self._objects)
        return Heard(
            [replace(it, called=name in used or id(resolve(name)) in seen) for it, name in targets],
            [
                (self._examples[target], calls.usage())
                for target, calls in self._calls.items()
                if target in self._examples and (calls.calls or calls.repeats)
            ],
            {
                f"{cls.__module__}:{cls.__qualname__}": it.copies
                for cls, it in self._functions.items()
                if it.applied
            },
        )


class _Patches:
    """Tells the occasion while `unittest.mock` or `monkeypatch` has replaced an attribute."""

    listens = True

    def __init__(self, occasion: Occasion) -> None:
        self._occasion = occasion
        self._active: set[int] = set()
        patch: Any = type(mock.patch("builtins.id"))
        self._starts = patch.__enter__, pytest.MonkeyPatch.setattr
        for function in (*self._starts, patch.__exit__, pytest.MonkeyPatch.undo):
            listening.listen(function, self)  # type: ignore[arg-type]

    def hear(self, function: FunctionType, args: Any, kwargs: Any) -> listening.OnReturn:
        def note(_: object) -> None:
            (self._active.add if function in self._starts else self._active.discard)(id(args[0]))
            self._occasion.is_mocked = bool(self._active)

        return note


class _Applications:
    """Keeps copies of a few different arguments of an `autograd.Function`."""

    def __init__(self, function: Any, occasion: Occasion) -> None:
        #: By the test that passed them.
        self.copies: dict[str, Step] = {}
        self.applied = False
        self._occasion = occasion
        self._tries = 0
        forward = function.forward
        self._takes_ctx = (
            function.setup_context is sys.modules["torch.autograd"].Function.setup_context
        )
        if inspect.isfunction(forward):
            listening.listen(forward, self)

    @property
    def listens(self) -> bool:
        is_full = len(self.copies) >= _MOST_APPLICATIONS or self._tries >= _MOST_TRIES
        return self._occasion.counts and not is_full

    def hear(self, function: FunctionType, args: Any, kwargs: Any) -> listening.OnReturn | None:
        self.applied = True
        origin = self._occasion.origin
        if origin in self.copies:
            return None
        self._tries += 1
        step = copied(args[self._takes_ctx :], kwargs)
        return (lambda _: self.copies.update({origin: step})) if step else None
