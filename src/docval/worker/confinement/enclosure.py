"""Confines this process, as far as the system allows."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from docval.core import linux
from docval.core.conditions import variable_of
from docval.core.config import Settings
from docval.core.gaps import Need
from docval.core.model import Example
from docval.core.paths import is_installed
from docval.core.rights import Confinement
from docval.core.secrets import values_in
from docval.worker.confinement import landlock, places, supervisor
from docval.worker.confinement.guard import guard
from docval.worker.confinement.rules import Attempt, Change, Place, Rules
from docval.worker.confinement.views import Mirror, Overlay
from docval.worker.importing import when_imported
from docval.worker.inputs import watch

_NO_NEW_PRIVILEGES = 38
#: How much of the project a mirror copies: for a script or notebook, and for a shared worker.
_MANY_ENTRIES, _FEW_ENTRIES = 5000, 200


class Enclosure(contextlib.ExitStack):
    """Closing it lifts the Python-level guard. What the kernel was asked for stays."""

    def __init__(self, settings: Settings, folder: Path, own: Sequence[Path] = ()) -> None:
        """`folder` is the worker's. Examples may write there, and in the `own` folders."""
        super().__init__()
        self._settings, self._folder, self._own = settings, folder.resolve(), list(own)
        self._view: Overlay | Mirror | None = None
        self._secrets: dict[str, str] = {}

    def confine(
        self, confinement: Confinement | None, example: Example, channel: int | None
    ) -> None:
        """With a supervisor's `channel` it is for good. Without one, only Python code is held."""
        folder = self._folder
        if not confinement:  # `offline` still holds.
            self.enter_context(guard.enforcing(Rules(), folder))
            return
        allowed = places.places(self._settings, [folder, *self._own])
        rules = Rules(allowed, from_the_first=confinement.from_the_first)
        start = confinement.start and os.path.realpath(confinement.start)
        if start and rules.place_of(start) is Place.READ_ONLY and os.access(start, os.R_OK):
            self._view = self._private_view(start, allowed, example, channel is not None)
            mirror = self._view if isinstance(self._view, Mirror) else None
            rules = replace(rules, mirror=mirror, mounted=not mirror)
        hidden = places.credentials(allowed) if confinement.from_the_first else ()
        supervised = self.enter_context(guard.enforcing(rules, folder, hidden))
        if confinement.from_the_first:
            self._hide_variables()
        compiles = not sys.dont_write_bytecode
        self._set(sys, "dont_write_bytecode", True)
        if channel is not None and sys.platform == "linux":
            if compiles:
                _keep_bytecode_in(os.path.join(places.cache_home(), "docval", "bytecode"))
            linux.libc.prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
            if linux.can_supervise():
                with contextlib.suppress(OSError):
                    supervisor.enlist(channel, rules, folder)
                    supervised()
            if linux.landlock_version():
                writable = (path for path in allowed if allowed[path] is not Place.READ_ONLY)
                landlock.restrict(writable, hidden)
        if guard.is_blind_to_c:
            self.enter_context(when_imported("torch", self._guard_checkpoints))

    def _private_view(
        self, start: str, allowed: dict[str, Place], example: Example, for_good: bool
    ) -> Overlay | Mirror:
        root = os.path.realpath(self._settings.root)
        top = root if Path(start).is_relative_to(root) else start
        shared = [path for path in allowed if allowed[path] is not Place.READ_ONLY]
        if for_good:
            with contextlib.suppress(OSError):
                overlay = Overlay(top, start, self._folder, shared)
                allowed[top] = Place.OWN
                return overlay
        entries = _MANY_ENTRIES if example.policy.long_running else _FEW_ENTRIES
        with watch.paused():
            mirror = Mirror(top, start, self._folder, shared, entries)
        watch.alias(mirror.folder, top)
        return mirror

    def has_changed(self) -> bool:
        """Whether an example wrote into the view, where the next one would see it."""
        return bool(self._view and self._view.has_changed())

    @contextlib.contextmanager
    def revealing(self, example: Example) -> Iterator[None]:
        """Give an example the secret variables that it asks for with `REQUIRES(env:NAME)`."""
        conditions = (it for statement in example.statements for it in statement.requires)
        names = self._secrets.keys() & map(variable_of, conditions)
        os.environ.update({name: self._secrets[name] for name in names})
        try:
            yield
        finally:
            for name in names:
                os.environ.pop(name, None)

    def _hide_variables(self) -> None:
        names = [name for name, value in os.environ.items() if values_in({name: value})]
        names = [name for name in names if not name.lower().endswith("_proxy")]
        secrets = self._secrets = {name: os.environ.pop(name) for name in names}
        self.callback(os.environ.update, secrets)

        class Variables(dict[bytes, bytes]):
            def __missing__(self, key: bytes) -> bytes:
                if (name := os.fsdecode(key)) in secrets:
                    guard.note(Attempt(Need.CREDENTIAL, name, optional=True))
                raise KeyError(key)

        if secrets:  # Both mappings keep their entries in one dictionary.
            variables = Variables(original := vars(os.environ)["_data"])
            self.callback(original.update, variables)
            self._set(os.environ, "_data", variables)
            self._set(os.environb, "_data", variables)

    def _guard_checkpoints(self) -> None:
        """`torch.save` opens its file in C++, where no audit hook hears of it."""
        from docval.pytorch import private

        owner, name = private.checkpoint_opener()
        original = getattr(owner, name)

        def open_checkpoint(file: object) -> object:
            guard.write(file, Change.OVERWRITE)
            return original(file)

        self._set(owner, name, open_checkpoint)

    def _set(self, owner: object, name: str, value: Any) -> None:
        self.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)


def _keep_bytecode_in(folder: str) -> None:
    """uv installs packages without bytecode, and every worker would compile them anew."""
    get_code = SourceFileLoader.get_code

    def get_kept_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
        compiled = importlib.util.cache_from_source(loader.path)
        if not is_installed(loader.path) or os.path.exists(compiled):
            return get_code(loader, fullname)
        sys.pycache_prefix, sys.dont_write_bytecode = folder, False
        try:
            return get_code(loader, fullname)
        finally:
            sys.pycache_prefix, sys.dont_write_bytecode = usual, True

    usual = sys.pycache_prefix
    SourceFileLoader.get_code = get_kept_code  # type: ignore[method-assign, assignment]
