"""Runs examples on a Dask cluster. Each Dask worker forks its own, so examples cannot harm it."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from docval.core.conditions import device_of
from docval.core.config import Settings, find_root
from docval.core.model import Example, Result, UsageError

_CONNECT_SECONDS = 10
#: How long a cluster may be without a usable worker.
_PATIENCE_SECONDS = 30.0
#: A Dask worker gives up its server after this long without a job, in case the client has died.
_IDLE_SECONDS = 60.0
_GPU = "GPU"


class Checkout(Protocol):
    def lies_in(self, folder: Path) -> bool: ...
    def fingerprint(self, settings: Settings) -> dict[str, str]: ...


class Session(Protocol):
    settings: Settings

    def warm(self) -> None: ...
    def verify(self, example: Example) -> Result: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class Run:
    """What a Dask worker needs in order to check examples as the client would."""

    token: str
    settings: Settings
    checkout: Checkout
    open_session: Callable[[Settings], Session]

    @classmethod
    def of(
        cls, settings: Settings, checkout: Checkout, open_session: Callable[[Settings], Session]
    ) -> Run:
        # The client has consulted its cache, and picked its shard.
        remote = replace(settings, cache=False, shard=None)
        return cls(uuid.uuid4().hex, remote, checkout, open_session)


def verify_all(
    examples: Sequence[Example], run: Run, warn: Callable[[str], None]
) -> Iterator[tuple[Example, Result]]:
    """Check examples, the first ones first, and yield each as it ends."""
    try:
        import distributed
    except ImportError:
        raise UsageError("a scheduler needs Dask: install docval with its `dask` extra") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    settings = run.settings
    connect: Any = distributed.Client
    try:
        client = connect(settings.scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a scheduler at {settings.scheduler}: {error}") from None
    with client:
        try:
            yield from _Dispatch(client, run, warn).results(examples)
        except (OSError, distributed.CancelledError) as error:
            raise UsageError(f"lost the scheduler at {settings.scheduler}: {error}") from None
        finally:
            with contextlib.suppress(Exception):
                client.run(_end_session, run.token, on_error="ignore")


class _Dispatch:
    def __init__(self, client: Any, run: Run, warn: Callable[[str], None]) -> None:
        self._client = client
        self._run = run
        self._warn = warn
        self._expected = run.checkout.fingerprint(run.settings)
        self._refused: dict[str, str] = {}
        self._accepted: set[str] = set()

    def results(self, examples: Sequence[Example]) -> Iterator[tuple[Example, Result]]:
        import distributed

        as_completed: Any = distributed.as_completed
        pending = {example.id: example for example in examples}
        while pending:
            workers = self._usable_workers()
            gpus = [address for address, has_gpu in workers.items() if has_gpu]
            futures = {}
            for rank, example in enumerate(pending.values()):
                on_gpu = bool(gpus) and _needs_cuda(example)
                future = self._client.submit(
                    _verify,
                    _Parcel(self._run, example),
                    workers=gpus if on_gpu else list(workers),
                    resources={_GPU: 1} if on_gpu else None,
                    priority=-rank,
                    pure=False,
                )
                futures[future] = example
            ended, surveyed = as_completed(futures, loop=self._client.loop), time.monotonic()
            while not ended.is_empty():
                for future in ended.next_batch(block=False):
                    if future.status == "finished":
                        with contextlib.suppress(TimeoutError):  # Its worker was just lost.
                            result = future.result(timeout=_CONNECT_SECONDS)
                            yield pending.pop(futures[future].id), result
                    elif not isinstance(error := future.exception(), distributed.KilledWorker):
                        raise UsageError(f"{futures[future].id} could not be run remotely: {error}")
                time.sleep(0.02)
                # Dask moves a lost worker's jobs to the others that they may use, if any is left.
                if time.monotonic() - surveyed > 1:
                    alive, surveyed = self._client.nthreads().keys(), time.monotonic()
                    if not alive & workers.keys() or (gpus and not alive & set(gpus)):
                        break
            self._client.cancel([future for future in futures if not future.done()])

    def _usable_workers(self) -> dict[str, bool]:
        """Those whose environment and source are ours, and whether each declares a GPU."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            workers = self._client.scheduler_info(n_workers=-1)["workers"]
            if unknown := list(workers.keys() - self._accepted - self._refused.keys()):
                found = self._client.run(_survey, self._run, workers=unknown, on_error="return")
                for address, fingerprint in found.items():
                    self._admit(address, fingerprint)
            if usable := sorted(workers.keys() & self._accepted):
                return {a: bool(workers[a]["resources"].get(_GPU)) for a in usable}
            if workers:
                reasons = "; ".join(f"{a}: {self._refused.get(a)}" for a in workers)
                raise UsageError(f"every worker of the cluster was refused ({reasons})")
            if time.monotonic() > deadline:
                raise UsageError(f"the cluster has had no worker for {_PATIENCE_SECONDS:g} s")
            time.sleep(0.2)

    def _admit(self, address: str, fingerprint: dict[str, str] | Exception) -> None:
        if isinstance(fingerprint, Exception):
            self._refused[address] = f"it cannot run this docval ({fingerprint})"
        elif fingerprint != self._expected:
            names = sorted({name for name, _ in fingerprint.items() ^ self._expected.items()})
            self._refused[address] = f"it differs in {', '.join(names[:5])}"
        else:
            self._accepted.add(address)
            return
        self._warn(f"refused the worker {address}: {self._refused[address]}")


class _Parcel:
    """Dask looks into dataclasses for futures, which is slow; it leaves this class alone."""

    def __init__(self, run: Run, example: Example) -> None:
        self.run = run
        self.example = example


def _needs_cuda(example: Example) -> bool:
    return any(
        device_of(statement.requires) == "cuda" or "cuda" in statement.source
        for statement in example.statements
    )


# What follows runs on the Dask workers.

_lock = threading.Lock()
_sessions: dict[str, Session] = {}
_last_active: dict[str, float] = {}
_busy: list[str] = []


def _local_settings(run: Run) -> Settings:
    """A worker started in a checkout of the project uses it; another, the client's path."""
    here = find_root(Path.cwd())
    return replace(run.settings, root=here) if run.checkout.lies_in(here) else run.settings


def _survey(run: Run) -> dict[str, str]:
    return run.checkout.fingerprint(_local_settings(run))


def _verify(parcel: _Parcel) -> Result:
    run, example = parcel.run, parcel.example
    with _lock:
        if run.token not in _sessions:
            _sessions[run.token] = run.open_session(_local_settings(run))
            _sessions[run.token].warm()  # Here, or two threads could each start a server.
            threading.Thread(target=_end_when_idle, args=(run.token,), daemon=True).start()
        session = _sessions[run.token]
        _busy.append(run.token)
    try:
        if module := example.module:
            file, root = (
                place and str(session.settings.root / run.settings.relative(place))
                for place in (module.file, module.import_root)
            )
            example = replace(example, module=replace(module, file=file or "", import_root=root))
        return replace(session.verify(example), known=False)
    finally:
        with _lock:
            _busy.remove(run.token)
            _last_active[run.token] = time.monotonic()


def _end_when_idle(token: str) -> None:
    while token in _sessions:
        time.sleep(1)
        with _lock:
            idle = time.monotonic() - _last_active.get(token, time.monotonic())
            if token not in _busy and idle > _IDLE_SECONDS:
                _end_session(token)


def _end_session(token: str) -> None:
    _last_active.pop(token, None)
    if session := _sessions.pop(token, None):
        session.close()
