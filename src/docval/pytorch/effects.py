"""Tells what a piece of code does as it runs: its functions, its loops and its torch ops."""

from __future__ import annotations

import contextlib
import dis
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, TypeVar

import torch

from docval.pytorch import private
from docval.pytorch.context import is_machinery

T = TypeVar("T")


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


def _map_ops(run: Callable[[], object], describe: Callable[[Any, tuple[Any, ...]], T]) -> list[T]:
    """Describe each op that `run` dispatches, with its arguments, just before it runs."""
    described = []

    class Watching(private.dispatch_mode()):  # type: ignore[misc]
        def __torch_dispatch__(
            self, op: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            described.append(describe(op, args))
            return op(*args, **(kwargs or {}))

    with Watching():
        run()
    return described


def count_ops(run: Callable[[], object], counts: Callable[[str, tuple[Any, ...]], bool]) -> int:
    """How many of the ops that `run` dispatches count, by their name and arguments."""
    return sum(
        _map_ops(run, lambda op, args: counts(op.__name__.partition(".")[0].strip("_"), args))
    )


def draws(run: Callable[[], object]) -> set[bytes]:
    """The states of torch's CPU generator from which `run` draws."""

    def state(op: Any, args: tuple[Any, ...]) -> bytes:
        is_random = torch.Tag.nondeterministic_seeded in op.tags
        return bytes(torch.get_rng_state().tolist()) if is_random else b""

    return set(filter(None, _map_ops(run, state)))


def is_deliberate(error: BaseException) -> bool:
    """Whether a `raise` or `assert` statement raised it."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    return bool(last and dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS")


def one_line(error: BaseException | None) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0][:200]
