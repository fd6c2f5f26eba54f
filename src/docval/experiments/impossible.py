"""Fails a random output that shows a value which no seed gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from docval.compare.impossible import Doubt, doubts
from docval.compare.variation import differ
from docval.core.model import Binding
from docval.experiments.runs import LONG_OUTPUT, SEED, Experiments, Run
from docval.judge.statements import Verdict

#: With fewer runs than the first, a value is not blamed.
_FEWEST_RUNS, _MOST_RUNS = 64, 256
#: The share by which rounded inputs may move a replayed output.
_REPLAY_SLACK = 0.01


def impossible_value(
    experiments: Experiments,
    index: int,
    verdict: Verdict,
    runs: Sequence[Run],
    fresh: bool,
    bindings: Sequence[Binding] = (),
) -> Verdict:
    """The verdict on a claim that holds by structure in `runs`, which differ in their seed alone.

    More seeds are tried only for as long as a documented value stands out.
    """
    name, runs = next(iter(verdict.shown)), list(runs)
    held = any(run.verdicts[index].state == "value" for run in runs)
    if (
        held
        or len(verdict.got) > LONG_OUTPUT
        or not all(name in r.verdicts[index].shown for r in runs)
    ):
        return verdict
    want = experiments.rules[index].readings_of(verdict.want or "")[-1]

    def look() -> list[Doubt]:
        return doubts(want, experiments.samples(index, runs, name), _REPLAY_SLACK * bool(bindings))

    most = experiments.affordable_seeds(_MOST_RUNS, _FEWEST_RUNS)
    while (found := look()) and len(runs) < most:
        if len(runs) >= _FEWEST_RUNS // 2:
            # Seeds do not explore uninitialised memory or the clock.
            probe = experiments.perturbed("probe", 0, bindings)
            if differ(experiments.samples(index, [runs[0], probe], name)):
                return verdict
        for number in range(len(runs), min(most, len(runs) * 3 // 2 + 1)):
            runs.append(experiments.rerun(SEED + number, fresh, bindings))
            if runs[-1].trace.interruption or runs[-1].verdicts[index].state == "value":
                return verdict
    count = sum(name in run.verdicts[index].shown for run in runs)
    if count < _FEWEST_RUNS or not (firm := [doubt for doubt in found if doubt.firm]):
        return verdict
    given = ", given the input shown above" * bool(bindings)
    message = f"{firm[0].message} ({count} seeds{given})"
    return replace(verdict, state="failed", code="output", message=message, notes=())
