"""Decides when the next run of an example may start."""

from __future__ import annotations

import contextlib
import functools
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from docval.core import machine
from docval.core.conditions import device_of, memory_of
from docval.core.model import Example

_NAMES_DEVICE = re.compile(r"\b(?:cuda|mps|xpu|accelerator)\b")
#: Memory is freed without notice, so one who waits for it looks again this often.
_WAIT_SECONDS = 0.05


@dataclass(frozen=True)
class Demand:
    """What an example may take for itself."""

    device: bool = False
    memory: int = 0
    #: No other example may run meanwhile.
    alone: bool = False


@functools.cache
def _has_accelerator() -> bool:
    return bool(machine.accelerators())


def demand_of(example: Example) -> Demand:
    conditions = {statement.requires for statement in example.statements}
    memory = max((memory_of(c) for c in conditions if not device_of(c)), default=0)
    device = any(map(device_of, conditions)) or (
        _has_accelerator() and any(_NAMES_DEVICE.search(s.source) for s in example.statements)
    )
    return Demand(device, memory if memory <= machine.total_memory() else 0)


class Gate:
    """Lets one run at a time use the accelerator, and keeps memory within bounds.

    The memory that runs declare may add up to `memory`. `has_room` tells whether the memory that is
    really in use allows one more. A run that would be the only one is always let in.
    """

    def __init__(self, memory: int, has_room: Callable[[], bool] = lambda: True) -> None:
        self._memory = memory
        self._has_room = has_room
        self._holders: list[Demand] = []
        #: Those that wait to be alone, or are. Others wait for them, or their turn might not come.
        self._loners = 0
        self._change = threading.Condition()

    @contextlib.contextmanager
    def holding(self, demand: Demand) -> Iterator[None]:
        with self._change:
            self._loners += demand.alone
            while not self._admits(demand):
                self._change.wait(_WAIT_SECONDS)
            self._holders.append(demand)
        try:
            yield
        finally:
            with self._change:
                self._holders.remove(demand)
                self._loners -= demand.alone
                self._change.notify_all()

    def _admits(self, demand: Demand) -> bool:
        if self._loners:
            return demand.alone and not self._holders
        if demand.device and any(holder.device for holder in self._holders):
            return False
        taken = sum(holder.memory for holder in self._holders)
        if taken and demand.memory and taken + demand.memory > self._memory:
            return False
        return not self._holders or self._has_room()
