"""Recognises the backwards that differ from finite differences on purpose."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from docval.pytorch import effects
from docval.pytorch.checks.gradient import domains, forwards
from docval.pytorch.checks.gradient.probes import Probe, Problem, Weigh
from docval.pytorch.checks.gradient.survey import Verdict, holds
from docval.pytorch.numerics import distance, noise, norm, real

#: The tolerance for a backward that is seen to approximate.
_ROUGH = 0.1
_SEEDS = 32


class Backward:
    """Experiments on the gradient of one input, which finite differences did not confirm."""

    def __init__(self, problem: Problem, generator: torch.Generator, verdict: Verdict) -> None:
        self._problem = problem
        self._generator = generator
        self._index = verdict.index
        self._is_scaled = verdict.ratio is not None
        self._point = verdict.point or problem.inputs
        with effects.traced() as self._activity:
            self._first = Probe(problem, self._point, generator)

    def _probe(self, weights: Tensor | None = None, **changes: Any) -> Probe:
        incoming = [self._first.weights if weights is None else weights]
        problem = replace(self._problem, **changes)
        return Probe(problem, self._point, self._generator, lambda _: incoming)

    def _gradient(self, probe: Probe) -> Tensor:
        gradient = probe.gradients[self._index]
        return real(torch.zeros_like(self._point[self._index]) if gradient is None else gradient)

    def _holds_roughly(self) -> bool:
        rough = replace(self._problem.precision, tolerance=_ROUGH)
        return holds(replace(self._problem, precision=rough), self._generator, self._index)

    def is_straight_through(self) -> bool:
        unchanged = torch.equal(self._gradient(self._first), self._first.weights)
        return unchanged and forwards.jumps_from_identity(
            self._problem, self._generator, self._index
        )

    def filters(self) -> bool:
        """Whether it is right for a mild incoming gradient, and cuts others by sign or size."""

        def small(outputs: list[Tensor]) -> list[Tensor]:
            return [noise(y, self._generator).abs_() / 1e4 for y in outputs]

        def single(outputs: list[Tensor]) -> list[Tensor]:
            weights = torch.cat(small(outputs))
            return [weights * (weights == weights.max())]

        first = self._first.weights
        second = noise(first, self._generator)
        parts = self._gradient(self._first) + self._gradient(self._probe(second))
        if distance([parts], [self._gradient(self._probe(first + second))]) <= 1e-3:
            # Both may have had the same signs.
            opposite = self._gradient(self._probe(-first))
            if distance([self._gradient(self._first)], [-opposite]) <= 1e-3:
                return False
        return any(map(self._holds_for, (small, single)))

    def _holds_for(self, weigh: Weigh) -> bool:
        problem, index = replace(self._problem, weigh=weigh), self._index
        if not holds(problem, self._generator, index):
            return False
        # A ReLU that masks by the gradient, and not by its input, is right for positive inputs.
        mirrored = forwards.with_input(self._point, index, -self._point[index])
        try:
            return Probe(problem, mirrored, self._generator).compare(index).state != "differs"
        except Exception:
            return True

    def is_for_random_factor(self) -> bool:
        """Whether it returns a random factor R, and is right for the product `R @ R.T`."""

        def products(point: Sequence[Tensor]) -> list[Tensor]:
            return [y @ y.mH if y.dim() > 1 else y for y in self._problem.forward(point)]

        if not distance(self._first.outputs, self._probe(seed=1).outputs):
            return False
        problem = replace(self._problem, forward=products)
        # An orthogonal factor has a constant product, for which any backward is right.
        x = self._point[self._index]
        if distance(*([forwards.output_at(problem, self._index, x * n)] for n in (1, 2))) < 1e-3:
            return False
        return holds(problem, self._generator, self._index)

    def is_estimate(self) -> bool:
        """Whether it is random, and right on average."""
        other = self._probe(seed=1)
        if self._is_scaled or torch.equal(self._gradient(self._first), self._gradient(other)):
            return False
        forward_draws = distance(self._first.outputs, other.outputs) > 0
        if forward_draws and self._draws_anew():
            return False  # A dropout mask that is drawn again is right on average too.
        # Along the mean gradient, a bias stands out best.
        samples = [self._probe(seed=seed).gradients[self._index] for seed in range(_SEEDS // 2)]
        mean = torch.stack([sample for sample in samples if sample is not None]).mean(0)
        direction = mean * (norm(self._point[self._index]) / norm(mean))
        analytic, numeric = [], []
        for seed in range(_SEEDS, 2 * _SEEDS):
            probe = self._probe(seed=seed)
            analytic.append(probe.analytic(self._index, direction)[0])
            numeric.append(
                probe.slope(self._index, direction, probe.problem.precision.steps[1]).value
            )
        errors = [a - n for a, n in zip(analytic, numeric, strict=True)]
        allowed: float = 4 * statistics.stdev(errors) / _SEEDS**0.5
        if not forward_draws:
            allowed += _ROUGH * abs(numeric[0])
        elif statistics.correlation(analytic, numeric) < -0.5:  # An inverted mask.
            return False
        return abs(statistics.fmean(errors)) <= allowed

    def _draws_anew(self) -> bool:
        """Whether the backward uses random numbers that the forward did not."""
        if distance(*([self._gradient(self._probe(backward_seed=seed))] for seed in (1, 2))):
            return True
        # It may also have restored the wrong state, which no seed of ours then changes.
        in_forward = effects.draws(lambda: self._problem.function(self._point))
        return bool(effects.draws(self._probe) - in_forward)

    def is_projected(self) -> bool:
        """Whether it keeps the sum of probabilities at 1, and is right for steps that do."""
        if not domains.are_probabilities(self._problem.inputs[self._index]):
            return False
        gradient = self._gradient(self._first).view_as(self._point[self._index])
        if norm(gradient.sum(-1)) > 1e-5 * norm(gradient):
            return False
        within = replace(self._problem, domains={self._index: domains.SIMPLEX})
        return holds(within, self._generator, self._index)

    def iterates(self) -> bool:
        """Whether it has a loop that is not one over a dimension of an input."""
        lengths = {n for x in self._point for n in (*x.shape, x.numel())}
        rounds = self._activity.rounds.values()
        return any(n > 1 and not lengths & {n, n + 1} for n in rounds)

    def is_solver(self) -> bool:
        return not self._is_scaled and self.iterates() and self._holds_roughly()

    def is_numeric(self) -> bool:
        """Whether it takes differences itself: it repeats the forward, or subtracts near equals."""
        if not self._holds_roughly():
            return False
        with effects.traced() as forward:
            self._problem.function(self._point)
        if any(self._activity.calls[code] >= 3 * n for code, n in forward.calls.items()):
            return True
        in_forward = effects.count_ops(lambda: self._problem.function(self._point), _cancels)
        return effects.count_ops(self._probe, _cancels) > in_forward


def _cancels(name: str, args: tuple[Any, ...]) -> bool:
    if name != "sub" or not all(isinstance(side, Tensor) for side in args[:2]):
        return False
    return 0 < distance(args[:1], args[1:2]) < _ROUGH
