"""Tells what a piece of code does as it runs: its functions, its loops and its torch ops."""

from __future__ import annotations

import contextlib
import dis
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from docval.pytorch import private
from docval.pytorch.context import is_machinery


@dataclass
class Activity:
    """Of the code that is not torch's, docval's or the standard library's."""

    #: How often each function was called, in the order of their first calls.
    calls: Counter[CodeType] = field(default_factory=Counter)
    #: For each loop that ran, how often it went round.
    rounds: Counter[tuple[FrameType, int]] = field(default_factory=Counter)


@contextlib.contextmanager
def traced() -> Iterator[Activity]:
    activity = Activity()

    def called(frame: FrameType, event: str, argument: object) -> Any:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if is_machinery(frame) or package in sys.stdlib_module_names:
            return None
        activity.calls[frame.f_code] += 1
        last = -1

        def stepped(frame: FrameType, event: str, argument: object) -> Any:
            nonlocal last
            if event == "line":
                if frame.f_lasti <= last:
                    activity.rounds[frame, frame.f_lasti] += 1
                last = frame.f_lasti
            return stepped

        return stepped

    earlier = sys.gettrace()
    sys.settrace(called)
    try:
        yield activity
    finally:
        sys.settrace(earlier)


def count_ops(run: Callable[[], object], counts: Callable[[str, tuple[Any, ...]], bool]) -> int:
    """How many of the ops that `run` dispatches count, by their name and arguments."""
    total = 0

    class Counting(private.dispatch_mode()):  # type: ignore[misc]
        def __torch_dispatch__(
            self, op: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            nonlocal total
            total += counts(op.__name__.partition(".")[0].strip("_"), args)
            return op(*args, **(kwargs or {}))

    with Counting():
        run()
    return total


def is_deliberate(error: BaseException) -> bool:
    """Whether a `raise` or `assert` statement raised it."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    return bool(last and dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS")


def one_line(error: BaseException | None) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0][:200]
