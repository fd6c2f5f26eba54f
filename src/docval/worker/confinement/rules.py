"""Decides whether a process may make a write or a connection."""

from __future__ import annotations

import contextlib
import ipaddress
import os
import re
import socket
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from docval.core.gaps import Need
from docval.core.paths import lies_in
from docval.core.rights import Network
from docval.worker.confinement.views import Mirror

if TYPE_CHECKING:
    import psutil

#: In a worker's folder: the journal of its `Attempt`s, and its present `Mode` as two bytes.
ATTEMPTS, MODE = "attempts", "mode"
#: An `open` with one of these may change a file.
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
#: These name a process's own descriptors and state, so another process cannot resolve them.
OF_THE_PROCESS = ("/proc/", "/dev/fd/", "/dev/std")
#: The sockets through which the C library and GPU drivers do their ordinary work.
_SYSTEM_SOCKETS = re.compile(
    r"(/var)?/run/(nscd|nvidia|systemd/(userdb|resolve|journal))|/var/lib/sss/|/tmp/nvidia-mps/"
    r"|\0cuda-"
)


class Place(Enum):
    #: It lasts no longer than the run.
    OWN = auto()
    #: A library's cache. An example may add to it, but not clear it.
    CACHE = auto()
    #: The `writable` setting names it.
    SHARED = auto()
    READ_ONLY = auto()


class Change(Enum):
    #: These two follow a symlink: emptying a file, and any other change to it or its attributes.
    OVERWRITE = auto()
    EDIT = auto()
    #: These change a folder's entry: making a new one, renaming over one, and taking one away.
    CREATE = auto()
    REPLACE = auto()
    REMOVE = auto()

    @staticmethod
    def of_open(flags: int) -> Change:
        if flags & os.O_EXCL and flags & os.O_CREAT:
            return Change.CREATE
        return Change.OVERWRITE if flags & os.O_TRUNC else Change.EDIT


class Mode(NamedTuple):
    """What changes from one statement or run to the next."""

    network: int = Network.OPEN
    sealed: bool = False


class Attempt(NamedTuple):
    need: Need
    #: The path, the address or the variable.
    what: str
    #: False for a connection to the example's own server. That excuses the earlier tries, made
    #: while the server was starting.
    refused: bool = True
    #: Only a sealed run is refused this.
    withheld: bool = False
    #: Libraries try it just in case, so it matters only to a statement that then raises.
    optional: bool = False


@dataclass(frozen=True)
class Rules:
    #: By real path. The nearest one above a file counts. Empty where all writes are allowed.
    places: Mapping[str, Place] = field(default_factory=dict)
    mirror: Mirror | None = None
    #: The process has an overlay mount.
    mounted: bool = False
    #: As in `Confinement`.
    from_the_first: bool = True
    #: The process that runs the examples.
    pid: int = field(default_factory=os.getpid)
    #: A little early, since files get their times from a coarser clock.
    started: float = field(default_factory=lambda: time.time() - 0.02)

    def write(self, path: str, change: Change, mode: Mode) -> Attempt | None:
        """The refusal of a change to an absolute path, if any."""
        if not self.places or path.startswith(OF_THE_PROCESS):
            return None
        real = _resolved(path, change)
        if (place := self.place_of(real)) is Place.OWN:
            return None
        if place is Place.READ_ONLY and self.mirror and lies_in(path, self.mirror.folder):
            self.mirror.detach(real, with_content=change in (Change.EDIT, Change.REMOVE))
            place = self.place_of(real := _resolved(path, change))
        if place is Place.OWN or _fails_anyway(real, change):
            return None
        if place is Place.CACHE:
            if change is not Change.REMOVE or os.lstat(real).st_ctime > self.started:
                return None
        elif place is Place.SHARED and not mode.sealed:
            return None
        return Attempt(Need.WRITE, real, withheld=place is Place.SHARED or not self.from_the_first)

    def place_of(self, real: str) -> Place:
        while real not in self.places and real != os.sep:
            real = os.path.dirname(real)
        return self.places.get(real, Place.READ_ONLY)

    def connect(self, host: str, port: int | None, mode: Mode) -> Attempt | None:
        """What to record of a connection, if anything. A port of None marks a Unix socket."""
        if mode == Mode():
            return None
        local = port is None or is_local(host)
        allowed = mode.network == Network.OPEN or (local and mode.network == Network.LOCAL)
        if allowed and not mode.sealed:
            return None
        if port is None and (
            _SYSTEM_SOCKETS.match(host) or not (host[:1] == "\0" or os.path.exists(host))
        ):
            return None
        host = host.replace("\0", "@")
        what = f"localhost:{port}" if local and port is not None else host
        own = local and self._serves(host if port is None else port)
        return Attempt(Need.NETWORK, what, refused=not own, withheld=allowed and not own)

    def _serves(self, address: str | int) -> bool:
        """Whether a process of the example listens on a port, or on a Unix socket."""
        import psutil

        if isinstance(address, str) and self.place_of(os.path.realpath(address)) is Place.OWN:
            return True
        for process in self._processes():
            with contextlib.suppress(psutil.Error):
                for bound in process.net_connections("all"):
                    if not bound.raddr and getattr(bound.laddr, "port", bound.laddr) == address:
                        return True
        return False

    def _processes(self) -> Iterator[psutil.Process]:
        import psutil

        yield (first := psutil.Process(self.pid))
        yield from first.children(recursive=True)
        for pid in psutil.pids():  # What a shell left in the background has lost its parent.
            with contextlib.suppress(OSError, psutil.Error):
                if os.getsid(pid) == self.pid:
                    yield psutil.Process(pid)


def _resolved(path: str, change: Change) -> str:
    folder, name = os.path.split(path.rstrip(os.sep))
    if change in (Change.OVERWRITE, Change.EDIT) or name in ("", ".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(folder), name)


def _fails_anyway(real: str, change: Change) -> bool:
    """So `makedirs(exist_ok=True)` works on any folder, and a missing file is reported as such."""
    if os.path.lexists(real):
        return change is Change.CREATE
    return change is Change.REMOVE or not os.path.isdir(os.path.dirname(real))


def is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return host == socket.gethostname() or bool(re.fullmatch(r"|(.+\.)?localhost\.?", host))
    if address.is_loopback or address.is_unspecified:
        return True
    import psutil

    own = (each.address for addresses in psutil.net_if_addrs().values() for each in addresses)
    return any(text.partition("%")[0] == str(address) for text in own)
