"""Keeps all of docval's processes within one budget of memory."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

import psutil

from docval.core import machine
from docval.core.model import Interruption, UsageError
from docval.pool.processes import Stopped, Worker, resident

#: The default budget, as a share of the memory that is free when the run starts.
_SHARE_OF_FREE = 0.75
#: Above this share of the budget, no further example starts.
_NEARLY_FULL = 0.8
#: With less than this free, the machine is out of memory, whatever the budget says.
_RESERVE = 256 * 2**20
#: An answer that there is room holds for this long. Measuring costs more than a small example.
_ROOM_SECONDS = 0.05
#: How long a measurement of a process's shared pages is reused. Taking one is slow.
_SHARING_SECONDS = 1.0


class Evicted(Exception):
    """The worker was ended to make room for others. Its example is not at fault."""


class Budget:
    """Thread-safe. `limit` is the `total-memory` setting.

    `bystanders` gives the processes that run no example now. `make_room` ends the idle workers
    among them, and tells whether there were any.
    """

    def __init__(
        self,
        limit: int | None,
        bystanders: Callable[[], list[psutil.Process]],
        make_room: Callable[[], bool],
    ) -> None:
        self._limit = limit
        self._parent = psutil.Process()
        self._size = limit or resident(self._parent) + int(_SHARE_OF_FREE * machine.free_memory())
        self._bystanders = bystanders
        self._make_room = make_room
        self._lock = threading.Lock()
        self._room_until = 0.0
        self._busy: set[Worker] = set()
        #: For each process: when it was measured, and how much of its memory others pay for.
        self._shared: dict[int, tuple[float, int]] = {}

    def has_room(self) -> bool:
        """Whether one more example may start. If not, the idle workers are ended."""
        with self._lock:
            if (now := time.monotonic()) > self._room_until:
                if self._exceeds(_NEARLY_FULL * self._size):
                    self._make_room()
                    return False
                self._room_until = now + _ROOM_SECONDS
            return True

    @contextlib.contextmanager
    def counting(self, worker: Worker) -> Iterator[None]:
        """Count a busy worker. Raises `Evicted` in place of `Stopped` if `enforce` ended it."""
        with self._lock:
            self._busy.add(worker)
        try:
            yield
        except Stopped:
            if worker not in self._busy:
                raise Evicted from None
            raise
        finally:
            with self._lock:
                self._busy.discard(worker)

    def require_room_for(self, server: psutil.Process) -> None:
        """Refuse a limit that no example could keep."""
        if self._limit and (needed := resident(self._parent) + resident(server)) > self._limit:
            raise UsageError(
                f"`total-memory` is {machine.show_size(self._limit)}, but docval and the imported "
                f"libraries take {machine.show_size(needed)} before any example runs"
            )

    def enforce(self, caller: Worker) -> None:
        """Over the budget, end the largest busy worker. Raises `Stopped` if `caller` is alone."""
        with self._lock:
            if caller not in self._busy:
                raise Stopped(Interruption("memory", None, ""))
            over = self._exceeds(self._size)
            exhausted = machine.free_memory() < _RESERVE
            if not (over or exhausted) or self._make_room():
                return
            if len(self._busy) > 1:
                largest = max(self._busy, key=lambda worker: sum(map(resident, worker.processes)))
                self._busy.remove(largest)
                largest.stop()
            elif over and self._limit:
                message = f"used more than the {machine.show_size(self._limit)} of `total-memory`"
                raise Stopped(Interruption("memory", None, message))
            elif exhausted and sum(map(resident, caller.processes)) > machine.total_memory() / 8:
                raise Stopped(Interruption("memory", None, "used up the machine's free memory"))

    def _exceeds(self, size: float) -> bool:
        busy = (process for worker in self._busy for process in worker.processes)
        sizes = {p: resident(p) for p in (self._parent, *self._bystanders(), *busy)}
        if sum(sizes.values()) <= size:
            return False
        # Forks share most of their pages, which the sum above counts once for each.
        self._shared = {process.pid: self._sharing(process) for process in sizes}
        return sum(max(0, used - self._shared[p.pid][1]) for p, used in sizes.items()) > size

    def _sharing(self, process: psutil.Process) -> tuple[float, int]:
        now, known = time.monotonic(), self._shared.get(process.pid)
        if known and now - known[0] < _SHARING_SECONDS:
            return known
        with contextlib.suppress(psutil.Error):
            info = process.memory_full_info()
            return now, info.rss - getattr(info, "pss", info.rss)
        return now, 0
