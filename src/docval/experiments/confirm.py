"""Decides which runs an example needs before its verdict can be trusted."""

from __future__ import annotations

from dataclasses import dataclass, replace

from docval.experiments.runs import Experiments, Run
from docval.experiments.seeds import across_seeds, by_structure, recheck_booleans, varies
from docval.judge.statements import Verdict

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
#: Fresh runs under one seed, where a source of chance that ignores the seed is suspected.
_REPEATS = 8


@dataclass(frozen=True, slots=True)
class Conclusion:
    run: Run
    #: Why it is flaky: it failed in `run`, and passed in another fresh worker.
    flaky: str | None = None


def conclude(experiments: Experiments) -> Conclusion:
    first = experiments.run(checks=True)
    if not first.failed:
        return Conclusion(recheck_booleans(experiments, first))
    if first.trace.fresh and first.trace.interruption:
        return _interrupted(first)
    if experiments.example.policy.long_running:
        return _gallery(experiments, first)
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
        revised = _by_named_entropy(experiments, _uninitialised(experiments, first)[0], second)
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
    unknown = Verdict("ran", reason="it may be random, and the example did not finish")
    revised = {
        i: unknown if run.drew(i) else replace(run.verdicts[i], kept=None) for i in run.mismatches
    }
    return Conclusion(run.revised(revised))


def _gallery(experiments: Experiments, run: Run) -> Conclusion:
    """A script is slow and has effects, so it runs again only for what may be chance."""
    revised = run
    if any(experiments.may_be_uninitialised(index) for index in run.mismatches):
        revised, _ = _uninitialised(experiments, run)
    others = []
    if any(experiments.may_have_entropy(index) for index in revised.mismatches):
        others = [experiments.run()]
        revised = _by_named_entropy(experiments, revised, *others)
    return Conclusion(across_seeds(experiments, revised, others) or revised)


def _by_named_entropy(experiments: Experiments, run: Run, other: Run) -> Run:
    """Trust a difference under one seed only where the code names a source of chance."""
    doubted = filter(experiments.may_have_entropy, run.mismatches)
    return run.revised({index: by_structure(experiments, index, [run, other]) for index in doubted})


def _uninitialised(experiments: Experiments, run: Run) -> tuple[Run, Run | None]:
    """Judge by structure what shows the poison. Also gives the poisoned run."""
    if not run.mismatches:
        return run, None
    poisoned = experiments.run(fresh=True, poison=True)
    revised = {}
    for index in run.mismatches:
        ours, theirs = run.verdicts[index].got, poisoned.verdicts[index].got
        marked = any(
            theirs.count(mark) > ours.count(mark)
            for mark in ("nan", "2147483647", "9223372036854775807")
        )
        if marked or (poisoned.trace.fresh and experiments.may_be_uninitialised(index)):
            revised[index] = by_structure(experiments, index, [run, poisoned])
    return run.revised(revised), poisoned


def _examine(experiments: Experiments, run: Run, others: list[Run]) -> Conclusion:
    """`run` failed in a fresh worker. `others` are fresh too, and had the same seed."""
    revised, poisoned = _uninitialised(experiments, run)
    others = [*others, poisoned] if poisoned else list(others)
    doubted = [index for index in revised.failures if not revised.verdicts[index].varies]
    unsteady = any(varies(experiments, index, [run, *others]) for index in doubted)
    if unsteady or any(
        experiments.may_have_entropy(i) and not _is_certain(run, i) for i in doubted
    ):
        for _ in range(experiments.affordable(_REPEATS, int(unsteady))):
            if any(not other.failed for other in others):
                break
            others.append(experiments.run(fresh=True, checks=True))

    revised = revised.revised({i: by_structure(experiments, i, [run, *others]) for i in doubted})
    known = others if any(verdict.varies for verdict in revised.verdicts) else []
    seeded = across_seeds(experiments, revised, known) or across_seeds(
        experiments, revised, known, fresh=True
    )
    # What held under this same seed is a claim that comes and goes, and no draw.
    lucky = {i for i in doubted if any(other.held(i) for other in others)}
    revised = (seeded or revised).revised({i: replace(run.verdicts[i], varies=True) for i in lucky})

    # The poisoned run had no checks, so it cannot speak for them.
    checked = [other for other in others if other is not poisoned or not run.faulted]
    if revised.failed and set(revised.failures) <= lucky and any(not o.faulted for o in checked):
        return Conclusion(revised, "it passed in another run")
    if _mended_by_a_seed(experiments, revised):
        return Conclusion(revised, "it fails on some seeds only")
    return Conclusion(revised)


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
