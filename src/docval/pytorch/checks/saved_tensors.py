"""Checks that what an unpack hook returns is what its pack hook was given."""

from __future__ import annotations

import contextlib
import io
import sys
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import saved_tensors_hooks
from torch.multiprocessing.reductions import StorageWeakRef

from docval.core.model import GradientCheck, Severity
from docval.pytorch import private
from docval.pytorch.check import Check, SelfTest
from docval.pytorch.context import Context, mildest_level

#: A whole copy would double the memory that such hooks are there to save.
_SAMPLE = 2048
_SMALL_LOSS = 5e-2
#: What quantising to four bits may lose.
_QUANTISED_LOSS = 0.2
_MAX_UNUSED = 16
_SHORT_FLOATS = ("float16", "bfloat16", "float8_e4m3fn", "float8_e5m2")

_LOSSY_HOOKS = """
with torch.autograd.graph.saved_tensors_hooks(lambda t: t.detach() / 8, lambda t: t):
    y = torch.ones(1, requires_grad=True).sin()
y.backward()
"""
_LOSSY_RAW_HOOKS = """
y = torch.ones(1, requires_grad=True).sin()
y.grad_fn._raw_saved_self.register_hooks(lambda t: t.detach() / 8, lambda t: t)
y.backward()
"""

Hook = Callable[[Any], Any]


@dataclass(frozen=True)
class Sample:
    """Enough of a tensor to know it again, with no reference to it."""

    facts: dict[str, object]
    values: Tensor | None = None
    #: The storage, weakly, and the view of it.
    memory: object = None
    version: int | None = None

    @classmethod
    def of(cls, tensor: Tensor) -> Sample:
        facts = {"shape": list(tensor.shape), "dtype": tensor.dtype, "device": tensor.device}
        plain = type(tensor) in (Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
        if not plain or tensor.is_meta or tensor.is_quantized or private.is_recording():
            return cls(facts)
        values = tensor.detach()
        if values.numel() > _SAMPLE:
            # A fixed stride could meet the same column of every row.
            generator = torch.Generator().manual_seed(0)
            positions = torch.randint(values.numel(), (_SAMPLE,), generator=generator, device="cpu")
            values = values.take(positions.to(values.device))
        wide = torch.complex128 if values.is_complex() else torch.float64
        values = values.cpu().to(wide, copy=True).reshape(-1)
        storage = StorageWeakRef(tensor.untyped_storage())  # type: ignore[no-untyped-call]
        memory = storage, tensor.storage_offset(), tensor.stride()
        return cls(facts, values, memory, private.version(tensor))


@dataclass(eq=False)
class Saved:
    """What torch stores in place of the pack hook's result."""

    packed: object
    sample: Sample | None


class HookPair:
    """A pack and an unpack hook of the example."""

    def __init__(self, context: Context, pack: Hook, unpack: Hook) -> None:
        self._context = context
        self._pack = pack
        self.original_unpack = unpack
        self._statement = context.statement
        places = map(context.place_of_function, (pack, unpack))
        self._level = mildest_level("saved-tensor", map(context.statement_at, places))
        self._reported: set[Severity] = set()
        self._unpacked = False
        self._latest: deque[weakref.ref[Saved]] = deque(maxlen=_MAX_UNUSED)

    def pack(self, tensor: Tensor) -> Saved:
        saved = self._sampled(tensor)
        saved.packed = self._pack(tensor)
        return saved

    def unpack(self, saved: Saved) -> object:
        self._unpacked = True
        tensor = self.original_unpack(saved.packed)
        if self._context.active:
            self._compare(saved, tensor)
        return tensor

    def _sampled(self, tensor: Tensor) -> Saved:
        saved = Saved(None, None)
        if self._context.active and self._level != "off" and "error" not in self._reported:
            with self._context.bookkeeping():
                saved.sample = Sample.of(tensor)
                self._latest.appendleft(weakref.ref(saved))
        return saved

    def try_unused(self) -> None:
        """Unpack, latest first as backward would, if the example never does."""
        if self._unpacked:
            return
        with (
            contextlib.suppress(Exception),  # It may need a file that the example has removed.
            contextlib.redirect_stdout(io.StringIO()),
            warnings.catch_warnings(action="ignore"),
        ):
            for saved in filter(None, [reference() for reference in self._latest]):
                self._compare(saved, self.original_unpack(saved.packed))

    def _compare(self, saved: Saved, tensor: object) -> None:
        if saved.sample is None or not isinstance(tensor, Tensor):  # torch refuses the latter.
            return
        with self._context.bookkeeping():
            got = Sample.of(tensor)
            # An edit in place harms nothing in a graph that is never used.
            if not self._unpacked and got.memory and got.memory == saved.sample.memory:
                got = replace(got, values=None)
            found = _difference(saved.sample, got)
            if found and found[0] not in self._reported:
                severity, message, detail, hint = found
                self._reported.add(severity)
                severity = "note" if self._level == "note" else severity
                self._context.report(
                    "saved-tensor", severity, self._statement, message, detail, hint
                )


def _difference(given: Sample, got: Sample) -> tuple[Severity, str, str, str | None] | None:
    undo = "Make unpack undo all that pack does."
    for fact, before in given.facts.items():
        if (after := got.facts[fact]) != before:
            said = f"pack was given a tensor of {fact} {before}, but unpack returns {after}"
            return "error", said, "", undo
    if given.values is None or got.values is None:
        return None
    old, new = given.values, got.values
    changed = (old != new) & ~(old.isnan() & new.isnan())
    if not changed.any():
        return None
    same_memory = given.memory == got.memory
    # Batch norm and RReLU write to what they have saved, uncounted, with hooks or without.
    if same_memory and (got.version or 0) <= (given.version or 0):
        return None

    gap = float((new - old)[changed].norm()) / (float(old[old.isfinite()].norm()) or 1)
    shown = changed.nonzero()[:4, 0]
    detail = "\n".join(
        f"{label} {' '.join(f'{value:12.6g}' for value in values[shown].tolist())}"
        for label, values in (("pack was given", old), ("unpack returns", new))
    )
    if same_memory:
        said = "a saved tensor was edited in place, and under hooks torch does not notice"
        return "error", said, detail, "Edit a copy, or let pack return one."
    if gap <= _SMALL_LOSS or _is_rounded(old, new) or _is_quantised(old, new, gap):
        return "note", "saved tensors lose a little precision between pack and unpack", detail, None
    return "error", "unpack does not return the values that pack was given", detail, undo


def _is_rounded(old: Tensor, new: Tensor) -> bool:
    if old.is_complex() or not torch.equal(old.isfinite(), new.isfinite()):
        return False
    kinds = (getattr(torch, name) for name in _SHORT_FLOATS if hasattr(torch, name))
    return any(torch.equal(old.float().to(kind).double(), new) for kind in kinds)


def _is_quantised(old: Tensor, new: Tensor, gap: float) -> bool:
    """Whether many values fell on a few levels, with errors that do not lean to one side."""
    if old.is_complex() or not gap <= _QUANTISED_LOSS:
        return False
    unbiased = abs(float(new @ old / (old @ old)) - 1) <= gap / 2
    return unbiased and len(set(new.tolist())) < len(set(old.tolist()))


class SavedTensors(Check):
    codes = ("saved-tensor",)
    self_tests = (
        SelfTest(("_hooks",), _LOSSY_HOOKS),
        SelfTest((private.RAW_PREFIX,), _LOSSY_RAW_HOOKS, "for register_hooks"),
    )

    def start(self) -> None:
        self._pairs: list[weakref.ref[HookPair]] = []
        enter = saved_tensors_hooks.__enter__

        def __enter__(hooks: saved_tensors_hooks) -> None:
            own = hooks.pack_hook, hooks.unpack_hook
            direct = type(hooks) is saved_tensors_hooks
            hooks.pack_hook, hooks.unpack_hook = self._wrapped(*own, direct)
            try:
                enter(hooks)
            finally:
                hooks.pack_hook, hooks.unpack_hook = own

        private.never_compile(__enter__, callees=True)
        self._context.patch(saved_tensors_hooks, "__enter__", __enter__)
        if private.has("raw"):
            self._patch_raw(private.raw_class())

    def _patch_raw(self, raw_class: Any) -> None:
        register = raw_class.register_hooks

        def register_hooks(raw: Any, /, *hooks: Any, **keywords: Any) -> Any:
            if len(hooks) == 2 and all(map(callable, hooks)):
                hooks = self._wrapped(*hooks, direct=True)
            return register(raw, *hooks, **keywords)

        self._context.patch(raw_class, "register_hooks", register_hooks)
        for name in private.RAW_PROPERTIES:
            if original := vars(raw_class).get(name):
                shown = property(lambda raw, original=original: _own(original.__get__(raw)))  # type: ignore[misc]
                self._context.patch(raw_class, name, shown)

    def _wrapped(self, pack: Hook, unpack: Hook, direct: bool) -> tuple[Hook, Hook]:
        """Hooks of torch and of libraries, such as checkpointing's, are left alone."""
        context = self._context
        # The compiler recognises hooks that are traced modules by their type.
        if not context.active or isinstance(pack, torch.nn.Module):
            return pack, unpack
        defined_here = context.place_of_function(pack) or context.place_of_function(unpack)
        if not defined_here and not (direct and context.place_of_frame(sys._getframe(2))):
            return pack, unpack
        pair = HookPair(context, pack, unpack)
        # Hooks that are used again may have cleared what they stored the time before.
        alive = filter(None, (reference() for reference in self._pairs))
        others = [each for each in alive if each.original_unpack != unpack]
        self._pairs = [weakref.ref(each) for each in (*others, pair)]
        return pair.pack, pair.unpack

    def finish(self) -> Iterator[GradientCheck]:
        for reference in self._pairs:
            if pair := reference():
                pair.try_unused()
        yield from ()


def _own(value: object) -> object:
    """What the example would see without us."""
    if isinstance(pair := getattr(value, "__self__", None), HookPair):
        return pair.original_unpack
    return value.packed if isinstance(value, Saved) else value


for _hook in (HookPair.pack, HookPair.unpack):
    private.never_compile(_hook, callees=False)
for _bookkeeping in (HookPair._sampled, HookPair._compare):
    private.never_compile(_bookkeeping, callees=True)
