"""Finds the counts that rounding decides, such as the steps of an adaptive solver."""

from __future__ import annotations

from docval.compare.arrays import Reading
from docval.experiments.runs import Experiments, Run
from docval.experiments.seeds import by_structure, differs_only_in_values


def after_steps(experiments: Experiments, run: Run) -> Run:
    """Judge them by structure.

    `int(0.1 * 30)` changes with the rounding too, but is the same on every machine. So the code
    must also have taken another path.
    """
    revised = {}
    for index in run.mismatches:
        verdict, rules = run.verdicts[index], experiments.rules[index]
        want = rules.readings_of(verdict.want or "")[-1]
        got = experiments.samples(index, [run])[0]
        if verdict.varies or verdict.replayed or _counts(want) == _counts(got):
            continue
        if not differs_only_in_values(experiments, index, run):
            continue
        runs = [run, experiments.perturbed("rounding", 0)]
        if len(set(map(_counts, experiments.samples(index, runs)))) > 1:
            runs.append(experiments.perturbed("rounding", 1))
            counted = [experiments.perturbed("steps", mode) for mode in (0, 1, 2)]
            reached = (each.trace.observations[index : index + 1] for each in counted)
            if len({seen.effects.calls for part in reached for seen in part}) > 1:
                revised[index] = by_structure(experiments, index, runs)
    return run.revised(revised)


def _counts(reading: Reading) -> tuple[complex, ...]:
    return tuple(token.value for token in reading.tokens if token.kind == "int")
