"""Tells whether an example changed something that the next one in its worker could notice."""

from __future__ import annotations

import contextlib
import decimal
import gc
import locale
import logging
import os
import re
import resource
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from types import FunctionType, ModuleType

from docval.core.model import Example
from docval.core.python_text import imported_modules
from docval.worker import leftovers
from docval.worker.inputs import attributes_of, own_code, watch
from docval.worker.module_state import ModuleState
from docval.worker.registries import Registries

_ONLY_IMPORTS = re.compile(r"(?:\s*(?:from|import)\s(?:[\w\s.,*()]|#.*)+;?)+")
#: Every example runs with parts of these replaced, which are put back afterwards.
_RESTORED = ("sys", "warnings")
#: We set this one around an example.
_OUR_VARIABLE = b"no_proxy"
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGALRM, signal.SIGCHLD, signal.SIGUSR1)
_LIMITS = (resource.RLIMIT_AS, resource.RLIMIT_CPU, resource.RLIMIT_FSIZE, resource.RLIMIT_NOFILE)


def library_settings() -> dict[str, object]:
    """The global settings of libraries. Those that are not loaded have none."""
    context = decimal.getcontext().copy()
    context.clear_flags()
    root = logging.getLogger()
    found: dict[str, object] = {
        "decimal": repr(context),
        "logging": (root.level, len(root.handlers), root.manager.disable),
    }
    if "torch" in sys.modules:
        from docval.pytorch import runtime, state

        found |= state.snapshot()
        found["torch's devices and process groups"] = runtime.holds_resources()
    if numpy := sys.modules.get("numpy"):
        found["NumPy"] = numpy.get_printoptions(), numpy.geterr()
    if matplotlib := sys.modules.get("matplotlib"):
        found["matplotlib"] = {**dict(dict.items(matplotlib.rcParams)), "backend": None}
    return found


def _process_settings() -> dict[str, object]:
    umask = os.umask(0o022)
    os.umask(umask)
    multiprocessing = sys.modules.get("multiprocessing")
    return {
        "threads": threading.active_count(),
        "environment": vars(os.environ)["_data"] | {_OUR_VARIABLE: b""},
        "interpreter": (sys.getrecursionlimit(), sys.get_int_max_str_digits(), gc.isenabled()),
        "hooks": (sys.gettrace(), sys.getprofile(), sys.excepthook, sys.breakpointhook),
        "signals": [signal.getsignal(number) for number in _SIGNALS],
        "alarm": signal.getitimer(signal.ITIMER_REAL)[0] > 0,
        "children": has_children(),
        "umask": umask,
        "resource limits": [resource.getrlimit(limit) for limit in _LIMITS],
        "locale": locale.setlocale(locale.LC_ALL),
        "socket timeout": socket.getdefaulttimeout(),
        "start method": multiprocessing and multiprocessing.get_start_method(allow_none=True),
        "decimal's flags": dict(decimal.getcontext().flags),
        "loggers": _configured_loggers(),
        "temporary folder": (tempfile.tempdir, os.listdir(tempfile.tempdir)),
    }


def _configured_loggers() -> list[object]:
    return [
        (name, logger.level, logger.propagate, logger.disabled, logger.filters[:], handlers)
        for name, logger in logging.Logger.manager.loggerDict.items()
        if isinstance(logger, logging.Logger)
        if (handlers := logger.handlers and _real_handlers(logger))
        or logger.level
        or logger.disabled
        or logger.filters
        or not logger.propagate
    ]


def _real_handlers(logger: logging.Logger) -> list[object]:
    """Libraries add a `NullHandler` as they are imported."""
    return [
        (h, h.level, h.formatter) for h in logger.handlers if type(h) is not logging.NullHandler
    ]


def has_children() -> bool:
    if sys.platform != "linux":
        import psutil

        return bool(psutil.Process().children())
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


class LeakDetector:
    """The server makes one, and each worker inherits what it knows of the modules loaded there."""

    def __init__(self) -> None:
        self._state = ModuleState()
        self._registries = Registries()
        #: How many modules were loaded when the libraries among them were last looked for.
        self._scanned = 0
        self._scanned_names: set[str] = set()
        #: A change that was found before the example's end.
        self._found: str | None = None
        self._modules: dict[str, ModuleType] = {}
        #: Top-level packages: those that are not installed, and those whose docstrings are checked.
        self._own: set[str] = set()
        self._documented: set[str] = set()
        #: The modules that the present example imports by name.
        self._named: set[str] = set()
        #: The settings that the next example starts with. Any change ends the worker.
        self._libraries: dict[str, object] = {}
        self._process: dict[str, object] = {}

    def document(self, packages: Iterable[str]) -> None:
        """Name packages whose docstrings are checked, before any is watched."""
        self._documented.update(packages)

    def adopt_imports(self, documented: Iterable[str] = ()) -> None:
        """Watch the modules that have arrived."""
        packages = set(documented) - self._documented
        if not packages and len(self._modules) == len(sys.modules):
            return
        self._documented |= packages
        earlier, self._modules = self._modules, sys.modules.copy()
        names = [n for n, module in self._modules.items() if earlier.get(n) is not module]
        self._own.update(filter(_is_own_package, names))
        # An installed package's private modules are many, and mostly hold caches.
        watched = [
            name
            for name in (self._modules if packages else names)
            if (top := name.partition(".")[0]) in self._own
            or (top in self._documented and "._" not in name)
        ]
        self._watch(watched)
        own = (name for name in watched if name.partition(".")[0] in self._own)
        for used in {used for name in own for used in _modules_used_by(sys.modules[name])}:
            self._state.watch_globals(sys.modules.get(used))

    def before_fork(self) -> None:
        """Take the state after the server's imports as the one to compare with."""
        if len(sys.modules) != self._scanned:
            self._state, self._modules = ModuleState(), {}
            self.adopt_imports()
            self._watch_libraries()

    def before_import(self) -> None:
        if not self._libraries:
            self._libraries = library_settings()
            # A new worker sets itself up, and libraries change their own state at a fork.
            tempfile.TemporaryDirectory().cleanup()  # Its first use changes the module.
            self._registries.accept()
            with contextlib.suppress(Exception):
                self._state.accept()

    def before(self, example: Example) -> None:
        """Call once the example's module is imported."""
        module = [example.module.name] if example.module else []
        if not self._process or len(self._modules) != len(sys.modules):
            self._libraries = library_settings() | self._libraries
            self._process = _process_settings()
            gc.freeze()  # What the import made is not the example's.
        self.adopt_imports(name.partition(".")[0] for name in module)
        named = {name for s in example.statements for name in imported_modules(s.source)}
        self._named = {"builtins", "torch", *module, *named} - {"sys", "__main__"}
        self.watch_named()

    def watch_named(self, statement: str | None = None) -> None:
        """Start to watch the libraries that have been imported so far, last by this statement."""
        loaded = [name for name in self._named if name in sys.modules]
        self._named.difference_update(loaded)
        self._watch(loaded)
        arrived = self._watch_libraries()
        if statement and arrived and not _ONLY_IMPORTS.fullmatch(statement):
            self._found = f"{arrived[0]}, which was used as soon as it was imported"

    def leak(self, example: Example, repeated: bool) -> str | None:
        """What has changed. Modules take longest, and are spared where an example is `repeated`."""
        with contextlib.suppress(Exception):  # Whatever cannot be compared has changed.
            self._state.clear_caches()
            earlier = self._libraries | self._process
            now = library_settings() | _process_settings()
            if name := next((name for name in now if now[name] != earlier.get(name)), None):
                return name
            if repeated:
                return None
            if self._modules != sys.modules and (module := self._unwatchable_module()):
                return f"the module {module}"
            if leftovers.assigns_to_shared_object(example):
                return "an object that it assigned to"
            if leftovers.outlives(example, self._own):
                return "an object that a library has kept"
            if self._state.has_changed():
                return "a module's objects"
            return self._found or self._opaque_library(example) or self._registries.change()
        return "unknown"

    def _opaque_library(self, example: Example) -> str | None:
        """One with state in C that the example imports, or a module of the project that it ran."""
        names = {name for s in example.statements for name in imported_modules(s.source)}
        names.update(*{code.co_names for pair in watch.ran for code in pair})
        used = {name.partition(".")[0] for name in names} & self._registries.opaque
        return next((name for name in used - self._documented if name in sys.modules), None)

    def _watch_libraries(self) -> list[str]:
        """Watch the modules of libraries that have arrived, and give the top-level ones."""
        if len(sys.modules) == self._scanned:
            return []
        self._scanned = len(sys.modules)
        names = sorted(sys.modules.keys() - self._scanned_names)
        self._scanned_names.update(names)
        names = [name for name in names if name.partition(".")[0] not in self._own]
        for name in names:
            with contextlib.suppress(Exception):
                self._registries.watch(name, sys.modules[name])
        return [name for name in names if "." not in name and name[0] != "_"]

    def _unwatchable_module(self) -> str | None:
        """One that was replaced, removed or planted, or is the project's and has no baseline."""
        for name, module in self._modules.items():
            if name != "__main__" and sys.modules.get(name, self) is not module:
                return name
        arrived = {name for name in sys.modules.keys() - self._modules.keys() if name[0] != "_"}
        imported = {name for name in arrived if _was_imported(name)}
        # Libraries enter aliases of their own modules while they are imported.
        packages = {name.partition(".")[0] for name in imported}
        for name in arrived:
            top = name.partition(".")[0]
            if top not in packages or top in self._own or _is_own_package(name):
                return name
        return None

    def _watch(self, names: Iterable[str]) -> None:
        for name in names:
            own = self._own if name.partition(".")[0] in self._own else None
            if isinstance(module := sys.modules.get(name), ModuleType):
                with contextlib.suppress(Exception):  # It will then seem to have changed.
                    self._state.watch(module, own)


def _is_own_package(name: str) -> bool:
    return "." not in name and name[:2] != "__" and bool(own_code(sys.modules[name]))


def _modules_used_by(module: ModuleType) -> Iterator[str]:
    """Those that it has imported, or has taken a function from."""
    for value in attributes_of(module).values():
        namespace = value.__globals__ if type(value) is FunctionType else attributes_of(value)
        if (name := namespace.get("__name__")) and name not in _RESTORED:
            yield name


def _was_imported(name: str) -> bool:
    return getattr(attributes_of(sys.modules[name]).get("__spec__"), "name", None) == name


leaks = LeakDetector()
