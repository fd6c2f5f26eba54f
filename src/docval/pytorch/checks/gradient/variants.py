"""Cases just beyond the example's own, for slips that its inputs hide and jitter cannot show."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import torch
from torch import Tensor

from docval.pytorch.checks.gradient.probes import Probe, Problem, ones
from docval.pytorch.effects import count_ops
from docval.pytorch.numerics import gradients, noise, real, seeded_generator
from docval.pytorch.recording.calls import Call, Input

#: Further from zero, an iteration inside the forward may no longer converge.
_STEP_ACROSS = 0.05
_SHORT = 8
_MORE_STEPS = 20
#: Ops that keep one of the values that they are given for the same index.
_OVERWRITING = ("index_put", "index_put_impl", "index_copy", "put", "scatter")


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


def each_argument(call: Call, change: Callable[[Any], Any]) -> Iterator[tuple[str, Call]]:
    """For each argument for which `change` has another value: its name, and the call with it."""
    for position, (name, value) in enumerate(zip(call.names, call.args, strict=True)):
        if (new := change(value)) is not None:
            args = (*call.args[:position], new, *call.args[position + 1 :])
            yield name, replace(call, args=args, inputs=_swapped(call, value, new))
    for name, value in call.kwargs.items():
        if (new := change(value)) is not None:
            kwargs = {**call.kwargs, name: new}
            yield name, replace(call, kwargs=kwargs, inputs=_swapped(call, value, new))


def _swapped(call: Call, old: object, new: Any) -> list[Input]:
    return [new if given is old else given for given in call.inputs]


def tighter(argument: object) -> float | None:
    """For what may be a solver's tolerance or its number of steps: one that is stricter."""
    if type(argument) is float and 0 < argument <= 0.1:
        return argument / 1e5
    return (
        min(argument * _MORE_STEPS, 200) if type(argument) is int and 2 <= argument <= 100 else None
    )


def finer(call: Call) -> Iterator[tuple[str, Call]]:
    """The call with a stricter argument or global, and then with more and shorter steps."""
    yield from each_argument(call, tighter)

    def shorter(value: object) -> object:
        if tighter(value) is None:
            return value
        return value * _MORE_STEPS if type(value) is int else cast(float, value) / _MORE_STEPS

    scope = call.scope
    for name, value in scope.light.items() if scope else ():
        if scope and (new := tighter(value)) is not None:
            yield name, replace(call, scope=replace(scope, light=scope.light | {name: new}))
    scope = scope and replace(scope, light={name: shorter(it) for name, it in scope.light.items()})
    yield "step", replace(call.mapped(shorter), scope=scope)


def with_other_constants(call: Call, wanted: Sequence[Input]) -> Iterator[tuple[str, Call]]:
    """The call with a constant changed whose value may hide a slip, and a clause that says how."""
    for name, changed in each_argument(call, _with_imaginary_part):
        yield f"where {name} has an imaginary part", changed
    for name, changed in each_argument(call, _not_zero):
        yield f"where {name} is not zero", changed
    for name, changed in each_argument(call, _not_uniform):
        yield f"where the elements of {name} differ", changed
    for name, changed in each_argument(call, _with_repeat):
        with contextlib.suppress(Exception):
            # A forward that overwrites by the index is meant for unique ones.
            if count_ops(lambda: call.run(call.values()), _overwrites):
                return
            if count_ops(lambda: gradients(call, wanted), _overwrites):
                yield f"where an index repeats in {name}", changed


def _constant(argument: object) -> Tensor | None:
    if isinstance(argument, Input) and not argument.requires_grad:
        return argument.value if argument.value.layout == torch.strided else None
    return None


def _with_imaginary_part(argument: Any) -> object:
    if type(argument) is complex and not argument.imag:
        return argument * (0.8 + 0.6j)
    value = _constant(argument)
    if value is None or not value.is_complex() or value.imag.any():
        return None
    # A turn keeps each magnitude, on which a formula for phases may rely.
    return replace(argument, value=value * (1j * noise(value.real, seeded_generator())).exp())


def _not_zero(argument: Any) -> Input | None:
    value = _constant(argument)
    if value is None or not argument.differentiable or value.any() or not value.numel():
        return None
    # Labels and masks may be 0 or 1 only.
    pattern = (torch.arange(value.numel()) % 2 == 0).view(value.shape)
    return cast(Input, replace(argument, value=pattern.to(value.dtype)))


def _not_uniform(argument: Any) -> Input | None:
    """One gate for all steps hides which step's gate the backward takes."""
    value = _constant(argument)
    if value is None or not argument.differentiable or value.is_complex():
        return None
    dims = [dim for dim, length in enumerate(value.shape) if length > 1]
    # Labels, masks and counts are whole numbers, and must stay so.
    if torch.equal(value, value.round()) or not any(not value.diff(dim=it).any() for it in dims):
        return None
    change = noise(value, seeded_generator()) * value.abs().min() / 20
    # Weights that sum to 1 still do.
    return cast(
        Input, replace(argument, value=value + change - change.mean(dims[-1], keepdim=True))
    )


def _with_repeat(argument: Any) -> Input | None:
    value = _constant(argument)
    if value is None or value.dtype not in (torch.int64, torch.int32) or argument.is_unique:
        return None
    if value.numel() < 2:
        return None
    return cast(Input, replace(argument, value=value.flatten()[0].expand_as(value).clone()))


def _overwrites(name: str, args: tuple[Any, ...]) -> bool:
    return name in _OVERWRITING and not (len(args) > 3 and args[3] is True)


def shortened(call: Call) -> Call | None:
    """The call with its long dimensions cut, where n and n - 1 differ more."""
    lengths = {n for given in call.inputs for n in given.value.shape if n > 2 * _SHORT}
    if not lengths or call.modules:
        return None
    cut = {
        given: given.value[tuple(slice(_SHORT if n in lengths else n) for n in given.value.shape)]
        for given in call.inputs
    }
    shorter = call.with_values({given: value.clone() for given, value in cut.items()})
    return shorter.mapped(lambda item: _SHORT if type(item) is int and item in lengths else item)


def not_neutral(argument: object) -> Input | float | None:
    """For a factor of 1, or a mask that is all true or all false: another."""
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
