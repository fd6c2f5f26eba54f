"""Runs an example inside the calling process, where pytest's fixtures and debugger reach it."""

from __future__ import annotations

import contextlib
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from docval.core.config import Settings
from docval.core.model import Example, Plan, Trace
from docval.protocol.tracing import Tracer
from docval.worker.capture import Limit
from docval.worker.execution import Execution


def run_here(
    example: Example,
    plan: Plan,
    settings: Settings,
    extra_globals: Mapping[str, object] | None = None,
    on_error: Callable[[int, BaseException], None] | None = None,
    seed: bool = True,
    keep: dict[str, object] | None = None,
) -> Trace:
    """Run an example in this process.

    Without `seed`, the generators stay as they are. `keep` receives the example's names.
    """
    if plan.repeats:  # Only a confined worker may make calls that the example does not.
        return Trace()
    tracer = Tracer(example, settings, fresh=False)
    with tempfile.TemporaryDirectory(prefix="docval-") as folder:
        execution = Execution(example, plan, settings, Path(folder), tracer.receive, on_error)
        try:
            with _alarm(tracer):
                execution.perform(extra_globals=extra_globals, seed=seed, keep=keep)
        except Limit as limit:
            return tracer.trace(tracer.exceeded(limit.code))
    return tracer.trace()


@contextlib.contextmanager
def _alarm(tracer: Tracer) -> Iterator[None]:
    """Interrupt Python code that runs past its time, unless another timer or a debugger is on."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield
        return

    def ring(*_: object) -> None:
        signal.setitimer(signal.ITIMER_REAL, 1.0)
        debugging = hasattr(getattr(sys.gettrace(), "__self__", None), "set_continue")
        if time.monotonic() > tracer.deadline and not debugging:
            raise Limit("timeout")

    previous = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, 1.0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
