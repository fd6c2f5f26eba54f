"""The clean server: imports libraries, runs no example, and starts workers.

Run as `python -m docval.worker.server LIFELINE CONTROL SCRATCH`, with two file descriptors.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import signal
import socket
import sys
import threading
from multiprocessing.connection import Connection

from docval.core.config import Settings
from docval.protocol.messages import Preload
from docval.worker import jobs, keeper
from docval.worker.importing import when_imported
from docval.worker.inputs import watch
from docval.worker.isolation import leaks, library_settings


def serve(descriptor: int, prepared: bool = False) -> None:
    """Answer the requests of a `docval.pool.processes.Server`. A forked server is `prepared`."""
    os.set_inheritable(descriptor, False)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # `nohup` and `&` ignore some.
        signal.signal(number, signal.default_int_handler if number == 2 else signal.SIG_DFL)
    control = Connection(descriptor)
    settings: Settings = control.recv()
    control.send(os.getpid())
    if not prepared:
        jobs.prepare_process(settings)
    forgotten: set[int] = set()
    # A worker forked after a multi-threaded op hangs in its own first one.
    with when_imported("torch", _prepare_torch), contextlib.suppress(EOFError, ConnectionError):
        while True:
            request, argument = control.recv()
            watch.begin()  # Our own forks are no input of the next import.
            if request == "preload":
                control.send(_preload(argument, settings))
            elif request == "start":
                control.send(_start(control, settings))
            elif request == "fork":
                forgotten.add(_fork_server(control, argument))
                control.send(None)
            elif request == "inputs":
                control.send(watch.inputs())
            elif request == "wait":
                control.send(os.waitstatus_to_exitcode(os.waitpid(argument, 0)[1]))
            else:
                forgotten.add(argument)
            forgotten = {pid for pid in forgotten if os.waitpid(pid, os.WNOHANG)[0] == 0}


def _prepare_torch() -> None:
    jobs.use_threads(1)
    import docval.pytorch.observers  # noqa: F401  (Every worker needs it.)


def _preload(module: Preload, settings: Settings) -> bool:
    """Whether this process is still fit to fork."""
    before = library_settings()
    try:
        jobs.preload(module, settings)
    except BaseException as error:
        # A package that another one vendors is not found, and has then changed nothing.
        return isinstance(error, ModuleNotFoundError) and error.name == module.name
    after = library_settings()
    changed = any(after[name] != value for name, value in before.items() if name != "logging")
    runtime = sys.modules.get("docval.pytorch.runtime")
    unsafe = threading.active_count() > 1 or (runtime and runtime.holds_resources())
    return not unsafe and (module.is_project or not changed)


def _fork(control: Connection, count: int) -> tuple[int, list[int]]:
    """Fork as `os.fork` does, with some descriptors from the front end, which the child keeps."""
    with socket.socket(fileno=os.dup(control.fileno())) as channel:
        descriptors = socket.recv_fds(channel, 1, count)[1]
    for stream in (sys.stdout, sys.stderr):  # Or the first example would seem to print it.
        stream.flush()
    gc.freeze()  # A collection in the child would copy every page.
    if pid := os.fork():
        for descriptor in descriptors:
            os.close(descriptor)
    return pid, descriptors


def _fork_server(control: Connection, scratch: str) -> int:
    pid, (lifeline, descriptor) = _fork(control, 2)
    if not pid:
        control.close()
        keeper.keep(lifeline, descriptor, scratch, functools.partial(serve, prepared=True))
    return pid


def _start(control: Connection, settings: Settings) -> int:
    leaks.before_fork()
    pid, (descriptor,) = _fork(control, 1)
    if pid:
        return pid
    try:
        os.setsid()
        control.close()
        if settings.start_method == "spawn":
            os.set_inheritable(descriptor, True)
            os.execv(sys.executable, [sys.executable, "-P", "-m", jobs.__name__, str(descriptor)])
        jobs.serve(Connection(descriptor), spawned=False)
    except BaseException as error:
        print(f"docval's worker failed: {error!r}", file=sys.__stderr__, flush=True)
        if os.environ.get("DOCVAL_DEBUG"):
            sys.__excepthook__(type(error), error, error.__traceback__)
    finally:
        os._exit(1)


if __name__ == "__main__":
    keeper.keep(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3], serve)
