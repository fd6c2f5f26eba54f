"""Watches what examples take from outside: for the cache, and to keep `offline` runs offline."""

from __future__ import annotations

import contextlib
import ipaddress
import os
import re
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType, ModuleType
from typing import Any

import docval
from docval.core.paths import is_installed
from docval.protocol.messages import Inputs

_OURS = os.path.dirname(docval.__file__) + os.sep
_READS_SOURCE = ("importlib", "linecache", "tokenize", "zipimport")
_WRAPS_ENVIRON = ("os", "collections.abc", "_collections_abc")


class Offline(BaseException):
    """An attempt to reach another machine. No retry loop's `except Exception` stops this."""


def own_code(module: ModuleType | None) -> list[str]:
    """The folders or file of a top-level module that is not installed."""
    attributes = (
        object.__getattribute__(module, "__dict__") if isinstance(module, ModuleType) else {}
    )
    places = list(attributes.get("__path__") or [attributes.get("__file__")])
    places = [os.path.abspath(place) for place in places if isinstance(place, str)]
    return [p for p in places if not is_installed(p) and p + os.sep != _OURS and os.path.exists(p)]


class _Watch:
    """One per process, since an audit hook cannot be removed."""

    def __init__(self) -> None:
        self.offline = False
        self.went_online = False
        self._hooked = False
        self._recording = False
        self._ignored: tuple[str, ...] = ()
        # These outlive an example, as whatever a library keeps of them does.
        self._files: set[str] = set()
        self._folders: set[str] = set()
        self._variables: set[str] = set()
        self._absent: set[str] = set()
        self._code: set[str] = set()
        self._modules: dict[str, ModuleType] = {}
        #: A module may have taken the place of another in `sys.modules`.
        self._loaded = False
        self._written: set[str] = set()
        self._untraceable: str | None = None
        self._handlers: dict[str, Callable[..., None]] = {
            "import": self._imported,
            "open": self._opened,
            "os.listdir": self._listed,
            "os.scandir": self._listed,
            "os.remove": self._removed,
            "os.rename": self._removed,
            "sqlite3.connect": lambda path: self._opened(path, None, os.O_RDONLY),
            "socket.bind": self._bound,
            "socket.getaddrinfo": self._resolved,
            "socket.gethostbyname": self._resolved,
            "socket.gethostbyaddr": self._resolved,
            **dict.fromkeys(("socket.connect", "socket.sendto"), self._connected),
            **dict.fromkeys(
                ("subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.posix_spawn"),
                self._started,
            ),
        }

    def hook(self) -> None:
        if self._hooked:
            return
        self._hooked = True
        handlers = self._handlers

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                handlers[event](*arguments)

        sys.addaudithook(audit)

    def record(self, ignored: Sequence[str]) -> None:
        """Start to note inputs, but for files in the `ignored` folders."""
        self.hook()
        self._recording = True
        system = ("/proc", "/sys", "/dev", _OURS.rstrip(os.sep))
        self._ignored = tuple(folder + os.sep for folder in (*ignored, *system))
        sys.meta_path.append(self)
        read = type(os.environ).__getitem__

        def read_and_note(environ: Any, name: Any) -> Any:
            caller = _caller(sys._getframe(1), _WRAPS_ENVIRON)
            file = caller.f_code.co_filename if caller else "<frozen"
            if not is_installed(file) and not file.startswith((_OURS, "<frozen")):
                self._variables.add(os.fsdecode(name))
            return read(environ, name)

        type(os.environ).__getitem__ = read_and_note  # type: ignore[method-assign]

    def begin(self) -> None:
        self._written.clear()
        self._untraceable = None

    def inputs(self) -> Inputs:
        if not self._recording:
            return Inputs(untraceable="the cache is off")
        # Comparing the modules themselves would make a fork copy every page that holds one.
        if self._loaded or len(self._modules) != len(sys.modules):
            self._loaded = False
            earlier, self._modules = self._modules, sys.modules.copy()
            for name, module in self._modules.items():
                if "." not in name and name[:2] != "__" and earlier.get(name) is not module:
                    self._code.update(own_code(module))
        if "multiprocessing.popen_spawn_posix" in sys.modules:  # It raises no audit event.
            self._untraceable = "it starts a process"
        sets = (self._code, self._files, self._folders, self._variables, self._absent)
        code, files, folders, variables, absent = map(frozenset, sets)
        return Inputs(code, files, folders, variables, absent, self._untraceable)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        recording, self._recording = self._recording, False
        try:
            yield
        finally:
            self._recording = recording

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        """As the last finder, this hears only of modules that the others did not find."""
        if path is None:
            self._absent.add(name)

    def _outside(self, path: object) -> str | None:
        if not self._recording or not isinstance(path, str | bytes | os.PathLike):
            return None
        try:
            absolute = os.path.abspath(os.fsdecode(path))
        except OSError:  # The working folder is gone.
            return None
        inside = absolute + os.sep
        return None if is_installed(inside) or inside.startswith(self._ignored) else absolute

    def _imported(self, *_: object) -> None:
        self._loaded = True

    def _opened(self, path: object, mode: object, flags: int) -> None:
        if not (file := self._outside(path)) or os.path.isdir(file):
            return
        if _called_by(_READS_SOURCE):
            self._loaded = True
        elif flags & (os.O_TRUNC | os.O_EXCL) or flags & os.O_ACCMODE == os.O_WRONLY:
            if not flags & os.O_APPEND:
                self._written.add(file)
        elif file not in self._written:
            self._files.add(file)

    def _listed(self, path: object) -> None:
        folder = self._outside("." if path is None else path)
        if folder and not _called_by((*_READS_SOURCE, "pkgutil")):
            self._folders.add(folder)

    def _removed(self, path: object, *_: object) -> None:
        if self._outside(path) in self._files:
            self._untraceable = "it removes a file that it read"

    def _started(self, *_: object) -> None:
        if not _inside_installed_import():
            self._untraceable = "it starts a process"

    def _bound(self, *_: object) -> None:
        if not _inside_installed_import():
            self._untraceable = "it opens a socket"

    def _connected(self, connection: socket.socket, address: object) -> None:
        if connection.family in (socket.AF_INET, socket.AF_INET6) and isinstance(address, tuple):
            self._resolved(address[0])
        self._untraceable = "it opens a socket"

    def _resolved(self, host: object, *_: object) -> None:
        if self.offline and isinstance(host, str | bytes) and not _is_local(os.fsdecode(host)):
            self.went_online = True
            raise Offline(f"docval runs offline, and {os.fsdecode(host)} is another machine")
        self._untraceable = "it opens a socket"


def _is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == socket.gethostname() or bool(re.fullmatch(r"|(.+\.)?localhost\.?", host))
    return address.is_loopback or address.is_unspecified


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def _caller(frame: FrameType | None, skipped: tuple[str, ...]) -> FrameType | None:
    while frame and _package(frame) in skipped:
        frame = frame.f_back
    return frame


def _called_by(packages: tuple[str, ...]) -> bool:
    frame = _caller(sys._getframe(1), (__name__,))
    name = _package(frame).removeprefix("_frozen_") if frame else ""
    return name.startswith(packages)


def _inside_installed_import() -> bool:
    """Whether an installed package is probing the machine as it is imported."""
    frame = _caller(sys._getframe(1), (__name__,))
    while frame and (is_installed(file := frame.f_code.co_filename) or file.startswith("<frozen")):
        if frame.f_code.co_name == "<module>":
            return True
        frame = frame.f_back
    return False


watch = _Watch()
