"""Compares a function's derivative with central differences, at one point.

Both sides are projected, as `u . J v` for random `u` and `v`, so the cost is a few calls whatever
the size of the input. Steps are relative to the input's magnitude.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor
from torch.autograd import forward_ad

from docval.pytorch import private
from docval.pytorch.numerics import magnitude, noise, norm, real
from docval.pytorch.sandbox import reseed

Kind = Literal["backward", "jvp", "double backward"]
#: Gives the incoming gradient of each output.
Weigh = Callable[[list[Tensor]], list[Tensor]]


@dataclass(frozen=True)
class Precision:
    dtype: torch.dtype
    #: The larger ones suit a forward that computes in float32 whatever it is given.
    steps: tuple[float, ...]
    #: The largest relative error of a right gradient.
    tolerance: float


DOUBLE = Precision(torch.float64, (1e-6, 1e-4, 1e-2), 2e-3)
SINGLE = Precision(torch.float32, (1e-3, 1e-2, 3e-2), 2e-2)

#: A projection can be small by chance. An error this far under the tolerance needs no second one.
_CLEARLY = 1 / 50
_DIRECTIONS = 4
#: A change of the output below this fraction may be lost to float32 inside the forward.
_RESOLUTION = 1e-5


class Undecided(Exception):
    """Says why, in words that follow "was not checked: "."""


@dataclass(frozen=True)
class Domain:
    """The tensors of one structure."""

    name: str
    #: Gives the nearest member, differentiably.
    project: Callable[[Tensor], Tensor]
    #: Gives a member near another, from small random values, where a plain shift would leave.
    move: Callable[[Tensor, Tensor], Tensor] | None = None


@dataclass(frozen=True)
class Problem:
    """A function of tensors, and which of its derivatives is in question."""

    forward: Callable[[Sequence[Tensor]], list[Tensor]]
    inputs: Sequence[Tensor]
    names: Sequence[str]
    precision: Precision
    kind: Kind = "backward"
    #: For the inputs that are kept within one, by index.
    domains: Mapping[int, Domain] = field(default_factory=dict)
    #: None for random incoming gradients.
    weigh: Weigh | None = None
    seed: int = 0
    #: None where backward draws on from where the forward stopped.
    backward_seed: int | None = None

    def function(self, point: Sequence[Tensor]) -> list[Tensor]:
        point = [
            self.domains[i].project(x) if i in self.domains else x for i, x in enumerate(point)
        ]
        reseed(self.seed)
        return self.forward(point)


@dataclass(frozen=True)
class Slope:
    value: float
    #: The difference of the two one-sided slopes.
    bend: float
    #: What `value` would typically be if its terms did not cancel.
    spread: float
    #: Each output stays as it is on at least one side.
    flat: bool


@dataclass(frozen=True)
class Comparison:
    state: Literal["agrees", "differs", "unclear"]
    #: The forward does not move here, yet the gradient is not zero.
    flat: bool = False
    #: Analytic over numeric.
    ratio: float | None = None
    #: The longest step that gave a steady slope; where it agrees, the step that agreed best.
    step: float = 0.0


def ones(outputs: list[Tensor]) -> list[Tensor]:
    return [torch.ones_like(output) for output in outputs]


def all_finite(tensor: Tensor) -> bool:
    return math.isfinite(tensor.sum())


class Probe:
    def __init__(
        self,
        problem: Problem,
        point: Sequence[Tensor],
        generator: torch.Generator,
        weigh: Weigh | None = None,
    ) -> None:
        weigh = weigh or problem.weigh
        self.problem = problem
        self.point = point
        self._generator = generator
        leaves = [tensor.detach().requires_grad_() for tensor in point]
        returned = problem.function(leaves)
        # A backward that is not differentiable gives no graph, which is the fault to find.
        every = problem.kind == "double backward"
        self._kept = [i for i, output in enumerate(returned) if every or output.requires_grad]
        if not self._kept:
            raise Undecided("none of its outputs is differentiable")
        self.outputs = [real(returned[i]).detach() for i in self._kept]
        attached = self._joined(returned)
        self._centre = attached.detach()
        self._finite = None if all_finite(self._centre) else self._centre.isfinite()
        if self._finite is not None and not self._finite.any():
            raise Undecided("its output is not finite")

        weights = weigh(self.outputs) if weigh else [noise(self._centre, generator)]
        self.weights = self._masked(torch.cat(weights).to(self._centre.dtype))
        self._size = norm(self._masked(self._centre * self.weights))
        self.gradients: Sequence[Tensor | None] = [None] * len(leaves)
        if problem.kind != "jvp" and attached.requires_grad:
            if problem.backward_seed is not None:
                reseed(problem.backward_seed)
            # Not `autograd.grad`, which misses what a nested backward gives to parameters.
            torch.autograd.backward(attached @ self.weights)
            self.gradients = [leaf.grad for leaf in leaves]

    def _joined(self, returned: Sequence[Tensor]) -> Tensor:
        parts = [real(returned[i]).to(self.problem.precision.dtype) for i in self._kept]
        return torch.cat(parts) if len(parts) > 1 else parts[0]

    def _masked(self, values: Tensor) -> Tensor:
        return values if self._finite is None else torch.where(self._finite, values, 0)

    def _moved(self, index: int, direction: Tensor, step: float) -> Tensor:
        point = list(self.point)
        point[index] = point[index].add(direction, alpha=step)
        moved = self._joined(self.problem.function(point)).detach()
        if moved.shape != self._centre.shape:
            return torch.full_like(self._centre, math.nan)
        return self._masked(moved - self._centre)

    def repeats(self) -> bool:
        """Whether a second call gives the same output, up to the order of a parallel sum."""
        again = self._masked(
            self._joined(self.problem.function(self.point)).detach() - self._centre
        )
        rounding = torch.finfo(again.dtype).eps * 100
        return norm(again) <= rounding * self._size

    def analytic(self, index: int, direction: Tensor) -> tuple[float, float]:
        """The projected derivative, and its spread."""
        if self.problem.kind == "jvp":
            terms = self._masked(self._tangent(index, direction) * self.weights)
        elif (gradient := self.gradients[index]) is None:
            return 0.0, 0.0
        else:
            along = real(direction)
            terms = real(gradient) * along
            if not all_finite(terms):
                excused = along == 0 if self._finite is None else ~terms.isfinite()
                terms = torch.where(excused, 0, terms)
        return float(terms.sum()), norm(terms)

    def _tangent(self, index: int, direction: Tensor) -> Tensor:
        with forward_ad.dual_level() as level:
            duals = [
                private.make_dual(
                    x, direction.clone() if i == index else torch.zeros_like(x), level
                )
                for i, x in enumerate(self.point)
            ]
            pairs = map(forward_ad.unpack_dual, self.problem.function(duals))
            return self._joined(
                [torch.zeros_like(p) if t is None else t for p, t in pairs]
            ).detach()

    def slope(self, index: int, direction: Tensor, step: float) -> Slope:
        return self._slope(self._moved(index, direction, step), index, direction, step)

    def _slope(self, up: Tensor, index: int, direction: Tensor, step: float) -> Slope:
        down = self._moved(index, direction, -step)
        rise, fall = float(up @ self.weights), float(down @ self.weights)
        flat = not bool(torch.logical_and(up, down).any())
        spread = norm(up.sub_(down).mul_(self.weights)) / (2 * step)
        return Slope((rise - fall) / (2 * step), abs(rise + fall) / step, spread, flat)

    def direction(self, index: int, even: bool = False) -> Tensor:
        """In proportion to each element, which keeps its sign; or `even`, which slights none."""
        x = self.point[index]
        sizes = x.abs()
        if even or not sizes.all():
            sizes = torch.where(sizes == 0, magnitude(x), sizes)
            sizes = sizes.clamp_(min=magnitude(x)) if even else sizes
        return noise(x, self._generator).mul_(sizes.nan_to_num_(0, 0, 0))

    def agrees_at_once(self, index: int) -> bool:
        """Whether one more call settles that the derivative is right here."""
        direction, step = self.direction(index), self.problem.precision.steps[0]
        up = self._moved(index, direction, step)
        return self._agrees_on_one_side(*self.analytic(index, direction), up, step)

    def error(self, index: int) -> float:
        """The relative error of the derivative in one direction, however small."""
        direction, step = self.direction(index), self.problem.precision.steps[0]
        slope = self.slope(index, direction, step)
        return self._gap(*self.analytic(index, direction), slope, step)[1]

    def _agrees_on_one_side(self, analytic: float, spread: float, up: Tensor, step: float) -> bool:
        allowed = spread * self.problem.precision.tolerance * _CLEARLY
        return abs(analytic - float(up @ self.weights) / step) <= allowed < math.inf

    def compare(self, index: int) -> Comparison:
        tolerance = self.problem.precision.tolerance
        suitable = 0.0
        for attempt in range(_DIRECTIONS):
            even = attempt % 2 == 1
            direction = self.direction(index, even)
            if suitable:  # The step that suited the last direction mostly suits this one.
                slope = self.slope(index, direction, suitable)
                error = self._gap(*self.analytic(index, direction), slope, suitable)[1]
            if not suitable or error > tolerance:
                error, comparison = self._compare_along(index, direction)
                suitable = comparison.step if comparison.state == "agrees" else 0.0
            if error <= tolerance * _CLEARLY:
                break
            # An even step may leave the domain of a small element, so only its verdicts count.
            if comparison.state == "differs" or (comparison.state == "unclear" and not even):
                return comparison
        return Comparison("agrees")

    def _gap(
        self, analytic: float, spread: float, slope: Slope, step: float
    ) -> tuple[float, float]:
        """The difference that rounding does not explain: absolute, and relative."""
        rounding = 4 * torch.finfo(self.problem.precision.dtype).eps * self._size / step
        gap = abs(analytic - slope.value) - rounding
        if not math.isfinite(gap):
            return gap, math.inf
        return gap, 0 if gap <= 0 else gap / max(spread, slope.spread)

    def _compare_along(self, index: int, direction: Tensor) -> tuple[float, Comparison]:
        """The least relative error over the steps, and what follows from it."""
        precision = self.problem.precision
        analytic, spread = self.analytic(index, direction)
        least, best, slopes = math.inf, 0.0, []
        for step in precision.steps:
            up = self._moved(index, direction, step)
            # Most right gradients agree with one side already, which saves the call for the other.
            if self._agrees_on_one_side(analytic, spread, up, step):
                return 0, Comparison("agrees")
            slope = self._slope(up, index, direction, step)
            slopes.append(slope)
            gap, error = self._gap(analytic, spread, slope, step)
            least, best = min((least, best), (error, step))
            if least <= precision.tolerance * _CLEARLY:
                break
            # Two fine steps that agree this well leave nothing for a coarser one to find.
            if (
                len(slopes) == 2
                and not slope.flat
                and abs(slopes[0].value - slope.value) < gap / 1e3
            ):
                break
        if least <= precision.tolerance:
            return least, Comparison("agrees", step=best)

        flat = slopes[0].flat
        for (fine, coarse), step in zip(
            itertools.pairwise(slopes), precision.steps[1:], strict=False
        ):
            gap = abs(analytic - fine.value) if math.isfinite(analytic) else fine.spread
            # Steps too long for a fast wave both give slopes near 0, but not the same one.
            allowed = min(gap, max(fine.spread, coarse.spread)) / 10
            steady = abs(fine.value - coarse.value) <= allowed and fine.bend <= gap / 2
            # Rounding inside the forward can look flat at the small steps.
            trusted = not fine.flat or slopes[-1].flat
            trusted &= flat or abs(slopes[0].value - fine.value) <= max(gap, fine.spread) / 2
            if steady and trusted and gap > _RESOLUTION * self._size:
                ratio = analytic / fine.value if fine.value else None
                return least, Comparison("differs", flat, ratio, step)
        return least, Comparison("unclear", flat)
