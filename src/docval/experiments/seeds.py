"""Finds by experiment which outputs vary, and judges those by their structure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from docval.compare.spellings import rebalanced
from docval.compare.variation import (
    differ,
    structure_difference,
    with_documented_values,
    without_values,
)
from docval.core.comments import Shape
from docval.core.flow import downstream, names_of
from docval.experiments.impossible import impossible_value
from docval.experiments.replay import replay
from docval.experiments.runs import LONG_OUTPUT, Experiments, Run
from docval.judge.statements import ASSIGNED, Verdict

_BOOLEANS = frozenset(
    spelling.format(truth) for truth in (True, False) for spelling in ("{}", "tensor({})", "np.{}_")
)
_SLIP = ("spelling", "the documented output has a bracket too many or too few")
#: For a claimed truth that held at once: how many more seeds, if a run takes less than this.
_BOOLEAN_SEEDS, _BOOLEAN_SECONDS = 6, 0.05
#: For a long output.
_LONG_SEEDS = 4
#: Past its budget, an example gets more seeds than this only for a value that follows from a draw.
_USUAL_SEEDS = 8
#: An output that this many other seeds leave as it is does not depend on the seed.
_STEADY_SEEDS = 2
_OTHER_PYTHON = (
    "the notebook was stored under Python {}, where a seed may give other draws, "
    "so what its seed decides is checked by structure"
)
_LOOKS = frozenset({2, 3, 4, 6, 8, 12, 16, 24})


def varies(experiments: Experiments, index: int, runs: Sequence[Run]) -> bool:
    shown = runs[0].verdicts[index].shown
    return any(differ(experiments.samples(index, runs, name)) for name in shown)


def differs_only_in_values(experiments: Experiments, index: int, run: Run) -> bool:
    rules, got = experiments.rules[index], experiments.samples(index, [run])[0]
    want = rules.readings_of(run.verdicts[index].want or "")[-1]
    return rules.compare_readings(want, without_values(got, strings=True)).holds


def by_structure(
    experiments: Experiments, index: int, runs: Sequence[Run], strict: bool = False
) -> Verdict:
    """The verdict of the first run, revised by what the others show to vary."""
    verdict, rules = runs[0].verdicts[index], experiments.rules[index]
    # A claim that held stands for one text. Any of them may explain one that did not.
    names = list(verdict.shown)[: 1 if verdict.state != "failed" else None]
    varied = [name for name in names if differ(experiments.samples(index, runs, name))]
    held = any(run.verdicts[index].state == "value" for run in runs)
    if verdict.mismatched and held and not varied and rules.by_meaning:
        # A change in the last digit alone passes for rounding, but one run showed the very claim.
        varied = names[:1]
    if verdict.want is None or not varied:
        return verdict
    verdict = replace(verdict, varies=verdict.varies or varied[0] == names[0])
    if not rules.by_meaning:
        return verdict
    # Text cannot stand in where the values are random, so a slip in the brackets is forgiven.
    balanced = rebalanced(verdict.want or "")
    wants = [(want, ()) for want in rules.readings_of(verdict.want or "")]
    messages = []
    for name in varied:
        samples = experiments.samples(index, runs, name)
        for want, slips in [*wants, (rules.documented(balanced), (_SLIP,))] if balanced else wants:
            message = structure_difference(want, samples, rules.compare_readings, strict)
            if message is None or held:
                shown = {name: verdict.shown[name]} | verdict.shown
                notes = ((ASSIGNED,) if name == "assigned" else verdict.notes) + slips
                verdict = replace(verdict, want=balanced if slips else verdict.want, shown=shown)
                return replace(
                    verdict, state="structure", code="", varies=True, notes=notes, mended=None
                )
            messages.append(message)
    if varied[0] != names[0]:
        return verdict
    mended = None if strict else _mended(experiments, index, runs, names[0])
    return replace(verdict, message=messages[0], mended=mended)


def _mended(experiments: Experiments, index: int, runs: Sequence[Run], name: str) -> str | None:
    """The claim with its fixed parts put right, if it then holds."""
    rules, want = experiments.rules[index], runs[0].verdicts[index].want or ""
    outputs = [text for run in runs if (text := run.shown(index, name)) is not None]
    if (text := with_documented_values(want, outputs)) is None:
        return None
    samples = experiments.samples(index, runs, name)
    return (
        None
        if structure_difference(rules.documented(text), samples, rules.compare_readings)
        else text
    )


def _claims_boolean(verdict: Verdict) -> bool:
    return (verdict.want or "").partition("#")[0].strip() in _BOOLEANS


def _noted(verdict: Verdict, index: int, runs: Sequence[Run]) -> Verdict:
    if verdict.state != "structure" or not _claims_boolean(verdict):
        return verdict
    held = sum(run.verdicts[index].state == "value" for run in runs)
    note = ("seed-dependent", f"this holds on some seeds only: {held} of the {len(runs)} tried")
    return replace(verdict, notes=(*verdict.notes, note))


def cheap_reruns(experiments: Experiments, run: Run) -> list[Run]:
    """A few runs under other seeds, where those take next to no time."""
    if run.trace.seconds >= _BOOLEAN_SECONDS or experiments.example.policy.long_running:
        return []
    seeds = zip(range(_BOOLEAN_SEEDS), experiments.other_seeds(), strict=False)
    return [experiments.rerun(seed) for _, seed in seeds]


def recheck_booleans(experiments: Experiments, run: Run) -> Run:
    """A `True` after an unseeded draw may have held by luck, which is worth a note."""
    doubted = [
        index
        for index, verdict in enumerate(run.verdicts)
        if verdict.state == "value" and _claims_boolean(verdict) and run.drew(index)
    ]
    if not (doubted and experiments.rules[0].by_meaning):
        return run
    if len(runs := [run, *cheap_reruns(experiments, run)]) == 1:
        return run
    revised = {i: _noted(by_structure(experiments, i, runs), i, runs) for i in doubted}
    if all(verdict.state == "value" for verdict in revised.values()) or not _repeats(
        experiments, run, doubted
    ):
        return run
    return run.revised(revised)


def _repeats(experiments: Experiments, run: Run, indices: Sequence[int]) -> bool:
    """A control under the same seed. Without it, a library's counter would look random."""
    if experiments.example.policy.long_running:
        return True
    control = experiments.rerun()
    return not any(varies(experiments, index, [run, control]) for index in indices)


def across_seeds(
    experiments: Experiments, run: Run, known: Sequence[Run] = (), fresh: bool = False
) -> Run | None:
    """Judge a run again in the light of other seeds. None where a shared worker cannot tell.

    `known` are other runs under the same seed, whose differences count as chance too.
    """
    pending = [index for index in run.mismatches if run.drew(index)]
    if not pending:
        return run
    runs = [run, *known]
    for count, seed in enumerate(experiments.other_seeds(), 1):
        runs.append(experiments.rerun(seed, fresh))
        # One other run may be explanation enough, but it cannot tell a residual from a draw.
        # Each look reads all the runs so far, so later looks are spaced out.
        if count in _LOOKS or not experiments.affordable(1):
            pending = [i for i in pending if not _explained(experiments, i, runs)]
        if count >= _LONG_SEEDS:
            pending = [i for i in pending if len(run.verdicts[i].got) < LONG_OUTPUT]
        if count >= _USUAL_SEEDS and not experiments.affordable(1, share=1):
            pending = _following_from_draws(experiments, run, pending)
        if not pending or runs[-1].trace.interruption:
            break
    if len(runs) == 1 + len(known):
        return run
    compared = [i for i, verdict in enumerate(run.verdicts) if verdict.shown and run.drew(i)]
    revised = {i: _noted(by_structure(experiments, i, runs), i, runs) for i in compared}
    varied = [index for index, verdict in revised.items() if verdict.varies]
    if varied and not fresh and not _repeats(experiments, run, varied):
        return None
    run = replay(experiments, run.revised(revised), fresh)
    if not experiments.rules[0].by_meaning:
        return run
    seeded = [runs[0], *runs[1 + len(known) :]]
    return run.revised(
        {
            i: impossible_value(experiments, i, run.verdicts[i], seeded, fresh)
            for i in varied
            if run.verdicts[i].state == "structure"
            and not run.verdicts[i].replayed
            and not varies(experiments, i, [runs[0], *known])
        }
    )


def after_reseeding(experiments: Experiments, run: Run) -> Run:
    """A seed gives other draws under other releases, so what it decides is checked by structure."""
    drawn = [
        i for i in run.mismatches if run.drew(i) and differs_only_in_values(experiments, i, run)
    ]
    pending = drawn
    runs = [run]
    while pending and len(runs) <= _USUAL_SEEDS:
        runs.append(experiments.perturbed("seeds", len(runs)))
        pending = [i for i in pending if by_structure(experiments, i, runs).mismatched]
        if len(runs) > _STEADY_SEEDS:
            pending = [index for index in pending if varies(experiments, index, runs)]
    revised = {index: by_structure(experiments, index, runs) for index in drawn}
    if held := [index for index in drawn if not revised[index].mismatched]:
        note = ("seed-dependent", _OTHER_PYTHON.format(experiments.example.stored_under))
        revised[held[0]] = replace(revised[held[0]], notes=(*revised[held[0]].notes, note))
    return run.revised(revised)


def _following_from_draws(experiments: Experiments, run: Run, indices: Sequence[int]) -> list[int]:
    """The claims that may be values which chance changes only now and then."""
    statements = experiments.example.statements
    sources = [statement.source for statement in statements]
    draws = {
        i: names_of(sources[i]).given | names_of(sources[i]).called
        for i, seen in enumerate(run.trace.observations)
        if seen.effects.drew
    }
    reached = draws.keys() | downstream(sources, draws)
    shapes = {i for i, it in enumerate(statements) if isinstance(it.claim, Shape)}
    return [i for i in indices if i not in shapes and (i in reached or not sources[i])]


def _explained(experiments: Experiments, index: int, runs: Sequence[Run]) -> bool:
    verdict = by_structure(experiments, index, runs, strict=True)
    return verdict.state != "failed" or (verdict.varies and not experiments.rules[index].by_meaning)
