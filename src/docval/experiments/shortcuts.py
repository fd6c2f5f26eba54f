"""Spares the reruns of a slow example the parts that can tell nothing new."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from docval.core.model import Forks, Observation, Plan, Runner, Trace

#: A part that takes less is run, since leaving it out has its own costs.
_WORTH_SECONDS = 0.5
#: With torch loaded.
_FORK_SECONDS = 0.02


class Shortcuts:
    """A runner for experiments. `first` is a whole run, under `seed`."""

    def __init__(self, runner: Runner, first: Trace, seed: int, later_seeds: range) -> None:
        self._runner, self._first = runner, first.observations
        self._seed, self._later_seeds = seed, later_seeds
        self._first_draw = next((i for i, it in enumerate(self._first) if it.effects.drew), 0)
        self._resumed: dict[Plan, Trace] = {}
        self._may_resume = True

    def stop_after(self, index: int) -> int | None:
        """As `Plan.stop`, for a rerun that is wanted up to this statement."""
        return index + 1 if _seconds(self._first[index + 1 :]) >= _WORTH_SECONDS else None

    def run(self, plan: Plan) -> Trace:
        only_seed = not (plan.perturbation or plan.bindings or plan.checks)
        if only_seed and plan.seed in self._later_seeds and plan not in self._resumed:
            self._resume(plan)
        trace = self._resumed.pop(plan, None) or self._runner(plan)
        rest = () if plan.stop is None else self._first[plan.stop :]
        return replace(trace, spared=trace.spared + _seconds(rest))

    def _resume(self, plan: Plan) -> None:
        """Run what precedes the first draw once, and the rest in a fork for each of some seeds."""
        start = self._first_draw
        shared, own = self._first[:start], self._first[start : plan.stop]
        # Not all of the seeds may be needed, so together they may cost what one more run would.
        count = int(_seconds(shared) / (_seconds(own) + _FORK_SECONDS))
        if not self._may_resume or _seconds(shared) < _WORTH_SECONDS or count < 2:
            return
        seeds = (*range(plan.seed, self._later_seeds.stop)[:count], self._seed)
        whole = self._runner(replace(plan, stop=start, forks=Forks(seeds, plan.stop)))
        # The last fork has the first seed. It shows something else if the earlier forks left
        # files behind, or if `setup` drew.
        self._may_resume = len(whole.forks) == len(seeds) and _shown(own) == _shown(
            whole.forks[-1].observations[start : plan.stop]
        )
        if self._may_resume:
            seconds = whole.seconds / len(seeds)
            for seed, fork in zip(seeds, whole.forks, strict=True):
                spared = _seconds(fork.observations) - seconds
                self._resumed[replace(plan, seed=seed)] = replace(
                    fork, seconds=seconds, spared=spared
                )


def _seconds(observations: Sequence[Observation]) -> float:
    return sum(seen.seconds for seen in observations)


def _shown(observations: Sequence[Observation]) -> list[object]:
    return [
        (it.output, it.assigned, it.sightings, it.skipped, bool(it.raised), it.effects.generators)
        for it in observations
    ]
