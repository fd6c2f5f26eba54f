"""Sees which Functions and custom ops an example defines, and keeps a few calls of each."""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import inspect
import re
import sys
from collections.abc import Callable
from types import BuiltinMethodType, FrameType, MethodType
from typing import Any, ClassVar

import torch
from torch.autograd.function import FunctionMeta

from docval.core.model import Finding, Statement
from docval.pytorch import private
from docval.pytorch.context import Context, Place
from docval.pytorch.recording.calls import Call, tensors_in
from docval.pytorch.recording.compiled import watch_compiler
from docval.pytorch.recording.operators import Operators
from docval.pytorch.recording.subjects import Subject
from docval.pytorch.sandbox import sandbox


class Functions:
    """Records the Functions and custom ops of one example."""

    #: An alias of `apply` outlives the example that made it, so it looks the recorder up here.
    current: ClassVar[Functions | None] = None

    def __init__(self, context: Context) -> None:
        self._context = context
        #: None for a class that is not to be checked.
        self._subjects: dict[type, Subject | None] = {}
        #: Ops are generated before their backward is registered, so they are looked at later.
        self._ops: list[type] = []
        #: Classes whose `apply` is running. Under `torch.func` it is entered at each level.
        self._running: list[type] = []
        self._operators = context.shared(Operators)
        self._awaits_compiler = context.mentions("compile")

        base, functions = private.function_base(), self

        def __init_subclass__(cls: Any, /, **kwargs: Any) -> None:
            super(base, cls).__init_subclass__(**kwargs)
            functions._defined(cls, sys._getframe(1))

        context.patch(Functions, "current", self)
        context.patch(base, "__init_subclass__", classmethod(__init_subclass__))
        context.patch(private.apply_owner(), "apply", classmethod(apply))
        if private.has("transforms"):
            module, name = private.transform_entry()
            context.patch(module, name, functools.partial(_recorded, getattr(module, name)))
        if context.settings.library_functions:
            self._rebind_aliases()

    def _rebind_aliases(self) -> None:
        """A library's `swish = Swish.apply` may be bound to torch's C code, which nothing sees."""
        patterns = self._context.settings.library_functions
        packages = [re.split(r"[.:]", pattern)[0] for pattern in patterns]
        for name, module in list(sys.modules.items()):
            if any(fnmatch.fnmatchcase(name.partition(".")[0], each) for each in packages):
                for alias, value in list(getattr(module, "__dict__", {}).items()):
                    owner: Any = type(value) is BuiltinMethodType and value.__self__
                    if isinstance(owner, FunctionMeta) and value == private.native_apply(owner):
                        self._context.patch(module, alias, MethodType(apply, owner))

    def subjects(self) -> list[Subject]:
        for generated in self._ops:
            # Autograd sees no call of an op in compiled code, or one that needs no gradient.
            subject = self._subject(generated)
            if subject and not subject.calls and subject.name in self._operators.subjects:
                seen = self._operators.subjects[subject.name]
                subject.calls = seen.calls
                subject.statements += seen.statements
        # A class statement inside a function runs many times, and is one Function to a reader.
        merged: dict[tuple[str, Place], Subject] = {}
        for cls, subject in self._subjects.items():
            # A base class that only lends methods to others is not a Function to the reader.
            if subject and (subject.calls or not cls.__subclasses__()):
                first = merged.setdefault((subject.name, subject.place), subject)
                if first is not subject:
                    first.absorb(subject)
                    self._subjects[cls] = None
        return list(merged.values())

    def _defined(self, cls: Any, frame: FrameType | None) -> None:
        if not self._context.active:
            return
        if private.CustomOp.behind(cls):
            self._ops.append(cls)
            return
        while frame and frame.f_code.co_name in ("__init_subclass__", "__new__"):
            frame = frame.f_back
        if frame and (place := self._context.place_of_frame(frame)):
            self._subjects[cls] = self._new_subject(cls.__name__, place, cls)
            if self._awaits_compiler:
                self._awaits_compiler = False
                with self._context.paused(), contextlib.suppress(Exception):
                    watch_compiler(self._context, self._traced)

    def _traced(self, cls: type, copy_call: Callable[[], Call]) -> None:
        if (subject := self._subjects.get(cls)) and not subject.calls and not subject.compiled:
            subject.statements.append(self._context.statement)
            subject.compiled = copy_call()

    def run_uncompiled(self, subject: Subject) -> None:
        """Learn the arguments of a Function that only compiled code has applied."""
        if (call := subject.compiled) and not subject.calls:
            statements = list(subject.statements)
            with sandbox(), call.replaying(), contextlib.suppress(Exception):
                try:
                    self._context.active = True
                    call.run(call.values([given for given in call.inputs if given.requires_grad]))
                finally:
                    self._context.active = False
            subject.statements = statements

    def _new_subject(
        self, name: str, place: Place, cls: type, op: private.CustomOp | None = None
    ) -> Subject:
        defining = self._context.statement_at(place)
        return Subject(name, place, cls, op, statements=[defining] if defining else [])

    def _subject(self, cls: Any) -> Subject | None:
        if cls in self._subjects:
            return self._subjects[cls]
        op = private.CustomOp.behind(cls)
        if op and not op.backward:
            return None
        subject = None
        if op and (place := self._context.place_of_function(op.backward)):
            subject = self._new_subject(op.name, place, cls, op)
            if registering := self._statement_naming(op):
                subject.statements.append(registering)
        elif self._context.settings.library_functions:
            subject = self._library_subject(cls, op)
        self._subjects[cls] = subject
        return subject

    def _statement_naming(self, op: private.CustomOp) -> Statement | None:
        return next((s for s in self._context.example.statements if op.name in s.source), None)

    def _library_subject(self, cls: type, op: private.CustomOp | None) -> Subject | None:
        name = op.name if op else f"{cls.__module__}.{cls.__qualname__}"
        settings = self._context.settings
        spellings = (name, name.replace("::", "."))
        patterns = settings.library_functions
        if not any(fnmatch.fnmatchcase(s, pattern) for s in spellings for pattern in patterns):
            return None
        definition = op.backward if op else cls
        try:
            line = inspect.getsourcelines(definition)[1]
            place = settings.relative(inspect.getfile(definition)), line
        except (OSError, TypeError):
            place = self._context.statement.path, self._context.statement.line
        return Subject(name, place, cls, op)

    def _before(
        self, cls: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Subject, Call] | None:
        if not self._context.active or cls in self._running:
            return None
        if self._subjects.get(cls, cls) is None:
            return None
        with self._context.bookkeeping():
            if subject := self._subject(cls):
                subject.overlapped |= bool(subject.calls) and not subject.ran_backward
                if subject.op:
                    args, kwargs = subject.op.arguments(args)
                if call := subject.copy(args, kwargs, self._context):
                    return subject, call
        return None

    def _after(self, subject: Subject, call: Call, given: object, result: object) -> None:
        if not subject.calls:
            self._notice_backward(subject)
        subject.calls.append(call)
        with self._context.bookkeeping():
            self._look_at_ctx(subject, list(tensors_in(given)), list(tensors_in(result)))

    def _notice_backward(self, subject: Subject) -> None:
        node_class, context = private.node_class(subject.function), self._context

        def noticed(name: str) -> property:
            # The engine looks the method up and calls it, so this adds no frame to the backward.
            def look_up(node: Any) -> Any:
                if context.active:
                    subject.ran_backward = True
                    if torch.is_grad_enabled() and subject.recorded_in_pass is None:
                        subject.recorded_in_pass = private.backward_pass()
                return getattr(super(node_class, node), name)

            private.never_compile(look_up, callees=True)
            return property(look_up)

        for name in private.BACKWARD_ENTRIES:
            if hasattr(node_class, name):
                context.patch(node_class, name, noticed(name))

    def _look_at_ctx(
        self, subject: Subject, inputs: list[torch.Tensor], outputs: list[torch.Tensor]
    ) -> None:
        ctx = next((output.grad_fn for output in outputs if output.grad_fn), None)
        if not isinstance(ctx, private.node_class(subject.function)):
            return
        for attribute, value in vars(ctx).items():
            kept = {id(tensor) for tensor in tensors_in(value)}
            if attribute in private.CTX_ATTRIBUTES:
                continue
            if kept & {id(output) for output in outputs if output.grad_fn}:
                what, risk = "an output", "the reference cycle keeps the graph alive"
            elif kept & set(map(id, inputs)):
                what, risk = "an input", "a later edit in place changes the gradient unnoticed"
            else:
                continue
            message = f"{subject.name} keeps {what} as ctx.{attribute}, so {risk}"
            hint = "Keep it with ctx.save_for_backward."
            self._context.add(Finding("ctx-tensor", "note", *subject.place, message, hint=hint))


def _recorded(function: Callable[..., Any], cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call `function`, which applies `cls`, and keep a copy of the call."""
    functions = Functions.current
    if functions is None:
        return function(cls, *args, **kwargs)
    kept = functions._before(cls, args, kwargs)
    functions._running.append(cls)
    try:
        result = function(cls, *args, **kwargs)
    finally:
        functions._running.pop()
    if kept:
        functions._after(*kept, (args, tuple(kwargs.values())), result)
    return result


def _native(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    return private.native_apply(cls)(*args, **kwargs)


def apply(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Stands in for `Function.apply`."""
    return _recorded(_native, cls, *args, **kwargs)


for _wrapper in (apply, _native, _recorded, private.native_apply):
    private.never_compile(_wrapper, callees=False)
for _bookkeeping in (Functions._before, Functions._after, Functions._defined):
    private.never_compile(_bookkeeping, callees=True)
