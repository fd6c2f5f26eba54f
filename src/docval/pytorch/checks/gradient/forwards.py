"""Recognises the forwards whose gradient is expected to differ from finite differences."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction

from docval.pytorch.checks.gradient.probes import Problem, Undecided
from docval.pytorch.numerics import is_inexact, magnitude, noise, norm, real
from docval.pytorch.recording.calls import tensors_in

_HALVINGS = 22
#: As a share of the output. It lies above float32's rounding, and below a step of 12 bits.
_LEAST_JUMP = 5e-5


def with_input(point: Sequence[Tensor], index: int, value: Tensor) -> list[Tensor]:
    return [value if i == index else x for i, x in enumerate(point)]


def elsewhere(x: Tensor, generator: torch.Generator) -> Iterator[Tensor]:
    """Points of both signs and of several sizes, where a clamp or a ReLU would show."""
    unit, typical = noise(x, generator), magnitude(x)
    for size in (10 * typical + 10, typical, min(typical, 1) / 20):
        yield unit * size
        if x.numel() < 100:
            yield unit * -size


def _outputs(problem: Problem, point: Sequence[Tensor]) -> list[Tensor]:
    outputs = problem.function(point)
    return [real(y.detach()) for y in outputs if is_inexact(y)]


def is_stepped(problem: Problem, generator: torch.Generator, index: int) -> bool:
    """Whether the forward is flat in this input everywhere, and not just around the example's."""
    given = problem.inputs[index]
    # Scaling keeps it within most domains, which points of both signs may all leave.
    for x in (*elsewhere(given, generator), given * 0.73):
        with contextlib.suppress(Exception):
            if _slopes(problem, index, x, noise(x, generator).mul_(x)):
                return False
    return True


def is_scaled_staircase(problem: Problem, generator: torch.Generator, index: int) -> bool:
    """Whether it quantises with a scale from the input's range: flat but for the extremes."""
    if problem.inputs[index].is_complex() or problem.inputs[index].numel() < 3:
        return False
    jumps = False
    for x in elsewhere(problem.inputs[index], generator):
        by_row = x.dim() > 1 and x[0].numel() > 2
        rows = x.reshape(len(x) if by_row else 1, -1)
        low, high = rows.aminmax(dim=1, keepdim=True)
        inwards = torch.where((rows > low) & (rows < high), (low + high) / 2 - rows, 0).view(
            x.shape
        )
        with contextlib.suppress(Exception):
            if _slopes(problem, index, x, inwards):
                return False
            moved = output_at(problem, index, x + inwards)
            jumps = jumps or bool(((moved - output_at(problem, index, x)).abs() > 0).any())
    return jumps


def is_pattern_times_scale(problem: Problem, generator: torch.Generator, index: int) -> bool:
    """Whether it quantises with a scale from all elements, as `x.sign() * x.abs().mean()` does."""
    given, step = problem.inputs[index], problem.precision.steps[1]
    if given.is_complex() or given.numel() < 2:
        return False
    width = given.shape[-1] if given.shape[-1] > 1 else given.numel()

    def pattern(x: Tensor) -> Tensor:
        rows = output_at(problem, index, x).view(given.numel() // width, width)
        return (rows / rows.abs().amax(1, keepdim=True)).nan_to_num_(0)

    with contextlib.suppress(Exception):
        unit = noise(given, generator)
        mixed = unit.abs()
        mixed.view(-1)[::2] *= -1
        patterns = []
        for x in (unit.abs(), mixed, unit.abs() / 20, unit * 20):
            change = noise(x, generator) * x * step
            centre = pattern(x)
            up, down = ((pattern(y) - centre).abs() > step / 100 for y in (x + change, x - change))
            if (up & down).any():
                return False
            patterns.append(centre)
        # A broadcast sum has one pattern, and a maximum leaves one element.
        positive, signed = patterns[:2]
        jumps = not torch.allclose(positive, positive[:, :1] * signed[:, :1] * signed)
        return jumps and bool((positive.count_nonzero(1) > 1).any())
    return False


def jumps(problem: Problem, generator: torch.Generator, index: int) -> bool:
    """Whether the output jumps anywhere on a few lines from the example's input.

    Each line is halved towards its sharpest bend. Only at a jump does the bend stay as it shrinks.
    """
    given = problem.inputs[index]

    def at(share: float, end: Tensor) -> Tensor:
        return output_at(problem, index, given + (end - given) * share).nan_to_num(0, 0, 0)

    for end in (given * noise(given, generator).abs(), given * 3, *elsewhere(given, generator)):
        with contextlib.suppress(Exception):
            start, width, points = 0.0, 1.0, [at(share, end) for share in (0, 0.5, 1)]
            for _ in range(_HALVINGS):
                width /= 2
                left = [points[0], at(start + width / 2, end), points[1]]
                right = [points[1], at(start + width * 3 / 2, end), points[2]]
                start, points = (
                    (start, left) if _bend(left) > _bend(right) else (start + width, right)
                )
            if _bend(points) > _LEAST_JUMP * float(points[1].abs().max()):
                return True
    return False


def _bend(points: Sequence[Tensor]) -> float:
    return float((points[0] - 2 * points[1] + points[2]).abs().max())


def output_at(problem: Problem, index: int, x: Tensor) -> Tensor:
    output = torch.cat(_outputs(problem, with_input(problem.inputs, index, x)))
    if output.isnan().all():
        raise Undecided("this point is outside its domain")
    return output


def _slopes(problem: Problem, index: int, x: Tensor, direction: Tensor) -> bool:
    """Whether some output moves on both sides of `x`. At a jump it moves on one."""
    step = problem.precision.steps[0]
    down, centre, up = (
        output_at(problem, index, x.add(direction, alpha=side)) for side in (-step, 0, step)
    )
    return bool(((up != centre) & (down != centre) & centre.isfinite()).any())


def is_identity(problem: Problem, generator: torch.Generator) -> bool:
    """Whether the outputs are some of the inputs, in order, and the same ones wherever they lie."""
    sources: set[tuple[int, ...]] = set()
    for point in zip(*(elsewhere(x, generator) for x in problem.inputs), strict=False):
        with contextlib.suppress(Exception):
            found = [
                next((i for i, x in enumerate(point) if torch.equal(y, real(x).to(y.dtype))), -1)
                for y in _outputs(problem, point)
            ]
            sources.add(tuple(found))
            if -1 in found or found != sorted(found) or len(sources) > 1:
                return False
    return bool(sources)


def saves_coarsely(problem: Problem) -> bool:
    """Whether it keeps values for backward in 16 bits or fewer, to save memory."""
    with contextlib.suppress(Exception):
        for y in problem.function([x.detach().requires_grad_() for x in problem.inputs]):
            if isinstance(ctx := y.grad_fn, BackwardCFunction):
                kept = tensors_in([*getattr(ctx, "saved_tensors", ()), *vars(ctx).values()])
                return any(map(_is_coarse, kept))
    return False


def _is_coarse(tensor: Tensor) -> bool:
    if tensor.dtype == torch.uint8:
        return bool((tensor > 1).any())  # Or else a mask.
    return tensor.dtype == torch.int8 or (tensor.is_floating_point() and tensor.element_size() <= 2)


def jumps_from_identity(problem: Problem, generator: torch.Generator, index: int) -> bool:
    """Whether it keeps some elements and replaces others, with a jump between the two.

    Top-k and hard thresholds do. A ReLU or a clamp is continuous, and has a true gradient.
    """
    given = problem.inputs[index]

    def change(x: Tensor) -> Tensor:
        return (output_at(problem, index, x) - real(x)).abs()

    for other in elsewhere(given, generator):
        kept, kept_there = change(given) == 0, change(other) == 0
        if switching := (kept != kept_there).nonzero()[:1].flatten().tolist():
            inside, outside = (given, other) if kept[switching] else (other, given)
            for _ in range(20):
                middle = (inside + outside) / 2
                inside, outside = (
                    (inside, middle) if change(middle)[switching] else (middle, outside)
                )
            return float(change(outside)[switching]) > 100 * float((outside - inside).abs().max())
    return False


def jumps_at_binary_input(problem: Problem, generator: torch.Generator, index: int) -> bool:
    """Whether the input holds zeros and ones, as spikes do, and any other value upsets it."""
    x = problem.inputs[index]
    if x.is_complex() or x.numel() < 4 or torch.unique(x).tolist() != [0, 1]:
        return False
    centre, shift = output_at(problem, index, x), noise(x, generator).abs()
    step = problem.precision.steps[0]
    far, near = (
        norm(output_at(problem, index, x + shift * h) - centre) for h in (step, step / 100)
    )
    return near > far / 2 > step * 100
