"""Keeps a few calls of each custom op that an example implements."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, ClassVar

import torch

from docval.pytorch import private
from docval.pytorch.context import Context
from docval.pytorch.recording.subjects import Subject

#: A kernel for one of these is given real tensors, even in compiled code.
_BACKENDS = ("CPU", "CUDA", "MPS", "XPU", "CompositeExplicitAutograd")


class Operators:
    #: An op outlives the example that defined it, so its kernel looks the recorder up here.
    current: ClassVar[Operators | None] = None

    def __init__(self, context: Context) -> None:
        self._context = context
        self.subjects: dict[str, Subject] = {}
        register = torch.library.Library.impl

        @functools.wraps(register)
        def impl(
            library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **options: Any
        ) -> Any:
            if context.active and dispatch_key in _BACKENDS and not options.get("with_keyset"):
                with context.bookkeeping():
                    fn = self._recording(library.ns, op_name, fn)
            return register(library, op_name, fn, dispatch_key, **options)  # type: ignore[no-untyped-call]

        context.patch(Operators, "current", self)
        context.patch(torch.library.Library, "impl", impl)

    def _recording(self, namespace: str, name: str, kernel: Callable[..., Any]) -> Any:
        place = self._context.place_of_caller(sys._getframe(2))
        if place is None or kernel is torch.library.fallthrough_kernel:
            return kernel
        packet, _, overload = name.rpartition("::")[2].partition(".")
        found = getattr(getattr(getattr(torch.ops, namespace), packet), overload or "default")
        op = private.CustomOp(found, None)
        statements = [self._context.statement]
        self.subjects[op.name] = Subject(op.name, place, None, op, statements=statements)
        return functools.partial(_kernel, op.name, kernel)

    def _called(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if self._context.active and (subject := self.subjects.get(name)):
            with self._context.bookkeeping():
                if call := subject.copy(args, kwargs, self._context):
                    subject.calls.append(call)


def _kernel(name: str, kernel: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if Operators.current:
        Operators.current._called(name, args, kwargs)
    return kernel(*args, **kwargs)


private.never_compile(_kernel, callees=False)
private.never_compile(Operators._called, callees=True)
