"""Random projections and distances of tensors, which every replay needs."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from docval.pytorch.recording.calls import Call, Input, Values
from docval.pytorch.sandbox import reseed


def seeded_generator() -> torch.Generator:
    return torch.Generator().manual_seed(0)


def real(tensor: Tensor) -> Tensor:
    """The tensor's numbers, as one real vector."""
    tensor = tensor if tensor.layout == torch.strided else tensor.to_dense()
    tensor = torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
    return tensor.flatten()


def is_inexact(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def weighted(outputs: Sequence[Tensor], weights: Sequence[Tensor]) -> Tensor:
    """A scalar whose backward sends each output a copy of its weights.

    Passing them as `grad_outputs` would make torch import SymPy, which takes a second.
    """
    pairs = zip(outputs, weights, strict=True)
    return functools.reduce(torch.add, ((real(y) * real(u)).sum() for y, u in pairs))


def noise(like: Tensor, generator: torch.Generator) -> Tensor:
    """Values of either sign between 0.5 and 1.5: none is so small that it hides an element."""
    if like.is_complex():
        return torch.complex(noise(like.real, generator), noise(like.real, generator))
    values = torch.empty(like.shape, dtype=torch.float32, device="cpu")
    values.uniform_(-1, 1, generator=generator)
    return values.add_(values.sign(), alpha=0.5).to(like.device, like.dtype)


def norm(vector: Tensor) -> float:
    return float(torch.linalg.vector_norm(vector))


def magnitude(tensor: Tensor) -> float:
    """The typical size of an element; 1 where all are zero."""
    sizes = tensor.abs().nan_to_num_(0, 0, 0)
    return float(sizes.mean()) or 1.0


def distance(expected: Sequence[Tensor], got: Sequence[Tensor]) -> float:
    """The size of the difference, relative to the larger side. Equal NaNs count as equal."""
    if [tensor.shape for tensor in expected] != [tensor.shape for tensor in got]:
        return math.inf
    a, b = (torch.cat([real(t.detach()).cpu().double() for t in side]) for side in (expected, got))
    gap = norm((a - b)[(a != b) & ~(a.isnan() & b.isnan())])
    size = max(norm(side.nan_to_num(0, 0, 0)) for side in (a, b))
    return gap and (gap / size if math.isfinite(gap) and size else math.inf)


def backward(outputs: Sequence[Tensor]) -> None:
    """Send a random gradient, the same each time, to each output that takes one."""
    generator = seeded_generator()
    pairs = [(y, noise(y, generator)) for y in outputs if is_inexact(y)]
    torch.autograd.backward(weighted(*zip(*pairs, strict=True)))


def gradients(call: Call, leaves: Collection[Input]) -> dict[Input, Tensor]:
    """Those of a random projection of the call's outputs, with only `leaves` requiring grad."""
    values = call.values(leaves)
    reseed()
    backward(call.run(values))
    return gradients_in(values)


def gradients_in(values: Values) -> dict[Input, Tensor]:
    return {
        given: torch.zeros_like(value) if value.grad is None else value.grad
        for given, value in values.items()
        if value.requires_grad
    }
