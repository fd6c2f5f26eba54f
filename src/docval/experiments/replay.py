"""Binds the random inputs that the docs print, so that what follows is checked by value."""

from __future__ import annotations

import itertools
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from docval.compare.arrays import Reading
from docval.compare.difference import describe
from docval.compare.tokens import NUMERIC, Token
from docval.compare.variation import differ, with_spread
from docval.core.comments import Inferred, Output, Value
from docval.core.flow import downstream, names_of
from docval.core.model import Binding, Claim, Printed
from docval.experiments.impossible import impossible_value
from docval.experiments.numerics import with_documented_signs
from docval.experiments.runs import Experiments, Run
from docval.judge.statements import Verdict

_JITTERS = 6
_MOST_INPUTS = 24
_MOST_GALLERY_INPUTS = 3


def _finest(tokens: Sequence[Token]) -> list[Token]:
    """NumPy drops final zeros, so the `0.5` in `array([0.5, 0.125])` has three decimals."""
    unit = min((u for t in tokens for u in (t.unit.real, t.unit.imag) if u), default=0)
    return [token._replace(unit=complex(unit, unit)) for token in tokens]


def _value(token: Token, jitter: int | None) -> bool | int | float | complex:
    if token.kind == "bool":
        return bool(token.value)
    if token.kind == "int":
        return int(token.text) if len(token.text) < 100 else 0
    parts = []
    for part, unit in ((token.value.real, token.unit.real), (token.value.imag, token.unit.imag)):
        if jitter is not None and part:
            # Equal sizes move together, so that a symmetric matrix stays symmetric. Runs come
            # in opposite pairs, so that each number is tried on both sides.
            away = random.Random(f"{jitter // 2} {abs(part)}").random() < 0.5
            part += unit / 2 * (1 if away ^ (part < 0) ^ (jitter % 2) else -1)
        parts.append(part)
    return complex(*parts) if token.kind == "complex" else parts[0]


def _binding(index: int, shown: Reading, jitter: int | None = None) -> Binding | None:
    tokens = shown.tokens
    if len(tokens) == 1 and tokens[0].kind in NUMERIC:
        return Binding(index, (Printed((), (_value(tokens[0], jitter),)),))
    # A sparse or quantized tensor does not print the array that it holds.
    if any(token.text in ("layout", "quantization_scheme") for token in tokens):
        return None
    arrays: list[Printed | None] = []
    for array in shown.arrays:
        numbers = [tokens[i] for i in array.elements]
        if array.call != "tensor" and not any("e" in number.text for number in numbers):
            numbers = _finest(numbers)
        if array.call != "Size":
            values = tuple(_value(number, jitter) for number in numbers)
            arrays.append(None if array.shape is None else Printed(array.shape, values))
    return Binding(index, tuple(arrays)) if any(arrays) else None


class _Replay:
    def __init__(self, experiments: Experiments, run: Run, fresh: bool) -> None:
        self.experiments, self.run, self.fresh = experiments, run, fresh
        self.inputs: dict[int, Reading] = {}
        #: Under the present bindings: with different seeds, and with the inputs jittered.
        self.runs: list[Run] = []
        self.jittered: list[Run] = []

    def documented(self, index: int) -> Reading:
        return self.experiments.rules[index].readings_of(self.run.verdicts[index].want or "")[-1]

    def bindings(self, jitter: int | None = None) -> list[Binding]:
        return [b for index, shown in self.inputs.items() if (b := _binding(index, shown, jitter))]

    def again(self, seed: int | None = None, jitter: int | None = None) -> Run:
        return self.experiments.rerun(seed, self.fresh, self.bindings(jitter))

    def bind(self, index: int) -> None:
        self.inputs[index] = self.documented(index)
        self.runs = [self.again(), self.again(next(self.experiments.other_seeds()))]
        self.jittered = []

    def samples(self, index: int, runs: Sequence[Run]) -> list[Reading] | None:
        name = next(iter(self.run.verdicts[index].shown))
        if not all(name in run.verdicts[index].shown for run in runs):
            return None
        return self.experiments.samples(index, runs, name)

    def steady(self, index: int) -> bool:
        samples = self.samples(index, self.runs)
        return samples is not None and not differ(samples)

    def verdict(self, index: int) -> Verdict | None:
        """The verdict by value; None where the output still varies."""
        if not self.runs or not self.steady(index):
            return None
        before, replayed = self.run.verdicts[index], self.runs[0].verdicts[index]
        if replayed.state == "value":
            return replace(replayed, varies=True)
        if not self.jittered:
            self.jittered = [
                self.again(jitter=n) for n in range(self.experiments.affordable(_JITTERS, 2))
            ]
        samples = self.samples(index, [self.runs[0], *self.jittered])
        spread = samples and with_spread(samples[0], samples[1:])
        if not spread:
            return replace(before, replayed=True)
        (template, pinned), want = spread, self.documented(index)
        bindings = self.bindings()
        template = with_documented_signs(self.experiments, index, self.runs[0], template, bindings)
        comparison = self.experiments.rules[index].compare_readings(want, template)
        if comparison.holds:
            state: Literal["value", "structure"] = "value" if pinned else "structure"
            return replace(before, state=state, code="", message="", replayed=True)
        # Two seeds can agree by chance, as for `bernoulli` of the printed probabilities.
        for seed in itertools.islice(self.experiments.other_seeds(), len(self.runs) - 1, None):
            self.runs.append(self.again(seed))
            if not self.steady(index):
                return None
        # Uninitialised memory often repeats, too.
        poisoned = self.experiments.perturbed("probe", 0, bindings)
        if (pair := self.samples(index, [self.runs[0], poisoned])) and differ(pair):
            return None
        message = describe(want, template, comparison)
        message = f"{message}, given the input shown above"
        return replace(replayed, message=message, kept=None, replayed=True)

    def mixes_two_draws(self, index: int) -> bool:
        """Whether it reads a draw that is not printed, and a printed value that came from it.

        With `L` and `U` bound and a new `A`, no run has a small `A - L @ U`.
        """
        sources = [statement.source for statement in self.experiments.example.statements]
        # Where a value is bound, it stops depending on the draw.
        cut = [
            "; ".join(f"{name} = None" for name in names_of(source).read)
            if at in self.inputs
            else source
            for at, source in enumerate(sources)
        ]
        return any(
            self.inputs.keys() & downstream(sources, {at: ()})
            and index in downstream(cut, {at: ()})
            for at, seen in enumerate(self.run.trace.observations[:index])
            if seen.effects.drew
        )

    def impossible(self, index: int) -> Verdict | None:
        """The failure of an output that still varies, if the printed inputs rule it out."""
        verdict = self.run.verdicts[index]
        if not self.runs or verdict.state != "structure" or self.mixes_two_draws(index):
            return None
        verdict = impossible_value(
            self.experiments, index, verdict, self.runs, self.fresh, self.bindings()
        )
        return verdict if verdict.state == "failed" else None


def _shows_values(claim: Claim | None) -> bool:
    """A comment that is only worth a note must not make the claims after it fail."""
    return not isinstance(claim, Inferred) or (
        isinstance(claim, Output | Value)
        and claim.severity == "error"
        and not claim.subjects
        and not (isinstance(claim, Value) and claim.approximate)
    )


def replay(experiments: Experiments, run: Run, fresh: bool) -> Run:
    """Bind one printed input after another, and compare by value what has stopped varying."""
    varied = [i for i, verdict in enumerate(run.verdicts) if verdict.varies and verdict.shown]
    if not varied or not experiments.rules[0].by_meaning:
        return run
    state = _Replay(experiments, run, fresh)
    most = _MOST_GALLERY_INPUTS if experiments.example.policy.long_running else _MOST_INPUTS
    revised = {}
    for index in varied:
        if verdict := state.verdict(index) or state.impossible(index):
            revised[index] = verdict
        elif (
            index != varied[-1]
            and run.verdicts[index].state == "structure"
            and _shows_values(experiments.example.statements[index].claim)
            and len(state.inputs) < experiments.affordable(most, 1)
            and _binding(index, state.documented(index))
        ):
            state.bind(index)
    return run.revised(revised)
