"""Finds the inputs of a call that are symmetric, triangular or probabilities by intent."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

import torch
from torch import Tensor

from docval.pytorch.checks.gradient.forwards import output_at
from docval.pytorch.checks.gradient.probes import Domain, Problem
from docval.pytorch.numerics import distance, magnitude, noise


def _congruent(x: Tensor, shift: Tensor) -> Tensor:
    """`M x M^H` keeps the rank and the signs of the eigenvalues, so it stays positive definite."""
    size = x.shape[-1]
    factor: Tensor = torch.eye(size, dtype=x.dtype, device=x.device) + shift / size**0.5
    return factor @ x @ factor.mH


_SYMMETRIC = Domain("symmetric", lambda x: (x + x.mH) / 2, _congruent)
_TRIANGULAR = Domain("lower triangular", torch.tril), Domain("upper triangular", torch.triu)
SIMPLEX = Domain(
    "probabilities",
    lambda x: x - (x.sum(-1, keepdim=True) - 1) / x.shape[-1],
    lambda x, shift: (x.log() + shift).softmax(-1),
)


def are_probabilities(x: Tensor) -> bool:
    if x.is_complex() or not x.dim() or x.shape[-1] < 2:
        return False
    return bool((x > 0).all() and ((x.sum(-1) - 1).abs() <= 1e-5).all())


def intended(
    problem: Problem, generator: torch.Generator, failed: Collection[int]
) -> dict[int, Domain]:
    """By index of the input. `failed` are those whose gradient does not hold for all matrices."""
    found = {}
    for index, x in enumerate(problem.inputs):
        if x.dim() < 2 or not 1 < x.shape[-1] == x.shape[-2]:
            continue
        if distance([x], [x.mH]) <= 1e-5:
            if (index in failed and not _is_plain(x)) or _ignores_skew(problem, generator, index):
                found[index] = _SYMMETRIC
        elif index in failed:
            found.update((index, each) for each in _TRIANGULAR if torch.equal(each.project(x), x))
    return found


def _is_plain(x: Tensor) -> bool:
    """`ones` and `eye` are symmetric by accident."""
    corner = x[..., :1, :1]
    diagonal = torch.diag_embed(corner[..., 0].expand(x.shape[:-1]))
    return torch.equal(x, corner.expand_as(x)) or torch.equal(x, diagonal)


def _ignores_skew(problem: Problem, generator: torch.Generator, index: int) -> bool:
    """Whether it reads one triangle, as `cholesky` does, or their sum, as `x @ A @ x` does."""
    with contextlib.suppress(Exception):
        x = problem.inputs[index]
        before = output_at(problem, index, x)
        change = noise(x, generator) * magnitude(x) / 100
        rounding = torch.finfo(x.dtype).eps * 10
        return any(
            distance([before], [output_at(problem, index, x + part)]) <= rounding
            for part in (change.triu(1), change.tril(-1), change - change.mH)
        )
    return False
