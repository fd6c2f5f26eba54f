"""Finds the ops under `NO_SYNC` that would make the host wait for an accelerator."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from docval.core.model import Statement
from docval.pytorch import private
from docval.pytorch.check import Check, SelfTest
from docval.pytorch.recording.calls import mapped, tensors_in

FLAG = "NO_SYNC"

_KEEP = "Keep it a tensor, and read it outside the NO_SYNC code."
_MASK = "Use torch.where(mask, x, 0) or masked_fill, which keep the shape."
_BRANCH = "Use torch.where or torch.cond in place of a Python branch."
#: The static alternative, by the name of the call.
_ALTERNATIVES = {
    "nonzero": "Use torch.nonzero_static(x, size=n).",
    "argwhere": "Use torch.nonzero_static(x, size=n).",
    "where": "Use torch.where(condition, a, b), or torch.nonzero_static(x, size=n).",
    "__getitem__": _MASK,
    "__setitem__": "Use torch.where(mask, values, x), or masked_scatter.",
    "index_put": "Use torch.where(mask, values, x), or masked_scatter.",
    "index_put_": "Use torch.where(mask, values, x), or masked_scatter_.",
    "masked_select": _MASK,
    "tensor": "Use torch.stack.",
    "as_tensor": "Use torch.stack.",
    "new_tensor": "Use torch.stack.",
    "unique": "Use sort, and mark the first of each run with a mask.",
    "unique_consecutive": "Mark the first of each run with a mask.",
    "bincount": "Use torch.zeros(n).scatter_add_ with a known n.",
    "repeat_interleave": "Pass output_size=n.",
    "one_hot": "Pass num_classes=n.",
    "__bool__": _BRANCH,
    "is_nonzero": _BRANCH,
    "__contains__": "Use torch.isin, and keep the result a tensor.",
    "equal": "Use (a == b).all(), and keep the result a tensor.",
    "allclose": "Use torch.isclose(a, b).all(), and keep the result a tensor.",
}
_SPELLINGS = {
    "__getitem__": "a boolean index",
    "__setitem__": "an assignment through a boolean index",
    "__bool__": "bool() of a tensor",
    "__int__": "int() of a tensor",
    "__float__": "float() of a tensor",
    "__complex__": "complex() of a tensor",
    "__index__": "a tensor used as an integer",
    "__array__": "a conversion to NumPy",
    "__contains__": "`in` on a tensor",
}
#: Reads that the dispatcher does not see on the CPU.
_COPIES = frozenset({"tolist", "numpy", "__array__", "cpu"})
#: An example has to show its results.
_DISPLAYS = frozenset({"__repr__", "__str__", "__format__"})
_PUTS = frozenset({"__setitem__", "index_put", "index_put_"})
_CONSTRUCTORS = frozenset({"tensor", "as_tensor", "new_tensor"})
_ENGINE = frozenset({"backward", "grad"})
_SHAPE = "has a shape that depends on the data"
_READ = "reads a value back to the host"
_AFTER_COND = "torch.cond(torch.ones(()) > 0, torch.neg, torch.abs, (torch.ones(2),)).nonzero()"


class HostSyncs(Check):
    """The function mode knows the call as the author wrote it; the dispatch mode, what it does."""

    codes = ("host-sync",)
    self_tests = (
        SelfTest((FLAG,), "torch.ones(2).nonzero()", flags=frozenset({FLAG})),
        # On older versions a dispatch mode breaks compiled code, so there the check stays off.
        SelfTest(("torch.compile", "cond(", "while_loop("), _AFTER_COND, flags=frozenset({FLAG})),
    )

    def applies(self) -> bool:
        return any(FLAG in statement.flags for statement in self._context.example.statements)

    def start(self) -> None:
        self._calls: list[functools.partial[Any]] = []
        #: A function that was defined under the flag keeps its promise wherever it is called.
        self._promised = False
        syncs = self

        class Calls(TorchFunctionMode):
            def __torch_function__(
                self, func: Any, types: Any, args: Any = (), kwargs: Any = None
            ) -> Any:
                if torch.compiler.is_compiling():
                    return func(*args, **(kwargs or {}))
                return syncs._call(func, args, kwargs or {})

        class Ops(private.dispatch_mode()):  # type: ignore[misc]
            def __torch_dispatch__(
                self, func: Any, types: Any, args: Any = (), kwargs: Any = None
            ) -> Any:
                syncs._op(func, args, kwargs or {})
                return func(*args, **(kwargs or {}))

        private.never_compile(Calls.__torch_function__, callees=True)
        private.never_compile(Ops.__torch_dispatch__, callees=True)
        self._modes: tuple[Callable[[], Any], ...] = Calls, Ops

    @contextlib.contextmanager
    def statement(self, statement: Statement) -> Iterator[None]:
        flagged = FLAG in statement.flags
        self._promised |= flagged and ("def " in statement.source or "lambda" in statement.source)
        with contextlib.ExitStack() as stack:
            for mode in self._modes if flagged or self._promised else ():
                stack.enter_context(mode())
            yield

    def _call(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = _name(func)
        if name in _COPIES:
            self._report(name, _READ)
        elif name in _PUTS and len(args) > 2 and _has_mask(args[1]) and not _is_fill(*args[1:3]):
            self._report(name, "needs the number of true elements")
        elif name in _CONSTRUCTORS and any(map(_lists_tensors, args)):
            self._report(name, _READ)
        elif name.startswith("to_sparse") and args[0].layout == torch.strided:
            self._report(name, _SHAPE)
        self._calls.append(functools.partial(func, *args, **kwargs))
        try:
            return func(*args, **kwargs)
        finally:
            self._calls.pop()

    def _op(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        tags = getattr(op, "tags", ())
        shaped = torch.Tag.dynamic_output_shape in tags
        if not shaped and torch.Tag.data_dependent_output not in tags:
            return
        own_name = op.overloadpacket.__name__
        call = self._calls[-1] if self._calls else None
        name = _name(call.func) if call else "backward"
        if name in _DISPLAYS or kwargs.get("output_size") is not None:
            return
        with private.hidden():
            if name in _ENGINE:  # Function modes are off in hooks and in a Function's backward.
                if not _is_torch(sys._getframe(2)):
                    name = {"index": "__getitem__"}.get(own_name, own_name)
                    name = name if shaped or name in _ALTERNATIVES else "item"
                else:
                    return
            elif call and not shaped and self._needs_no_values(call):
                return
            if own_name == "index" and not _has_mask(args[1]):
                return
        self._report(name, _SHAPE if shaped or name == "one_hot" else _READ)

    def _needs_no_values(self, call: functools.partial[Any]) -> bool:
        """Whether it runs on meta tensors. If so, its read is a check made on the CPU only."""

        def on_meta(value: object) -> object:
            return value.detach().to("meta") if isinstance(value, torch.Tensor) else value

        if _name(call.func) in _SPELLINGS or _name(call.func) == "item":
            return False
        with self._context.paused(), contextlib.suppress(Exception):
            args, kwargs = mapped((call.args, call.keywords), on_meta)
            call.func(*args, **kwargs)
            return True
        return False

    def _report(self, name: str, effect: str) -> None:
        if not self._context.active or not (statement := self._promising_statement()):
            return
        if name in ("__getitem__", "__setitem__") and effect == _READ:
            name = "__index__"
        what = _SPELLINGS.get(name, f"{name}()")
        message = f"{what} {effect}, so it would synchronise on an accelerator"
        hint = _ALTERNATIVES.get(name, _KEEP if effect == _READ else _MASK)
        self._context.report("host-sync", "error", statement, message, hint=hint)

    def _promising_statement(self) -> Statement | None:
        frame: FrameType | None = sys._getframe(1)
        promising = self._context.statement if FLAG in self._context.statement.flags else None
        inside_torch = True
        while frame:
            module = frame.f_globals.get("__name__", "")
            # An optimizer keeps its step count on the CPU on purpose.
            if inside_torch and module.startswith("torch.optim."):
                return None
            inside_torch &= module == __name__ or _is_torch(frame)
            caller = self._context.statement_at(self._context.place_of_frame(frame))
            promising = promising or (caller if caller and FLAG in caller.flags else None)
            frame = frame.f_back
        return promising


def _is_torch(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] == "torch"


def _has_mask(index: object) -> bool:
    return any(tensor.dtype in (torch.bool, torch.uint8) for tensor in tensors_in(index))


def _lists_tensors(data: object) -> bool:
    return isinstance(data, list | tuple) and next(tensors_in(data), None) is not None


def _is_fill(index: object, value: object) -> bool:
    """torch turns `x[mask] = number` into `masked_fill_`."""
    single = not isinstance(value, torch.Tensor) or value.numel() == 1
    return single and len(list(tensors_in(index))) == 1


def _name(function: object) -> str:
    return getattr(function, "__name__", "")
