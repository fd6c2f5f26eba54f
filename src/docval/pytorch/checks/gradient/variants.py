"""Cases just beyond the example's own, for slips that its inputs hide and jitter cannot show."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from docval.pytorch.checks.gradient.calls import Call, Input
from docval.pytorch.checks.gradient.probes import Probe, Problem, noise, ones, real

#: Further from zero, an iteration inside the forward may no longer converge.
_STEP_ACROSS = 0.05


def across_zero(problem: Problem, generator: torch.Generator) -> Problem | None:
    """For an activation that the example gives one sign only: the other, if it fails there."""
    x, *others = problem.inputs
    if others or problem.kind != "backward" or x.is_complex():
        return None
    low, high = map(float, x.aminmax())
    if not (low > 0 or high < 0):
        return None
    near = noise(x, generator).abs_().mul_(_STEP_ACROSS if low > 0 else -_STEP_ACROSS)
    with contextlib.suppress(Exception):
        other_side = Probe(problem, [-near], generator)
        sizes = [output.numel() for output in other_side.outputs]
        if sizes != [x.numel()] or other_side.agrees_at_once(0):
            return None
        # A clamp guards the domain of what follows it. With nothing to follow, it is a ReLU.
        clamped = torch.equal(other_side.outputs[0], real(problem.function([-2 * near])[0]))
        if clamped and not torch.equal(real(problem.function([x])[0]), real(x)):
            return None
        # A domain that ends at zero, as those of log and sqrt do, shows in the slope there.
        close, closer = (Probe(problem, [p], generator, ones) for p in (near, near / 1e4))
        bounded = _steepness(closer) <= 2 * _steepness(close)
        if bounded and all(probe.compare(0).state == "agrees" for probe in (close, closer)):
            return replace(problem, inputs=[-near])
    return None


def _steepness(probe: Probe) -> float:
    return probe.analytic(0, torch.ones_like(probe.point[0]))[1]


def without_neutral_constants(call: Call) -> Iterator[tuple[str, Call]]:
    """The call with a factor of 1, or a mask that hides nothing, changed; and that one's name."""
    for position, (name, value) in enumerate(zip(call.names, call.args, strict=True)):
        if (new := _changed(value)) is not None:
            args = (*call.args[:position], new, *call.args[position + 1 :])
            yield name, replace(call, args=args, inputs=_swapped(call, value, new))
    for name, value in call.kwargs.items():
        if (new := _changed(value)) is not None:
            kwargs = {**call.kwargs, name: new}
            yield name, replace(call, kwargs=kwargs, inputs=_swapped(call, value, new))


def _swapped(call: Call, old: object, new: Any) -> list[Input]:
    return [new if given is old else given for given in call.inputs]


def _changed(argument: object) -> Input | float | None:
    if type(argument) is float and argument == 1:
        return 0.5
    if not isinstance(argument, Input) or argument.requires_grad:
        return None
    value: Tensor = argument.value
    if value.dtype == torch.bool and value.layout == torch.strided:
        if value.any() != value.all():
            return None
    elif not argument.differentiable or not (value == 1).all():
        return None
    elif value.numel() == 1:
        return replace(argument, value=value / 2)
    flipped = value.flatten().clone()
    flipped[1::2] = flipped[1::2].logical_not()
    return replace(argument, value=flipped.view(value.shape))
