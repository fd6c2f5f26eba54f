"""Notes the global settings of torch that an example leaves changed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from docval.core.model import GradientCheck, Statement
from docval.pytorch import state
from docval.pytorch.check import Check, SelfTest

#: `torch.compile` switches it off for good, which is no fault of an example.
_SET_BY_TORCH = ("validation of distributions",)
_HINT = "Put it back, or use a context manager: the reader's session keeps it."
_LEAKED_HOOKS = "torch.autograd.graph.saved_tensors_hooks(abs, abs).__enter__()"


class GlobalState(Check):
    codes = ("global-state",)
    self_tests = (
        SelfTest(("set_grad_enabled",), "torch.set_grad_enabled(False)", severity="note"),
        SelfTest(("_hooks", "save_on_cpu"), _LEAKED_HOOKS, "for saved-tensor hooks", "note"),
    )

    def start(self) -> None:
        self._first = self._latest = state.snapshot()
        #: For each setting, the statement that last changed it.
        self._changers: dict[str, Statement] = {}

    @contextlib.contextmanager
    def statement(self, statement: Statement) -> Iterator[None]:
        try:
            yield
        finally:
            before, self._latest = self._latest, state.snapshot()
            if before != self._latest:
                changed = (name for name in before if before[name] != self._latest[name])
                self._changers.update(dict.fromkeys(changed, statement))

    def finish(self) -> Iterator[GradientCheck]:
        context = self._context
        for name, statement in self._changers.items():
            before, after = self._first[name], self._latest[name]
            # `set_default_device` works through such a mode.
            implied = name == "torch function modes" and context.mentions("set_default_device")
            if before != after and not implied and name not in _SET_BY_TORCH:
                if isinstance(before, dict) and isinstance(after, dict):
                    changed = [key for key in after if after[key] != before.get(key)]
                    before, after = ({k: side.get(k) for k in changed} for side in (before, after))
                message = f"global state is left changed: {name}, from {before} to {after}"
                context.report("global-state", "note", statement, message, hint=_HINT)
        yield from ()
