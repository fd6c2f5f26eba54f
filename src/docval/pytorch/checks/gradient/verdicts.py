"""Decides whether a derivative is right, from probes at and around the example's inputs."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import torch
from torch import Tensor

from docval.pytorch.checks.gradient import forwards
from docval.pytorch.checks.gradient.probes import (
    Comparison,
    Probe,
    Problem,
    Undecided,
    magnitude,
    noise,
)

#: How far each point lies from the example's. The near ones step off kinks and ties. The far
#: ones show slips that round inputs hide, such as `3 * x` for `3 * x**2` at 1.
_NEAR, _FAR = 1e-4, 0.12
_DISTANCES = (_FAR, _NEAR, _FAR, _NEAR, _FAR)
#: The tolerance for a backward that works from rounded values.
_COARSE = 5e-2


@dataclass(frozen=True)
class Verdict:
    """On the derivative for one input."""

    state: Literal["right", "wrong", "flat", "identity", "symmetric", "mixed", "unclear"]
    index: int = 0
    #: The point of a comparison that failed.
    point: Sequence[Tensor] = ()
    #: Analytic over numeric, where it was the same in all comparisons.
    ratio: float | None = None
    step: float = 0.0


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


def decide(problem: Problem, generator: torch.Generator, judged: Sequence[int]) -> list[Verdict]:
    """A verdict for each input in `judged`. Raises what the function raises at every point."""
    if problem.kind != "double backward" and forwards.saves_coarsely(problem):
        problem = replace(problem, precision=replace(problem.precision, tolerance=_COARSE))
    verdicts = []
    for index, tally in _survey(problem, generator, judged).items():
        verdict = _plain_verdict(index, tally)
        if verdict.state != "right" and problem.kind != "double backward":
            verdict = _excused(problem, generator, verdict, tally)
        verdicts.append(verdict)
    for matrix in [verdict.index for verdict in verdicts if verdict.state == "symmetric"]:
        verdicts = [
            _if_symmetric(problem, generator, v, matrix) if v.state == "wrong" else v
            for v in verdicts
        ]
    if any(verdict.state == "flat" for verdict in verdicts):
        return [replace(v, state="mixed") if _tunes_the_step(problem, v) else v for v in verdicts]
    return verdicts


def _tunes_the_step(problem: Problem, verdict: Verdict) -> bool:
    """Beside a straight-through input, a scale follows that pretence, and a codebook gets None."""
    is_vector = problem.inputs[verdict.index].squeeze().dim() <= 1
    return verdict.state == "wrong" and (
        verdict.ratio == 0 or (verdict.ratio is None and is_vector)
    )


def _survey(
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
            _jittered(x, distance, generator) if index in judged else x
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


def _jittered(x: Tensor, distance: float, generator: torch.Generator) -> Tensor:
    """A point near `x` that keeps the signs and the unit range that a domain may ask for."""
    if not distance:
        return x
    shift = noise(x, generator).mul_(distance)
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


def _plain_verdict(index: int, tally: _Tally) -> Verdict:
    failed = [(point, c) for point, c in tally.seen if c.state == "differs"]
    if len(failed) >= 2:
        (point, first), (_, second) = failed[:2]
        same = second.ratio is not None and math.isclose(
            first.ratio or 0, second.ratio, rel_tol=2e-3
        )
        return Verdict("wrong", index, point, first.ratio if same else None, first.step)
    agreed = tally.count("agrees") > 2 * len(failed) and not tally.flat
    return Verdict("right" if agreed else "unclear", index)


def _excused(
    problem: Problem, generator: torch.Generator, verdict: Verdict, tally: _Tally
) -> Verdict:
    index = verdict.index
    if tally.flat and forwards.is_stepped(problem, generator, index):
        return replace(verdict, state="flat")
    if forwards.is_identity(problem, generator):
        return replace(verdict, state="identity")
    if verdict.ratio is None and (
        forwards.is_scaled_staircase(problem, generator, index)
        or forwards.is_pattern_times_scale(problem, generator, index)
    ):
        return replace(verdict, state="flat")
    if verdict.state == "wrong" and forwards.means_symmetric(problem, generator, index):
        return _if_symmetric(problem, generator, verdict, index)
    return verdict


def _if_symmetric(
    problem: Problem, generator: torch.Generator, verdict: Verdict, matrix: int
) -> Verdict:
    """Excuse a derivative that is right while the input `matrix` stays symmetric."""

    def symmetrised(point: Sequence[Tensor]) -> list[Tensor]:
        value = (point[matrix] + point[matrix].mH) / 2
        return problem.function(forwards.with_input(point, matrix, value))

    with contextlib.suppress(Exception):
        (tally,) = _survey(
            replace(problem, function=symmetrised), generator, [verdict.index]
        ).values()
        if _plain_verdict(verdict.index, tally).state == "right":
            return replace(verdict, state="symmetric")
    return verdict
