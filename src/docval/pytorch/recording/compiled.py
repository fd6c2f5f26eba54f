"""Keeps the call of a compiled function that applies a Function.

The compiler traces a Function with fake tensors, so its real arguments are learnt by running that
call again, uncompiled.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from types import CellType, CodeType, FunctionType
from typing import Any

from docval.pytorch import private
from docval.pytorch.context import Context
from docval.pytorch.recording.calls import Call


def watch_compiler(context: Context, traced: Callable[[type, Callable[[], Call]], None]) -> None:
    """`traced` is given each Function that the compiler meets, and a way to copy the call."""
    owner, name = private.traced_apply()
    original = getattr(owner, name)

    def trace(variable: Any, tracer: Any, *args: Any, **kwargs: Any) -> Any:
        if context.active:
            with context.bookkeeping():
                function, code, names, local = private.being_traced(variable, tracer)
                traced(function, lambda: _call_of(code, names, local))
        return original(variable, tracer, *args, **kwargs)

    context.patch(owner, name, trace)


def _call_of(code: CodeType, names: dict[str, Any], local: Mapping[str, Any]) -> Call:
    def function(cells: list[Any], args: list[Any], kwargs: dict[str, Any]) -> object:
        return FunctionType(code, names, closure=tuple(map(CellType, cells)))(*args, **kwargs)

    parameters = inspect.getargs(code)
    positional, keywords = parameters.args[: code.co_argcount], parameters.args[code.co_argcount :]
    args = [*(local[name] for name in positional), *local.get(parameters.varargs or "", ())]
    kwargs = {name: local[name] for name in keywords} | local.get(parameters.varkw or "", {})
    cells = [local.get(name) for name in code.co_freevars]
    return Call.copy(function, (cells, args, kwargs), {}, ())
