"""Tells someone who is waiting what has failed so far, and what is running."""

from __future__ import annotations

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator

from docval.core.model import Finding, Result
from docval.report.terminal import count, printable

#: A run that ends sooner shows its failures only then, in the order of the files.
_PATIENCE_SECONDS = 3.0
_TICK_SECONDS = 0.25
_LINE_SECONDS = 30.0


def cause_of(finding: Finding) -> str | None:
    """What errors share if one edit would mend them all. A bare `AssertionError` tells nothing."""
    is_exception = finding.code in ("error", "import") and ": " in finding.message
    return finding.cause or (finding.message if is_exception else None)


class Progress:
    """Call it with each result. `running` has the ids of the examples that run, oldest first."""

    def __init__(self, total: int, running: Collection[str]) -> None:
        self.total, self.done, self.failed = total, 0, 0
        self._running = running
        self._started = time.monotonic()
        self._next_line = _LINE_SECONDS
        self._errors: deque[tuple[Result, Finding]] = deque()
        self._causes: set[str] = set()

    def __call__(self, result: Result) -> None:
        if result.fails_run():
            self.failed += 1
            self._errors += ((result, error) for error in result.errors)
        self.done += 1

    @property
    def running(self) -> str:
        names = list(self._running)
        return printable(", ".join(names[:2]) + f" and {len(names) - 2} more" * (len(names) > 2))

    def new_errors(self) -> Iterator[tuple[Result, Finding]]:
        """Those that are due to be shown: the first of each cause."""
        while self._errors and time.monotonic() - self._started > _PATIENCE_SECONDS:
            result, error = self._errors.popleft()
            if (cause := cause_of(error)) not in self._causes:
                self._causes.update(filter(None, [cause]))
                yield result, error

    def line(self) -> str | None:
        """A line for a log, now and then."""
        if (seconds := time.monotonic() - self._started) < self._next_line:
            return None
        self._next_line = seconds + _LINE_SECONDS
        done = f"{self.done:,} of {count(self.total, 'example')} checked, {self.failed:,} failed"
        return f"{done} after {seconds:.0f} s" + f"; running {self.running}" * bool(self._running)


@contextlib.contextmanager
def ticking(tick: Callable[[], None]) -> Iterator[None]:
    """Call back from a thread, so that news comes while one long example runs too."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(_TICK_SECONDS):
            tick()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
