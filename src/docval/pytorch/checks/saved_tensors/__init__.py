"""Checks that what an unpack hook returns is what its pack hook was given."""

from __future__ import annotations

import contextlib
import functools
import itertools
import sys
import weakref
from collections.abc import Iterator
from typing import Any

import torch
from torch.autograd.graph import saved_tensors_hooks

from docval.core.model import GradientCheck
from docval.pytorch import private
from docval.pytorch.check import Check, SelfTest
from docval.pytorch.checks.saved_tensors.hooks import (
    Hook,
    HookPair,
    Record,
    Trial,
    as_without_checks,
)
from docval.pytorch.checks.saved_tensors.samples import Difference
from docval.pytorch.graph import roots_in, walk
from docval.pytorch.sandbox import sandbox

#: Of the graphs that the example never runs, this many nodes are tried.
_MAX_NODES = 200
_CYCLE = "pack keeps the very output that it is given, so its graph is freed only by backward"
_CYCLE_DETAIL = "The output refers to its node, and the node to the output. No collector sees that."
_LOSSY_HOOKS = """
with torch.autograd.graph.saved_tensors_hooks(lambda t: t.detach() / 8, lambda t: t):
    y = torch.ones(1, requires_grad=True).sin()
y.backward()
"""
_LOSSY_RAW_HOOKS = """
y = torch.ones(1, requires_grad=True).sin()
y.grad_fn._raw_saved_self.register_hooks(lambda t: t.detach() / 8, lambda t: t)
y.backward()
"""


class SavedTensors(Check):
    codes = ("saved-tensor",)
    self_tests = (
        SelfTest(("_hooks",), _LOSSY_HOOKS),
        SelfTest((private.RAW_PREFIX,), _LOSSY_RAW_HOOKS, "for register_hooks"),
    )

    def start(self) -> None:
        self._pairs: list[weakref.ref[HookPair]] = []
        self._records: list[Record] = []
        self._trial = Trial()
        enter = saved_tensors_hooks.__enter__

        def __enter__(hooks: saved_tensors_hooks) -> None:
            own = hooks.pack_hook, hooks.unpack_hook
            direct = type(hooks) is saved_tensors_hooks
            hooks.pack_hook, hooks.unpack_hook = self._wrapped(*own, direct)
            try:
                enter(hooks)
            finally:
                hooks.pack_hook, hooks.unpack_hook = own

        private.never_compile(__enter__, callees=True)
        self._context.patch(saved_tensors_hooks, "__enter__", __enter__)
        if private.has("raw"):
            self._patch_raw(private.raw_class())

    def _patch_raw(self, raw_class: Any) -> None:
        register = raw_class.register_hooks

        def register_hooks(raw: Any, /, *hooks: Any, **keywords: Any) -> Any:
            if len(hooks) == 2 and all(map(callable, hooks)):
                hooks = self._wrapped(*hooks, direct=True)
            return register(raw, *hooks, **keywords)

        def shown(original: property) -> property:
            return property(lambda raw: as_without_checks(original.__get__(raw)))

        self._context.patch(raw_class, "register_hooks", register_hooks)
        for name in private.RAW_PROPERTIES:
            if original := vars(raw_class).get(name):
                self._context.patch(raw_class, name, shown(original))

    def _wrapped(self, pack: Hook, unpack: Hook, direct: bool) -> tuple[Hook, Hook]:
        """Hooks of torch and of libraries, such as checkpointing's, are left alone."""
        context = self._context
        # The compiler recognises hooks that are traced modules by their type.
        if not context.active or isinstance(pack, torch.nn.Module):
            return pack, unpack
        defined_here = context.place_of_function(pack) or context.place_of_function(unpack)
        if not defined_here and not (direct and context.place_of_frame(sys._getframe(2))):
            return pack, unpack
        pair = HookPair(context, self._trial, pack, unpack)
        if not self._records:
            with context.bookkeeping():
                self._patch_engine()
        self._records.append(pair.record)
        # Hooks that are used again may have cleared what they stored the time before.
        alive = filter(None, (reference() for reference in self._pairs))
        others = [each for each in alive if each.original_unpack != unpack]
        self._pairs = [weakref.ref(each) for each in (*others, pair)]
        return pair.pack, pair.unpack

    def _patch_engine(self) -> None:
        module, name = private.engine_entry()
        run = getattr(module, name)

        def run_backward(outputs: Any, *args: Any, **kwargs: Any) -> Any:
            with contextlib.ExitStack() as stack:
                self._follow_nodes(outputs, stack)
                return run(outputs, *args, **kwargs)

        private.never_compile(run_backward, callees=False)
        self._context.patch(module, name, run_backward)

    def _follow_nodes(self, outputs: Any, stack: contextlib.ExitStack) -> None:
        """A node can be tried only between its own run and the release of what it saved."""
        if self._context.active and any(reference() for reference in self._pairs):
            with self._context.bookkeeping():
                stack.callback(setattr, self._trial, "unpacked", self._trial.unpacked)
                self._trial.unpacked = {}
                for node in walk(roots_in(outputs)):
                    if node.next_functions:
                        hook = functools.partial(self._after_node, node)
                        stack.callback(node.register_hook(hook).remove)

    def _after_node(self, node: Any, outgoing: object, incoming: tuple[Any, ...]) -> None:
        unpacked, self._trial.unpacked = self._trial.unpacked, {}
        if unpacked and not private.is_recording():
            with self._context.bookkeeping(), torch.no_grad():
                self._trial.acquit(node, list(incoming), unpacked)

    def finish(self) -> Iterator[GradientCheck]:
        for pair in filter(None, [reference() for reference in self._pairs]):
            with sandbox(), torch.no_grad():
                unpacked = pair.unpack_unused()
                roots = roots_in(self._context.namespace.values()) if unpacked else []
                for node in itertools.islice(walk(roots), _MAX_NODES):
                    with contextlib.suppress(Exception):
                        self._trial.acquit(node, private.incoming_gradients(node), unpacked)
        for record in self._records:
            firsts = {each.severity: each for each in reversed(record.differences)}
            for found in (*firsts.values(), *_cycle(record)):
                severity = "note" if record.level == "note" else found.severity
                said = found.message, found.detail, found.hint
                self._context.report("saved-tensor", severity, record.statement, *said)
        yield from ()


def _cycle(record: Record) -> Iterator[Difference]:
    if record.cycles:
        alive = filter(None, (reference() for reference in record.cycles))
        leaked = any(not saved.was_unpacked for saved in alive)
        hint = "Let pack return `tensor.detach()`."
        yield Difference("error" if leaked else "note", _CYCLE, _CYCLE_DETAIL, hint)


for _bookkeeping in (SavedTensors._follow_nodes, SavedTensors._after_node):
    private.never_compile(_bookkeeping, callees=True)
