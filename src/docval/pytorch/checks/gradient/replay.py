"""Replays the calls of one Function after the example, and gives its verdict."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import torch
from torch import Tensor

from docval.pytorch import effects
from docval.pytorch.checks.gradient import contract, variants
from docval.pytorch.checks.gradient.probes import (
    DOUBLE,
    SINGLE,
    Kind,
    Precision,
    Probe,
    Problem,
    Undecided,
)
from docval.pytorch.checks.gradient.verdicts import Judgement, decide
from docval.pytorch.numerics import (
    backward,
    distance,
    gradients,
    gradients_in,
    noise,
    seeded_generator,
    weighted,
)
from docval.pytorch.recording.calls import Call, Input
from docval.pytorch.recording.subjects import Subject
from docval.pytorch.sandbox import reseed, sandbox

T = TypeVar("T")

#: Of the parameters of the modules that a call is given, as many as this are judged.
_MAX_PARAMETERS = 24
_MAX_NAMED = 4
#: In float64, a right gradient of a smooth function is nearer than this.
_EXACT = 1e-7
_NEARLY = 0.05


def judge(subject: Subject, twice: bool) -> Judgement:
    """`twice` says that the example differentiated the backward."""
    kinds: list[Kind] = ["backward"] if subject.has_backward else []
    kinds += ["jvp"] if subject.defines("jvp") else []
    kinds += ["double backward"] if subject.has_backward and twice else []
    found: dict[Kind, Judgement] = {}
    confirmed: dict[str, None] = {}
    with sandbox():
        calls = [
            c for i, c in enumerate(subject.calls) if not any(map(c.repeats, subject.calls[:i]))
        ]
        for kind in kinds:
            if kind == "double backward" and found["backward"].verdict != "right":
                break
            judgements = []
            for call in calls:
                judgements.append(_in_scope(subject, call, kind, _judge_call))
                if judgements[-1].verdict == "wrong":
                    return judgements[-1]
                if kind == kinds[0]:
                    confirmed |= dict.fromkeys(judgements[-1].confirmed)
            # One call that can be decided is enough.
            found[kind] = _first_of(judgements, "surrogate", "right", "unchecked")
        for call in calls if subject.has_backward else ():
            if (breach := _in_scope(subject, call, found["backward"], _beyond)).verdict == "wrong":
                return breach
    overall = _first_of(list(found.values()), "unchecked", "surrogate", "right")
    if overall.verdict != "right":
        return overall
    named = [*confirmed][:_MAX_NAMED]
    named += [f"{rest} more"] if (rest := len(confirmed) - len(named)) else []
    said = f"{' and '.join(found)} for {', '.join(named)}, near the example's values"
    return replace(overall, reason=said)


def _first_of(judgements: Sequence[Judgement], *verdicts: str) -> Judgement:
    return min(judgements, key=lambda judgement: verdicts.index(judgement.verdict))


def _in_scope(
    subject: Subject, call: Call, given: T, judge: Callable[[Subject, Call, T], Judgement]
) -> Judgement:
    with call.replaying():
        judgement = judge(subject, call, given)
    if judgement.verdict == "wrong" and call.scope and (lost := call.scope.lost()):
        return Judgement("unchecked", f"it reads {lost[0]}, which the example rebinds afterwards")
    return judgement


def _candidates(call: Call) -> list[Input]:
    found = [given for given in call.inputs if given.differentiable and given.value.numel()]
    owned = call.of_modules
    parameters = [given for given in found if given in owned]
    every = -(-len(parameters) // _MAX_PARAMETERS) or 1
    return [given for given in found if given not in owned] + parameters[::every]


def _wanted(call: Call, kind: Kind = "backward") -> list[Input]:
    """The inputs that the example differentiates."""
    wanted = [c for c in _candidates(call) if c.requires_grad or (kind == "jvp" and c.has_tangent)]
    passed = [value for value in (*call.args, *call.kwargs.values()) if isinstance(value, Input)]
    owned = [given for given in call.of_modules if given not in passed]
    # Autograd sees a module's parameters only through a backward that something else sets off.
    seen = [given for given in wanted if given not in owned]
    return wanted if seen and kind == "backward" else seen


def _judge_call(subject: Subject, call: Call, kind: Kind) -> Judgement:
    candidates, wanted = _candidates(call), _wanted(call, kind)
    if not candidates:
        return Judgement("unchecked", "it is given no dense floating-point tensor")
    if not wanted:
        return _judge_inputs(subject, call, kind, candidates, ())
    judgement = _judge_inputs(subject, call, kind, wanted, wanted)
    if judgement.verdict in ("wrong", "unchecked") and kind == "backward":
        return _stops_early(subject, call, wanted) or judgement
    if judgement.verdict != "right" or kind != "backward":
        return judgement
    if len(wanted) < len(candidates):
        # A reader may well ask for the gradients that the example does not.
        others = _judge_inputs(subject, call, kind, candidates, (), settled=wanted)
        if others.verdict == "wrong":
            # The same slip may also reach what the example differentiates, for other constants.
            names = " and ".join(given.name for given in wanted)
            hint = f"The example differentiates only {names}, but a reader may ask for more."
            own = next(_wrong_variants(subject, call, wanted), None)
            return own or replace(others, hint=f"{hint} {others.hint}")
    return _forgotten_constant(subject, call, wanted) or judgement


def _stops_early(subject: Subject, call: Call, wanted: Sequence[Input]) -> Judgement | None:
    """A solver whose gradient gets right with more steps, or with a smaller tolerance."""

    def run(each: Call) -> tuple[list[Tensor], list[Tensor], int]:
        values = each.values(wanted)
        reseed()
        with each.replaying(), effects.traced() as activity:
            backward(outputs := each.run(values))
        return outputs, list(gradients_in(values).values()), activity.rounds.total()

    for name, changed in variants.finer(call):
        with contextlib.suppress(Exception):
            outputs, slopes, rounds = run(call)
            if not rounds:
                return None
            new_outputs, new_slopes, new_rounds = run(changed)
            moved = distance(outputs, new_outputs)
            # It must go on for longer, to much the same result, and not have converged before.
            if new_rounds <= rounds or moved > 0.25 or moved + distance(slopes, new_slopes) < 1e-5:
                continue
            with changed.replaying():
                is_right = (
                    _judge_inputs(subject, changed, "backward", wanted, wanted).verdict == "right"
                )
                error = _error(changed, wanted)
            if is_right:
                return Judgement(
                    "surrogate", f"it stops early, and is right with a stricter {name}"
                )
            # The adjoint of the exact flow differs from that of the steps by their length.
            if error < min(_error(call, wanted) / 8, _NEARLY):
                return Judgement("surrogate", f"its error shrinks with a stricter {name}")
    return None


def _forgotten_constant(subject: Subject, call: Call, wanted: Sequence[Input]) -> Judgement | None:
    """A constant may be a label with a domain of its own. But backward would then read it."""
    for name, changed in variants.each_argument(call, variants.not_neutral):
        with contextlib.suppress(Exception):
            before, after = (gradients(each, wanted).values() for each in (call, changed))
            if not all(map(torch.equal, before, after)):
                continue
            judgement = _judge_inputs(subject, changed, "backward", wanted, wanted)
            if judgement.verdict == "wrong":
                reason = f"its backward ignores {name}, which the example's value of it hides"
                detail = judgement.detail.replace(":\n", f", with {name} changed:\n")
                return replace(judgement, reason=reason, detail=detail)
    return None


def _beyond(subject: Subject, call: Call, so_far: Judgement) -> Judgement:
    """Look for the faults that no comparison at the example's own arguments can show."""
    candidates = _candidates(call)
    wanted = _wanted(call) or candidates
    rules: list[Callable[[], Judgement | None]] = [
        lambda: contract.edits(call, wanted, bool(subject.op)),
        lambda: contract.frozen_inputs(call, candidates),
        lambda: contract.unused_outputs(call, wanted),
    ]
    if so_far.verdict == "right":
        rules.append(lambda: next(_wrong_variants(subject, call, wanted), None))
        if subject.overlapped and not call.modules:
            rules.append(lambda: contract.shared_state(call, wanted))
    for rule in rules:
        with contextlib.suppress(Exception):
            if breach := rule():
                return breach
    return so_far


def _wrong_variants(subject: Subject, call: Call, wanted: Sequence[Input]) -> Iterator[Judgement]:
    found = list(variants.with_other_constants(call, wanted))
    # A Function may be written for one size, so a smaller one only confirms what shows at this.
    if (shorter := variants.shortened(call)) and _error(call, wanted) > _EXACT:
        found.append(("as smaller inputs show", shorter))
    for clause, changed in found:
        varied = [
            new for new, old in zip(changed.inputs, call.inputs, strict=True) if old in wanted
        ]
        judgement = _judge_inputs(subject, changed, "backward", varied, _wanted(changed))
        if judgement.verdict == "wrong" and judgement.detail:
            detail = judgement.detail.replace(":\n", f", {clause}:\n")
            yield replace(judgement, reason=f"{clause}, {judgement.reason}", detail=detail)


def _error(call: Call, wanted: Sequence[Input]) -> float:
    """The largest relative error of the gradients, at the example's inputs."""
    generator = seeded_generator()
    problem = _problem(call, wanted, DOUBLE, "backward", generator)
    probe = Probe(problem, problem.inputs, generator)
    return max(probe.error(index) for index in range(len(wanted)))


def _judge_inputs(
    subject: Subject,
    call: Call,
    kind: Kind,
    varied: Sequence[Input],
    required: Sequence[Input],
    settled: Sequence[Input] = (),
) -> Judgement:
    """An input that is not `required` is judged only if the Function offers a gradient for it."""
    default_dtype = torch.get_default_dtype()
    failure: BaseException | None = None
    for precision in (DOUBLE, SINGLE):
        generator = seeded_generator()
        try:
            torch.set_default_dtype(precision.dtype)
            problem = _problem(call, varied, precision, kind, generator)
            judged = range(len(problem.inputs)) if required else _offered(problem, generator)
            judged = [i for i in judged if i >= len(varied) or varied[i] not in settled]
            if not judged:
                raise Undecided("no input requires grad")
            judgement = decide(problem, generator, judged)
            if judgement.verdict == "right" and not settled:
                return _across_zero(problem, generator) or judgement
            return judgement
        except Undecided as reason:
            return Judgement("unchecked", str(reason))
        except (Exception, SystemExit) as error:
            failure = error
        finally:
            torch.set_default_dtype(default_dtype)
    # An error of a backward that the example ran is judged as any other error, and may be meant.
    untried = not settled and kind == "backward" and not subject.ran_backward
    if untried and (broken := _error_of_backward(call, varied)):
        hint = "Return one gradient, of its input's shape, or None for each argument of forward."
        said = f"its backward raises {effects.one_line(broken)}"
        return Judgement("wrong", said, hint=hint if "gradient" in str(broken) else None)
    return Judgement("unchecked", f"a replay of its {kind} raises {effects.one_line(failure)}")


def _across_zero(problem: Problem, generator: torch.Generator) -> Judgement | None:
    if not (other_side := variants.across_zero(problem, generator)):
        return None
    with contextlib.suppress(Exception):
        judgement = decide(other_side, generator, [0])
        if judgement.verdict == "wrong":
            sign = "negative" if other_side.inputs[0].sum() < 0 else "positive"
            detail = judgement.detail.replace("the example's inputs", f"small {sign} inputs")
            return replace(
                judgement, reason=f"for {sign} inputs, {judgement.reason}", detail=detail
            )
    return None


def _problem(
    call: Call,
    varied: Sequence[Input],
    precision: Precision,
    kind: Kind,
    generator: torch.Generator,
) -> Problem:
    values = {given: given.at(precision.dtype) for given in call.inputs}
    inputs, names = [values[given] for given in varied], [given.name for given in varied]

    def forward(point: Sequence[Tensor]) -> list[Tensor]:
        return call.run({**values, **dict(zip(varied, point, strict=True))})

    if kind != "double backward":
        return Problem(forward, inputs, names, precision, kind)

    def derivative(point: Sequence[Tensor]) -> list[Tensor]:
        point = [x if x.requires_grad else x.detach().requires_grad_() for x in point]
        leaves, incoming = point[: len(varied)], point[len(varied) :]
        outputs = [y for y in forward(leaves) if y.requires_grad]
        total = weighted(outputs, incoming)
        found = torch.autograd.grad(total, leaves, create_graph=True, allow_unused=True)
        if any(gradient is not None and _refuses(gradient) for gradient in found):
            raise Undecided("the example differentiates twice, and backward is once_differentiable")
        return [gradient for gradient in found if gradient is not None]

    outputs = forward([x.detach().requires_grad_() for x in inputs])
    incoming = [noise(y, generator) for y in outputs if y.requires_grad]
    names += ["grad_output"] * len(incoming)
    return Problem(derivative, inputs + incoming, names, precision, kind)


def _refuses(gradient: Tensor) -> bool:
    return gradient.grad_fn is not None and gradient.grad_fn.name() == "torch::autograd::Error"


def _offered(problem: Problem, generator: torch.Generator) -> Sequence[int]:
    probe = Probe(problem, problem.inputs, generator)
    if problem.kind == "backward":  # At a round point a true gradient may vanish.
        moved = [x + noise(x, generator).abs() / 100 for x in problem.inputs]
        with contextlib.suppress(Exception):
            probe = Probe(problem, moved, generator)
    indices = range(len(problem.inputs))
    return [i for i in indices if probe.analytic(i, probe.direction(i))[1] != 0]


def _error_of_backward(call: Call, required: Sequence[Input]) -> Exception | None:
    """What backward raises by accident, had the example gone on to call it."""
    values = call.values(required)
    try:
        outputs = [y for y in call.run(values) if y.requires_grad]
        total = weighted(outputs, [torch.ones_like(y) for y in outputs])
    except Exception:
        return None
    try:
        torch.autograd.backward(total)
    except (NameError, OSError):  # The example may have removed it since; names have their check.
        return None
    except Exception as error:
        return None if effects.is_deliberate(error) else error
    return None
