"""Records what goes into and comes out of a documented object."""

from __future__ import annotations

import contextlib
import functools
import inspect
import numbers
import sys
from collections import abc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from docval.core import signatures
from docval.core.sections import ARRAY, RESULT, Call, Reference, Sizes, Usage, Value
from docval.judge.calls import judge_calls
from docval.worker import listening
from docval.worker.repeats import Step, copied, rejections

#: What runs when an instance is called.
_CALLS = ("forward", "__call__")
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_ABSTRACT: tuple[Any, ...] = (
    *(abc.Sequence, abc.Mapping, abc.Set, abc.Iterable, abc.Iterator, abc.Generator, abc.Callable),
    *(numbers.Number, numbers.Real, numbers.Integral),
)
_LONGEST_TUPLE = 12
_LONGEST_OPTION = 20
_MOST_REPEATS = 3
#: How many calls are looked at: in one statement or test, in all, and if a claim is still open.
_LOOKS_AT_A_TIME, _ENOUGH_LOOKS, _MOST_LOOKS = 8, 24, 400


@dataclass
class Occasion:
    """What is running."""

    #: A statement or a test. While it is empty, nothing is heard.
    origin: str = ""
    is_mocked: bool = False

    @property
    def counts(self) -> bool:
        return bool(self.origin) and not self.is_mocked

    @contextlib.contextmanager
    def of(self, origin: str) -> Iterator[None]:
        listening.notice_torch()
        self.origin = origin
        try:
            yield
        finally:
            self.origin = ""


class Calls:
    """Hears a function, or a class's constructor and the calls of its instances."""

    def __init__(self, reference: Reference, occasion: Occasion) -> None:
        self.reference = reference
        self.entered = False
        #: A call has returned.
        self.returned = False
        self.calls: dict[Call, None] = {}
        self.repeats: list[tuple[Step, ...]] = []
        #: The classes of all that was passed or returned.
        self.classes: set[type] = set()
        self._occasion = occasion
        self._origin = self._repeated = ""
        self._looks = self._limit = 0
        self._has_enough = False
        self._constructed: dict[int, Step] = {}
        self.owner = resolve(reference.target)
        self._is_class = inspect.isclass(self.owner)
        self._constructors = list(_methods(self.owner, _CONSTRUCTORS)) if self._is_class else []
        called = (
            next(_methods(self.owner, _CALLS), None) if self._is_class else _function(self.owner)
        )
        heard = [f for f in (*self._constructors, called) if f and listening.listen(f, self)]
        entrances = self._constructors if self._is_class else [called]
        self._hears_all = any(function in heard for function in entrances)

    @property
    def listens(self) -> bool:
        if self._has_enough:
            return False
        if self._origin is not self._occasion.origin:
            self._origin = self._occasion.origin
            self._limit = self._looks + _LOOKS_AT_A_TIME
            self._constructed.clear()
            self._has_enough = self._looks >= _ENOUGH_LOOKS and not self._is_open()
        return self._looks < self._limit and self._occasion.counts

    def _is_open(self) -> bool:
        """Whether a later call could be the first to fit a claim."""
        claims = self.reference.claims
        if self._looks >= _MOST_LOOKS or not any(RESULT in claim.subject for claim in claims):
            return False
        judged = judge_calls(claims, self.calls, by_tests=True)
        return bool(judged.faults) or not judged.checked

    def close(self) -> None:
        listening.forget(self)

    def usage(self) -> Usage:
        entered = self.entered or (False if self._hears_all else None)
        return Usage(entered, tuple(self.calls), tuple(self.repeats), self._repeated)

    def hear(self, function: FunctionType, args: Any, kwargs: Any) -> listening.OnReturn | None:
        constructs = function in self._constructors
        if constructs and self.returned and self.reference.claims and not self.reference.choices:
            return None  # A test may make many instances before it calls one.
        if self._is_class:
            kind = args[0] if function.__name__ == "__new__" else type(args[0])
            if self.owner not in kind.__mro__:
                return None
        self.entered = True
        self._looks += 1
        given = (*args, *kwargs.values())
        if any(map(_is_stand_in, given)):
            return None
        self.classes.update(map(type, given))
        # A subclass may do something else.
        is_exact = not self._is_class or type(args[0]) is self.owner
        steps = self._copy(function, args, kwargs, constructs) if is_exact else ()
        values = None
        if is_exact and not constructs and self.reference.claims:
            bound = _signature(function).bind(*args, **kwargs).arguments
            values = [(name, _value(argument)) for name, argument in bound.items()]
        return functools.partial(self._returned, values, steps)

    def _returned(
        self, values: list[tuple[str, Value]] | None, steps: tuple[Step, ...], result: Any
    ) -> None:
        items = tuple.__getitem__(result, slice(_LONGEST_TUPLE)) if _is_tuple(result) else ()
        if any(map(_is_stand_in, (result, *items))):
            return
        self.returned = True
        self.classes.update(map(type, (result, *items)))
        if steps:
            # A constructor with a call of its instance shows more than a constructor alone.
            self.repeats = sorted([*self.repeats, steps], key=len, reverse=True)[:_MOST_REPEATS]
            self._repeated = self._origin if self.repeats[0] is steps else self._repeated
        if values is not None and result is not NotImplemented:
            values += [(f"{RESULT}{n or ''}", _value(it)) for n, it in enumerate((result, *items))]
            self.calls.setdefault(Call(tuple(values), self._origin))

    def _copy(
        self, function: FunctionType, args: Any, kwargs: Any, constructs: bool
    ) -> tuple[Step, ...]:
        is_full = len(self.repeats) == _MOST_REPEATS and len(self.repeats[-1]) > self._is_class
        if not self.reference.choices or is_full or function.__name__ == "__post_init__":
            return ()
        step = copied(args[self._is_class :], kwargs)
        if not self._is_class:
            return (step,) if step else ()
        made = self._constructed.pop(id(args[0]), None)
        if constructs and step:
            self._constructed[id(args[0])] = step
            return (step,)
        return (made, step) if made and step else ()


def tried_choices(reference: Reference, repeats: Sequence[Sequence[Step]]) -> Usage:
    found = resolve(reference.target)
    owner = _function(found) or found
    return Usage(rejections=tuple(rejections(owner, reference.choices, repeats)))


def resolve(target: str) -> Any:
    """The object of a `module:qualname`, or None. Nothing is imported or woken."""
    module, _, qualname = target.partition(":")
    found: Any = sys.modules.get(module)
    for name in qualname.split("."):
        found = inspect.getattr_static(found, name, None)
    return found


def _function(value: Any) -> FunctionType | None:
    if type(value) in (staticmethod, classmethod, property):
        value = value.fget if type(value) is property else value.__func__
    return value if type(value) is FunctionType else None


def _methods(cls: type, names: tuple[str, ...]) -> Iterator[FunctionType]:
    """Those that its own package defines. `nn.Module.__init__` runs for too many other classes."""
    package = cls.__module__.partition(".")[0]
    for name in names:
        holder = next((base for base in cls.__mro__ if name in vars(base)), object)
        if holder.__module__.partition(".")[0] == package and (
            function := _function(vars(holder).get(name))
        ):
            yield function


_signature = functools.cache(signatures.signature)


def _is_stand_in(value: object) -> bool:
    """A mock, or what `torch.fx` and `torch.export` trace with."""
    names = (base.__name__ for base in type(value).__mro__)
    return not {"NonCallableMock", "Proxy", "FakeTensor"}.isdisjoint(names)


def _is_tuple(value: object) -> bool:
    return issubclass(type(value), tuple)


def _value(value: Any) -> Value:
    kind = type(value)
    is_option = kind is bool or (kind is str and len(value) <= _LONGEST_OPTION)
    length = tuple.__len__(value) if _is_tuple(value) else None
    return Value(_types(kind), _sizes(value), length, repr(value) if is_option else "")


def _types(kind: type) -> tuple[str, ...]:
    """Not cached, since that would keep the classes of examples and tests alive."""
    names = [base.__name__ for base in kind.__mro__[:-1] or [kind]]
    if {"Tensor", "ndarray"}.isdisjoint(names):
        return (*names, *(it.__name__ for it in _ABSTRACT if issubclass(kind, it)))
    return (*names, ARRAY, "Iterable")


def _sizes(value: Any) -> Sizes | None:
    """The shape of a tensor or a NumPy array."""
    if (numpy := sys.modules.get("numpy")) and type(value) is numpy.ndarray:
        return tuple(value.shape)
    if (torch := sys.modules.get("torch")) and issubclass(type(value), torch.Tensor):
        from docval.pytorch import private

        if sys.modules["torch.jit"].is_tracing():  # The tracer would record the question.
            return None
        with private.hidden():
            if not value.is_nested and all(type(size) is int for size in value.shape):
                return tuple(value.shape)
    return None
