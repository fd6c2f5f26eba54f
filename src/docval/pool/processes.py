"""A front end's handles on a server and its workers."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from docval.core.config import Settings
from docval.core.machine import seconds_queued, show_size, total_memory
from docval.core.model import Interruption, UsageError
from docval.core.rights import Confinement
from docval.pool import disk
from docval.protocol.journal import TEMPORARY, Journal
from docval.protocol.messages import STREAMS, Inputs, Preload, Welcome
from docval.protocol.tracing import import_limit

#: For Python and torch to start, on a slow disk.
START_SECONDS = 300.0
_POLL_SECONDS = 0.05
_NAP_SECONDS = 0.25
#: How many times its limit an example may spend in the queue for a core, on top of that limit.
_MOST_QUEUEING = 2
_DEFAULT_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",  # The workers already fill the cores.
    # glibc then reuses the memory of freed tensors, where it would fault each page in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
    "MPLBACKEND": "agg",
    "PYTHONHASHSEED": "0",  # The same verdicts in every run and every worker.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # Else asking for CUDA makes it unusable after a fork.
}


class Stopped(Exception):
    """The worker was ended, or ended itself."""

    def __init__(self, interruption: Interruption) -> None:
        self.interruption = interruption


class Server:
    """Not thread-safe, but for `close`. With a `parent`, it is a fork of that server."""

    def __init__(self, settings: Settings, parent: Server | None = None) -> None:
        self._settings = settings
        self._numbers = itertools.count()
        #: In nanoseconds.
        self.started = time.time_ns()
        #: The modules that it was asked to import, and did.
        self.loaded: set[str] = set(parent.loaded) if parent else set()
        self._keeper: subprocess.Popen[bytes] | None = None
        ours, control = socket.socketpair()
        self._lifeline, lifeline = socket.socketpair()
        with ours, control, lifeline, disk.needing_space():
            self.scratch: Path = (
                Path(tempfile.mkdtemp("", "", parent.scratch)) if parent else disk.new_scratch()
            )
            self._log: Path = parent._log if parent else self.scratch / "log"
            descriptors = [lifeline.fileno(), control.fileno()]
            if parent:
                with parent._exchange("fork", str(self.scratch), descriptors):
                    parent._control.recv()
            else:
                self._keeper = self._execute(descriptors)
            self._control: Connection = Connection(ours.detach())
        self._control.send(settings)
        self._responsive = True

    def _execute(self, descriptors: list[int]) -> subprocess.Popen[bytes]:
        temporary = self.scratch / TEMPORARY
        temporary.mkdir()
        environment = _DEFAULT_ENVIRONMENT | os.environ | {"TMPDIR": str(temporary)}
        # `torch.compile` takes a minute without its cache, so the workers share one.
        compiled = self._settings.root / ".docval_cache" if self._settings.cache else self.scratch
        environment.setdefault("TORCHINDUCTOR_CACHE_DIR", str(compiled / "torchinductor"))
        command = [sys.executable, "-P", "-m", "docval.worker.server"]
        with self._log.open("wb") as log:
            return subprocess.Popen(
                [*command, *map(str, descriptors), self.scratch],
                cwd=temporary,
                env=_with_absolute_python_path(environment),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=descriptors,
                start_new_session=True,  # Ctrl-C reaches the front end alone.
            )

    @property
    def processes(self) -> list[psutil.Process]:
        """The server's process, once it has answered."""
        return [self._process] if hasattr(self, "_process") else []

    def preload(self, module: Preload) -> bool:
        """Whether the import went well. If not, start no more workers from this server."""
        seconds = START_SECONDS if module.name == "torch" else import_limit(self._settings)
        deadline, memory = time.monotonic() + seconds, memory_limit(self._settings)
        with contextlib.suppress(ChildProcessError), self._exchange("preload", module):
            while not self._control.poll(4 * _POLL_SECONDS):
                if resident(self._process) > memory:
                    deadline = 0
                if time.monotonic() > deadline:
                    with contextlib.suppress(psutil.Error):
                        self._process.kill()
            if self._control.recv() is True:
                self.loaded.add(module.name)
        return module.name in self.loaded

    def inputs(self) -> Inputs | None:
        """What its imports took from outside; None where it has died."""
        with contextlib.suppress(ChildProcessError), self._exchange("inputs", None):
            inputs: Inputs = self._control.recv()
            return inputs
        return None

    def start_worker(self, preloads: tuple[Preload, ...]) -> Worker:
        """Raises ChildProcessError where the server has died."""
        folder = self.scratch / str(next(self._numbers))
        ours, theirs = socket.socketpair()
        with ours, theirs, self._exchange("start", None, [theirs.fileno()]), disk.needing_space():
            folder.mkdir()
            (folder / TEMPORARY).mkdir()
            process = psutil.Process(self._control.recv())
            # This number will be sent SIGKILL, with its group. Take nobody's word for it.
            if process.ppid() != self._process.pid:
                raise ChildProcessError
            worker = Worker(self, process, Connection(ours.detach()), folder)
        worker.send(Welcome(self._settings, str(folder), preloads))
        return worker

    @contextlib.contextmanager
    def _exchange(
        self, request: str, argument: object, descriptors: Sequence[int] = ()
    ) -> Iterator[None]:
        """Send a request, for the block to read its reply.

        After any fault the server is given up, so that no reply is taken for another's.
        """
        if not self._responsive:
            raise ChildProcessError
        self._responsive = False
        try:
            if not hasattr(self, "_process"):
                self._process = psutil.Process(self._control.recv())
            self._control.send((request, argument))
            if descriptors:
                with socket.socket(fileno=os.dup(self._control.fileno())) as channel:
                    socket.send_fds(channel, [b"."], descriptors)
            yield
        except (EOFError, OSError, psutil.Error):
            raise ChildProcessError from None
        self._responsive = True

    def failure(self) -> UsageError:
        with contextlib.suppress(OSError):
            lines = self._log.read_text(errors="replace").strip().splitlines()
            return UsageError(
                f"docval's server does not start: {lines[-1] if lines else 'it died'}"
            )
        return UsageError("docval's server does not start: its scratch folder is gone")

    def release(self, pid: int, wait: bool) -> int | None:
        """Reap a worker. With `wait`, give its exit code."""
        with (
            contextlib.suppress(ChildProcessError),
            self._exchange("wait" if wait else "forget", pid),
        ):
            return int(self._control.recv()) if wait else None
        return None

    def close(self) -> None:
        """End every process below the server, and remove their files."""
        with contextlib.suppress(OSError), self._lifeline:
            self._lifeline.send(b".")  # A fork of this process may hold the socket open.
            if not self._keeper:
                self._lifeline.recv(1)  # It is closed when the keeper has ended.
        if self._keeper:
            self._keeper.wait()
        self._responsive = False


def memory_limit(settings: Settings) -> int:
    """For one example, or one import."""
    return settings.memory or total_memory() // 2


def resident(process: psutil.Process) -> int:
    with contextlib.suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def _with_absolute_python_path(environment: dict[str, str]) -> dict[str, str]:
    if folders := environment.get("PYTHONPATH"):
        absolute = map(os.path.abspath, folders.split(os.pathsep))
        return environment | {"PYTHONPATH": os.pathsep.join(absolute)}
    return environment


class Worker:
    def __init__(
        self, server: Server, process: psutil.Process, connection: Connection, folder: Path
    ) -> None:
        self.server = server
        self._process = process
        self.pid = process.pid
        self.jobs = 0
        #: That of its first job, which it keeps.
        self.confinement: Confinement | None = None
        #: Those of its last job.
        self.inputs = Inputs()
        #: Those that its jobs imported. They stay, as attributes of their packages.
        self.submodules: set[str] = set()
        self.folder = folder
        self._connection = connection
        self._poll = select.poll()
        self._poll.register(connection.fileno(), select.POLLIN)
        self._inspections = 0
        self._journal = Journal(folder)
        self._events: deque[object] = deque()
        #: Its own process, and its descendants when they were last listed.
        self.processes = [process]
        self._sent = time.monotonic()
        #: Its time in the queue for a core, when the present job was first inspected.
        self._queued: float | None = None
        #: When it last worked, its CPU time then, and when its sleep was last reported.
        self._worked = self._used = self._reported = 0.0

    def send(self, message: object) -> None:
        self._sent, self._queued = time.monotonic(), None
        with contextlib.suppress(OSError):  # `receive` tells how it died.
            self._connection.send(message)

    def receive(
        self,
        deadline: float,
        memory: int,
        output: int,
        asleep: Callable[[float], None] | None = None,
        supervise: Callable[[Worker], None] = lambda worker: None,
    ) -> object:
        """The next event. Raises `Stopped` when the worker dies or goes over a limit.

        While it sleeps with no child to wait for, `asleep` is told now and then for how long.
        `supervise` is called while it is awaited, and may raise `Stopped` too.
        """
        self._worked = time.monotonic()
        while not self._events:
            last: list[object] = []
            try:
                if self._poll.poll(1000 * _POLL_SECONDS):
                    last.append(self._connection.recv())
                else:
                    self._inspect(memory, output)
                    supervise(self)
            except Stopped as stop:
                last.append(stop.interruption)
            except Exception:  # The end of the stream, or bytes that an example wrote to it.
                last.append(Interruption("crash", None, ""))
            self._events.extend([*self._journal.read(), *last])
            if not self._events and asleep and (seconds := self._slept()):
                asleep(seconds)
            if not self._events and self._is_past(deadline):
                with contextlib.suppress(psutil.Error):
                    self._process.send_signal(signal.SIGUSR2)  # It writes where it is.
                time.sleep(_POLL_SECONDS)
                self._events.append(Interruption("timeout", None, ""))
        event = self._events.popleft()
        if isinstance(event, OSError):
            raise disk.no_space(str(event.strerror))
        if isinstance(event, UsageError):
            raise event
        if isinstance(event, Interruption):
            raise Stopped(event)
        return event

    def resident(self) -> int:
        return resident(self._process)

    def _is_past(self, deadline: float) -> bool:
        """A crowded machine is not the example's fault, so its wait for a core does not count."""
        late = time.monotonic() - deadline
        return late > 0 and (
            late > seconds_queued(self.pid) - (self._queued or 0)
            or late > _MOST_QUEUEING * (deadline - self._sent)
        )

    def _slept(self) -> float | None:
        now = time.monotonic()
        if now - max(self._worked, self._reported) < _NAP_SECONDS:
            return None
        self._reported = now
        with contextlib.suppress(psutil.Error):
            used = sum(self._process.cpu_times()[:2])
            if used - self._used > 2 * _POLL_SECONDS:
                self._worked, self._used = now, used
            # macOS calls every process running, so only its idle CPU time tells there.
            elif (
                psutil.MACOS or self._process.status() == psutil.STATUS_SLEEPING
            ) and not self._process.children():
                return now - self._worked
        return None

    def _inspect(self, memory: int, output: int) -> None:
        if self._queued is None:
            self._queued = seconds_queued(self.pid)
            with contextlib.suppress(psutil.Error):
                self._used = sum(self._process.cpu_times()[:2])
        self._inspections += 1
        used = self.resident()
        with contextlib.suppress(psutil.Error):
            if self._inspections % 10 == 0:  # Listing processes is slow.
                process = self._process
                # A child of the example may keep the connection open after the worker's death.
                if process.status() == psutil.STATUS_ZOMBIE and not self._poll.poll(0):
                    raise Stopped(Interruption("crash", None, ""))
                self.processes = [process, *process.children(recursive=True)]
            used += sum(child.memory_full_info().uss for child in self.processes[1:])
        if used > memory:
            raise Stopped(
                Interruption("memory", None, f"used more than {show_size(memory)} of memory")
            )
        with contextlib.suppress(OSError):
            if sum((self.folder / name).stat().st_size for name in STREAMS) > output:
                raise Stopped(Interruption("output-limit", None, ""))

    def stop(self) -> None:
        """End its processes, from any thread. The thread that awaits it must still `kill` it."""
        for process in self.processes:
            with contextlib.suppress(psutil.Error):
                process.kill()

    def kill(self, with_descendants: bool) -> None:
        """Go through psutil, which notices a number that has passed to another process."""
        with contextlib.suppress(psutil.Error):
            for child in self._process.children(recursive=True) if with_descendants else ():
                with contextlib.suppress(psutil.Error):
                    child.kill()
        with contextlib.suppress(psutil.Error, OSError):
            self._process.kill()
            os.killpg(self.pid, signal.SIGKILL)
        self._connection.close()
        self._journal.close()

    def last_words(self) -> str:
        """The end of its standard error and the stack that it dumped, without our own frames."""
        parts = []
        for name in ("stderr", "fault"):
            with contextlib.suppress(OSError), (self.folder / name).open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - (2000 if name == "stderr" else 20000)))
                parts.append(file.read().decode(errors="replace").strip())
        text = "\n".join(filter(None, parts))
        text = re.sub(
            r'\n *File "[^"]*/docval/worker/(execution|importing|jobs)\.py"(?s:.*)', "", text
        )
        text = re.sub(r'\n *File "(<frozen |[^"]*/docval/(worker|pytorch)/).*', "", text)
        text = re.sub(r"\n+Extension modules: .*", "", text)
        return re.sub(r'File "<(.*)>", line', r'File "\1", line', text)
