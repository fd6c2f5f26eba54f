"""Replays the calls of one Function after the example, and gives its verdict."""

from __future__ import annotations

import contextlib
import dis
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from docval.pytorch.checks.gradient import evidence, variants
from docval.pytorch.checks.gradient.calls import Call, Input
from docval.pytorch.checks.gradient.functions import Subject
from docval.pytorch.checks.gradient.probes import (
    DOUBLE,
    SINGLE,
    Kind,
    Precision,
    Probe,
    Problem,
    Undecided,
    noise,
    weighted,
)
from docval.pytorch.checks.gradient.verdicts import Verdict, decide
from docval.pytorch.sandbox import reseed, sandbox

_SEED = 0


@dataclass(frozen=True)
class Judgement:
    verdict: Literal["right", "wrong", "surrogate", "unchecked"]
    #: A clause about the Function.
    reason: str | None = None
    detail: str = ""
    hint: str | None = None


_EXCUSES = {
    "flat": ("surrogate", "its forward is flat in {name}"),
    "identity": ("surrogate", "its forward is the identity"),
    "mixed": ("surrogate", "its forward is flat in another input than {name}"),
    "symmetric": ("unchecked", "the gradient of {name} holds for symmetric matrices only"),
    "unclear": ("unchecked", "finite differences do not settle for {name}"),
}


def judge(subject: Subject, twice: bool) -> Judgement:
    """`twice` says that the example differentiated the backward."""
    kinds: list[Kind] = ["backward"] if subject.has_backward else []
    kinds += ["jvp"] if subject.defines("jvp") else []
    kinds += ["double backward"] if subject.has_backward and twice else []
    found: dict[Kind, Judgement] = {}
    with sandbox():
        calls = [
            c for i, c in enumerate(subject.calls) if not any(map(c.repeats, subject.calls[:i]))
        ]
        for kind in kinds:
            if kind == "double backward" and found["backward"].verdict != "right":
                break
            judgements = []
            for call in calls:
                judgements.append(_judge_in_scope(subject, call, kind))
                if judgements[-1].verdict == "wrong":
                    return judgements[-1]
            # One call that can be decided is enough.
            found[kind] = _first_of(judgements, "surrogate", "right", "unchecked")
    overall = _first_of(list(found.values()), "unchecked", "surrogate", "right")
    if overall.verdict == "right" and list(found) != ["backward"]:
        return Judgement("right", f"checked: {', '.join(found)}")
    return overall


def _first_of(judgements: Sequence[Judgement], *verdicts: str) -> Judgement:
    return min(judgements, key=lambda judgement: verdicts.index(judgement.verdict))


def _judge_in_scope(subject: Subject, call: Call, kind: Kind) -> Judgement:
    with call.scope.restored() if call.scope else contextlib.nullcontext():
        judgement = _judge_call(subject, call, kind)
    if judgement.verdict == "wrong" and call.scope and (lost := call.scope.lost()):
        return Judgement("unchecked", f"it reads {lost[0]}, which the example rebinds afterwards")
    return judgement


def _judge_call(subject: Subject, call: Call, kind: Kind) -> Judgement:
    candidates = [given for given in call.inputs if given.differentiable and given.value.numel()]
    wanted = [c for c in candidates if c.requires_grad or (kind == "jvp" and c.has_tangent)]
    if not candidates:
        return Judgement("unchecked", "it is given no dense floating-point tensor")
    if not wanted:
        return _judge_inputs(subject, call, kind, candidates, ())
    judgement = _judge_inputs(subject, call, kind, wanted, wanted)
    if judgement.verdict != "right" or kind != "backward":
        return judgement
    if len(wanted) < len(candidates):
        # A reader may well ask for the gradients that the example does not.
        others = _judge_inputs(subject, call, kind, candidates, (), settled=wanted)
        if others.verdict == "wrong":
            return others
    return _forgotten_constant(subject, call, wanted) or judgement


def _forgotten_constant(subject: Subject, call: Call, wanted: Sequence[Input]) -> Judgement | None:
    """A constant may be a label with a domain of its own. But backward would then read it."""
    for name, changed in variants.without_neutral_constants(call):
        with contextlib.suppress(Exception):
            before, after = (_gradients(each, wanted) for each in (call, changed))
            if not all(map(torch.equal, before, after)):
                continue
            judgement = _judge_inputs(subject, changed, "backward", wanted, wanted)
            if judgement.verdict == "wrong":
                reason = f"its backward ignores {name}, which the example's value of it hides"
                detail = judgement.detail.replace(":\n", f", with {name} changed:\n")
                return replace(judgement, reason=reason, detail=detail)
    return None


def _gradients(call: Call, wanted: Sequence[Input]) -> Sequence[Tensor]:
    values = {given: given.at(None).requires_grad_(given in wanted) for given in call.inputs}
    reseed()
    outputs = [y for y in call.run(values) if y.requires_grad]
    generator = torch.Generator().manual_seed(_SEED)
    total = weighted(outputs, [noise(y, generator) for y in outputs])
    return torch.autograd.grad(total, [values[given] for given in wanted], materialize_grads=True)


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
        generator = torch.Generator().manual_seed(_SEED)
        try:
            torch.set_default_dtype(precision.dtype)
            problem = _problem(call, varied, precision, kind, generator)
            judged = range(len(problem.inputs)) if required else _offered(problem, generator)
            judged = [i for i in judged if i >= len(varied) or varied[i] not in settled]
            if not judged:
                raise Undecided("no input requires grad")
            judgement = _worded(problem, decide(problem, generator, judged), generator)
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
        said = f"its backward raises {_one_line(broken)}"
        return Judgement("wrong", said, hint=hint if "gradient" in str(broken) else None)
    return Judgement("unchecked", f"a replay of its {kind} raises {_one_line(failure)}")


def _across_zero(problem: Problem, generator: torch.Generator) -> Judgement | None:
    if not (other_side := variants.across_zero(problem, generator)):
        return None
    with contextlib.suppress(Exception):
        judgement = _worded(other_side, decide(other_side, generator, [0]), generator)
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
        reseed()
        return call.run({**values, **dict(zip(varied, point, strict=True))})

    if kind != "double backward":
        return Problem(forward, inputs, names, precision, kind)

    def backward(point: Sequence[Tensor]) -> list[Tensor]:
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
    return Problem(backward, inputs + incoming, names, precision, kind)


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


def _worded(problem: Problem, verdicts: list[Verdict], generator: torch.Generator) -> Judgement:
    if wrong := [verdict for verdict in verdicts if verdict.state == "wrong"]:
        names = " and ".join(dict.fromkeys(problem.names[verdict.index] for verdict in wrong))
        cause, hint = evidence.cause(problem, wrong[0], generator)
        said = f"its {problem.kind} gives a wrong derivative for {names}"
        if cause:
            said += f": {cause}" if len(wrong) == 1 else f"; for the first, {cause}"
        tables = (evidence.table(problem, verdict, generator) for verdict in wrong[:3])
        return Judgement("wrong", said, "\n\n".join(filter(None, tables)), hint)
    for state, (outcome, reason) in _EXCUSES.items():
        for verdict in verdicts:
            if verdict.state == state:
                said = reason.format(name=problem.names[verdict.index])
                return Judgement("surrogate" if outcome == "surrogate" else "unchecked", said)
    return Judgement("right")


def _error_of_backward(call: Call, required: Sequence[Input]) -> Exception | None:
    """What backward raises by accident, had the example gone on to call it."""
    values = {given: given.at(None).requires_grad_(given in required) for given in call.inputs}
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
        return None if _is_deliberate(error) else error
    return None


def _is_deliberate(error: BaseException) -> bool:
    """Whether a `raise` or `assert` statement raised it."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    return bool(last and dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS")


def _one_line(error: BaseException | None) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0][:200]
