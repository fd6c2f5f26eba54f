"""Stands between torch and one pair of the example's saved-tensor hooks."""

from __future__ import annotations

import contextlib
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from torch import Tensor

from docval.core.model import Level, Statement
from docval.pytorch import private
from docval.pytorch.checks.saved_tensors.samples import Difference, Sample, difference
from docval.pytorch.context import Context, mildest_level
from docval.pytorch.numerics import distance, noise, seeded_generator
from docval.pytorch.recording.calls import tensors_in

_MAX_UNUSED = 16
_MAX_DIFFERENCES = 64
#: How far the gradient may move for a hook to be harmless; the second, if it changes the dtype.
_SAME, _ROUNDED = 1e-4, 5e-2

Hook = Callable[[Any], Any]


@dataclass(eq=False)
class Saved:
    """What torch stores in place of the pack hook's result."""

    packed: object = None
    sample: Sample | None = None
    was_unpacked: bool = False
    difference: Difference | None = None


@dataclass
class Record:
    """What was seen of one pair of hooks. It keeps no tensor alive."""

    statement: Statement
    level: Level
    differences: list[Difference] = field(default_factory=list)
    #: Those that hold the very output whose node holds them.
    cycles: list[weakref.ref[Saved]] = field(default_factory=list)


class Trial:
    """Runs a node's backward with and without the hooks, to learn whether a difference matters."""

    def __init__(self) -> None:
        #: What the hooks have returned to the running node; None outside a backward pass.
        self.unpacked: dict[Saved, Tensor] | None = None
        #: During a trial, what torch gets in place of calling a hook.
        self.substitutes: dict[Saved, Tensor] | None = None
        self.used: set[Saved] = set()

    def acquit(self, node: Any, incoming: list[Any], unpacked: dict[Saved, Tensor]) -> None:
        """Turn into notes the differences that leave this node's gradient as it is."""
        suspects = [s for s in unpacked if s.difference and s.difference.severity == "error"]
        if not suspects or private.is_python_node(node):  # The example would see its code run.
            return
        generator = seeded_generator()
        gradients = [None if like is None else noise(like, generator) for like in incoming]
        with_hooks = self._run(node, gradients, unpacked)
        suspects = [saved for saved in suspects if saved in self.used]
        true = {saved: saved.sample.put_into(unpacked[saved]) for saved in suspects if saved.sample}
        without = self._run(node, gradients, unpacked | {s: pair[0] for s, pair in true.items()})
        for saved, (tensor, share) in true.items():
            allowed = _SAME if tensor.dtype == unpacked[saved].dtype else _ROUNDED
            if saved.difference and distance(without, with_hooks) <= allowed * share**0.5:
                saved.difference.severity, saved.difference.hint = "note", None
                saved.difference.message += ", yet the gradient is as it is without the hooks"

    def _run(self, node: Any, gradients: list[Any], tensors: dict[Saved, Tensor]) -> list[Tensor]:
        self.substitutes = tensors
        self.used.clear()
        try:
            return list(tensors_in(node(*gradients)))
        finally:
            self.substitutes = None


class HookPair:
    def __init__(self, context: Context, trial: Trial, pack: Hook, unpack: Hook) -> None:
        self._context = context
        self._trial = trial
        self._pack = pack
        self.original_unpack = unpack
        places = map(context.place_of_function, (pack, unpack))
        level = mildest_level("saved-tensor", map(context.statement_at, places))
        self.record = Record(context.statement, level)
        self._unpacked = False
        self._latest: deque[weakref.ref[Saved]] = deque(maxlen=_MAX_UNUSED)

    def pack(self, tensor: Tensor) -> Saved:
        saved, is_output = self._sampled(tensor)
        saved.packed = self._pack(tensor)
        if is_output:
            self._look_for_cycle(saved, tensor)
        return saved

    def unpack(self, saved: Saved) -> object:
        trial = self._trial
        if trial.substitutes is not None:
            trial.used.add(saved)
            return trial.substitutes[saved]
        self._unpacked = saved.was_unpacked = True
        tensor = self.original_unpack(saved.packed)
        if self._context.active:
            self._compare(saved, tensor)
            if trial.unpacked is not None:
                trial.unpacked[saved] = tensor
        return tensor

    def _sampled(self, tensor: Tensor) -> tuple[Saved, bool]:
        saved, is_output = Saved(), False
        if self._context.active and self.record.level != "off":
            with self._context.bookkeeping():
                saved.sample = Sample.of(tensor)
                self._latest.appendleft(weakref.ref(saved))
                is_output = private.is_saved_by_its_own_node(tensor)
        return saved, is_output

    def _look_for_cycle(self, saved: Saved, tensor: Tensor) -> None:
        with self._context.bookkeeping():
            packed = saved.packed
            parts = packed if type(packed) is dict else getattr(packed, "__dict__", {})
            held = tensors_in([packed, *parts.values()])
            if any(private.base_of(each) is tensor for each in held):
                self.record.cycles.append(weakref.ref(saved))

    def unpack_unused(self) -> dict[Saved, Tensor]:
        """Unpack, latest first as backward would, if the example never does."""
        unpacked = {}
        with contextlib.suppress(Exception):  # It may need a file that the example has removed.
            for saved in filter(None, [] if self._unpacked else [each() for each in self._latest]):
                unpacked[saved] = self.original_unpack(saved.packed)
                self._compare(saved, unpacked[saved])
        return unpacked

    def _compare(self, saved: Saved, tensor: object) -> None:
        if saved.sample is None or not isinstance(tensor, Tensor):  # torch refuses the latter.
            return
        with self._context.bookkeeping():
            got = Sample.of(tensor)
            # An edit in place harms nothing in a graph that is never used.
            if not self._unpacked and got.memory and got.memory == saved.sample.memory:
                got = replace(got, values=None)
            saved.difference = found = difference(saved.sample, got)
            differences = self.record.differences
            if found:
                # Of those that are only notes by now, one is enough.
                notes = [each for each in differences if each.severity == "note"]
                errors = [each for each in differences if each.severity == "error"]
                differences[:] = [*notes[:1], *errors[:_MAX_DIFFERENCES], found]


def as_without_checks(value: object) -> object:
    if isinstance(pair := getattr(value, "__self__", None), HookPair):
        return pair.original_unpack
    return value.packed if isinstance(value, Saved) else value


for _hook in (HookPair.pack, HookPair.unpack):
    private.never_compile(_hook, callees=False)
for _bookkeeping in (HookPair._sampled, HookPair._look_for_cycle, HookPair._compare):
    private.never_compile(_bookkeeping, callees=True)
