"""Recognises a slip by how a small gradient differs from the true one, element by element."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor

from docval.pytorch.checks.gradient.probes import Probe
from docval.pytorch.numerics import distance, magnitude

#: Each element costs two calls of the forward.
_MOST_ELEMENTS = 64
_SAME = 5e-3


def recognised(probe: Probe, index: int, step: float) -> tuple[str, str] | None:
    """The likely cause of a wrong gradient, and its remedy."""
    x, given = probe.point[index], probe.gradients[index]
    if given is None or x.is_complex() or x.numel() > _MOST_ELEMENTS:
        return None
    name, size = probe.problem.names[index].partition(" (")[0], magnitude(x)
    directions = torch.eye(x.numel(), dtype=x.dtype, device=x.device).view(-1, *x.shape) * size
    true = x.new_tensor([probe.slope(index, it, step).value / size for it in directions]).view_as(x)
    for other, gradient in zip(probe.problem.names, probe.gradients, strict=True):
        if gradient is not None and gradient is not given and distance([true], [gradient]) < _SAME:
            cause = f"it is returned in the place of {other}"
            return cause, "Return the gradients in the order of forward's arguments."
    for changed, cause, remedy in _slips(true, x, name):
        if distance([changed], [given]) < _SAME:
            return cause, remedy
    is_off = (given - true).abs() > _SAME * true.abs().max()
    for region, where in _regions(x, name):
        if region.any() and not region.all() and torch.equal(is_off, region):
            return f"it is wrong only {where}", "Give backward the same cases as forward has."
    return None


def _slips(true: Tensor, x: Tensor, name: str) -> Iterator[tuple[Tensor, str, str]]:
    """What the true gradient becomes through each common slip."""
    yield true * x, f"it has a factor {name} too many", f"Lower the power of {name} by one."
    yield true / x, f"it lacks a factor {name}", f"Raise the power of {name} by one."
    if x.dim() > 1:
        yield true.mT, "it is transposed", "Transpose it, or swap the factors of its product."
    for dim in range(x.dim()):
        along = f"along dimension {dim}"
        yield true.flip(dim), f"it is reversed {along}", "Flip it back."
        for shift in (1, -1):
            yield true.roll(shift, dim), f"it is shifted by one {along}", "Check its indices."


def _regions(x: Tensor, name: str) -> Iterator[tuple[Tensor, str]]:
    yield x < 0, f"where {name} is negative"
    yield x > 0, f"where {name} is positive"
    for size in x.abs().flatten():
        yield x.abs() >= size, f"where {name} is large"
        yield x.abs() <= size, f"where {name} is near zero"
