"""Holds the derivatives that an example defines against finite differences."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import torch

from docval.core.model import Finding, GradientCheck, Severity
from docval.pytorch import private
from docval.pytorch.check import Check, SelfTest
from docval.pytorch.checks.gradient.replay import judge
from docval.pytorch.checks.gradient.verdicts import Judgement
from docval.pytorch.context import mildest_level
from docval.pytorch.recording.functions import Functions
from docval.pytorch.recording.subjects import Subject

_SURROGATE = "SURROGATE_GRAD"
_MESSAGES = {
    "right": "{name} is right within a domain: {reason}",
    "wrong": "{name}: {reason}",
    "surrogate": "{name} is taken to have a surrogate gradient: {reason}",
    "unchecked": "{name} was not checked: {reason}",
}
_WRONG_FUNCTION = """
class Double(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 2)
    backward = staticmethod(lambda ctx, grad: grad)
Double.apply(torch.ones(2, requires_grad=True))
"""
_WRONG_OP = """
library = torch.library.Library("SELF_TEST", "FRAGMENT")
library.define("double(Tensor x) -> Tensor")
library.impl("double", lambda x: x * 2, "CPU")
torch.library.register_autograd("SELF_TEST::double", lambda ctx, grad: grad, lib=library)
torch.ops.SELF_TEST.double(torch.ones(2, requires_grad=True))
"""


class Gradients(Check):
    codes = ("gradient", "ctx-tensor")
    self_tests = (
        SelfTest(("Function", ".apply", "register_autograd"), _WRONG_FUNCTION),
        SelfTest(("register_autograd",), _WRONG_OP, "for custom ops"),
    )

    def sees_libraries(self) -> bool:
        return bool(self._context.settings.library_functions)

    def start(self) -> None:
        self._functions = self._context.shared(Functions)

    def finish(self) -> Iterator[GradientCheck]:
        subjects = self._functions.subjects() if self._context.wants("gradient") else []
        awaiting = []
        for subject in subjects:
            if mildest_level("gradient", subject.statements) == "off":
                continue
            if judgement := self._without_replay(subject):
                yield self._reported(subject, judgement)
            else:
                awaiting.append(subject)
                yield GradientCheck(
                    subject.name, *subject.place, "unchecked", "its replay did not end"
                )
        recorded = any(subject.recorded_in_pass is not None for subject in awaiting)
        last_pass = _next_backward_pass() - 1 if recorded else -1
        for subject in awaiting:
            self._functions.run_uncompiled(subject)
            subject.compiled = None
            # A backward pass was recorded, and another one followed.
            twice = subject.recorded_in_pass is not None and (
                subject.recorded_in_pass < last_pass or not private.has("passes")
            )
            twice = twice or any(call.order > 1 for call in subject.calls)
            try:
                judgement = self._without_replay(subject) or judge(subject, twice)
            except Exception as error:
                judgement = Judgement("unchecked", f"the check raised {type(error).__name__}")
            yield self._reported(subject, judgement)

    def _without_replay(self, subject: Subject) -> Judgement | None:
        if _is_marked(subject):
            return Judgement("surrogate", f"it is marked {_SURROGATE}")
        if not subject.has_backward and not subject.defines("jvp"):
            return Judgement("unchecked", "it has no backward")
        if subject.calls or subject.compiled:
            return None
        never = "it is never applied"
        never += " outside compiled code" if self._context.mentions("compile") else ""
        return Judgement("unchecked", subject.obstacle or never)

    def _reported(self, subject: Subject, judgement: Judgement) -> GradientCheck:
        if (judgement.verdict != "right" or judgement.hint) and not _is_marked(subject):
            demoted = mildest_level("gradient", subject.statements) == "note"
            severity: Severity = "error" if judgement.verdict == "wrong" and not demoted else "note"
            said = _MESSAGES[judgement.verdict].format(name=subject.name, reason=judgement.reason)
            detail, hint = judgement.detail, judgement.hint
            about = " ".join([subject.name, *judgement.wrong])
            self._context.add(
                Finding(
                    "gradient", severity, *subject.place, said, detail, hint=hint, subject=about
                )
            )
        return GradientCheck(subject.name, *subject.place, judgement.verdict, judgement.reason)


def _is_marked(subject: Subject) -> bool:
    return any(_SURROGATE in statement.flags for statement in subject.statements)


def _next_backward_pass() -> int:
    """Passes are numbered, but the number can be read only inside one."""
    seen = [-1]
    with contextlib.suppress(Exception), torch.inference_mode(False), private.hidden():
        leaf = torch.zeros((), device="cpu", requires_grad=True)
        leaf.register_hook(lambda _: seen.append(private.backward_pass()))  # type: ignore[no-untyped-call]
        torch.autograd.backward(leaf)
    return seen[-1]
