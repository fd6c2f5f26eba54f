"""The parent of the server. When the front end ends, however it ends, this cleans up after it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import shutil
import signal
import socket
import sys
from collections.abc import Callable
from multiprocessing import resource_tracker
from typing import Any, NoReturn

from docval.worker.confinement import supervisor

_PR_SET_CHILD_SUBREAPER = 36
_RESOURCES = "resources"


def track_resources(scratch: str) -> None:
    """Have `multiprocessing` list its semaphores and shared memory in a file, for the keeper.

    It would tell a process of its own, which is killed with the worker before it can remove them.
    """
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    tracker: Any = resource_tracker._resource_tracker
    tracker._fd = os.open(os.path.join(scratch, _RESOURCES), flags, 0o600)


def _end_descendants() -> None:
    import psutil

    # Again and again, since a process may fork while it is being listed.
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with contextlib.suppress(psutil.Error):
                process.kill()
        with contextlib.suppress(ChildProcessError):
            os.wait()
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _remove(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.exists(folder):  # An example made a folder read-only.
        for parent, children, _ in os.walk(folder):
            for child in (os.path.join(parent, name) for name in children):
                if not os.path.islink(child):
                    with contextlib.suppress(OSError):
                        os.chmod(child, 0o700)
        shutil.rmtree(folder, ignore_errors=True)


def keep(lifeline: int, control: int, scratch: str, serve: Callable[[int], None]) -> NoReturn:
    """Fork a process that calls `serve(control)`, and end it when the lifeline speaks or closes."""
    if sys.platform == "linux":  # Orphans, daemons included, become our children.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    ours, workers = socket.socketpair(type=socket.SOCK_DGRAM)
    if os.fork() == 0:
        os.close(lifeline)
        ours.close()
        workers.set_inheritable(True)
        os.environ[supervisor.CHANNEL_VARIABLE] = str(workers.detach())
        try:
            track_resources(scratch)
            serve(control)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        os._exit(0)
    os.close(control)
    endings = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    try:
        for number in endings:
            signal.signal(number, signal.default_int_handler)
        import psutil  # noqa: F401  (Now, while the front end is busy and would not wait for it.)

        supervisor.supervise(ours, until=lifeline)
    finally:
        for number in endings:
            signal.signal(number, signal.SIG_IGN)
        _end_descendants()
        with contextlib.suppress(Exception):
            resource_tracker.main(os.open(os.path.join(scratch, _RESOURCES), os.O_RDONLY))
        _remove(os.path.realpath(scratch))
        with contextlib.suppress(OSError):  # It may be a link, with a shorter path.
            os.remove(scratch)
        os._exit(0)
