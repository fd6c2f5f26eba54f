"""Decides which runs an example needs before its verdict can be trusted."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from docval.core.gaps import Gap, Need
from docval.experiments.numerics import after_numerics
from docval.experiments.probe import after_device, after_probe
from docval.experiments.runs import Experiments, Run
from docval.experiments.seeds import (
    across_seeds,
    after_reseeding,
    by_structure,
    cheap_reruns,
    recheck_booleans,
    varies,
)
from docval.experiments.steps import after_steps
from docval.gaps import wording
from docval.judge.statements import Verdict, unchecked

#: Errors that no seed or clock mends.
_CERTAIN = frozenset(
    {
        "NameError",
        "ImportError",
        "ModuleNotFoundError",
        "AttributeError",
        "TypeError",
        "SyntaxError",
        "IndentationError",
    }
)
_ERROR_SEEDS = 8
_SOME_SEEDS = "on some seeds only, such as {}"
#: Fresh runs under one seed, where a source of chance that ignores the seed is suspected.
_REPEATS = 8


@dataclass(frozen=True, slots=True)
class Conclusion:
    run: Run
    #: Why it is flaky: it failed in `run`, and passed in another fresh worker.
    flaky: str | None = None


@dataclass(frozen=True, slots=True)
class Experiment:
    #: Whether it could change the verdicts of a run. It goes by what the run did, never by a name.
    applies: Callable[[Experiments, Run], bool]
    revise: Callable[[Experiments, Run], Run]


def conclude(experiments: Experiments) -> Conclusion:
    """Run an example, and after a failure run the experiments that may explain it."""
    conclusion = _confirmed(experiments)
    run = conclusion.run
    for experiment in EXPERIMENTS:
        if not run.trace.interruption and experiment.applies(experiments, run):
            run = experiment.revise(experiments, run)
    return replace(conclusion, run=_without_unrepeatable(experiments, run))


def _without_unrepeatable(experiments: Experiments, run: Run) -> Run:
    """Leave unchecked a mismatch that may be chance, where no rerun could tell."""
    unknown = unchecked(Gap(Need.RERUN))
    doubted = experiments.unrepeatable.intersection(run.mismatches)
    by_chance = (i for i in doubted if run.drew(i) or run.consulted(i))
    return run if experiments.dialect.is_peer else run.revised(dict.fromkeys(by_chance, unknown))


def _confirmed(experiments: Experiments) -> Conclusion:
    first = experiments.run(checks=True)
    if not first.failed:
        return Conclusion(recheck_booleans(experiments, first))
    if first.trace.fresh and first.trace.interruption:
        return _interrupted(first)
    if experiments.example.policy.long_running:
        return Conclusion(first)  # It had a worker of its own, and is too slow to confirm.
    if first.trace.fresh and experiments.slow and not first.mismatches:
        return Conclusion(first)

    # Most mismatches are unseeded draws, which need no fresh worker.
    if not first.broke and all(first.drew(index) for index in first.mismatches):
        seeded = across_seeds(experiments, first)
        if seeded and not seeded.failed:
            return Conclusion(recheck_booleans(experiments, seeded))

    second = experiments.run(fresh=True, checks=True)
    if not second.trace.fresh:
        # The runner has no fresh workers, so a second run sees what the first left behind.
        revised = after_probe(experiments, first, [second]) if first.mismatches else first
        return Conclusion(across_seeds(experiments, revised) or revised)
    if second.trace.interruption:
        return _interrupted(second)
    if not second.failed:
        witness = first if first.trace.fresh else experiments.run(fresh=True, checks=True)
        if not witness.failed:
            return Conclusion(second)
        return _examine(experiments, witness, [second])
    return _examine(experiments, second, [first] if first.trace.fresh else [])


def _interrupted(run: Run) -> Conclusion:
    """Every experiment would hang or crash too, so what may be a draw is left unchecked."""
    unknown = Verdict("ran", reason=wording.RANDOM_AND_UNFINISHED)
    revised = {
        i: unknown if run.drew(i) else replace(run.verdicts[i], kept=None) for i in run.mismatches
    }
    return Conclusion(run.revised(revised))


def _after_chance(experiments: Experiments, run: Run) -> Run:
    """Other seeds, and then the probe for what those leave."""
    seeded = across_seeds(experiments, run) or run
    if not seeded.mismatches:
        return seeded
    others = [experiments.perturbed("probe")]
    run = after_probe(experiments, run, others)
    known = others if any(verdict.varies for verdict in run.verdicts) else []
    return across_seeds(experiments, run, known) or run


def _examine(experiments: Experiments, run: Run, others: list[Run]) -> Conclusion:
    """`run` failed in a fresh worker. `others` are fresh too, and had the same seed."""
    probe, revised = None, run
    uncertain = [index for index in run.failures if not _is_certain(run, index)]
    if run.mismatches:
        probe, revised = experiments.perturbed("probe"), after_probe(experiments, run)
        others = [*others, probe]
    elif uncertain and experiments.affordable(1):
        revised = after_probe(experiments, run)
    doubted = [index for index in revised.failures if not revised.verdicts[index].varies]
    unsteady = any(varies(experiments, index, [run, *others]) for index in doubted)
    by_chance = (revised.consulted(i) & {"clock", "entropy"} for i in doubted if i in uncertain)
    if unsteady or any(by_chance):
        for _ in range(experiments.affordable(_REPEATS, int(unsteady))):
            if any(not other.failed for other in others):
                break
            others.append(experiments.run(fresh=True, checks=True))

    revised = revised.revised({i: by_structure(experiments, i, [run, *others]) for i in doubted})
    known = others if any(verdict.varies for verdict in revised.verdicts) else []
    seeded = across_seeds(experiments, revised, known)
    seeded = seeded or across_seeds(experiments, revised, known, fresh=True)
    # What held under this same seed is a claim that comes and goes, and no draw.
    lucky = {i for i in doubted if any(other.held(i) for other in others)}
    revised = (seeded or revised).revised({i: replace(run.verdicts[i], varies=True) for i in lucky})

    # The probe ran no checks, so it cannot speak for them.
    checked = [other for other in others if other is not probe or not run.faulted]
    is_peer = experiments.dialect.is_peer
    if revised.failed and set(revised.failures) <= lucky and any(not o.faulted for o in checked):
        index = revised.failures[0] if revised.failures else 0
        if is_peer or not _raises(revised, index) or "entropy" not in revised.consulted(index):
            return Conclusion(revised, "it passed in another run")
        return Conclusion(_by_chance(revised, index, "on some draws, which no seed controls"))
    if not _mended_by_a_seed(experiments, revised):
        return Conclusion(revised)
    if is_peer:  # The peer sets no seed, and would pass it now and then.
        return Conclusion(revised, "it fails on some seeds only")
    return Conclusion(
        _by_chance(revised, revised.failures[0], _SOME_SEEDS.format(experiments.seed))
    )


def _raises(run: Run, index: int) -> bool:
    """Whether a statement raised an error that the docs do not show."""
    undocumented = index in run.failures and index not in run.mismatches
    return (
        undocumented and not run.trace.interruption and bool(run.trace.observations[index].raised)
    )


def _by_chance(run: Run, index: int, when: str) -> Run:
    verdict = run.verdicts[index]
    return run.revised({index: replace(verdict, message=f"{verdict.message} ({when})")})


def _after_other_seeds(experiments: Experiments, run: Run) -> Run:
    """`run` passed. It fails after all if another seed makes one of its statements raise."""
    statements = enumerate(experiments.example.statements)
    if any(it.source.startswith("assert") and run.held(i) and run.drew(i) for i, it in statements):
        cheap_reruns(experiments, run)
    for seed, other in experiments.by_seed.items():
        for index in (i for i in other.failures if _raises(other, i) and other.drew(i)):
            # The error may instead come from what earlier runs left behind.
            again = experiments.run(seed, fresh=True)
            if not _raises(again, index) or experiments.run(fresh=True).broke:
                return run
            observations = list(run.trace.observations)
            observations[index : index + 1] = [again.trace.observations[index]]
            run = replace(run, trace=replace(run.trace, observations=tuple(observations)))
            run = run.revised({index: again.verdicts[index]})
            return _by_chance(run, index, _SOME_SEEDS.format(seed))
    return run


def _is_certain(run: Run, index: int) -> bool:
    raised = None if run.trace.interruption else run.trace.observations[index].raised
    return bool(raised and raised.type in _CERTAIN)


def _mended_by_a_seed(experiments: Experiments, run: Run) -> bool:
    """Whether errors after a draw are all that is wrong, and another seed avoids them."""
    if not run.failures or run.mismatches or run.faulted:
        return False
    index = run.failures[0]
    if not run.drew(index) or _is_certain(run, index):
        return False
    for _, seed in zip(
        range(experiments.affordable(_ERROR_SEEDS)), experiments.other_seeds(), strict=False
    ):
        if not experiments.run(seed).broke:
            other = experiments.run(seed, fresh=True, checks=True)
            return not other.broke and all(other.drew(i) for i in other.mismatches)
    return False


def _passed(experiments: Experiments, run: Run) -> bool:
    return not run.failed and not experiments.dialect.is_peer


def _differs(experiments: Experiments, run: Run) -> bool:
    return bool(run.mismatches) and experiments.rules[0].by_meaning


def _is_script_that_differs(experiments: Experiments, run: Run) -> bool:
    return bool(run.mismatches) and experiments.example.policy.long_running


def _differs_from_another_python(experiments: Experiments, run: Run) -> bool:
    return _differs(experiments, run) and experiments.example.stored_under is not None


#: In order. Each gets the run as those above it have revised it.
EXPERIMENTS = (
    Experiment(_is_script_that_differs, _after_chance),
    Experiment(_passed, _after_other_seeds),
    Experiment(_differs_from_another_python, after_reseeding),
    Experiment(_differs, after_device),
    Experiment(_differs, after_numerics),
    Experiment(_differs, after_steps),
)
