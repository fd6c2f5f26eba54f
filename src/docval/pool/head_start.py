"""Runs the docstrings that have been read, while the rest still are."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from docval.core.model import Example, Result


class HeadStart:
    def __init__(self, run: Callable[[Example], Result], count: int) -> None:
        self._run = run
        self._threads = ThreadPoolExecutor(count)
        self._started: dict[str, tuple[Example, Future[Result]]] = {}

    def add(self, example: Example) -> None:
        if not example.is_only_counted:
            self._started[example.id] = example, self._threads.submit(self._run, example)

    def stop(self, wait: bool = False) -> None:
        """Start no more. Those that are running go on."""
        self._threads.shutdown(wait, cancel_futures=True)

    def has_started(self, example: Example) -> bool:
        earlier, future = self._started.get(example.id, (None, None))
        return future is not None and not future.cancelled() and earlier == example

    def result(self, example: Example) -> Result:
        return self._started.pop(example.id)[1].result()
