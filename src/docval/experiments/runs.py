"""Runs one example as often as experiments ask, and judges each run."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from docval.compare.arrays import Reading
from docval.core.config import Settings
from docval.core.gaps import NOT_REACHED, Gap, Need
from docval.core.model import (
    Binding,
    Example,
    Finding,
    Observation,
    Perturbation,
    Plan,
    Runner,
    Trace,
)
from docval.core.values import Computed
from docval.experiments.sealing import completed
from docval.experiments.shortcuts import Shortcuts
from docval.gaps import wording
from docval.judge.comments import judge
from docval.judge.constants import shortened
from docval.judge.findings import levelled
from docval.judge.rules import rules_of
from docval.judge.statements import Verdict, unchecked

#: Unusual, so that docs which rely on a seed that they do not set cannot match by accident.
SEED = 1_906_377_541
_MOST_SEEDS, _MOST_GALLERY_SEEDS, _FEWEST_SEEDS = 32, 8, 3
#: The seconds that all runs of an example may take, and the share of what is left of them that
#: an experiment may have. Seeds, which avert most false alarms, may have all. Each experiment
#: also has a few runs that it always gets.
_BUDGET, _SHARE = 10.0, 0.2
#: Before it is blamed, an example that runs within this gets every seed. The bound is far above
#: what a small example takes, so that a loaded machine gives the same verdict.
_CHEAP_SECONDS = 3.0
#: Reading an output of this length costs more than running it, so it gets few seeds.
LONG_OUTPUT = 20_000


def first_seed(settings: Settings) -> int:
    return SEED if settings.seed is None else settings.seed


@dataclass(frozen=True, slots=True)
class Run:
    trace: Trace
    #: One for each statement.
    verdicts: tuple[Verdict, ...]
    #: Those of the trace, at the levels in force.
    findings: tuple[Finding, ...]

    @property
    def mismatches(self) -> list[int]:
        return [index for index, verdict in enumerate(self.verdicts) if verdict.mismatched]

    @property
    def failures(self) -> list[int]:
        return [index for index, verdict in enumerate(self.verdicts) if verdict.state == "failed"]

    @property
    def faulted(self) -> bool:
        """It was interrupted, or a check found an error."""
        return bool(self.trace.interruption) or any(f.severity == "error" for f in self.findings)

    @property
    def broke(self) -> bool:
        """It failed in a way that is no mismatch of two texts."""
        return self.faulted or self.failures != self.mismatches

    @property
    def failed(self) -> bool:
        return self.broke or bool(self.mismatches)

    def held(self, index: int) -> bool:
        return self.verdicts[index].state not in ("failed", "skipped")

    def drew(self, index: int) -> bool:
        return any(seen.effects.drew for seen in self.trace.observations[: index + 1])

    def consulted(self, index: int) -> set[str]:
        """What a probe noted up to a statement."""
        return {c for seen in self.trace.observations[: index + 1] for c in seen.effects.consulted}

    def shown(self, index: int, name: str) -> str | None:
        """One text that a statement showed. In a probe, addresses are made to differ."""
        text = self.verdicts[index].shown.get(name)
        for identifier in self.identifiers:
            text = text and re.sub(rf"\b{re.escape(identifier)}\b", r"\g<0>1", text)
        return text

    @property
    def identifiers(self) -> set[str]:
        return {text for seen in self.trace.observations for text in seen.effects.identifiers}

    def with_effects_of(self, probe: Run) -> Run:
        observations = list(self.trace.observations)
        for index, (ours, theirs) in enumerate(
            zip(observations, probe.trace.observations, strict=False)
        ):
            if theirs.skipped is None:
                drew = ours.effects.drew or theirs.effects.drew
                effects = replace(theirs.effects, drew=drew, identifiers=())
                observations[index] = replace(ours, effects=effects)
        return replace(self, trace=replace(self.trace, observations=tuple(observations)))

    def revised(self, verdicts: dict[int, Verdict]) -> Run:
        return replace(
            self, verdicts=tuple(verdicts.get(i, v) for i, v in enumerate(self.verdicts))
        )


class Experiments:
    """The runs of one example, and the budget that they share."""

    def __init__(self, example: Example, settings: Settings, runner: Runner, unskip: bool) -> None:
        self.example, self.settings = example, settings
        self._runner, self._unskip = runner, unskip
        self.dialect = settings.dialect_rules
        self.seed = first_seed(settings)
        self._most_seeds = _MOST_GALLERY_SEEDS if example.policy.long_running else _MOST_SEEDS
        self.seconds = 0.0
        #: What the statements gave under the first seed, which every commit shares.
        self.computed: dict[int, Computed | None] = {}
        self._quickest = float("inf")
        #: The runs so far that differ from the first in nothing but their seed.
        self.by_seed: dict[int, Run] = {}
        self._reruns: dict[str, Run] = {}
        self._readings: dict[tuple[int, str, str], Reading] = {}
        self._runs = 0
        #: Only the first run may have effects outside the example.
        self._first: Run | None = None
        self._shortcuts: Shortcuts
        #: The last statement that failed in a run with checks. Experiments need go no further.
        self._last_failure: int | None = None
        #: The statements that reruns could not do without such an effect.
        self.unrepeatable: set[int] = set()
        self._seeds_tried = 0
        #: By seed, the state of the generators after each statement that drew.
        self._states: dict[int, dict[int, int]] = {}
        module = example.module.name if example.module else None
        self.rules = [
            rules_of(self.dialect)(self.dialect, statement.flags, settings.peer, module)
            for statement in example.statements
        ]

    def run(self, seed: int | None = None, *, fresh: bool = False, checks: bool = False) -> Run:
        return self._run(Plan(self.seed if seed is None else seed, fresh, checks=checks))

    def rerun(
        self, seed: int | None = None, fresh: bool = False, bindings: Sequence[Binding] = ()
    ) -> Run:
        """A run that is not repeated when it is asked for again."""
        seed = self.seed if seed is None else seed
        run = self._once(Plan(seed, fresh, bindings=tuple(bindings), checks=False))
        if seed != self.seed and not bindings:
            self.by_seed[seed] = run
        return run

    def perturbed(
        self, change: Perturbation, variant: int = 0, bindings: Sequence[Binding] = ()
    ) -> Run:
        """The same, in a fresh worker, under the first seed and with one thing changed."""
        plan = Plan(self.seed, True, change, tuple(bindings), checks=False, variant=variant)
        return self._once(plan)

    def _once(self, plan: Plan) -> Run:
        if self._last_failure is not None:
            plan = replace(plan, stop=self._shortcuts.stop_after(self._last_failure))
        key = repr(plan)  # A NaN in a binding would not equal itself.
        if key not in self._reruns:
            self._reruns[key] = self._run(plan)
        return self._reruns[key]

    def _run(self, plan: Plan) -> Run:
        fresh = plan.fresh or self.settings.isolate or self.example.policy.fresh_worker
        trace = self._trace(replace(plan, fresh=fresh, unskip=self._unskip))
        self._runs += 1
        self.seconds += trace.seconds
        if plan.checks and plan.seed == self.seed:
            self.computed = dict(enumerate(seen.computed for seen in trace.observations))
        if not plan.perturbation:
            self._quickest = min(self._quickest, trace.seconds + trace.spared)
            for index, seen in enumerate(trace.observations):
                if seen.effects.generators:
                    self._states.setdefault(plan.seed, {})[index] = seen.effects.generators
                if (dtype := seen.effects.default_dtype) != self.rules[index].default_dtype:
                    self.rules[index] = replace(self.rules[index], default_dtype=dtype)
        findings = levelled(trace.findings, self.example, self.settings)
        statements, verdicts = self.example.statements, list(self._verdicts(trace))
        judged = shortened(statements, trace.observations, verdicts, self.rules)
        run = Run(trace, tuple(judged), findings)
        if not self._first:
            later_seeds = range(SEED + 1, SEED + 1 + self._most_seeds)
            self._first = run
            self._shortcuts = Shortcuts(self._runner, trace, self.seed, later_seeds)
        if plan.checks and run.failures:
            self._last_failure = max(self._last_failure or 0, run.failures[-1])
        return run

    def _trace(self, plan: Plan) -> Trace:
        if not (first := self._first):
            return self._runner(replace(plan, sealed=self._unskip))
        in_vain = first.failures and self.unrepeatable.issuperset(first.failures)
        if in_vain and plan.perturbation != "probe":  # That still hears the other statements.
            return replace(first.trace, fresh=first.trace.fresh or plan.fresh)
        sealed = self._shortcuts.run(replace(plan, sealed=True))
        trace, taken = completed(sealed, first.trace, first.failures)
        self.unrepeatable |= taken
        return trace

    def _verdicts(self, trace: Trace) -> Iterator[Verdict]:
        earlier: list[Observation] = []
        stop = trace.interruption
        for index, statement in enumerate(self.example.statements):
            if stop and stop.index == index:
                yield Verdict("failed", stop.code, stop.message, wording.UNFINISHED)
            elif index >= len(trace.observations):
                yield unchecked(
                    Gap(Need.DIRECTIVE, statement.skip) if statement.skip else NOT_REACHED
                )
            else:
                seen = trace.observations[index]
                yield judge(self.rules[index], statement, seen, earlier)
                if statement.is_documented or statement.role != "code":
                    earlier = []
                elif seen.output:
                    earlier.append(seen)

    def affordable(self, most: int, fewest: int = 0, share: float = _SHARE) -> int:
        """How many more runs an experiment may take."""
        # Each run counts as the quickest did, since the load on the machine slows the others.
        left = _BUDGET / max(self._quickest, 1e-6) - self._runs
        return max(fewest, min(most, int(left * share)))

    @property
    def slow(self) -> bool:
        return self._quickest > _BUDGET / 2

    @property
    def _seeds_itself(self) -> bool:
        """Whether every seed has led to one state, at the last draw that all of them made."""
        runs = self._states.values()
        last = min(map(max, runs), default=0)
        return len(runs) > 1 and len({states.get(last) for states in runs}) == 1

    def affordable_seeds(self, most: int, fewest: int) -> int:
        """How many seeds may be tried in all for a close look; none for a slow example."""
        if self.settings.seed is not None or self.example.policy.long_running:
            return 0
        count = min(most, self._seeds_tried + self.affordable(most, share=1))
        return max(count, fewest) if self._quickest < _CHEAP_SECONDS / 10 else 0

    def other_seeds(self) -> Iterator[int]:
        """As many as are affordable; none where the user chose the seed."""
        if self.settings.seed is not None:
            return
        long_running = self.example.policy.long_running
        for count in range(1, self._most_seeds + 1):
            if self._seeds_itself:
                allowed = not long_running and self.affordable(count) == count
            else:
                cheap = count <= _FEWEST_SEEDS or self._quickest < _CHEAP_SECONDS
                allowed = cheap or bool(self.affordable(1, share=1))
            if count > self._seeds_tried and not allowed:
                return
            self._seeds_tried = max(self._seeds_tried, count)
            yield SEED + count

    def samples(self, index: int, runs: Sequence[Run], name: str | None = None) -> list[Reading]:
        """What a statement showed in each run that got as far; the first run must have."""
        first = runs[0].verdicts[index]
        name = name or next(iter(first.shown))
        readings = []
        for run in runs:
            if (text := run.shown(index, name)) is not None:
                key = index, text, first.want or ""
                if key not in self._readings:
                    self._readings[key] = self.rules[index].printed(*key[1:])
                readings.append(self._readings[key])
        return readings
