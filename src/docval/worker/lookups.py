"""Notes the searches for packages and files that fail, and which code made them."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from types import CodeType, FrameType
from typing import Any

from docval.core.gaps import Need
from docval.worker import audit

_MOST_SEARCHES, _MOST_FRAMES = 100, 12
#: A library often asks through a helper, or through a module of its own that it imports.
_MOST_ASKERS = 3
_MACHINERY = ("importlib", "_frozen_importlib", "pkgutil", __name__)
#: The real one, which neither an example's mock nor the cache's watch replaces.
_access = os.access


@dataclass(frozen=True)
class Search:
    need: Need
    what: str
    #: The line that each of its callers was on.
    lines: dict[CodeType, int]
    #: For a package: the frame of the function that the statement itself called.
    entry: FrameType | None = None
    #: A folder whose entries were wanted. `glob` and `os.walk` then give none, and no error.
    is_listing: bool = False


class _Lookups:
    def __init__(self) -> None:
        #: For each package that was not found, the modules that asked. Most ask only once, as
        #: they are imported, so this lasts as long as the process.
        self.askers: dict[str, set[str]] = defaultdict(set)
        self._searches: deque[Search] | None = None
        self._script = ""
        self._notes_paths = self._is_hooked = False

    def start(self) -> None:
        if self not in sys.meta_path:
            sys.meta_path.append(self)

    @contextlib.contextmanager
    def started(self) -> Iterator[None]:
        """The same for a while, in a process that is not ours."""
        is_ours = self in sys.meta_path
        self.start()
        try:
            yield
        finally:
            if not is_ours and self in sys.meta_path:
                sys.meta_path.remove(self)

    @contextlib.contextmanager
    def noted(self, script: str, files: bool) -> Iterator[deque[Search]]:
        """The searches of one statement of the file `script`."""
        self._searches, self._script = deque(maxlen=_MOST_SEARCHES), script
        self._notes_paths = files
        if files and not self._is_hooked:
            self._is_hooked = True
            opened, listed = (functools.partial(self._tried, it) for it in (False, True))
            audit.subscribe({"open": opened, "os.scandir": listed, "os.listdir": listed})
        try:
            with self._stat_noted() if files else contextlib.nullcontext():
                yield self._searches
        finally:
            self._searches, self._notes_paths = None, False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """As the last finder, this hears of the modules that no other has found."""
        if path is None:
            self._missed(name)

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        """The same for `importlib.metadata`, which stops at the first finder that has one."""
        if name := getattr(context, "name", None):
            self._missed(name)
        yield from ()

    def _missed(self, name: str) -> None:
        frames = [it for it in _callers() if not module_of(it).startswith(_MACHINERY)]
        modules = list(dict.fromkeys(map(module_of, frames)))[:_MOST_ASKERS]
        # The standard library probes for the modules of other systems.
        if not modules or modules[0].partition(".")[0] in (*sys.stdlib_module_names, "docval"):
            return
        self.askers[name].update(module for module in modules if module != "__main__")
        if self._searches is not None:
            called = (
                it for it in frames if it.f_back and it.f_back.f_code.co_filename == self._script
            )
            self._searches.append(Search(Need.PACKAGE, name, _lines(frames), next(called, None)))

    def _tried(self, is_listing: bool, path: object, *_: object) -> None:
        """Code may also try a path without testing it first."""
        searches = self._searches
        if not self._notes_paths or searches is None or not issubclass(type(path), str | PurePath):
            return
        with contextlib.suppress(ValueError):  # A null byte.
            if "__pycache__" not in (path := str(path)) and not _access(path, os.F_OK):
                lines = _lines([it for it in _callers() if module_of(it) != audit.__name__])
                searches.append(Search(Need.FILE, os.path.normpath(path), lines, None, is_listing))

    @contextlib.contextmanager
    def _stat_noted(self) -> Iterator[None]:
        """Every test of a path ends in `os.stat`, which raises no audit event."""
        stat = os.stat

        @functools.wraps(stat)
        def noting(path: Any, **options: Any) -> os.stat_result:
            try:
                return stat(path, **options)
            except FileNotFoundError:
                if self._searches is not None:
                    self._note_path(os.fsdecode(path), self._searches)
                raise

        # `shutil` looks the function up in these to learn what it can do.
        abilities = [
            it
            for it in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks)
            if stat in it
        ]
        for ability in abilities:
            ability.add(noting)
        os.stat = noting
        try:
            yield
        finally:
            if os.stat is noting:
                os.stat = stat
            for ability in abilities:
                ability.discard(noting)

    def _note_path(self, path: str, searches: deque[Search]) -> None:
        frames = list(_callers())
        if any((module_of(it), it.f_code.co_name) == ("shutil", "which") for it in frames):
            searches.append(Search(Need.PROGRAM, os.path.basename(path), _lines(frames)))
        else:
            searches.append(Search(Need.FILE, path, _lines(frames)))


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(2)
    for _ in range(3 * _MOST_FRAMES):  # The import system takes several frames for each module.
        if frame is None:
            return
        yield frame
        frame = frame.f_back


def _lines(frames: list[FrameType]) -> dict[CodeType, int]:
    return {frame.f_code: frame.f_lineno for frame in reversed(frames[:_MOST_FRAMES])}


lookups = _Lookups()
