"""A Function or custom op to check, and what was seen of it."""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import torch

from docval.core import signatures
from docval.core.model import Statement
from docval.pytorch import private
from docval.pytorch.context import Context, Place
from docval.pytorch.recording.calls import Call, CannotCopy, signature
from docval.pytorch.recording.scope import Scope

_MAX_CALLS = 6
_MAX_ALIKE = 2
#: Once this many elements are kept for a subject, further calls add cost and little else.
_ENOUGH_ELEMENTS = 100_000
#: As torch defines it. A copied call holds what an override of it passed on.
_APPLY = vars(torch.autograd.Function)["apply"]


@dataclass(eq=False)
class Subject:
    name: str
    place: Place
    #: The Function's class; None for an op as its kernel sees it.
    function: Any
    op: private.CustomOp | None = None
    calls: list[Call] = field(default_factory=list)
    #: The statements that define and apply it. A directive on any of them counts.
    statements: list[Statement] = field(default_factory=list)
    #: Why a call could not be kept.
    obstacle: str | None = None
    ran_backward: bool = False
    #: Whether it was applied a second time before any backward.
    overlapped: bool = False
    #: A call of compiled code that applies it.
    compiled: Call | None = None
    #: The first backward pass in which its backward was itself recorded.
    recorded_in_pass: int | None = None
    signatures: Counter[object] = field(default_factory=Counter)

    def absorb(self, other: Subject) -> None:
        """Take over what was seen of another class from the same class statement."""
        self.calls = (self.calls + other.calls)[:_MAX_CALLS]
        self.statements += other.statements
        self.obstacle = self.obstacle or other.obstacle
        self.compiled = self.compiled or other.compiled
        self.ran_backward |= other.ran_backward
        if self.recorded_in_pass is None:
            self.recorded_in_pass = other.recorded_in_pass

    def defines(self, method: str) -> bool:
        return getattr(self.function, method) is not getattr(torch.autograd.Function, method)

    @property
    def has_backward(self) -> bool:
        return (
            bool(self.op.backward) if self.op else self.defines("backward") or self.defines("vjp")
        )

    @property
    def methods(self) -> list[Any]:
        if self.op:
            return self.op.methods
        names = ("forward", "setup_context", "backward", "vjp", "jvp")
        return [getattr(self.function, name) for name in names]

    @functools.cached_property
    def parameters(self) -> list[str]:
        if self.op:
            return self.op.parameters
        found = signatures.signature(self.function.forward).parameters.values()
        names = [p.name for p in found if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        names += [f"*{p.name}" for p in found if p.kind == p.VAR_POSITIONAL]
        return names if self.defines("setup_context") or names[0][0] == "*" else names[1:]

    def copy(self, args: tuple[Any, ...], kwargs: dict[str, Any], context: Context) -> Call | None:
        """A copy of a call that is about to run, unless enough are kept or it cannot be made."""
        if context.statement not in self.statements:
            self.statements.append(context.statement)
        elements = sum(kept.value.numel() for call in self.calls for kept in call.inputs)
        if len(self.calls) >= _MAX_CALLS or elements > _ENOUGH_ELEMENTS:
            return None
        kind = signature((args, tuple(kwargs.values())))
        if self.signatures[kind] >= _MAX_ALIKE:
            return None
        self.obstacle = "its inputs could not be copied"
        if private.is_recording():
            self.obstacle = "it is applied only while a profiler or tracer records"
            return None
        function = self.op.op if self.op else _APPLY.__get__(None, self.function)
        try:
            call = Call.copy(function, args, kwargs, self.parameters, bool(self.op))
        except CannotCopy as reason:
            self.obstacle = str(reason)
            return None
        call.scope = Scope.of(self.methods, context.namespace)
        self.signatures[kind] += 1
        self.obstacle = "no call of it returned"
        return call
