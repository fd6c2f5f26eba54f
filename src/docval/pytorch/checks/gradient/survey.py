"""Compares a derivative with finite differences at several points around the example's inputs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor

from docval.pytorch.checks.gradient.probes import (
    Comparison,
    Domain,
    Probe,
    Problem,
    Undecided,
)
from docval.pytorch.numerics import magnitude, noise

#: How far each point lies from the example's. The near ones step off kinks and ties. The far
#: ones show slips that round inputs hide, such as `3 * x` for `3 * x**2` at 1.
_NEAR, _FAR = 1e-4, 0.12
_DISTANCES = (_FAR, _NEAR, _FAR, _NEAR, _FAR)


@dataclass(frozen=True)
class Verdict:
    """On the derivative for one input."""

    state: Literal["right", "wrong", "surrogate", "unclear"]
    index: int = 0
    #: The point of a comparison that failed.
    point: Sequence[Tensor] = ()
    #: Analytic over numeric, where it was the same in all comparisons.
    ratio: float | None = None
    step: float = 0.0
    #: At some point the forward did not move, yet the gradient was not zero.
    flat: bool = False
    #: Why it is a surrogate: a clause in which `{name}` stands for the input.
    excuse: str = ""


@dataclass
class _Tally:
    seen: list[tuple[Sequence[Tensor], Comparison]] = field(default_factory=list)

    def count(self, state: str) -> int:
        return sum(comparison.state == state for _, comparison in self.seen)

    @property
    def flat(self) -> bool:
        return any(comparison.flat for _, comparison in self.seen)

    def settled(self, agreements: int) -> bool:
        return self.count("differs") >= 2 or self.count("agrees") == len(self.seen) >= agreements


def survey(problem: Problem, generator: torch.Generator, judged: Sequence[int]) -> list[Verdict]:
    """A verdict for each input in `judged`. Raises what the function raises at every point."""
    return [_verdict(index, tally) for index, tally in _tallies(problem, generator, judged).items()]


def holds(problem: Problem, generator: torch.Generator, index: int) -> bool:
    return survey(problem, generator, [index])[0].state == "right"


def _tallies(
    problem: Problem, generator: torch.Generator, judged: Sequence[int]
) -> dict[int, _Tally]:
    tallies = {index: _Tally() for index in judged}
    # A zero may sit between two branches, and each point tries one of them.
    agreements = 2 if all(x.numel() > 64 or x.all() for x in problem.inputs) else 3
    failure: Exception | None = None
    repeats = False
    # A forward that validates its input may accept only the example's own.
    distances = [*_DISTANCES, 0, 0]
    while distances:
        distance = distances.pop(0)
        pending = {
            index: tally
            for index, tally in tallies.items()
            if not tally.settled(agreements)
            and (distance or tally.count("agrees") + tally.count("differs") < 2)
        }
        if not pending:
            break
        point = [
            _jittered(x, distance, generator, problem.domains.get(index)) if index in judged else x
            for index, x in enumerate(problem.inputs)
        ]
        try:
            probe = Probe(problem, point, generator)
            comparisons = {index: probe.compare(index) for index in pending}
            agreed = all(comparison.state == "agrees" for comparison in comparisons.values())
            repeats = repeats or (not agreed and probe.repeats())
        except Exception as error:
            failure = error
            continue
        if not agreed and not repeats:
            raise Undecided("two calls with the same inputs and seed give different outputs")
        for index, comparison in comparisons.items():
            tallies[index].seen.append((point, comparison))
        if distance in distances and any(c.state == "differs" for c in comparisons.values()):
            distances.insert(0, distances.pop(distances.index(distance)))  # Confirm it first.
    if failure and not any(tally.seen for tally in tallies.values()):
        raise failure
    return tallies


def _jittered(
    x: Tensor, distance: float, generator: torch.Generator, domain: Domain | None
) -> Tensor:
    """A point near `x` that keeps the signs and the unit range that a domain may ask for."""
    if not distance:
        return x
    shift = noise(x, generator).mul_(distance)
    if domain and domain.move:
        return domain.move(x, shift)
    sizes = x.abs()
    within_unit = not x.is_complex() and float(sizes.max()) <= 1
    point = torch.addcmul(x, x, shift.abs().neg_() if within_unit else shift)
    if sizes.all():
        return point
    if distance == _FAR and not sizes.any():  # Close to zero, many formulas are alike.
        return shift * 3
    if not x.is_complex() and float(x.min()) >= 0 and float(x.max()) > 0:
        shift = shift.abs()
    return torch.where(sizes == 0, shift * (max(distance, 0.01) / distance * magnitude(x)), point)


def _verdict(index: int, tally: _Tally) -> Verdict:
    failed = [(point, c) for point, c in tally.seen if c.state == "differs"]
    if len(failed) >= 2:
        (point, first), (_, second) = failed[:2]
        same = second.ratio is not None and math.isclose(
            first.ratio or 0, second.ratio, rel_tol=2e-3
        )
        return Verdict("wrong", index, point, first.ratio if same else None, first.step, tally.flat)
    agreed = tally.count("agrees") > 2 * len(failed) and not tally.flat
    return Verdict("right" if agreed else "unclear", index, flat=tally.flat)
