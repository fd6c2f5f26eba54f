"""Servers that outlive a run, so that the next one need not import torch again."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from docval.core.config import Settings
from docval.pool.processes import Server
from docval.protocol.messages import Inputs, Preload


class WarmServers:
    """One server holds the installed libraries. A fork of it holds the project as well.

    After an edit to the project, only the fork is replaced. Not thread-safe.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._base: Server | None = None
        self._fork: Server | None = None
        self._libraries: dict[str, Preload] = {}
        self._banned: set[str] = set()
        self._snapshots: dict[Server, Any] = {}

    def take(self, wanted: Iterable[Preload]) -> Server:
        """A server for a run, which must close it or give it back."""
        server, self._fork = self._fork, None
        if server:
            return server
        self._note(wanted)
        for _ in range(2):  # An example may have killed it.
            base = self._preload()
            try:
                return Server(self.settings, parent=base)
            except ChildProcessError:
                failure = base.failure()
                self.close()
        raise failure

    def give_back(self, server: Server, wanted: Iterable[Preload]) -> None:
        self._fork = server
        self._note(wanted)

    def _preload(self) -> Server:
        """Have the first server import the libraries that runs have wanted so far."""
        while True:
            base = self._base = self._base or Server(self.settings)
            pending = (name for name in self._libraries if name not in base.loaded | self._banned)
            if (name := next(pending, None)) is None:
                return base
            if not base.preload(self._libraries[name]):
                self._banned.add(name)
                self.close()

    def prepare(self) -> None:
        """Use the time between runs, so that the next one starts with its libraries imported."""
        if self.servers:
            libraries = self._preload().loaded
            if self._fork and not libraries <= self._fork.loaded:
                self._fork.close()
                self._fork = None

    @property
    def servers(self) -> list[Server]:
        return [server for server in (self._fork, self._base) if server]

    def remember(self, snapshot: Callable[[Inputs, int], Any]) -> None:
        """Note what each server has read. `snapshot` gives None if that changed since its start."""
        self._snapshots = {
            server: (inputs := server.inputs()) and snapshot(inputs, server.started)
            for server in self.servers
        }

    def drop_outdated(self, is_unchanged: Callable[[Any], bool]) -> None:
        def is_current(server: Server) -> bool:
            return bool((snapshot := self._snapshots.get(server)) and is_unchanged(snapshot))

        if self._base and not is_current(self._base):
            self.close()
        if self._fork and not is_current(self._fork):
            self._fork.close()
            self._fork = None

    def close(self) -> None:
        for server in self.servers:
            server.close()
        self._base = self._fork = None

    def _note(self, wanted: Iterable[Preload]) -> None:
        for module in wanted:
            if module.import_root is None and (module.name == "torch" or not module.is_project):
                self._libraries.setdefault(module.name, module)
