"""Runs a part of an example in a fork of its worker, which stays as it is."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable

from docval.worker.inputs import watch


def can_fork() -> bool:
    if "torch" in sys.modules:
        from docval.pytorch import runtime

        if runtime.holds_resources():
            return False
    return sys.platform == "linux"


def become_single_threaded() -> None:
    """Call in a new fork, since torch's other threads stayed in the parent."""
    if runtime := sys.modules.get("docval.pytorch.runtime"):
        runtime.use_threads(1)


def in_fork(work: Callable[[], None], seconds: float) -> bool:
    """Whether the work could be done in a fork, within this time."""
    if not can_fork() or threading.active_count() > 1:
        return False
    with watch.paused():
        pid = os.fork()
    if not pid:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_REAL, seconds)
            become_single_threaded()
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return not os.waitpid(pid, 0)[1]
