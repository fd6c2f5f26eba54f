"""Compares the gradient of a checkpointed function with that of the plain one."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from docval.core import signatures
from docval.core.model import GradientCheck, Statement
from docval.pytorch import private
from docval.pytorch.check import Check, SelfTest
from docval.pytorch.context import Place
from docval.pytorch.numerics import distance, gradients
from docval.pytorch.recording.calls import Call
from docval.pytorch.sandbox import sandbox

#: A module that updates its statistics in forward differs a little the second time.
_SAME = 5e-2
_HINT = (
    "The function must do the same when it is run again. "
    "If it draws random numbers, as dropout does, leave preserve_rng_state on."
)
_SIGNS = ("utils.checkpoint", "utils import checkpoint")
_REDRAWS = """
from torch.utils.checkpoint import checkpoint
x = torch.ones(64, requires_grad=True)
checkpoint(torch.nn.Dropout(), x, use_reentrant={}, preserve_rng_state=False)
"""


class Checkpoints(Check):
    codes = ("saved-tensor",)
    self_tests = (
        SelfTest(_SIGNS, _REDRAWS.format(False), "for checkpoints"),
        SelfTest(_SIGNS, _REDRAWS.format(True), "for reentrant checkpoints"),
    )

    def applies(self) -> bool:
        return self._context.mentions("checkpoint")

    def start(self) -> None:
        self._module: Any = None
        #: The first call at each place, the options of its checkpoint, and the statement.
        self._calls: dict[Place, tuple[Call, dict[str, Any], Statement]] = {}

    def statement(self, statement: Statement) -> contextlib.AbstractContextManager[object]:
        # To import it here would let an example pass that forgets to.
        if not self._module and (module := sys.modules.get("torch.utils.checkpoint")):
            self._module = module
            with self._context.bookkeeping():
                self._patch(module)
        return contextlib.nullcontext()

    def _patch(self, module: Any) -> None:
        forward = module.CheckpointFunction.forward
        name = private.checkpoint_generator(module)
        generator = getattr(module, name)
        signature = signatures.signature(generator)

        @functools.wraps(forward)
        def reentrant(ctx: Any, function: Any, preserve: bool, *args: Any) -> Any:
            self._keep(
                (function, *args), {}, {"use_reentrant": True, "preserve_rng_state": preserve}
            )
            return forward(ctx, function, preserve, *args)

        @functools.wraps(generator)
        def plain(*args: Any, **kwargs: Any) -> Any:
            options = signature.bind(*args, **kwargs).arguments
            options["use_reentrant"] = False
            passed = options.pop("fn"), *options.pop("args", ())
            self._keep(passed, options.pop("kwargs", {}), options)
            return generator(*args, **kwargs)

        self._context.patch(module.CheckpointFunction, "forward", staticmethod(reentrant))
        self._context.patch(module, name, plain)

    def _keep(self, args: tuple[Any, ...], kwargs: dict[str, Any], options: dict[str, Any]) -> None:
        context = self._context
        if context.active and not private.is_recording():
            with context.bookkeeping():
                place = context.place_of_caller(sys._getframe(1))
                if place and place not in self._calls:
                    call = Call.copy(_call, args, kwargs, ("function", "*args"))
                    self._calls[place] = call, options, context.statement

    def finish(self) -> Iterator[GradientCheck]:
        context = self._context
        for place, (call, options, statement) in self._calls.items():
            checkpointed = functools.partial(self._module.checkpoint, **options)
            leaves = [given for given in call.inputs if given.differentiable]
            with sandbox(), call.replaying(), contextlib.suppress(Exception):
                expected = gradients(call, leaves)
                got = gradients(replace(call, function=checkpointed), leaves)
                # Taken together, since a gradient that should be zero holds only rounding.
                gap = distance([*expected.values()], [*got.values()])
                if gap > _SAME and not distance(
                    [*expected.values()], [*gradients(call, leaves).values()]
                ):
                    said = "the gradient with this checkpoint differs from the one without it"
                    detail = f"From the same seed, they are {min(gap, 1):.0%} apart."
                    involved = statement, context.statement_at(place)
                    context.blame("saved-tensor", place, involved, said, detail, _HINT)
        yield from ()


def _call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


private.never_compile(Checkpoints._keep, callees=True)
