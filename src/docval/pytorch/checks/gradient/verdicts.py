"""Decides whether one derivative is right, wrong or different on purpose, and words the verdict."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import torch

from docval.pytorch.checks.gradient import domains, evidence, forwards
from docval.pytorch.checks.gradient.backwards import Backward
from docval.pytorch.checks.gradient.probes import Problem
from docval.pytorch.checks.gradient.survey import Verdict, survey

#: The tolerance for a backward that works from rounded values.
_COARSE = 5e-2
_FLAT = "its forward is flat in {name}"
_BESIDE_FLAT = "its forward is flat in another input than {name}"
_BACKWARDS = (
    (Backward.is_straight_through, "it passes the gradient straight through a jump in {name}"),
    (Backward.filters, "its backward filters the incoming gradient"),
    (Backward.is_for_random_factor, "it returns a random factor R, and is right for R @ R.T"),
    (Backward.is_projected, "its gradient is projected so that {name} keeps summing to 1"),
    (Backward.is_estimate, "its gradient for {name} is a random estimate, right on average"),
    (
        Backward.is_solver,
        "it iterates, and its gradient for {name} is off by a few percent at most",
    ),
    (Backward.is_numeric, "its backward takes finite differences, which are nearly right"),
)


@dataclass(frozen=True)
class Judgement:
    verdict: Literal["right", "wrong", "surrogate", "unchecked"]
    #: A clause about the Function.
    reason: str | None = None
    detail: str = ""
    hint: str | None = None
    #: The inputs whose derivative was confirmed, in words.
    confirmed: tuple[str, ...] = ()
    #: The inputs whose derivative is wrong: by name, or by position among `*args`.
    wrong: tuple[str, ...] = ()


def decide(problem: Problem, generator: torch.Generator, judged: Sequence[int]) -> Judgement:
    """Judge the inputs in `judged`. Raises what the function raises at every point."""
    if problem.kind != "double backward" and forwards.saves_coarsely(problem):
        problem = replace(problem, precision=replace(problem.precision, tolerance=_COARSE))
    try:
        verdicts = survey(problem, generator, judged)
    except Exception:  # It may refuse a matrix that is no longer symmetric.
        if not (found := domains.intended(problem, generator, judged)):
            raise
        return _within(replace(problem, domains=found), generator, judged)
    failed = [verdict.index for verdict in verdicts if verdict.state != "right"]
    if failed and (found := domains.intended(problem, generator, failed)):
        with contextlib.suppress(Exception):
            return _within(replace(problem, domains=found), generator, judged)
    return _worded(problem, _with_excuses(problem, generator, verdicts), generator)


def _within(problem: Problem, generator: torch.Generator, judged: Sequence[int]) -> Judgement:
    verdicts = _with_excuses(problem, generator, survey(problem, generator, judged))
    judgement = _worded(problem, verdicts, generator)
    if judgement.verdict != "right":
        return judgement
    needs = " and ".join(f"{problem.names[i]} is {d.name}" for i, d in problem.domains.items())
    return replace(judgement, hint=f"Tell the reader that the gradient holds only where {needs}.")


def _with_excuses(
    problem: Problem, generator: torch.Generator, verdicts: list[Verdict]
) -> list[Verdict]:
    if problem.kind == "double backward":
        return verdicts
    verdicts = [_excused(v, _excuse(problem, generator, v)) for v in verdicts]
    if any(verdict.excuse == _FLAT for verdict in verdicts):
        # A quantiser's scale or codebook makes the output jump too. A weight or a bias does not.
        return [
            _excused(it, _BESIDE_FLAT)
            if it.state in ("wrong", "unclear") and forwards.jumps(problem, generator, it.index)
            else it
            for it in verdicts
        ]
    return verdicts


def _excused(verdict: Verdict, excuse: str | None) -> Verdict:
    return replace(verdict, state="surrogate", excuse=excuse) if excuse else verdict


def _excuse(problem: Problem, generator: torch.Generator, verdict: Verdict) -> str | None:
    if verdict.state == "right":
        return None
    where = problem, generator, verdict.index
    if verdict.flat and forwards.is_stepped(*where):
        return _FLAT
    if forwards.is_identity(problem, generator):
        return "its forward is the identity"
    if verdict.ratio is None and (
        forwards.is_scaled_staircase(*where) or forwards.is_pattern_times_scale(*where)
    ):
        return _FLAT
    with contextlib.suppress(Exception):
        if forwards.jumps_at_binary_input(*where):
            return "its forward has no derivative at the zeros and ones of {name}"
    if problem.kind == "backward":
        with contextlib.suppress(Exception):
            backward = Backward(problem, generator, verdict)
            for applies, excuse in _BACKWARDS:
                with contextlib.suppress(Exception):
                    if applies(backward):
                        return excuse
    return None


def _worded(problem: Problem, verdicts: list[Verdict], generator: torch.Generator) -> Judgement:
    if wrong := [verdict for verdict in verdicts if verdict.state == "wrong"]:
        names = " and ".join(dict.fromkeys(problem.names[verdict.index] for verdict in wrong))
        cause, hint = evidence.cause(problem, wrong[0], generator)
        said = f"its {problem.kind} gives a wrong derivative for {names}"
        if cause:
            said += f": {cause}" if len(wrong) == 1 else f"; for the first, {cause}"
        tables = (evidence.table(problem, verdict, generator) for verdict in wrong[:3])
        inputs = (re.sub(r"\w+\[(\d+)\].*", r"\1", problem.names[it.index]) for it in wrong)
        return Judgement("wrong", said, "\n\n".join(filter(None, tables)), hint, wrong=(*inputs,))
    for verdict in sorted(verdicts, key=lambda v: (not v.excuse, v.excuse == _BESIDE_FLAT)):
        name = problem.names[verdict.index]
        if verdict.excuse:
            return Judgement("surrogate", verdict.excuse.format(name=name))
        if verdict.state == "unclear":
            return Judgement("unchecked", f"finite differences do not settle for {name}")
    return Judgement("right", confirmed=tuple(_described(problem, v.index) for v in verdicts))


def _described(problem: Problem, index: int) -> str:
    domain = f"{problem.domains[index].name} " if index in problem.domains else ""
    name = problem.names[index].partition(" (")[0]
    return f"{domain}{name} {list(problem.inputs[index].shape)}".removesuffix(" []")
