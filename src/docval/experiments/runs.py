"""Runs one example as often as experiments ask, and judges each run."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from docval.compare.arrays import Reading
from docval.compare.spellings import default_dtypes
from docval.core.config import Settings
from docval.core.dialects import DIALECTS
from docval.core.model import Binding, Example, Finding, Observation, Plan, Runner, Trace
from docval.experiments.clock import momentary
from docval.experiments.poison import may_show, with_poison_marked
from docval.judge.comments import judge
from docval.judge.factors import showing_factors
from docval.judge.findings import levelled
from docval.judge.residuals import measuring_distances
from docval.judge.rules import Rules
from docval.judge.statements import Verdict

#: Unusual, so that docs which rely on a seed that they do not set cannot match by accident.
SEED = 1_906_377_541
_MOST_SEEDS, _MOST_GALLERY_SEEDS, _FEWEST_SEEDS = 32, 8, 3
#: What an experiment may cost beyond its fewest runs; more, where it may avert a false alarm.
_SECONDS, _SECONDS_FOR_SEEDS = 2.0, 10.0
#: Before it is blamed, an example that runs within this gets every seed. The bound is far above
#: what a small example takes, so that a loaded machine gives the same verdict.
_CHEAP_SECONDS = 3.0
_SEEDING = re.compile(r"seed(?:_everything|_all)?\(\s*[^\s)]")
_OTHER_ENTROPY = re.compile(
    r"\b(?:default_rng|RandomState|Generator|Random|SystemRandom|seed\(\s*\)|urandom|secrets|uuid\d?"
    r"|time\b|time_ns|timeit|datetime|perf_counter|benchmark|profiler?|tempfile|getpid|id\(|hash\()"
)
#: A statement that puts a generator's state back hides its draws from the worker.
_REWIND = re.compile(r"\b(?:fork_rng|set_rng_state|random\.set_?state)\(")
_UNINITIALISED = re.compile(r"empty|Tensor\(|resize|ndarray\(|skip_init|Storage\(")


def first_seed(settings: Settings) -> int:
    return SEED if settings.seed is None else settings.seed


@dataclass(frozen=True, slots=True)
class Run:
    trace: Trace
    #: One for each statement.
    verdicts: tuple[Verdict, ...]
    #: Those of the trace, at the levels in force.
    findings: tuple[Finding, ...]
    poisoned: bool = False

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
        return any(seen.drew for seen in self.trace.observations[: index + 1])

    def revised(self, verdicts: dict[int, Verdict]) -> Run:
        return replace(
            self, verdicts=tuple(verdicts.get(i, v) for i, v in enumerate(self.verdicts))
        )


class Experiments:
    def __init__(self, example: Example, settings: Settings, runner: Runner, unskip: bool) -> None:
        self.example, self.settings = example, settings
        self._runner, self._unskip = runner, unskip
        self.dialect = DIALECTS[settings.dialect]
        self.seed = first_seed(settings)
        self.seconds = 0.0
        self._quickest = float("inf")
        self._reruns: dict[str, Run] = {}
        self._readings: dict[tuple[int, str, str], Reading] = {}
        self._rewinding = {
            i for i, statement in enumerate(example.statements) if _REWIND.search(statement.source)
        }
        module = example.module.name if example.module else None
        factors = showing_factors(example.statements)
        distances = measuring_distances(example.statements)
        dtypes = default_dtypes(statement.source for statement in example.statements)
        self.momentary = momentary(example.statements)
        self.rules = [
            Rules(
                self.dialect,
                statement.flags,
                settings.peer,
                module,
                index in factors,
                index in distances,
                index in self.momentary.wholly,
                next(dtypes),
            )
            for index, statement in enumerate(example.statements)
        ]

    def run(
        self,
        seed: int | None = None,
        *,
        fresh: bool = False,
        checks: bool = False,
        poison: bool = False,
        bindings: Sequence[Binding] = (),
    ) -> Run:
        fresh = fresh or self.settings.isolate or self.example.policy.fresh_worker
        seed = self.seed if seed is None else seed
        trace = self._runner(Plan(seed, fresh, poison, tuple(bindings), checks, self._unskip))
        if self._rewinding:
            seen = enumerate(trace.observations)
            marked = (replace(o, drew=True) if i in self._rewinding else o for i, o in seen)
            trace = replace(trace, observations=tuple(marked))
        self.seconds += trace.seconds
        self._quickest = min(self._quickest, trace.seconds)
        return Run(
            trace,
            tuple(self._verdicts(trace)),
            levelled(trace.findings, self.example, self.settings),
            poison,
        )

    def rerun(
        self, seed: int | None = None, fresh: bool = False, bindings: Sequence[Binding] = ()
    ) -> Run:
        """A run that need not be repeated when it is asked for again."""
        key = repr((seed, fresh, bindings))
        if key not in self._reruns:
            self._reruns[key] = self.run(seed, fresh=fresh, bindings=bindings)
        return self._reruns[key]

    def _verdicts(self, trace: Trace) -> Iterator[Verdict]:
        earlier: list[Observation] = []
        stop = trace.interruption
        for index, statement in enumerate(self.example.statements):
            if stop and stop.index == index:
                yield Verdict("failed", stop.code, stop.message, "the statement did not finish")
            elif index >= len(trace.observations):
                yield Verdict("skipped", reason=statement.skip or "not reached")
            else:
                seen = trace.observations[index]
                verdict = judge(self.rules[index], statement, seen, earlier)
                if verdict.state not in ("failed", "skipped"):
                    verdict = self._deprecation(index, seen) or verdict
                yield verdict
                if statement.is_documented or statement.role != "code":
                    earlier = []
                elif seen.output:
                    earlier.append(seen)

    def _deprecation(self, index: int, seen: Observation) -> Verdict | None:
        statement = self.example.statements[index]
        if self.settings.deprecations != "error" or "IGNORE_WARNINGS" in statement.flags:
            return None
        claim = statement.claim.text if statement.claim else ""
        for warned in seen.warnings:
            category = warned.category.rpartition(".")[2]
            if warned.deprecation and f"{category}:" not in claim:
                message = " ".join(f"{category}: {warned.message}".split())
                return Verdict("failed", "deprecation", message, "the statement is deprecated")
        return None

    def affordable(self, most: int, fewest: int = 0, seconds: float = _SECONDS) -> int:
        """How many more runs an experiment may take."""
        return max(fewest, min(most, int(seconds / max(self._quickest, 1e-6))))

    @property
    def slow(self) -> bool:
        return self._quickest > _SECONDS_FOR_SEEDS / 2

    def other_seeds(self) -> Iterator[int]:
        """As many as are affordable; none where the user chose the seed."""
        if self.settings.seed is not None:
            return
        gallery = self.example.policy.long_running
        seeded = self._mentions(_SEEDING, len(self.example.statements))
        most = (1 if seeded else _MOST_GALLERY_SEEDS) if gallery else _MOST_SEEDS
        fewest, seconds = (1, _SECONDS) if seeded else (_FEWEST_SEEDS, _SECONDS_FOR_SEEDS)
        if not seeded and self._quickest < _CHEAP_SECONDS:
            fewest = most
        count = 0
        while count < self.affordable(most, fewest, seconds):
            count += 1
            yield SEED + count

    def _mentions(self, pattern: re.Pattern[str], index: int) -> bool:
        return any(pattern.search(s.source) for s in self.example.statements[: index + 1])

    def may_have_entropy(self, index: int) -> bool:
        """The code up to a statement names a source of chance that no seed controls."""
        return self._mentions(_OTHER_ENTROPY, index)

    def may_be_uninitialised(self, index: int) -> bool:
        return self._mentions(_UNINITIALISED, index)

    @functools.cached_property
    def _uninitialised(self) -> set[int]:
        return may_show(self.example.statements)

    def samples(self, index: int, runs: Sequence[Run], name: str | None = None) -> list[Reading]:
        """What a statement showed in each run that got as far; the first run must have."""
        first = runs[0].verdicts[index]
        name = name or next(iter(first.shown))
        readings = []
        for run in runs:
            if (text := run.verdicts[index].shown.get(name)) is not None:
                key = index, text, first.want or ""
                if key not in self._readings:
                    self._readings[key] = self.rules[index].printed(*key[1:])
                reading = self._readings[key]
                if run.poisoned and index in self._uninitialised:
                    reading = with_poison_marked(reading)
                readings.append(reading)
        return readings
