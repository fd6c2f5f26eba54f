"""The one engine behind the Sphinx extension, the pytest plugin and the command."""

from __future__ import annotations

import contextlib
import functools
import importlib.metadata
import os
import platform
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from docval import __version__
from docval.cache import Cache
from docval.cache.functions import checksums
from docval.core import linux, machine, secrets
from docval.core.config import Settings
from docval.core.model import (
    Blocks,
    Claims,
    Environment,
    Example,
    Finding,
    ModuleSource,
    Plan,
    Report,
    Result,
    Runner,
    Shard,
    Trace,
    UnrunBlock,
    UsageError,
    internal_fault,
)
from docval.core.sections import PublicObject, Rejection, Usage
from docval.pool import admission, scheduling, shards
from docval.protocol.messages import Driver, Inputs, Preload, RunJob
from docval.report import blocks, json_file, known_failures, objects
from docval.sources.code import directives

if TYPE_CHECKING:
    from docval.pool.head_start import HeadStart
    from docval.pool.pool import Pool

#: With fewer examples to run, last time's slow imports may not be needed again.
_WORTH_PRELOADING = 20


class Session:
    """Owns the server and its workers, which start only when something has to run."""

    def __init__(
        self, settings: Settings, warn: Callable[[str], None] = print, pool: Pool | None = None
    ) -> None:
        for values in ({}, *(override.values for override in settings.overrides)):
            directives.defaults(replace(settings, **values))  # Refuses a wrong `flags` setting.
        if pool:
            self._pool = pool
        self.settings = settings
        secrets.read_dotenv(settings.root)
        self.cache = Cache(settings, lambda result: self.known.apply(result).known)
        #: The blocks that were found while reading, and are in no example.
        self.unrun: set[UnrunBlock] = set()
        #: The ids of the examples that are running, the oldest first.
        self.running: dict[str, None] = {}
        self._head_start: HeadStart | None = None
        #: The documented public objects of what was read.
        self.objects: list[PublicObject] = []
        self._warn = warn
        self.known = known_failures.load(settings)
        self._started = time.monotonic()
        self._jobs = settings.jobs or machine.cores()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._save()
        if pool := vars(self).get("_pool"):
            pool.close()
        if self._head_start:
            self._head_start.stop(wait=True)
        vars(self).pop("_pool", None)
        self.cache.close()

    def warm(self, modules: Sequence[str] = ()) -> None:
        """Start the server in the background, and have it import these."""
        self._pool.want(map(Preload, modules))
        self._pool.warm()

    def warm_for(self, modules: Sequence[ModuleSource]) -> None:
        """The same, for the packages of modules whose docstrings will be read."""
        self._pool.want(scheduling.preloads_for_modules(modules))
        self._pool.warm()

    def start_early(self) -> None:
        """Promise to check all that `collect` will give, so that it may run while being read."""
        is_split = self.settings.shard or self.settings.scheduler
        if self._jobs > 1 and self.cache.is_empty and not is_split:
            from docval.pool.head_start import HeadStart

            self._head_start = HeadStart(self._preload_and_run, self._jobs - 1)  # One core reads.

    def collect(self, paths: Sequence[Path], modules: Sequence[str]) -> list[Example]:
        from docval.sources import discover, formats, public

        sources = discover.discover(paths, self.settings)
        walked = [source for name in modules for source in discover.walk(name, self.settings)]
        examples = self.docstrings([*sources.modules, *walked])
        self.objects = public.objects_in(sources, walked, self.settings)
        examples += sources.refused
        for file in sources.unimported:
            from docval.sources.docstrings import unread

            examples += unread.counted(file, self.settings, unread.NOT_IMPORTED)
        examples += [e for file in sources.files for e in formats.read(file, self.settings, paths)]
        return sorted(self.count_unrun(examples), key=lambda e: (e.path, e.line, e.id))

    def docstrings(self, sources: Sequence[ModuleSource]) -> list[Example]:
        """The examples of modules, which a worker imports."""
        modules = list({source.file: source for source in sources}.values())
        if not modules:
            return []
        if self.cache.is_empty:  # The server can import while the cache computes its keys.
            self.warm_for(modules)
        return self.cache.collection(modules, self._read_docstrings)

    def _read_docstrings(self, modules: Sequence[ModuleSource]) -> tuple[list[Example], Inputs]:
        self._pool.want(scheduling.preloads_for_modules(modules))
        on_read = self._head_start.add if self._head_start else None
        examples, inputs = self._pool.collect(modules, lambda: self._anticipate(modules), on_read)
        if self.settings.cache and secrets.holds_secret(examples):  # The cache must not store it.
            inputs |= Inputs(untraceable="a docstring or an import's error holds a secret")
        return examples, inputs

    def count_unrun(self, examples: Iterable[Example]) -> list[Example]:
        """Keep the blocks that will not run for the report, and give the examples to check."""
        examples = list(examples)
        self.unrun.update(block for example in examples for block in example.unrun)
        return [example for example in examples if not example.is_only_counted]

    def cached(self, example: Example) -> Result | None:
        result = self.cache.result(example)
        return result and self.known.apply(result)

    def verify(self, example: Example) -> Result:
        """Check one example. Several threads may do so at once."""
        if result := self.cached(example):
            return result
        return self._preload_and_run(example)

    def _preload_and_run(self, example: Example) -> Result:
        self._pool.want(scheduling.preloads_for_examples([example], self.settings))
        return self._run(example)

    def rejections(self, example: Example, usage: Usage) -> tuple[Rejection, ...]:
        """The documented options that an object rejects, where calls of the tests are repeated."""
        from docval.experiments.choices import rejections

        def run(plan: Plan) -> Trace:
            self._pool.want(scheduling.preloads_for_examples([example], self.settings))
            job = RunJob(example, plan, None, 1)
            return self._pool.run(job, admission.demand_of(example), lambda: None)[0]

        return rejections(usage, self.settings, run)

    def check(
        self,
        examples: Sequence[Example],
        on_result: Callable[[Result], None] | None = None,
        drivers: Mapping[str, Driver] | None = None,
    ) -> Report:
        """Check this shard's examples on all cores. One with a driver runs even if it is cached."""
        examples, shard = select_shard(self.count_unrun(examples), self.settings)
        results = {}
        with contextlib.closing(self._results(examples, drivers or {})) as stream:
            for result in stream:
                results[result.id] = result
                if on_result:
                    on_result(result)
        self._save()
        shard = shard and replace(shard, size=len(examples))
        return self.report((results[example.id] for example in examples), shard)

    def report(self, results: Iterable[Result], shard: Shard | None = None) -> Report:
        examples = tuple(results)
        pool = vars(self).get("_pool")
        device = (pool and pool.device) or "cpu"
        if device == "cpu" and any(result.cached for result in examples):
            device = self.cache.history.device
        environment = Environment(__version__, platform.python_version(), _torch_version(), device)
        environment = replace(environment, lacks=linux.missing_facility())
        mended = self.known.mended(examples)
        seconds = time.monotonic() - self._started
        run, unrun = blocks.account(examples, self.unrun)
        public = objects.account(self.objects, examples)
        return Report(
            examples,
            environment,
            mended,
            shard,
            seconds,
            Blocks.of(run, unrun),
            unrun,
            objects=public,
        )

    @functools.cached_property
    def _pool(self) -> Pool:
        from docval.pool.pool import Pool

        return Pool(self.settings)

    def _anticipate(self, modules: Sequence[ModuleSource]) -> None:
        """While one core reads the docstrings, another can import what their examples will need."""
        from docval.experiments import verify  # noqa: F401

        if self.cache.is_empty:
            self._pool.want(scheduling.lazy_imports_of_modules(modules))
            self._pool.warm()

    def _save(self) -> None:
        pool = vars(self).get("_pool")
        self.cache.save(list(pool.slow_imports) if pool else (), pool and pool.device)

    def _results(
        self, examples: Sequence[Example], drivers: Mapping[str, Driver]
    ) -> Generator[Result, None, None]:
        pending = []
        for example in examples:
            if example.id not in drivers and (result := self.cached(example)):
                yield result
            else:
                pending.append(example)
        if not pending:
            return
        self.cache.begin()
        timed = {name: run.seconds for name, run in self.cache.history.runs.items()}
        pending = scheduling.longest_first(
            pending, json_file.recorded_durations(self.settings) | timed
        )
        if self.settings.scheduler:
            from docval.cache.checkout import Checkout
            from docval.pool import cluster

            # A driver writes into the local docs folder.
            remote = [example for example in pending if example.id not in drivers]
            pending = [example for example in pending if example.id in drivers]
            run = cluster.Run.of(self.settings, Checkout.of(remote, self.settings), Session)
            for example, result in cluster.verify_all(remote, run, self._warn):
                self.cache.add_result(example, result, Inputs(untraceable="it ran on a cluster"))
                yield self.known.apply(result)
        if pending:
            yield from self._run_all(pending, drivers)

    def _run_all(self, examples: list[Example], drivers: Mapping[str, Driver]) -> Iterator[Result]:
        from docval.pool.lanes import Lanes

        pool = self._pool
        pool.want(scheduling.preloads_for_examples(examples, self.settings))
        pool.want(Preload(name) for driver in drivers.values() for name in driver.preload)
        if len(examples) >= _WORTH_PRELOADING:
            pool.want(map(Preload, self.cache.history.slow_imports))
        threads = machine.cores() // min(self._jobs, len(examples))
        if early := self._head_start:
            early.stop()
            examples.sort(key=early.has_started, reverse=True)

        def work(example: Example, lend: Callable[[], None]) -> Result:
            if early and early.has_started(example):
                return early.result(example)
            return self._run(example, drivers.get(example.id), threads, lend)

        lanes: Lanes[Example, Result] = Lanes(
            examples,
            work,
            self._jobs,
            spare=0 if self.settings.jobs else self._jobs,
        )
        with contextlib.closing(lanes):
            try:
                yield from lanes
            except BaseException:  # Ctrl-C, mostly. The threads return once their workers are gone.
                lanes.cancel()
                pool.close()
                raise

    def _run(
        self,
        example: Example,
        driver: Driver | None = None,
        threads: int = 1,
        on_sleep: Callable[[], None] = lambda: None,
    ) -> Result:
        demand, inputs = admission.demand_of(example), Inputs()
        threads = machine.thread_count(threads if example.policy.long_running else 1)
        next_driver = driver  # Only the first run of an attempt is driven.

        def run(plan: Plan) -> Trace:
            nonlocal inputs, next_driver
            job, next_driver = RunJob(example, plan, next_driver, threads), None
            trace, seen = self._pool.run(job, demand, on_sleep)
            inputs |= seen
            return trace

        result = self._judge(example, run)
        if scheduling.may_have_collided(result):
            next_driver, demand = driver, replace(demand, alone=True)
            result = self._judge(example, run)
        result = replace(result, functions=checksums(inputs.calls or (), self.settings.root))
        self.cache.add_result(example, result, inputs)
        return self.known.apply(result)

    def _judge(self, example: Example, run: Runner) -> Result:
        from docval.experiments.verify import verify

        pool = self._pool
        self.running[example.id] = None
        try:
            return verify(example, self.settings, run)
        except Exception as error:  # The other examples can still be checked.
            if isinstance(error, UsageError) or pool.closed or os.environ.get("DOCVAL_DEBUG"):
                raise
            return _unjudged(example, error)
        finally:
            self.running.pop(example.id, None)


def _unjudged(example: Example, error: Exception) -> Result:
    place = example.path, example.line
    claims = sum(statement.claim is not None for statement in example.statements)
    return Result(
        example.id,
        *place,
        "failed",
        example.kind,
        example.names,
        claims=Claims(claims, unchecked={"docval itself failed": claims} if claims else {}),
        findings=(Finding("internal", "error", *place, internal_fault(error)),),
    )


@functools.cache
def _torch_version() -> str | None:
    try:
        return importlib.metadata.version("torch")
    except importlib.metadata.PackageNotFoundError:
        return None


def select_shard(
    examples: Sequence[Example], settings: Settings
) -> tuple[list[Example], Shard | None]:
    """The examples of this shard: all of them, where the run is not split."""
    durations = json_file.recorded_durations(settings) if settings.shard else {}
    return shards.select(examples, settings, durations)


def write_reports(report: Report, settings: Settings) -> None:
    """Write the report files, and annotate the job where a CI service runs it."""
    from docval.report.annotations import emit

    write_report_files(report, settings)
    emit(report, settings)


def write_report_files(report: Report, settings: Settings) -> None:
    if settings.json:
        json_file.write(report, settings.root / settings.json)
    if settings.junit:
        from docval.report import junit

        junit.write(report, settings.root / settings.junit, settings.strict)


def exit_status(report: Report, settings: Settings) -> int:
    if not report.examples and not report.shard:
        return 5
    failed = any(result.fails_run(settings.strict) for result in report.examples)
    return int(failed or report.falls_short(settings.fail_under))
