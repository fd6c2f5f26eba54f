"""Records what each statement of an example binds, changes, prints and draws."""

from __future__ import annotations

import contextlib
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from docval.core.flow import Names, names_of
from docval.core.model import Observation
from docval.core.values import FIGURE, RESULT, Basis, Computed, Value
from docval.worker import chance, summaries

_MOST_PER_STATEMENT, _MOST_PER_EXAMPLE = 24, 2000
_CODE = (ModuleType, type, FunctionType, BuiltinFunctionType)
_IMMUTABLE = (int, float, complex, str, bytes, type(None))


class Recorder:
    """It keeps no object of the example, so that each is freed when it would be."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        #: The summary of each variable, as it was last recorded.
        self._last: dict[str, tuple[Value, ...]] = {}
        self._stamps: dict[str, object] = {}
        self._basis: defaultdict[str, set[Basis]] = defaultdict(set)
        #: The global names that each function may read, or each object's methods.
        self._reads: dict[str, frozenset[str]] = {}
        self._took_entropy = False
        self._room = _MOST_PER_EXAMPLE

    @contextlib.contextmanager
    def active(self) -> Iterator[Recorder]:
        with chance.entropy_noticed(lambda: setattr(self, "_took_entropy", True)):
            yield self

    def record(self, source: str, seen: Observation, result: object) -> Computed | None:
        """Call after each statement that ran. None where it cannot see."""
        if self._room <= 0:
            return None
        # A library may be half imported, or a thread may change what is being read.
        with contextlib.suppress(Exception):
            if "torch" not in sys.modules:
                return self._computed(source, seen, result)
            from docval.pytorch import private, values

            with private.hidden():
                return replace(self._computed(source, seen, result), machine=values.machine())
        return None

    def _computed(self, source: str, seen: Observation, result: object) -> Computed:
        names = names_of(source)
        used = self._reached(names.used | (names.mentioned & chance.UPDATES))
        basis = chance.basis_of(source, names.mentioned, used, self._namespace)
        basis.update(*(self._basis.get(name, ()) for name in used))
        if self._took_entropy and not names.imported:
            basis.add("chance")
        self._took_entropy = False
        if seen.effects.generators:
            basis.add("draws")
        self._follow(names, used, basis)

        found: list[Value] = []
        if result is not None and not issubclass(type(result), _CODE):
            found += _resting_on(basis, summaries.summarise(RESULT, result))
        for name in self._candidates(names, used):
            if len(found) < _MOST_PER_STATEMENT:
                summary = summaries.summarise(name, self._namespace[name])
                found += self._if_new(name, tuple(summary), basis, name in names.bound)
        if seen.printed.strip():
            found += _resting_on(basis, [summaries.printed(seen.printed)])
        if figure := summaries.figure():
            found += self._if_new(FIGURE, (figure,), basis, False)
        else:
            self._basis.pop(FIGURE, None)
        self._room -= len(found)
        return Computed(tuple(found), seen.effects.generators, "chance" in basis)

    def _reached(self, names: frozenset[str]) -> set[str]:
        reached, pending = set(), list(names)
        while pending:
            if (name := pending.pop()) not in reached:
                reached.add(name)
                pending += self._reads.get(name, ())
        return reached

    def _follow(self, names: Names, used: set[str], basis: set[Basis]) -> None:
        """Pass the basis on to what the statement binds, and to objects that may keep state."""
        reads = frozenset(names.deferred).union(*(self._reads.get(name, ()) for name in used))
        reads |= used & chance.UPDATES if names.deferred else set()
        for name in names.bound | used:
            value = self._namespace.get(name)
            is_data = issubclass(type(value), _IMMUTABLE) or summaries.is_array(value)
            if name in names.bound and not issubclass(type(value), ModuleType):
                self._basis[name] = set(basis)
                self._reads[name] = frozenset() if is_data else reads
            elif not is_data and not issubclass(type(value), _CODE):
                self._basis[name] |= basis

    def _candidates(self, names: Names, used: set[str]) -> Iterator[str]:
        """The variables that the statement bound, and then those that it may have changed."""
        bound = sorted(names.bound - names.imported)
        trains = bool(used & chance.UPDATES)
        for name in dict.fromkeys([*bound, *self._last]):
            value = self._namespace.get(name, Recorder)
            if issubclass(type(value), _CODE) or name.startswith("__"):
                continue
            if summaries.is_a(value, "torch", "Tensor"):
                stamp = summaries.tensors().stamp(value)
                touched = stamp != self._stamps.get(name) or name in names.changed
                self._stamps[name] = stamp
            else:
                touched = name in used or (trains and summaries.is_a(value, "torch.nn", "Module"))
            if touched or name in names.bound:
                yield name

    def _if_new(
        self, name: str, summary: tuple[Value, ...], basis: set[Basis], is_bound: bool
    ) -> list[Value]:
        if not is_bound and summary == self._last.get(name):
            return []
        self._last[name] = summary
        self._basis[name] |= basis
        return _resting_on(self._basis[name], summary)


def _resting_on(basis: set[Basis], values: Iterable[Value]) -> list[Value]:
    if "chance" in basis:  # Its numbers would mean nothing, and may be from the environment.
        return [
            Value(v.name, v.type, v.shape, v.dtype, v.grad_fn, basis=("chance",)) for v in values
        ]
    return [replace(v, basis=tuple(sorted(basis))) if basis else v for v in values]
