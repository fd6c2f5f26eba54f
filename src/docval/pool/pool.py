"""Hands jobs to workers, and turns a worker's death into a plain fact."""

from __future__ import annotations

import contextlib
import re
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import psutil

from docval.core.config import Settings
from docval.core.gaps import Gap, Need
from docval.core.model import Example, Interruption, ModuleSource, Trace, UsageError
from docval.core.overrides import settings_of
from docval.core.rights import Confinement, confinement_of
from docval.pool import disk
from docval.pool.admission import Demand, Gate
from docval.pool.memory import Budget, Evicted
from docval.pool.processes import START_SECONDS, Server, Stopped, Worker, memory_limit
from docval.pool.scheduling import may_use_unimported
from docval.pool.warm import WarmServers
from docval.protocol.messages import CollectJob, Done, Importing, Inputs, Preload, RunJob
from docval.protocol.tracing import Tracer, import_limit

#: A worker that has grown by this much is not kept.
_MOST_GROWTH = 300 * 2**20
#: A distributed example that sleeps for this long waits for a rank that will never come.
_STALL_SECONDS = 2.0
_UNLIMITED = 2**62


class Closed(Exception):
    """The pool was closed while a job was running."""


class _Stalled(Exception):
    pass


class Pool:
    """Thread-safe. Each calling thread has at most one busy worker."""

    def __init__(self, settings: Settings, warm: WarmServers | None = None) -> None:
        self._warm = warm
        self._settings = settings
        self.memory = memory_limit(settings)
        #: The accelerator that some example used.
        self.device: str | None = None
        #: Guards the servers' control connections, and is held during a preload.
        self._lock = threading.RLock()
        self._servers: list[Server] = []
        self._server: Server | None = None
        self._wanted: dict[str, Preload] = {}
        self._banned: set[str] = set()
        self._idle: list[Worker] = []
        self._released: list[Worker] = []
        self._sizes: dict[int, int] = {}
        self._warming: list[threading.Thread] = []
        self._budget = Budget(settings.total_memory, self._bystanders, self._retire_idle)
        self._gate = Gate(self.memory, self._budget.has_room)
        #: Ids of the examples that were stopped for want of memory, and now run alone.
        self._evicted: set[str] = set()
        #: Ids of the examples that left something behind. Their reruns need no search for it.
        self._leaky: set[str] = set()
        self.closed = False
        #: Modules whose import slowed an example.
        self.slow_imports: dict[str, None] = {}

    def want(self, modules: Iterable[Preload]) -> None:
        """Have these imported before the next worker starts."""
        for module in modules:
            self._wanted.setdefault(module.name, module)

    def warm(self) -> None:
        """Start the server and its imports in the background."""

        def prepare() -> None:
            with contextlib.suppress(Closed, UsageError), self._lock:
                self._prepared_server()

        thread = threading.Thread(target=prepare, daemon=True)
        thread.start()
        self._warming.append(thread)

    def run(
        self, job: RunJob, demand: Demand | None = None, on_sleep: Callable[[], None] = lambda: None
    ) -> tuple[Trace, Inputs]:
        """Run an example once. The memory that it demands raises its limit."""
        demand = demand or Demand()
        memory = max(memory_limit(settings_of(job.example, self._settings)), demand.memory)
        while True:
            if job.example.id in self._evicted:
                demand = replace(demand, alone=True)
            with self._gate.holding(demand):
                try:
                    return self._run(job, memory, on_sleep)
                except Evicted:
                    self._evicted.add(job.example.id)

    def _run(self, job: RunJob, memory: int, on_sleep: Callable[[], None]) -> tuple[Trace, Inputs]:
        def asleep(seconds: float) -> None:
            on_sleep()
            if seconds >= _STALL_SECONDS and tracer.may_wait_for_peers:
                raise _Stalled

        alone = self._settings.isolate or job.example.policy.fresh_worker
        alone |= job.example.id in self._leaky
        confinement = confinement_of(job.example, job.plan, self._settings)
        worker = self._take(job.plan.fresh or alone, confinement)
        if may_use_unimported(job.example, self._settings, worker.submodules):
            self._retire(worker, with_descendants=False)
            worker = self._take(fresh=True)
        tracer = Tracer(job.example, self._settings, fresh=worker.jobs == 0)
        worker.jobs += 1
        worker.confinement = confinement
        last = alone or (job.plan.fresh and bool(self._idle_ones(confinement)))
        worker.send(replace(job, last=last))
        limits = memory, settings_of(job.example, self._settings).max_output
        try:
            with self._budget.counting(worker):
                while True:
                    event = worker.receive(tracer.deadline, *limits, asleep, self._budget.enforce)
                    if isinstance(event, Done):
                        break
                    tracer.receive(event)
        except Evicted:
            self._retire(worker, with_descendants=True)
            raise
        except _Stalled:
            self._retire(worker, with_descendants=False)
            tracer.skip_rest(Gap(Need.RANKS, "waits"))
            return tracer.trace(), Inputs(untraceable="its worker was stopped")
        except Stopped as stop:
            interruption = self._bury(worker, stop.interruption, tracer.limit)
            if interruption.code == "output-limit":
                interruption = tracer.exceeded("output-limit")
            return tracer.trace(interruption), Inputs(untraceable="its worker was stopped")
        if event.borrowed:
            self._retire(worker, with_descendants=False)
            plan = replace(job.plan, fresh=True, sealed=True)
            again = self._run(replace(job, plan=plan), memory, on_sleep)
            if job.plan.sealed or again[0].withheld is None:
                return again
            return tracer.trace(), Inputs(untraceable="it has an effect outside itself")
        trace = tracer.trace()
        inputs = worker.inputs = event.inputs.after(worker.inputs)
        if worker.jobs == 1 or trace.findings or any(seen.raised for seen in trace.observations):
            disk.require_space(worker.folder)
        self.device = event.device or self.device
        self.slow_imports.update(dict.fromkeys(sorted(event.slow_imports)))
        self.want(map(Preload, sorted(event.slow_imports)))
        grown = trace.seconds > 0.05 and worker.resident() - self._sizes[worker.pid] > _MOST_GROWTH
        if event.leak and worker.jobs == 1:
            self._leaky.add(job.example.id)
        if not (last or event.leak or grown):
            worker.submodules.update(event.submodules)
            self._idle.append(worker)
        else:
            self._retire(worker, with_descendants=bool(event.inputs.untraceable) and alone)
        return trace, inputs | tracer.inputs_of_forks if trace.forks else inputs

    def collect(
        self,
        modules: Sequence[ModuleSource],
        meanwhile: Callable[[], None],
        on_read: Callable[[Example], None] | None = None,
    ) -> tuple[list[Example], Inputs]:
        """Import modules in a worker and read their docstrings."""
        from docval.sources.docstrings import import_failure

        failures: list[Example] = []
        remaining = list(modules)
        while True:
            worker = self._take(fresh=True)
            worker.send(CollectJob(tuple(remaining), streams=bool(on_read)))
            meanwhile()
            importing = None
            try:
                while True:
                    limit = import_limit(self._settings) if importing else _UNLIMITED
                    event = worker.receive(time.monotonic() + limit, self.memory, _UNLIMITED)
                    if isinstance(event, Done):
                        break
                    if isinstance(event, Importing):
                        importing = event.module
                    elif on_read and isinstance(event, Example):
                        on_read(event)
            except Stopped as stop:
                end = self._bury(worker, stop.interruption, limit)
                if importing is None:
                    message = f"reading the docstrings {end.message}\n{end.detail}"
                    raise UsageError(message.strip()) from None
                file = re.escape(self._settings.relative(importing.file))
                lines = re.findall(rf'File "{file}", line (\d+)', end.detail)
                line = int(lines[-1]) if lines else None
                message = f"importing {importing.name} {end.message}"
                failures += import_failure(importing, self._settings, message, line, end.detail)
                # Whatever lies below a package that cannot be imported would end the same way.
                lost = f"{importing.name}."
                for module in (module for module in remaining if module.name.startswith(lost)):
                    failures += import_failure(module, self._settings, message, None, end.detail)
                remaining = [m for m in remaining if m != importing and not m.name.startswith(lost)]
                continue
            self._retire(worker, with_descendants=True)
            inputs = Inputs(untraceable="an import failed") if failures else event.inputs
            return [*event.examples, *failures], inputs

    def give_back_server(self) -> None:
        """End the workers once all jobs are done, and leave their server to the next run."""
        with self._lock, contextlib.suppress(ValueError):  # Another thread has just closed it.
            self._retire_idle()
            self._reap()
            if self._warm and self._server:
                self._servers.remove(server := self._server)
                self._server, self.closed = None, True
                self._warm.give_back(server, self._wanted.values())

    def close(self) -> None:
        """End every worker, busy or not. Safe to call twice, and from any thread."""
        self._close_servers()
        for thread in self._warming:
            thread.join()

    def _close_servers(self) -> None:
        self.closed = True
        with contextlib.suppress(IndexError):
            while True:
                self._servers.pop().close()

    def _idle_ones(self, confinement: Confinement | None) -> list[Worker]:
        return [worker for worker in self._idle[::-1] if worker.confinement == confinement]

    def _take(self, fresh: bool, confinement: Confinement | None = None) -> Worker:
        for worker in () if fresh else self._idle_ones(confinement):
            with contextlib.suppress(ValueError):  # Another thread was quicker.
                self._idle.remove(worker)
                return worker
        worker = self._start()
        try:
            worker.receive(time.monotonic() + START_SECONDS, _UNLIMITED, _UNLIMITED)
        except Stopped as stop:
            end = self._bury(worker, stop.interruption, START_SECONDS)
            raise UsageError(f"a worker {end.message} as it started\n{end.detail}") from None
        self._sizes[worker.pid] = worker.resident()
        self._budget.require_room_for(*worker.server.processes)
        return worker

    def _start(self) -> Worker:
        with self._lock:
            self._reap()
            for _ in range(2):  # An example may have killed the server.
                server = self._prepared_server()
                try:
                    spawns = self._settings.start_method == "spawn"
                    torch = self._wanted.get("torch")
                    return server.start_worker((torch,) if spawns and torch else ())
                except ChildProcessError:
                    self._server = None
            self._raise_if_closed()
            raise server.failure()

    def _prepared_server(self) -> Server:
        while True:
            self._raise_if_closed()
            wanted = list(self._wanted.values()) if self._settings.start_method == "fork" else []
            if self._server is None:
                self._server = self._warm.take(wanted) if self._warm else Server(self._settings)
                self._servers.append(self._server)
                continue
            done = self._server.loaded | self._banned
            if (module := next((m for m in wanted if m.name not in done), None)) is None:
                return self._server
            if not self._server.preload(module):
                # Workers import it themselves. The old server stays, to reap its own.
                self._banned.add(module.name)
                self._server = None

    def _reap(self) -> None:
        while self._released:
            released = self._released.pop()
            released.server.release(released.pid, wait=False)

    def _bystanders(self) -> list[psutil.Process]:
        owners: list[Server | Worker] = [*self._servers, *self._idle]
        owners += self._warm.servers if self._warm else ()
        return [process for owner in owners for process in owner.processes]

    def _retire_idle(self) -> bool:
        retired = False
        with contextlib.suppress(IndexError):
            while True:
                self._retire(self._idle.pop(), with_descendants=False)
                retired = True
        return retired

    def _retire(self, worker: Worker, with_descendants: bool) -> None:
        worker.kill(with_descendants)
        self._sizes.pop(worker.pid, None)
        self._released.append(worker)
        shutil.rmtree(worker.folder, ignore_errors=True)

    def _bury(self, worker: Worker, interruption: Interruption, limit: float) -> Interruption:
        """End a worker, and say what happened to it."""
        self._raise_if_closed()
        if interruption.code == "crash":
            time.sleep(0.02)  # Its connection closes a moment before its exit code is set.
        worker.kill(with_descendants=True)
        with self._lock:
            code = worker.server.release(worker.pid, wait=True)
        detail = worker.last_words().replace(f'File "{self._settings.root}/', 'File "')
        if interruption.code != "output-limit":
            disk.require_space(worker.folder)
        shutil.rmtree(worker.folder, ignore_errors=True)
        self._raise_if_closed()
        message = interruption.message
        if interruption.code == "timeout":
            message = f"did not finish within {limit:g} s"
        elif interruption.code == "crash":
            message = _describe_exit(code)
        return replace(interruption, message=message, detail=detail)

    def _raise_if_closed(self) -> None:
        if self.closed:
            self._close_servers()  # A server may have started since.
            raise Closed


def _describe_exit(code: int | None) -> str:
    if code is None:
        return "ended the process"
    if code >= 0:
        return f"ended the process with exit status {code}"
    name = signal.Signals(-code).name if -code in list(signal.Signals) else f"signal {-code}"
    return f"crashed with {name} ({signal.strsignal(-code)})"
