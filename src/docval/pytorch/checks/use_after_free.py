"""Sees a raw saved tensor used after its graph has let go of it.

A raw saved tensor points into its node and keeps nothing alive. Once backward has released the
saved tensors torch may accept it silently, and once the node is gone it reads freed memory.
"""

from __future__ import annotations

import contextlib
import itertools
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from torch.autograd.function import BackwardCFunction

from docval.core.model import Statement
from docval.pytorch import private
from docval.pytorch.check import Check, SelfTest
from docval.pytorch.graph import raw_saved, roots_in, walk

_HINT = "Use it before backward, while the output is alive, or pass retain_graph=True."
_MAX_NODES = 10_000
_USED_AFTER_BACKWARD = """
y = torch.ones(1, requires_grad=True)[torch.tensor([0])]
raw = y.grad_fn._raw_saved_indices[0]
y.backward()
raw.register_hooks
"""


class _Owner:
    """Lives as long as a node does. Built-in nodes cannot be referred to weakly."""

    #: Whether the node had released its saved tensors when a statement last ended.
    released = False


class FreedTensors(Check):
    codes = ("use-after-free",)
    self_tests = (SelfTest((private.RAW_PREFIX,), _USED_AFTER_BACKWARD),)

    def applies(self) -> bool:
        return self._context.mentions(private.RAW_PREFIX)

    def start(self) -> None:
        #: For each raw saved tensor, its Function's node or its built-in node's `_Owner`.
        self._owners: weakref.WeakKeyDictionary[Any, Callable[[], Any]]
        self._owners = weakref.WeakKeyDictionary()

        def raw_tensors(node: Any) -> tuple[Any, ...]:
            found = private.raw_tensors_of_function(node)
            self._owners.update(dict.fromkeys(found, weakref.ref(node)))
            return found

        self._context.patch(BackwardCFunction, private.RAW_OF_FUNCTION, property(raw_tensors))
        raw_class = private.raw_class()
        for name in ("register_hooks", "unpack", *private.RAW_PROPERTIES):
            if original := vars(raw_class).get(name):
                self._context.patch(raw_class, name, self._guarded(original, name))

    def _guarded(self, original: Any, name: str) -> property:
        def look_up(raw: Any) -> Any:
            if self._context.active and raw in self._owners:
                self._check(self._owners[raw](), name)
            return original.__get__(raw, type(raw))

        return property(look_up)

    def _check(self, owner: Any, name: str) -> None:
        if owner is None:
            message = f"{name} is used on a raw saved tensor whose graph no longer exists"
            self._context.report(
                "use-after-free", "error", self._context.statement, message, hint=_HINT
            )
            # To go on would read freed memory: a crash at best.
            raise RuntimeError(message)
        if owner.released if isinstance(owner, _Owner) else _has_released(owner):
            message = f"{name} is used on a raw saved tensor that backward has released"
            self._context.report(
                "use-after-free", "error", self._context.statement, message, hint=_HINT
            )

    @contextlib.contextmanager
    def statement(self, statement: Statement) -> Iterator[None]:
        try:
            yield
        finally:
            with self._context.bookkeeping():
                self._find_owners()

    def _find_owners(self) -> None:
        """Find the built-in nodes behind the raw saved tensors that the example has named."""
        values = [
            item
            for value in list(self._context.namespace.values())
            for item in (value[:100] if type(value) in (list, tuple) else (value,))
        ]
        raws = [value for value in values if type(value) is private.raw_class()]
        if not raws:
            return
        for node in itertools.islice(walk(roots_in(values)), _MAX_NODES):
            if not isinstance(node, BackwardCFunction):
                self._claim(node, raws)

    def _claim(self, node: Any, raws: list[Any]) -> None:
        for name, saved in raw_saved(node).items():
            # torch raises an error of its own for a single released tensor, but not for a list.
            if saved is None and (owner := node.metadata.get((_Owner, name))):
                owner.released = True
            for raw in saved or ():
                if any(raw is named for named in raws) and raw not in self._owners:
                    owner = node.metadata.setdefault((_Owner, name), _Owner())
                    self._owners[raw] = weakref.ref(owner)


def _has_released(node: Any) -> bool:
    with contextlib.suppress(RuntimeError):
        private.raw_tensors_of_function(node)
        return False
    return True
