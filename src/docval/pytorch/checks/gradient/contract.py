"""What a Function owes to autograd beside the right numbers. Each rule gives its breach, if any."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from docval.pytorch import effects
from docval.pytorch.checks.gradient.verdicts import Judgement
from docval.pytorch.numerics import (
    backward,
    distance,
    gradients,
    gradients_in,
    noise,
    seeded_generator,
    weighted,
)
from docval.pytorch.recording.calls import Call, Input
from docval.pytorch.sandbox import reseed

#: Another order of the sums in half precision stays below this.
_SAME = 2e-2
_MAX_FROZEN = _MAX_OUTPUTS = 6


def edits(call: Call, wanted: Sequence[Input], is_op: bool) -> Judgement | None:
    """An edit in place of an input that is not marked dirty, or of an incoming gradient."""
    for variant in _both_signs(call, wanted):
        values = variant.values([new for new, old in _pairs(variant, call) if old in wanted])
        tensors = variant.copies(values)
        histories = {given: tensor.grad_fn for given, tensor in tensors.items()}
        reseed()
        outputs = variant.run_on(tensors)
        for given, tensor in tensors.items():
            # A parameter cannot be marked. An op's schema has a check of its own.
            if is_op or given.is_parameter or not given.requires_grad:
                continue
            if tensor.grad_fn is histories[given] and _differ(values[given], tensor):
                said = f"its forward edits {given.name} in place without ctx.mark_dirty"
                detail = f"Any later use of {given.name} gets a wrong gradient, with no error."
                return Judgement("wrong", said, detail, "Mark it and return it, or edit a copy.")
        if _edits_incoming(outputs):
            said = "its backward edits the incoming gradient in place"
            detail = "The same tensor may be on its way to other nodes, as in a skip connection."
            return Judgement("wrong", said, detail, "Edit a copy: `grad = grad.clone()`.")
    return None


def _pairs(variant: Call, call: Call) -> Iterator[tuple[Input, Input]]:
    return zip(variant.inputs, call.inputs, strict=True)


def _both_signs(call: Call, wanted: Sequence[Input]) -> Iterator[Call]:
    """An edit through a mask changes nothing where the mask is empty."""
    yield call
    if one_sided := [x for x in wanted if x.value.is_floating_point() and x.value.min() >= 0]:
        yield call.with_values({given: -given.value for given in one_sided})


def _differ(before: Tensor, after: Tensor) -> bool:
    return distance([before.flatten()], [after.flatten()]) > 1e-5


def _edits_incoming(outputs: Sequence[Tensor]) -> bool:
    seen: list[tuple[Tensor, Tensor]] = []

    def keep(gradient: Tensor) -> None:
        seen.append((gradient.clone(), gradient))

    for output in outputs:
        if output.grad_fn:
            output.register_hook(keep)  # type: ignore[no-untyped-call]
    backward(outputs)
    return any(_differ(*pair) for pair in seen)


def frozen_inputs(call: Call, candidates: Sequence[Input]) -> Judgement | None:
    """A gradient that changes when another input stops requiring one."""
    freezable = [given for given in candidates if given not in call.of_modules][:_MAX_FROZEN]
    if len(candidates) < 2 or not freezable:
        return None
    expected = gradients(call, candidates)
    for frozen in freezable:
        try:
            got = gradients(call, [given for given in candidates if given is not frozen])
        except Exception:  # It refuses aloud, so no reader is misled.
            continue
        if changed := _changed(call, expected, got):
            said = f"its gradient for {changed.name} changes when {frozen.name} requires no grad"
            hint = "Guard each gradient with its own entry of ctx.needs_input_grad."
            return Judgement("wrong", said, hint=hint)
    return None


def unused_outputs(call: Call, wanted: Sequence[Input]) -> Judgement | None:
    """An output that nobody uses must count as one whose gradient is zero.

    After `set_materialize_grads(False)`, backward gets None for it.
    """

    def from_one(position: int, with_zeros: bool) -> dict[Input, Tensor]:
        values = call.values(wanted)
        reseed()
        outputs = [y for y in call.run(values) if y.requires_grad]
        weights = [noise(y, seeded_generator()) * (i == position) for i, y in enumerate(outputs)]
        used = slice(None) if with_zeros else slice(position, position + 1)
        torch.autograd.backward(weighted(outputs[used], weights[used]))
        return gradients_in(values)

    count = sum(y.requires_grad for y in call.run(call.values(wanted)))
    hint = "Treat an incoming gradient of None as zeros, and go on with the others."
    for position in range(min(count, _MAX_OUTPUTS) if count > 1 else 0):
        expected, when = from_one(position, True), f"when only output {position} is used"
        try:
            got = from_one(position, False)
        except Exception as error:
            if effects.is_deliberate(error):  # It refuses aloud, so no reader is misled.
                continue
            said = f"its backward raises {effects.one_line(error)} {when}"
            return Judgement("wrong", said, hint=hint)
        for given in (it for it in wanted if distance([expected[it]], [got[it]]) > _SAME):
            # It may draw from a generator of its own.
            if torch.equal(expected[given], from_one(position, True)[given]):
                return Judgement(
                    "wrong", f"its gradient for {given.name} is wrong {when}", hint=hint
                )
    return None


def shared_state(call: Call, wanted: Sequence[Input]) -> Judgement | None:
    """A gradient that a second call changes, made between the first and its backward."""
    values = call.values(wanted)
    reseed()
    outputs = call.run(values)
    call.run({given: x * 0.6 if given in wanted else x for given, x in call.values(wanted).items()})
    backward(outputs)
    if changed := _changed(call, gradients(call, wanted), gradients_in(values)):
        said = f"its gradient for {changed.name} changes when it is applied again before backward"
        return Judgement(
            "wrong", said, hint="Keep what backward needs on ctx, which no call shares."
        )
    return None


def _changed(call: Call, expected: dict[Input, Tensor], got: dict[Input, Tensor]) -> Input | None:
    for given, gradient in got.items():
        if distance([expected[given]], [gradient]) > _SAME:
            # It may draw from a generator of its own.
            repeats = torch.equal(expected[given], gradients(call, expected)[given])
            return given if repeats else None
    return None
