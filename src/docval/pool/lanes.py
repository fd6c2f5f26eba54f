"""Works through a list in order, on a few threads."""

from __future__ import annotations

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Lanes(Generic[Item, Outcome]):
    """Calls `work(item, lend)` for each item, `count` at a time.

    Work that is only waiting calls `lend`, and another lane takes its place, up to `spare` of them.
    """

    def __init__(
        self,
        items: Sequence[Item],
        work: Callable[[Item, Callable[[], None]], Outcome],
        count: int,
        spare: int,
    ) -> None:
        self._waiting = deque(items)
        self._total = len(items)
        self._work = work
        self._count = count
        self._spares = threading.Semaphore(spare)
        self._threads = ThreadPoolExecutor(count + spare)
        self._done: queue.SimpleQueue[Outcome | BaseException] = queue.SimpleQueue()

    def __iter__(self) -> Iterator[Outcome]:
        """The outcomes, as they come. Raises what any work raised."""
        for _ in range(min(self._count, self._total)):
            self._threads.submit(self._drive)
        for _ in range(self._total):
            if isinstance(outcome := self._done.get(), BaseException):
                raise outcome
            yield outcome

    def cancel(self) -> None:
        self._waiting.clear()

    def close(self) -> None:
        """Wait for the work that has begun."""
        self.cancel()
        self._threads.shutdown()

    def _drive(self) -> None:
        lent = False

        def lend() -> None:
            nonlocal lent
            if not lent and self._waiting and self._spares.acquire(blocking=False):
                lent = True
                with contextlib.suppress(RuntimeError):  # It has been closed.
                    self._threads.submit(self._drive)

        while not lent:
            try:
                item = self._waiting.popleft()
            except IndexError:
                return
            try:
                self._done.put(self._work(item, lend))
            except BaseException as error:
                self._done.put(error)
        self._spares.release()
