"""Finds the outputs that depend on uninitialised memory, the clock, the machine or its devices."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from docval.core.model import Plan
from docval.experiments.runs import Experiments, Run
from docval.experiments.seeds import by_structure, varies
from docval.judge.statements import unchecked

#: What the probe fills memory with: NaN, True and the largest integer of each size.
_FIRST_POISON = re.compile(r"nan|True|\b(?:127|255|32767|2147483647|9223372036854775807)\b")
_UNMISTAKABLE = re.compile(r"nan|2147483647|9223372036854775807")


def after_probe(experiments: Experiments, run: Run, others: Sequence[Run] = ()) -> Run:
    """The run with the effects that a probe notes, and what the probe changes judged by structure.

    `others` had the same seed. They count where the example used a source of chance.
    """
    probe = experiments.perturbed("probe")
    run = run.with_effects_of(probe)
    revised = {}
    for index in run.mismatches:
        ours, consulted = run.verdicts[index].got, run.consulted(index)
        # A worker that is not fresh differs by what earlier runs left, so it needs clear signs.
        poison = _FIRST_POISON if probe.trace.fresh else _UNMISTAKABLE
        poisoned = len(poison.findall(probe.verdicts[index].got)) > len(poison.findall(ours))
        runs = [run, probe] if poisoned or consulted & {"clock", "machine"} else [run]
        if others and consulted & {"clock", "entropy"}:
            runs += others
        verdict = by_structure(experiments, index, runs)
        # Uninitialised memory may hold the poison by chance, so another is tried.
        if verdict.mismatched and (suspects := len(_FIRST_POISON.findall(ours))):
            second = experiments.perturbed("poison")
            theirs = second.verdicts[index].got
            filled = str(Plan.POISON) in theirs or "True" in ours or "nan" in ours
            if filled and len(_FIRST_POISON.findall(theirs)) < suspects:
                verdict = by_structure(experiments, index, [*runs, second])
        if not verdict.mismatched and (message := _false_identity(experiments, index, probe)):
            verdict = replace(run.verdicts[index], message=message, varies=True)
        revised[index] = verdict
    return run.revised(revised)


def _false_identity(experiments: Experiments, index: int, probe: Run) -> str | None:
    """An address is no claim, but it is one that it is not null, and which addresses are equal."""
    verdict, rules = probe.verdicts[index], experiments.rules[index]
    documented, printed = rules.readings_of(verdict.want or "")[-1], rules.printed(verdict.got)
    if len(documented.tokens) != len(printed.tokens):
        return None
    known = probe.identifiers
    both = zip(documented.tokens, printed.tokens, strict=True)
    pairs = {(a.text, b.text) for a, b in both if b.text in known and a.kind == b.kind == "int"}
    shown, actual = {a for a, _ in pairs}, {b for _, b in pairs}
    if "0" in shown:
        return "documented 0, got an address"
    if len(pairs) > len(shown):
        return "documented equal addresses, got different ones"
    return "documented different addresses, got equal ones" if len(pairs) > len(actual) else None


def after_device(experiments: Experiments, run: Run) -> Run:
    """Leave unchecked what follows from the answer to `torch.cuda.is_available()` or its kin."""
    revised = {}
    for index in run.mismatches:
        asked = [seen.effects.device for seen in run.trace.observations[: index + 1]]
        if gap := next(filter(None, reversed(asked)), None):
            runs = [run, other := experiments.perturbed("device")]
            branch_not_taken = not run.verdicts[index].got and other.verdicts[index].reason
            changed = varies(experiments, index, runs)
            if branch_not_taken or (
                changed and not by_structure(experiments, index, runs).mismatched
            ):
                revised[index] = unchecked(gap)
    return run.revised(revised)
