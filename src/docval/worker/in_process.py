"""Runs an example inside the calling process, where pytest's fixtures and debugger reach it."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, cast
from unittest import mock

from docval.core.config import Settings
from docval.core.model import Example, Plan, Trace
from docval.core.rights import Confinement, has_plain_code, start_folder
from docval.protocol.journal import TEMPORARY, Journal
from docval.protocol.tracing import Tracer
from docval.worker.capture import Limit, streams_in
from docval.worker.confinement.enclosure import Enclosure
from docval.worker.confinement.supervisor import supervise
from docval.worker.execution import Execution
from docval.worker.forks import become_single_threaded

T = TypeVar("T")


def run_here(
    example: Example,
    plan: Plan,
    settings: Settings,
    extra_globals: Mapping[str, object] | None = None,
    on_error: Callable[[int, BaseException], None] | None = None,
    seed: bool = True,
    keep: dict[str, object] | None = None,
    own: Sequence[Path] = (),
    fork: Fork | None = None,
) -> Trace:
    """Run an example in this process, or in the `fork` of it that this is.

    Without `seed`, the generators stay as they are. `keep` receives the example's names.
    Plain code and reruns are confined, and may write to the `own` folders too.
    """
    if plan.repeats or plan.forks:  # Only a confined worker may do what the example does not.
        return Trace()
    tracer = Tracer(example, settings, fresh=False)
    with contextlib.ExitStack() as stack:
        if fork:
            folder = fork.folder
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="docval-")))
        enclosure = stack.enter_context(Enclosure(settings, folder, own))
        plain = has_plain_code(example)
        # Prompts run as under pytest's doctests. Their reruns stay in the same folder.
        start = start_folder(example, settings) if plain else None
        confinement = Confinement(start, plain) if plain or plan.sealed else None
        channel = fork.channel if fork else None
        enclosure.confine(confinement, example, channel)
        if confinement:  # The usual temporary folder is not among its own.
            (temporary := folder / TEMPORARY).mkdir()
            stack.enter_context(mock.patch.object(tempfile, "tempdir", str(temporary)))
            os.environ.update({"TMPDIR": str(temporary)} if fork else {})
        streams = stack.enter_context(streams_in(folder))
        execution = Execution(example, plan, settings, folder, streams, tracer.receive, on_error)
        try:
            with enclosure.revealing(example), _alarm(tracer):
                execution.perform(extra_globals=extra_globals, seed=seed, keep=keep)
        except Limit as limit:
            return tracer.trace(tracer.exceeded(limit.code))
    return tracer.trace()


@dataclass(frozen=True)
class Fork:
    folder: Path
    #: To its supervisor.
    channel: int


def forked(work: Callable[[Fork], T]) -> T | None:
    """Call a function in a fork, which the kernel can confine for good. None where it died."""
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    with ours, theirs, tempfile.TemporaryDirectory(prefix="docval-") as name:
        folder = Path(name)
        with contextlib.closing(Journal(folder)) as journal:
            if not (pid := os.fork()):
                try:
                    os.setsid()
                    become_single_threaded()
                    journal.append(work(Fork(folder, theirs.fileno())))
                finally:
                    os._exit(0)
            try:
                with open(os.pidfd_open(pid)) as ended:
                    supervise(ours, ended.fileno())
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
            return cast("T | None", next(iter(journal.read()), None))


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
