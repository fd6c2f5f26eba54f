"""A worker: takes jobs from a front end until the connection closes."""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import importlib
import os
import signal
import sys
import tempfile
import time
import warnings
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType

from docval.core.config import Settings
from docval.core.model import Example, Interruption, ModuleSource, Observation
from docval.core.paths import search_path
from docval.core.rights import confinement_of
from docval.protocol.journal import NO_SPACE, TEMPORARY, Journal
from docval.protocol.messages import (
    CollectJob,
    Done,
    Importing,
    Loaded,
    Preload,
    Ready,
    RunJob,
    Welcome,
)
from docval.worker import surroundings
from docval.worker.capture import Abridger, Limit, streams_in
from docval.worker.checkout import source_first
from docval.worker.confinement.enclosure import Enclosure
from docval.worker.confinement.guard import guard
from docval.worker.confinement.supervisor import CHANNEL_VARIABLE
from docval.worker.execution import Execution
from docval.worker.facts import load_documented
from docval.worker.importing import distrust_stale_bytecode, when_imported
from docval.worker.inputs import watch
from docval.worker.isolation import leaks
from docval.worker.keeper import track_resources
from docval.worker.leftovers import uses_unimported
from docval.worker.lookups import lookups

FAULT_FILE = "fault"
#: A job that imports modules and takes longer than this has the server import them.
_SLOW_SECONDS = 0.1
#: Beyond this many inputs, later examples would carry too many that are not theirs.
_MOST_INPUTS = 32
#: Parts of torch that it imports on first use. Other submodules are never preloaded, since an
#: example that forgets to import one must fail.
_LAZY_SUBMODULES = ("torch._dynamo", "torch.fx.experimental.symbolic_shapes", "matplotlib.pyplot")
#: Holds what lasts as long as the process.
_FOR_GOOD = contextlib.ExitStack()


def prepare_process(settings: Settings) -> None:
    """Set up a process that was started by exec."""
    first, last = search_path(settings)
    sys.path[:] = dict.fromkeys([*first, *sys.path, *last])
    sys.argv = [""]
    lookups.start()
    distrust_stale_bytecode()
    source_first.install(settings)
    _FOR_GOOD.enter_context(when_imported("torch", _distrust_nvml))
    guard.hook()  # Ahead of the cache's, which then hears nothing of what is refused.
    scratch = os.path.dirname(os.environ["TMPDIR"])
    ignored = [scratch, os.path.realpath(scratch), str(settings.root / ".docval_cache")]
    watch.record(str(settings.root), ignored)


def preload(module: Preload, settings: Settings) -> None:
    """Import a module ahead of the examples. Raises what the import raises."""
    collecting = gc.isenabled()
    gc.disable()  # Imports make many objects and little garbage.
    if module.import_root:
        sys.path.insert(0, module.import_root)
    try:
        with guard.limiting(settings):
            importlib.import_module(module.name)
    finally:
        watch.settle_imports()
        leaks.document([module.name] if module.is_project else [])
        gc.freeze()
        if collecting:
            gc.enable()


def _distrust_nvml() -> None:
    from docval.pytorch import runtime

    runtime.distrust_nvml()


def use_threads(count: int) -> None:
    from docval.pytorch import runtime

    runtime.use_threads(count)


class _Worker:
    def __init__(self, welcome: Welcome) -> None:
        self._settings = welcome.settings
        self._folder = Path(welcome.folder)
        self._journal = Journal(self._folder)
        self._streams = _FOR_GOOD.enter_context(streams_in(self._folder))
        os.environ["TMPDIR"] = tempfile.tempdir = str(self._folder / TEMPORARY)
        self._enclosure: Enclosure | None = None
        #: The examples that left nothing behind, each with the place where it stopped.
        self._harmless: set[tuple[str, int | None]] = set()
        #: Those that earlier jobs imported, as `uses_unimported` takes them.
        self._submodules: dict[str, set[str]] = {}
        self._inherited = watch.count()
        self._followed_calls = watch.follows_calls

    def collect(self, job: CollectJob) -> Done:
        from docval.sources.docstrings import collect_modules

        abridge = Abridger(self._settings.max_output)

        def tell(example: Example) -> None:
            if job.streams:
                self._journal.append(abridge(example))

        def load_and_tell(module: ModuleSource) -> ModuleType:
            if module.name in sys.modules:
                return load_documented(module, self._settings)
            self._journal.append(Importing(module))
            try:
                with watch.paused(None):
                    return load_documented(module, self._settings)
            finally:
                self._journal.append(Importing(None))

        watch.begin()
        gc.set_threshold(100_000)
        # The cache knows the modules' sources as code.
        with guard.limiting(self._settings), watch.paused(".py"):
            examples = collect_modules(job.modules, self._settings, load_and_tell, tell)
        return Done(watch.inputs(), examples=tuple(map(abridge, examples)))

    def run(self, job: RunJob) -> Done | Interruption:
        if not self._enclosure:  # The pool gives it only jobs that are confined like its first.
            self._enclosure = Enclosure(self._settings, self._folder)
            channel = int(os.environ.pop(CHANNEL_VARIABLE))
            confinement = confinement_of(job.example, job.plan, self._settings)
            self._enclosure.confine(confinement, job.example, channel)
            os.close(channel)
        with self._enclosure.revealing(job.example):
            return self._run(job)

    def _run(self, job: RunJob) -> Done | Interruption:
        start, loaded = time.monotonic(), len(sys.modules)
        watch.begin()
        with when_imported("torch", lambda: use_threads(job.threads)), warnings.catch_warnings():
            surroundings.hear_all_warnings()
            if not job.last:
                leaks.before_import()

            sources = (statement.source for statement in job.example.statements)

            def emit(event: object) -> None:
                if isinstance(event, Loaded):
                    watch.settle_imports()
                    if not job.last:
                        leaks.before(job.example)
                    return
                self._journal.append(event)
                if not job.last:
                    leaks.watch_named(next(sources, "") if isinstance(event, Observation) else "")

            execution = Execution(
                job.example, job.plan, self._settings, self._folder, self._streams, emit
            )
            try:
                execution.perform(job.driver)
            except Limit as limit:
                return Interruption(limit.code, None, "")
            del execution  # With it go the example's objects.
        inputs = watch.inputs(only_new=True)
        arrived = list(sys.modules)[loaded:] if len(sys.modules) > loaded else []
        slow = time.monotonic() - start > _SLOW_SECONDS
        runtime = sys.modules.get("docval.pytorch.runtime")
        borrowed = bool(self._submodules) and uses_unimported(watch.ran, self._submodules)
        submodules = tuple(name for name in arrived if "." in name)
        for *_, parent, last in (name.split(".") for name in submodules):
            self._submodules.setdefault(last, set()).add(parent)
        return Done(
            inputs,
            borrowed=borrowed,
            leak=None if job.last else self._leak(job),
            submodules=submodules,
            slow_imports=tuple(filter(_can_preload, arrived)) if slow else (),
            device=runtime.device_in_use() if runtime else None,
        )

    def _leak(self, job: RunJob) -> str | None:
        if self._enclosure and self._enclosure.has_changed():
            return "its view of the project"
        if watch.count() > self._inherited + _MOST_INPUTS:
            return "too many inputs"
        if watch.follows_calls != self._followed_calls:
            return "code that cannot be traced"
        repeated = (run := (job.example.id, job.plan.stop)) in self._harmless
        self._harmless.add(run)
        return leaks.leak(job.example, repeated)


def _can_preload(name: str) -> bool:
    is_package = "." not in name and name[0] != "_" and hasattr(sys.modules[name], "__path__")
    return name in _LAZY_SUBMODULES or (is_package and name not in sys.stdlib_module_names)


def serve(connection: Connection, spawned: bool) -> None:
    os.set_inheritable(connection.fileno(), False)
    with contextlib.suppress(EOFError, ConnectionError):
        try:
            _take_jobs(connection, spawned)
        except OSError as error:
            if error.errno not in NO_SPACE:
                raise
            connection.send(OSError(error.errno, error.strerror))


def _take_jobs(connection: Connection, spawned: bool) -> None:
    welcome: Welcome = connection.recv()
    fault = os.open(Path(welcome.folder, FAULT_FILE), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(fault, 2)  # So that a fault of our own is heard.
    faulthandler.enable(fault, all_threads=False)
    faulthandler.register(signal.SIGUSR2, fault, all_threads=False)
    if spawned:
        track_resources(os.path.dirname(welcome.folder))
        prepare_process(welcome.settings)
    for module in welcome.preloads:
        with contextlib.suppress(Exception):  # An example that needs it will say so.
            preload(module, welcome.settings)
    worker = _Worker(welcome)
    connection.send(Ready())
    while True:
        job = connection.recv()
        done = worker.run(job) if isinstance(job, RunJob) else worker.collect(job)
        connection.send(source_first.problem or done)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])), spawned=True)
