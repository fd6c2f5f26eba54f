"""Tells whether an example left something behind that the next one could notice."""

from __future__ import annotations

import contextlib
import gc
import os
import re
import signal
import sys
import threading
from types import ModuleType
from typing import Any

from docval.core.model import Example
from docval.worker.inputs import own_code

_IMPORTED = re.compile(r"\b(?:import|from)\s+([\w.]+)")
#: The one that we set around an example, and the one where torch notes its compiler's folder.
_PASSING_VARIABLES = {b"no_proxy", b"TORCHINDUCTOR_CACHE_DIR"}
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGALRM, signal.SIGCHLD, signal.SIGUSR1)


def library_settings() -> dict[str, object]:
    """The global settings of libraries. torch and NumPy have none until they are loaded."""
    found: dict[str, object] = {"decimal": (28, "ROUND_HALF_EVEN"), "logging": (30, 0, 0)}
    if "torch" in sys.modules:
        from docval.pytorch import runtime, state

        found |= state.snapshot()
        found["torch's devices and process groups"] = runtime.holds_resources()
    if numpy := sys.modules.get("numpy"):
        found["NumPy"] = numpy.get_printoptions(), numpy.geterr()
    if decimal := sys.modules.get("decimal"):
        context = decimal.getcontext()
        found["decimal"] = context.prec, context.rounding
    if logging := sys.modules.get("logging"):
        root = logging.getLogger()
        found["logging"] = root.level, len(root.handlers), root.manager.disable
    return found


def _process_settings() -> dict[str, object]:
    return {
        "threads": threading.active_count(),
        "environment": {
            k: v for k, v in vars(os.environ)["_data"].items() if k not in _PASSING_VARIABLES
        },
        "interpreter": (sys.getrecursionlimit(), gc.isenabled(), sys.gettrace(), sys.getprofile()),
        "signals": [signal.getsignal(number) for number in _SIGNALS],
        "alarm": signal.getitimer(signal.ITIMER_REAL)[0] > 0,
        "children": has_children(),
    }


def has_children() -> bool:
    if sys.platform != "linux":
        import psutil

        return bool(psutil.Process().children())
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


class Leftovers:
    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._packages: set[str] = set()
        self._own: set[str] = set()
        self._globals: dict[str, _Globals] = {}
        self._containers: list[Any] = []
        self._sizes: list[int] = []

    def before_import(self) -> None:
        self._libraries = library_settings()

    def before(self, example: Example) -> None:
        """Call once the example's module is imported."""
        if example.module and (top := example.module.name.partition(".")[0]) not in self._packages:
            self._packages.add(top)
            self._seen.clear()
        if len(self._seen) != len(sys.modules):
            self._watch_project()
        named = {name for s in example.statements for name in _IMPORTED.findall(s.source)}
        named |= {example.module.name} if example.module else set()
        for name in {"builtins", "torch", *named} - {"sys", "__main__"}:
            self._watch(name)
        self._libraries = library_settings() | self._libraries
        self._process = _process_settings()

    def found(self, repeated: bool) -> str | None:
        """What has changed. Globals take longest, and are spared where an example is `repeated`."""
        with contextlib.suppress(Exception):  # Whatever cannot be compared has changed.
            earlier = self._libraries | self._process
            now = library_settings() | _process_settings()
            if name := next((name for name in now if now[name] != earlier.get(name)), None):
                return name
            if repeated:
                return None
            if self._sizes != list(map(len, self._containers)):
                return "a container of the project"
            # The example imported the project itself, so there is nothing to compare with.
            grown = len(self._seen) != len(sys.modules)
            arrived = (
                (name for name in sys.modules.keys() - self._seen if "." not in name)
                if grown
                else ()
            )
            if any(own_code(sys.modules[name]) for name in arrived if name[:2] != "__"):
                return "the project's modules"
            return next((name for name, kept in self._globals.items() if kept.rebound()), None)
        return "unknown"

    def _watch_project(self) -> None:
        names = sys.modules.keys() - self._seen
        self._seen = set(sys.modules)
        self._own |= {
            n for n in names if "." not in n and n[:2] != "__" and own_code(sys.modules[n])
        }
        for name in names:
            top = name.partition(".")[0]
            # An installed package's private modules are many, and mostly hold caches.
            if top in self._own or (top in self._packages and "._" not in name):
                self._watch(name, with_containers=top in self._own)

    def _watch(self, name: str, with_containers: bool = False) -> None:
        module = sys.modules.get(name)
        if not isinstance(module, ModuleType):
            return
        attributes = object.__getattribute__(module, "__dict__")
        if name in self._globals and self._globals[name].live is attributes:
            return
        self._globals[name] = _Globals(attributes)
        for key, value in attributes.items() if with_containers else ():
            if type(value) in (list, dict, set) and key[:2] != "__":
                self._containers.append(value)
                self._sizes.append(len(value))


class _Globals:
    """A module's globals, beside what they were."""

    def __init__(self, live: dict[str, Any]) -> None:
        self.live = live
        self._copy = live.copy()
        self._values = list(live.values())

    def rebound(self) -> bool:
        values = list(self.live.values())
        if values == self._values:  # Twice as quick as comparing the dicts.
            return False
        self._values = values
        # Imports add submodules, and Python adds names such as `__warningregistry__`.
        for key in self.live.keys() - self._copy.keys():
            if key[:2] == "__" or isinstance(self.live[key], ModuleType):
                self._copy[key] = self.live[key]
        return self.live != self._copy
