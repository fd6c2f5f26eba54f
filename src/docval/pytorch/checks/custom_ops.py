"""Holds what a custom op declares, its fake kernel and the arguments it edits, against the op."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from docval.core.model import GradientCheck
from docval.pytorch import effects, private
from docval.pytorch.check import Check, SelfTest
from docval.pytorch.numerics import distance
from docval.pytorch.recording.calls import Call
from docval.pytorch.recording.operators import Operators
from docval.pytorch.recording.subjects import Subject
from docval.pytorch.sandbox import sandbox

_FAKES = ("register_fake", "impl_abstract")
_FAKE_HINT = "The compiler plans with the fake's result, so it must be like the real one."
_OP = """
library = torch.library.Library("SELF_TEST", "FRAGMENT")
library.define("head(Tensor x) -> Tensor")
library.impl("head", lambda x: x{edit}[:1].clone(), "CPU")
{fake}
torch.ops.SELF_TEST.head(torch.ones(2))
"""
_FAKE = 'torch.library.register_fake("SELF_TEST::head", lambda x: x + 0, lib=library)'


class CustomOps(Check):
    codes = ("custom-op",)
    self_tests = (
        SelfTest(("custom_op", "library"), _OP.format(edit=".neg_()", fake="")),
        SelfTest(_FAKES, _OP.format(edit="", fake=_FAKE), "for fake kernels"),
    )

    def start(self) -> None:
        self._operators = self._context.shared(Operators)

    def finish(self) -> Iterator[GradientCheck]:
        rules = [self._blames_edit, *[self._blames_fake] * self._context.mentions(*_FAKES)]
        for subject in self._operators.subjects.values():
            for rule in rules:
                for call in subject.calls:
                    with sandbox(), call.replaying(), contextlib.suppress(Exception):
                        if rule(subject, call):
                            break
        yield from ()

    def _blames_edit(self, subject: Subject, call: Call) -> bool:
        values = call.values()
        tensors = call.copies(values)
        call.run_on(tensors)
        declared = subject.op.mutated if subject.op else []
        for given, tensor in tensors.items():
            if given.name.partition("[")[0] not in declared and distance([values[given]], [tensor]):
                said = f"{subject.name} edits {given.name} in place, and does not declare that"
                hint = "Name it in mutates_args, or edit a copy."
                self._context.blame("custom-op", subject.place, subject.statements, said, hint=hint)
                return True
        return False

    def _blames_fake(self, subject: Subject, call: Call) -> bool:
        context = self._context
        for variant, real in _with_other_sizes(call):
            mode = private.fake_mode()
            fakes = {given: mode.from_tensor(value) for given, value in variant.values().items()}
            with effects.traced() as activity, mode:
                fake = variant.run_on(fakes)
            places = (context.locate(c.co_filename, c.co_firstlineno) for c in activity.calls)
            place = next(filter(None, places), None)
            if place and (difference := _difference(real, fake)):
                said = f"{subject.name}: its fake kernel gives {difference}"
                shapes = (f"{given.name} {list(given.value.shape)}" for given in variant.inputs)
                involved = [*subject.statements, context.statement_at(place)]
                detail = f"For {', '.join(shapes)}."
                context.blame("custom-op", place, involved, said, detail, _FAKE_HINT)
                return True
        return False


def _with_other_sizes(call: Call) -> Iterator[tuple[Call, list[Tensor]]]:
    """The call and its outputs; then the same with one dimension longer, if the outputs follow.

    Equal sizes hide a fake that takes the wrong one. A size of 1 may be there to broadcast.
    """
    outputs = call.run(call.values())
    yield call, outputs
    for given in call.inputs:
        for dim in (dim for dim, length in enumerate(given.value.shape) if length > 1):
            value = torch.cat([given.value, given.value.narrow(dim, 0, 1)], dim)
            longer = call.with_values({given: value})
            try:
                changed = longer.run(longer.values())
            except Exception:
                continue
            if [y.shape for y in changed] != [y.shape for y in outputs]:
                yield longer, changed


def _strides(tensor: Tensor) -> list[int]:
    """Those that decide where an element lies."""
    if tensor.layout != torch.strided or not tensor.numel():
        return []
    return [step for length, step in zip(tensor.shape, tensor.stride(), strict=True) if length > 1]


def _difference(real: Sequence[Tensor], fake: Sequence[Tensor]) -> str | None:
    if len(real) != len(fake):
        return f"{len(fake)} tensors, where the op gives {len(real)}"
    for a, b in zip(real, fake, strict=True):
        facts: dict[str, tuple[object, object]] = {
            "dtype": (b.dtype, a.dtype),
            "rank": (b.dim(), a.dim()),
        }
        # A size that depends on the data is a symbol.
        if all(type(length) is int for length in b.shape):
            facts["shape"] = list(b.shape), list(a.shape)
            if a.shape == b.shape and _strides(a) != _strides(b):
                facts["strides"] = b.stride(), a.stride()
        for fact, (claimed, actual) in facts.items():
            if claimed != actual:
                return f"{fact} {claimed}, where the op gives {actual}"
    return None
