"""Applies the rules to Python code, and tells what a statement was refused."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import functools
import os
import re
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from docval.core import linux
from docval.core.config import Settings
from docval.core.gaps import Gap, Need
from docval.core.model import Example, Plan, Statement
from docval.core.paths import lies_in
from docval.core.rights import is_plain, network_of
from docval.protocol.journal import Journal
from docval.protocol.messages import Withheld
from docval.worker import audit
from docval.worker.confinement.rules import (
    ATTEMPTS,
    MODE,
    WRITING,
    Attempt,
    Change,
    Mode,
    Rules,
    is_local,
)

#: For each path of an audit event: its argument, that of its folder's descriptor, and the change.
_Paths = tuple[tuple[int, int | None, Change], ...]
_WRITES: dict[str, _Paths] = {
    "os.truncate": ((0, None, Change.EDIT),),
    "os.chmod": ((0, 2, Change.EDIT),),
    "os.chown": ((0, 3, Change.EDIT),),
    "os.utime": ((0, 3, Change.EDIT),),
    "os.mkdir": ((0, 2, Change.CREATE),),
    "os.symlink": ((1, 2, Change.CREATE),),
    "os.link": ((0, 2, Change.EDIT), (1, 3, Change.CREATE)),
    "os.remove": ((0, 1, Change.REMOVE),),
    "os.rmdir": ((0, 1, Change.REMOVE),),
    "os.rename": ((0, 2, Change.REMOVE), (1, 3, Change.REPLACE)),
}
_LOOK_UPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
_PROGRAMS = ("subprocess.Popen", "os.system", "os.posix_spawn")


class Refused(BaseException):
    """An attempt that can never succeed. No retry loop's `except Exception` stops this."""


class _Guard:
    """One per process, since an audit hook cannot be removed."""

    def __init__(self) -> None:
        self._rules = Rules()
        self._mode = Mode()
        self._attempts: Journal | None = None
        self._mode_file: int | None = None
        self._hidden: tuple[str, ...] = ()
        self._supervised = False
        self._is_hooked = False

    @contextlib.contextmanager
    def enforcing(
        self, rules: Rules, folder: Path, hidden: tuple[str, ...] = ()
    ) -> Iterator[Callable[[], None]]:
        """Keep its records in a folder. Gives a function to call once a supervisor shares them."""
        self._attempts = Journal(folder, ATTEMPTS)
        self._mode_file = os.open(folder / MODE, os.O_WRONLY | os.O_CREAT, 0o600)
        os.write(self._mode_file, bytes(self._mode))
        self._rules, self._hidden = rules, hidden
        if rules.places:
            self.hook()
        try:
            yield lambda: setattr(self, "_supervised", True)
        finally:
            self._attempts.close()
            os.close(self._mode_file)
            self._rules, self._hidden = Rules(), ()
            self._attempts = self._mode_file = None

    @contextlib.contextmanager
    def limiting(self, settings: Settings, sealed: bool = False) -> Iterator[None]:
        """Apply `offline` to the block: to an import, or to one run."""
        proxied = os.environ.get("no_proxy")
        if settings.offline:  # A proxy on this machine would hide where a request goes.
            os.environ["no_proxy"] = "*"
        self.switch(Mode(network_of(False, settings), sealed))
        try:
            yield
        finally:
            self.switch(Mode())
            if settings.offline:
                os.environ.pop("no_proxy", None)
                os.environ.update({} if proxied is None else {"no_proxy": proxied})

    def switch(self, mode: Mode) -> None:
        if mode != self._mode:
            self.hook()
            self._mode = mode
            if self._mode_file is not None:
                os.pwrite(self._mode_file, bytes(mode), 0)

    def note(self, attempt: Attempt) -> None:
        if self._attempts:
            self._attempts.append(attempt)

    def take(self) -> list[Attempt]:
        """What was refused since the last call."""
        attempts: list[Any] = self._attempts.read() if self._attempts else []
        served = {attempt.what for attempt in attempts if not attempt.refused}
        # Python does without its bytecode files.
        return [it for it in attempts if it.what not in served and "__pycache__" not in it.what]

    def view_of(self, start: Path) -> Path:
        """Where an example starts that is to see this folder."""
        return Path(self._rules.mirror.start) if self._rules.mirror else start

    @property
    def is_blind_to_c(self) -> bool:
        """Whether it confines, and yet does not hear what C code or a child process tries."""
        return bool(self._rules.places) and not self._supervised

    def write(self, path: object, change: Change, folder: int | None = None) -> None:
        """Raises PermissionError where the rules refuse the change."""
        if not self._rules.places or not (absolute := _absolute(path, folder)):
            return
        if attempt := self._rules.write(absolute, change, self._mode):
            self.note(attempt)
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)

    def hook(self) -> None:
        if self._is_hooked:
            return
        self._is_hooked = True
        handlers: dict[str, Callable[..., None]] = {
            **{event: functools.partial(self._changed, paths) for event, paths in _WRITES.items()},
            "open": self._opened,
            "sqlite3.connect": self._opened_database,
            "shutil.rmtree": self._removing_tree,
            **dict.fromkeys(_LOOK_UPS, self._looked_up),
            **dict.fromkeys(("socket.connect", "socket.sendto", "socket.sendmsg"), self._connected),
            **dict.fromkeys(_PROGRAMS, self._started),
        }
        audit.subscribe(handlers)

    def _changed(self, paths: _Paths, *arguments: Any) -> None:
        for path, folder, change in () if self._supervised else paths:
            self.write(arguments[path], change, folder and arguments[folder])

    def _opened(self, path: object, mode: object, flags: int) -> None:
        if flags & WRITING:
            if not self._supervised:
                self.write(path, Change.of_open(flags))
        elif self._hidden and (absolute := _absolute(path)):
            # The last link is enough to follow, and a whole `realpath` would slow each import.
            real = os.path.realpath(absolute) if os.path.islink(absolute) else absolute
            if hidden := next((it for it in self._hidden if lies_in(real, it)), None):
                self.note(Attempt(Need.CREDENTIAL, hidden, optional=True))
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)

    def _opened_database(self, path: object) -> None:
        if not self._supervised and not str(path).startswith((":memory:", "file:")):
            self.write(path, Change.EDIT)

    def _removing_tree(self, path: object, folder: int | None) -> None:
        """`rmtree` refuses a link, so a mirror has to put real folders there first."""
        mirror, absolute = self._rules.mirror, _absolute(path, folder)
        if mirror and absolute and lies_in(absolute, mirror.folder):
            mirror.detach(os.path.realpath(absolute), with_content=True)

    def _looked_up(self, host: object, *_: object) -> None:
        if isinstance(host, str | bytes) and self._mode != Mode():
            name = os.fsdecode(host)
            if not is_local(name):
                self._connect(name, 0)

    def _connected(self, connection: socket.socket, address: Any) -> None:
        if connection.family in (socket.AF_INET, socket.AF_INET6) and isinstance(address, tuple):
            self._connect(os.fsdecode(address[0]), address[1])
        elif connection.family == socket.AF_UNIX and address:
            name = os.fsdecode(address)
            self._connect(name if name[0] == "\0" else os.path.abspath(name), None)

    def _connect(self, host: str, port: int | None) -> None:
        if attempt := self._rules.connect(host, port, self._mode):
            self.note(attempt)
            if attempt.refused and (port is None or is_local(host)) and _may_be_starting():
                raise ConnectionRefusedError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))
            if attempt.refused:
                raise Refused(f"docval keeps the example from reaching {attempt.what}")

    def _started(self, *_: object) -> None:
        if self._mode.sealed and not self._supervised:
            self.note(Attempt(Need.PROGRAM, "", withheld=True))
            raise Refused("a rerun starts no program whose effects docval cannot see")


def _may_be_starting() -> bool:
    """Whether the example may have a server of its own that does not listen yet."""
    import psutil

    return threading.active_count() > 1 or bool(psutil.Process().children())


def _absolute(path: object, folder: int | None = None) -> str | None:
    """None for a descriptor, which was vetted as it was opened."""
    if not isinstance(path, str | bytes | os.PathLike) or not (name := os.fsdecode(path)):
        return None
    try:
        if os.path.isabs(name):
            return name
        if folder is None or folder < 0:
            return os.path.join(os.getcwd(), name)
        if sys.platform == "darwin":
            known = fcntl.fcntl(folder, fcntl.F_GETPATH, bytes(1024))
            return os.path.join(os.fsdecode(known.rstrip(b"\0")), name)
        return os.path.join(os.readlink(f"/proc/self/fd/{folder}"), name)
    except OSError:  # The folder is gone.
        return None


guard = _Guard()


class Refusals:
    """What the statements of one run are refused."""

    def __init__(
        self, example: Example, plan: Plan, settings: Settings, emit: Callable[[object], None]
    ) -> None:
        self._example, self._settings, self._emit = example, settings, emit
        self._sealed = plan.sealed
        self._imports_only = False

    @contextlib.contextmanager
    def watched(self) -> Iterator[Refusals]:
        guard.take()
        with guard.limiting(self._settings, self._sealed):
            try:
                yield self
            finally:
                self._take()

    def begin(self, statement: Statement) -> None:
        self._take()
        self._imports_only = bool(re.fullmatch(r"(?:import|from) [^;]*", statement.source))
        network = network_of(is_plain(self._example, statement), self._settings)
        guard.switch(Mode(network, self._sealed))

    def gap(self, error: BaseException | None) -> Gap | None:
        """What the code that just ran was refused. `error` is what it raised."""
        for attempt in self._take():
            # As they are imported, libraries try one folder after another.
            probing = self._imports_only and attempt.need is Need.WRITE
            if error or not (attempt.optional or probing):
                offline = attempt.need is Need.NETWORK and self._settings.offline
                return Gap(attempt.need, "" if offline else self._spelled(attempt.what))
        if guard.is_blind_to_c and isinstance(error, Exception) and _may_be_landlocks(error):
            return Gap(Need.WRITE, guessed=True)
        return None

    def _take(self) -> list[Attempt]:
        attempts = guard.take()
        if any(attempt.withheld for attempt in attempts):
            self._emit(Withheld())
        return attempts

    def _spelled(self, what: str) -> str:
        """A path as every checkout and every user has it."""
        for folder, prefix in ((self._settings.root, ""), (os.path.expanduser("~"), "~/")):
            if what.startswith(inside := os.path.join(os.path.realpath(folder), "")):
                return prefix + what.removeprefix(inside)
        return what


def _may_be_landlocks(error: Exception) -> bool:
    """With no supervisor, the error of C code is the only sign that the kernel refused it."""
    with contextlib.suppress(Exception):
        said = f"{error} {getattr(error, 'stderr', '')}"
        from_c = getattr(error, "filename", None) is None
        return from_c and os.strerror(errno.EACCES) in said and bool(linux.landlock_version())
    return False
