"""Tells `docval watch` of the saves that may change a verdict."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import watchfiles
from watchfiles import Change

from docval.core.config import Settings
from docval.core.digests import digest
from docval.core.globs import matches
from docval.core.model import UsageError
from docval.core.paths import lies_in
from docval.sources.formats import format_in_folder

#: A burst of events has ended after this many milliseconds without one.
_QUIET_MILLISECONDS = 20
_GENERATED = ("__pycache__", "_build", "node_modules", "site-packages")


class Saves:
    """Watches folders on threads of its own, and sorts the events by what the examples use."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._lock = threading.Condition()
        self._stop = threading.Event()
        self._threads: dict[str, threading.Thread] = {}
        self._error: Exception | None = None
        #: The paths with events that no round has started on, and whether each came or went.
        self._pending: dict[str, bool] = {}
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._abandon: Callable[[], None] | None = None
        #: The paths that have abandoned a round since one was last finished.
        self._abandoners: set[str] = set()
        self._abandoned = False
        self._round_ended = 0
        self._digests: dict[str, str] = {}

    def watch(self, paths: Iterable[str]) -> None:
        """Watch the folders of these files and folders too, from the moment that this returns."""
        for folder in sorted({p if os.path.isdir(p) else os.path.dirname(p) for p in paths}):
            if os.path.isdir(folder) and not any(lies_in(folder, top) for top in self._threads):
                ready = threading.Event()
                thread = threading.Thread(target=self._listen, args=(folder, ready), daemon=True)
                self._threads[folder] = thread
                thread.start()
                ready.wait()
        self._raise_error()

    def begin_round(self, abandon: Callable[[], None]) -> None:
        """Have a save call `abandon`, on another thread, until `end_round`."""
        with self._lock:
            self._abandon = abandon

    def end_round(self, read: Iterable[str], written: Iterable[str]) -> bool:
        """Learn which paths the examples use. Tells whether the round was abandoned."""
        with self._lock:
            self._abandoned, self._abandon = self._abandon is None, None
            if not self._abandoned:
                self._abandoners.clear()
            self._read.update(map(os.path.realpath, read))
            self._written.update(map(os.path.realpath, written))
            self._round_ended = time.time_ns()
        # A package of the project may lie outside its root.
        self.watch(p for p in self._read if p.endswith(".py") or os.path.exists(f"{p}/__init__.py"))
        return self._abandoned

    def wait(self) -> list[str]:
        """Block until something that matters has been saved, and give its paths."""
        with self._lock:
            while True:
                self._raise_error()
                pending, self._pending = self._pending, {}
                paths = [path for path, moved in pending.items() if self._matters(path, moved)]
                paths = [path for path in paths if not self._is_output(path)]
                if paths or self._abandoned:
                    self._abandoned = False
                    return sorted(paths or self._abandoners)
                self._lock.wait()

    def close(self) -> None:
        self._stop.set()
        for thread in self._threads.values():
            thread.join()

    def _listen(self, folder: str, ready: threading.Event) -> None:
        try:
            for events in watchfiles.watch(
                folder,
                watch_filter=None,
                step=_QUIET_MILLISECONDS,
                stop_event=self._stop,
                rust_timeout=100,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            ):
                ready.set()
                if events:
                    self._hear(events)
        except Exception as error:
            with self._lock:
                self._error = error
                self._lock.notify_all()
        finally:
            ready.set()

    def _raise_error(self) -> None:
        if self._error:
            advice = "To look for changes by polling instead, set WATCHFILES_FORCE_POLLING=1."
            raise UsageError(f"cannot watch the files: {self._error}. {advice}")

    def _hear(self, events: set[tuple[Change, str]]) -> None:
        abandon = None
        with self._lock:
            for change, path in events:
                self._pending[path] = self._pending.get(path, False) or change != Change.modified
            paths = {path for _, path in events} - self._abandoners - self._written
            # Each path does so once, since it may be an example that keeps writing it.
            if self._abandon and (saved := {p for p in paths if self._matters(p, moved=False)}):
                self._abandoners |= saved
                abandon, self._abandon = self._abandon, None
            self._lock.notify_all()
        if abandon:
            abandon()

    def _matters(self, path: str, moved: bool) -> bool:
        """`moved` says that the path came or went, which changes the listing of its folder."""
        settings, file = self.settings, Path(path)
        own = (settings.root / name for name in (settings.json, settings.junit) if name)
        if path in map(os.path.realpath, own):
            return False
        if path in self._read and (moved or not file.is_dir()):
            return True
        if path in (
            str(settings.root / name) for name in (settings.known_failures, "pyproject.toml")
        ):
            return True
        if settings.cache_inputs and matches(file, settings.cache_inputs, settings, anywhere=False):
            return ".docval_cache" not in file.parts
        top = next(top for top in self._threads if lies_in(path, top))
        if any(part[0] == "." or part in _GENERATED for part in file.relative_to(top).parts):
            return False
        if file.suffix == ".py" or format_in_folder(file, settings):
            return True
        if any(map(file.match, settings.peer.globs)):
            return True
        # The files of a folder that is moved have no events of their own.
        is_folder = file.is_dir() and any(self._matters(str(f), moved) for f in file.glob("*"))
        held_inputs = not file.exists() and any(lies_in(known, path) for known in self._read)
        listed = str(file.parent) in self._read and not path.endswith("~")
        return moved and (is_folder or held_inputs or listed)

    def _is_output(self, path: str) -> bool:
        """Whether the examples changed this file themselves, or wrote the same content again."""
        with contextlib.suppress(OSError):
            if os.stat(path).st_ctime_ns > self._round_ended:
                self._digests.pop(path, None)
                return False
            earlier, self._digests[path] = self._digests.get(path), digest(Path(path).read_bytes())
            if earlier == self._digests[path] and path not in self._abandoners:
                return True
        return path in self._written
