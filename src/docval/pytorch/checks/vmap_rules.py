"""Holds the batching rule of a Function or custom op against a loop."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

import torch
from torch import Tensor

from docval.core.model import GradientCheck
from docval.pytorch import effects
from docval.pytorch.check import Check, SelfTest
from docval.pytorch.numerics import distance, is_inexact, noise, seeded_generator
from docval.pytorch.recording.calls import Call, Input
from docval.pytorch.recording.functions import Functions
from docval.pytorch.recording.operators import Operators
from docval.pytorch.recording.subjects import Subject
from docval.pytorch.sandbox import sandbox

#: A batched kernel may add in another order, or let a solver run longer.
_SAME = 2e-2
_HINT = "Use in_dims to find each batch dimension, and return where the output has it."
_WRONG_RULE = """
class Total(torch.autograd.Function):
    forward = staticmethod(lambda x: x.cumsum(0))
    setup_context = staticmethod(lambda ctx, inputs, output: None)
    vmap = staticmethod(lambda info, in_dims, x: (x.cumsum(0), in_dims[0]))
torch.vmap(Total.apply)(torch.ones(3, 2))
"""


class VmapRules(Check):
    codes = ("vmap",)
    self_tests = (SelfTest(("def vmap", "register_vmap"), _WRONG_RULE),)

    def applies(self) -> bool:
        return self._context.mentions("vmap")

    def start(self) -> None:
        self._functions = self._context.shared(Functions)
        self._operators = self._context.shared(Operators)

    def finish(self) -> Iterator[GradientCheck]:
        subjects = [subject for subject in self._functions.subjects() if subject.defines("vmap")]
        if self._context.mentions("register_vmap"):
            subjects += self._operators.subjects.values()
        for subject in subjects:
            # A kernel also sees the batched calls that the rule makes.
            calls = sorted(subject.calls, key=lambda c: sum(x.value.dim() for x in c.inputs))
            for call in calls[:1] if subject.op else calls:
                with sandbox(), call.replaying():
                    if self._blames(subject, call):
                        break
        yield from ()

    def _blames(self, subject: Subject, call: Call) -> bool:
        for dims in _batchings(call):
            # A rule that raises misleads nobody, and may be meant for one layout only.
            with contextlib.suppress(Exception):
                with effects.traced() as activity:
                    detail = _difference(call, dims)
                if detail and not (call.scope and call.scope.lost()):
                    rules = (code for code in activity.calls if subject.op)
                    places = (self._context.locate(c.co_filename, c.co_firstlineno) for c in rules)
                    place = next(filter(None, places), subject.place)
                    involved = [*subject.statements, self._context.statement_at(place)]
                    said = f"{subject.name}: its vmap rule disagrees with a loop over the batch"
                    self._context.blame("vmap", place, involved, said, detail, _HINT)
                    return True
        return False


def _batchings(call: Call) -> Iterator[dict[Input, int]]:
    """Which arguments are batched, and along which dimension."""
    tensors = [value for value in call.args if isinstance(value, Input)]
    groups = [tensors, *([given] for given in tensors if len(tensors) > 1)]
    for group in groups:
        yield dict.fromkeys(group, 0)
        yield {given: given.value.dim() for given in group}


def _sample(value: Tensor, number: int, generator: torch.Generator) -> Tensor:
    """Like `value`, with its signs and within its range, and different for each `number`."""
    if not is_inexact(value):
        return value.roll(number, -1) if value.dim() else value
    shares = noise(value, generator).abs() / 2
    return value * shares if value.any() else shares.to(value.dtype)


def _difference(call: Call, dims: Mapping[Input, int]) -> str | None:
    lengths = {length for given in call.inputs for length in given.value.shape}
    size = next(n for n in itertools.count(2) if n not in lengths)
    generator, values = seeded_generator(), call.values()
    samples = [{x: _sample(values[x], i, generator) for x in dims} for i in range(size)]
    batch = {x: torch.stack([sample[x] for sample in samples], dim) for x, dim in dims.items()}
    in_dims = tuple(dims.get(value) if isinstance(value, Input) else None for value in call.args)
    got = replace(call, function=torch.vmap(call.function, in_dims)).run(values | batch)

    def loop() -> list[Tensor]:
        rows = [call.run(values | sample) for sample in samples]
        return [torch.stack(outputs) for outputs in zip(*rows, strict=True)]

    expected = loop()
    wrong = [(a, b) for a, b in zip(expected, got, strict=True) if distance([a], [b]) > _SAME]
    if not wrong or distance(expected, loop()):  # It may be random.
        return None
    rows = [f"With in_dims={in_dims} and a batch of {size}:"]
    a, b = wrong[0]
    for label, output in (("the loop gives", a), ("the rule gives", b)):
        shown = output.flatten()[(a != b).flatten()] if a.shape == b.shape else output.flatten()
        numbers = " ".join(f"{number:12.5g}" for number in shown[:4].tolist())
        rows.append(f"{label} shape {list(output.shape)}: {numbers}")
    return "\n".join(rows)
