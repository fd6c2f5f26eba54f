"""Watches what examples take from outside, for the cache."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import linecache
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType, ModuleType
from typing import Any

import docval
from docval.core.paths import is_installed, lies_in
from docval.protocol.messages import ALL_VARIABLES, LASTING_INPUTS, Function, Inputs
from docval.worker import audit
from docval.worker.coverage import FunctionCoverage

_OURS = os.path.dirname(docval.__file__) + os.sep
#: matplotlib writes this as it is first imported, and differently on every machine.
_FONT_CACHE = os.path.join("matplotlib", "fontlist-")
_HOOKS = (__name__, audit.__name__)
_WRAPS_ENVIRON = ("os", "posixpath", "collections.abc", "_collections_abc")
#: Our functions that stand between a caller and `os.stat`, here and in `lookups`.
_OUR_WRAPPERS = ("_Noted.__call__", "_Lookups._stat_noted.<locals>.noting")
_WRAPS_STAT = ("os", "genericpath", "posixpath", "pathlib")
#: Of the functions in those modules, these tell more than whether a path exists and what it is.
_TELLS_STATUS = ("stat", "lstat", "getsize", "getmtime", "getctime", "getatime")
_SYSTEM = tuple(f"{folder}/" for folder in ("/proc", "/sys", "/dev", _OURS.rstrip(os.sep)))


def attributes_of(module: object) -> dict[str, Any]:
    """A module's globals, without waking a lazy one."""
    return object.__getattribute__(module, "__dict__") if isinstance(module, ModuleType) else {}


def own_code(module: ModuleType | None) -> list[str]:
    """The folders or file of a top-level module that is not installed."""
    attributes = attributes_of(module)
    places = list(attributes.get("__path__") or [attributes.get("__file__")])
    places = [os.path.abspath(place) for place in places if isinstance(place, str)]
    return [p for p in places if not is_installed(p) and p + os.sep != _OURS and os.path.exists(p)]


class _Noted:
    """Stands in for a function of `os`. Like a builtin, it does not turn into a method."""

    def __init__(self, function: Callable[..., object], note: Callable[[object], None]) -> None:
        functools.update_wrapper(self, function)
        self._function, self._note = function, note
        self._name = function.__name__
        self.__module__ = "os"

    def __call__(self, path: object, *arguments: object, **options: object) -> object:
        self._note(path)
        return self._function(path, *arguments, **options)

    def __reduce__(self) -> str:
        return self._name


class _Watch:
    """One per process, since an audit hook cannot be removed."""

    def __init__(self) -> None:
        self._recording = False
        self._ignored: tuple[str, ...] = ()
        #: Files with this ending are not noted for now.
        self._paused: str | None = None
        #: The source and bytecode files that a loader is reading.
        self._loading: set[str] = set()
        self._calls = FunctionCoverage(enabled=False)
        # These outlive an example, as whatever a library keeps of them does.
        self._files: set[str] = set()
        self._folders: set[str] = set()
        self._looked_up: set[str] = set()
        self._dated: set[str] = set()
        self._variables: set[str] = set()
        self._imports: set[str] = set()
        self._search_path: set[str] = set()
        self._import_calls: set[Function] = set()
        #: Those that this job ran before its last import was settled.
        self._early_calls: set[Function] = set()
        self._code: set[str] = set()
        self._modules: dict[str, ModuleType] = {}
        #: The project's source files that were loaded, and the ones not yet in `_code`.
        self.sources: set[str] = set()
        self._new_sources: list[str] = []
        self._written: set[str] = set()
        self._untraceable: str | None = None
        #: Why no later example can be traced: an import keeps what it learnt from a process.
        self._untraceable_import: str | None = None
        self._root = ""
        #: Folders that stand in for one of the project, each with that folder.
        self._aliases: dict[str, str] = {}
        #: The sizes of the sets above, when `inputs` last gave only what is new.
        self._told: dict[str, int] = {}
        self._handlers: dict[str, Callable[..., None]] = {
            "import": self._imported,
            "open": self._opened,
            "object.__getattr__": self._inspected,
            "code.__new__": self._made_code,
            "os.listdir": self._listed,
            "os.scandir": self._scanned,
            "ctypes.dlopen": self._loaded_library,
            "os.remove": self._removed,
            "os.rename": self._removed,
            "sqlite3.connect": lambda path: self._opened(path, None, os.O_RDONLY),
            "socket.bind": self._bound,
            "socket.getaddrinfo": self._connected,
            "socket.gethostbyname": self._connected,
            "socket.gethostbyaddr": self._connected,
            **dict.fromkeys(("socket.connect", "socket.sendto"), self._connected),
            **dict.fromkeys(
                ("subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.posix_spawn"),
                self._started,
            ),
        }

    def record(self, root: str, ignored: Sequence[str]) -> None:
        """Start to note inputs, but for files in the `ignored` folders."""
        audit.subscribe(self._handlers)
        self._recording = True
        self._calls = FunctionCoverage(enabled=True)
        self._root = root
        self._ignored = tuple(folder + os.sep for folder in ignored)
        sys.meta_path.insert(0, self)
        self._record_variables()
        self._record_sources()
        for name in ("stat", "lstat", "access"):  # They raise no audit event.
            function = getattr(os, name)
            setattr(os, name, noted := _Noted(function, self._asked_about))
            for feature in ("dir_fd", "effective_ids", "fd", "follow_symlinks"):
                if function in (supporting := getattr(os, f"supports_{feature}")):
                    supporting.add(noted)

    def _record_variables(self) -> None:
        kind: Any = type(os.environ)

        def noting(method: Callable[..., object]) -> Callable[..., object]:
            def call(environ: object, *name: str | bytes) -> object:
                caller = _caller(sys._getframe(1), _WRAPS_ENVIRON)
                if caller and not caller.f_code.co_filename.startswith(_OURS):
                    self._variables.add(os.fsdecode(name[0]) if name else ALL_VARIABLES)
                return method(environ, *name)

            return call

        for name in ("__getitem__", "__iter__", "__len__", "__repr__"):
            setattr(kind, name, noting(getattr(kind, name)))

    def _record_sources(self) -> None:
        get_code = SourceFileLoader.get_code

        def get_noted_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
            if not (file := self._outside(loader.path)):
                return get_code(loader, fullname)
            self.sources.add(file)
            self._new_sources.append(file)
            reading = {file, importlib.util.cache_from_source(file)}
            self._loading |= reading
            try:
                if code := get_code(loader, fullname):
                    self._calls.add_module(code, file)
                return code
            finally:
                self._loading -= reading

        SourceFileLoader.get_code = get_noted_code  # type: ignore[method-assign, assignment]

    def alias(self, view: str, folder: str) -> None:
        """Count what is read in a private view of a folder as read in that folder."""
        self._aliases[view] = folder

    def begin(self) -> None:
        self._written.clear()
        self._calls.ran.clear()
        self._early_calls.clear()
        self._untraceable = None

    def settle_imports(self) -> None:
        """Note the modules that have arrived, and count what ran meanwhile as run at import."""
        # Comparing the modules themselves would make a fork copy every page that holds one.
        if not self._new_sources and len(self._modules) == len(sys.modules):
            return
        earlier, self._modules = self._modules, sys.modules.copy()
        arrived = {n: m for n, m in self._modules.items() if earlier.get(n) is not m}
        for name, module in arrived.items():
            if "." not in name and name[:2] != "__":
                self._code.update(own_code(module))
            # Another loader than Python's own may have read it unseen.
            file = self._outside(attributes_of(module).get("__file__"))
            if file and file not in self.sources and os.path.isfile(file):
                self._files.add(file)
        if self._new_sources:
            self._early_calls |= self._calls.take() or set()
            self._import_calls |= self._early_calls
            self._untraceable_import = self._untraceable_import or self._untraceable
        # These were loaded by their path, or have left `sys.modules` again.
        for file in self._new_sources:
            if not any(lies_in(file, place) for place in self._code):
                self._code.add(file.removesuffix(f"{os.sep}__init__.py"))
        self._new_sources.clear()

    def inputs(self, only_new: bool = False) -> Inputs:
        """All that was taken since the server started, and the calls since this was last asked.

        With `only_new`, a set that has not grown since the last such answer is left empty.
        """
        self.settle_imports()
        if "multiprocessing.popen_spawn_posix" in sys.modules:  # It raises no audit event.
            self._untraceable = "it starts a process"
        self._variables.discard("TMPDIR")  # We set it.
        sets = {name: getattr(self, f"_{name}") for name in LASTING_INPUTS}
        if only_new:
            sets = {name: each for name, each in sets.items() if self._told.get(name) != len(each)}
            self._told |= {name: len(each) for name, each in sets.items()}
        return Inputs(
            **{name: frozenset(each) for name, each in sets.items()},
            calls=None if (calls := self._calls.take()) is None else calls | self._early_calls,
            written=frozenset(self._written),
            untraceable=self._untraceable or self._untraceable_import,
        )

    def count(self) -> int:
        """How many packages and files have been used."""
        return len(self._code) + len(self._files)

    @property
    def ran(self) -> list[tuple[CodeType, CodeType]]:
        """The project's code that this job ran, each piece with the code of its module."""
        return self._calls.ran

    @property
    def follows_calls(self) -> bool:
        return self._calls.is_complete

    @contextlib.contextmanager
    def paused(self, ending: str | None = "") -> Iterator[None]:
        """Leave out what docval itself reads: the files whose names end so. None lifts a pause."""
        before, self._paused = self._paused, ending
        known = set(linecache.cache)
        try:
            yield
        finally:
            self._paused = before
            for name in linecache.cache.keys() - known:  # Or an example would read it unseen.
                if name[:1] != "<" and not is_installed(name):
                    del linecache.cache[name]

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        """As the first finder, this hears of every module that is looked for."""
        if path is None:
            self._imports.add(name)
            self._search_path.update(filter(None, map(self._outside, sys.path)))

    def _outside(self, path: object) -> str | None:
        """The absolute path, unless it belongs to an installation, the system or docval."""
        if not self._recording or not isinstance(path, str | bytes | os.PathLike):
            return None
        try:
            absolute = os.path.abspath(os.fsdecode(path))
        except OSError:  # The working folder is gone.
            return None
        for view, folder in self._aliases.items():
            if lies_in(absolute, view):
                absolute = folder + absolute[len(view) :]
        inside = absolute + os.sep
        is_system = inside.startswith(_SYSTEM) and not inside.startswith("/dev/shm/")
        is_ignored = is_system or is_installed(inside) or inside.startswith(self._ignored)
        return None if is_ignored else absolute

    def _imported(self, name: str, extension_file: str | None, *_: object) -> None:
        if file := self._outside(extension_file):
            self._files.add(file)

    def _loaded_library(self, name: object) -> None:
        if os.sep in str(name) and (file := self._outside(name)):  # A bare name is the system's.
            self._files.add(file)

    def _inspected(self, owner: Any, attribute: str) -> None:
        """torch.fx, torch.compile and the like run a copy of a function, or interpret its code."""
        if attribute == "__code__" and self._paused is None:
            self._calls.add_inspection(owner)

    def _made_code(self, *_: object) -> None:
        """torch.compile also replaces frames without a look at their functions."""
        if self._recording and self._paused is None and not _inside_installed_import():
            self._calls.give_up()

    def _opened(self, path: object, mode: object, flags: int) -> None:
        file = self._outside(path)
        if not file or file in self._loading or _FONT_CACHE in file or os.path.isdir(file):
            return
        if flags & (os.O_TRUNC | os.O_EXCL) or flags & os.O_ACCMODE == os.O_WRONLY:
            if not flags & os.O_APPEND and "__pycache__" not in file:
                self._written.add(file)
        elif file not in self._written and (
            self._paused is None or not file.endswith(self._paused)
        ):
            self._files.add(file)

    def _listed(self, path: object) -> None:
        folder = self._outside("." if path is None else path)
        # What the import system finds in a folder follows from `_imports`.
        if folder and self._paused != "" and not _called_by_importlib():
            self._folders.add(folder)

    def _scanned(self, path: object) -> None:
        """Each entry of `os.scandir` can tell its file's date, unseen."""
        self._listed(path)
        caller = _caller(sys._getframe(1), _HOOKS)
        if _is_users(caller) and (folder := self._outside("." if path is None else path)):
            with contextlib.suppress(OSError):
                self._dated.update(os.path.join(folder, name) for name in os.listdir(folder))

    def _asked_about(self, path: object) -> None:
        if self._paused == "" or not (file := self._outside(path)) or file in self._written:
            return
        frame: FrameType | None = sys._getframe(1)
        tells_status = True
        while frame and (
            (is_ours := frame.f_code.co_qualname in _OUR_WRAPPERS)
            or _package(frame).partition(".")[0] in _WRAPS_STAT
        ):
            tells_status &= is_ours or frame.f_code.co_name in _TELLS_STATUS
            frame = frame.f_back
        if (
            not frame
            or "__pycache__" in file
            or not (lies_in(file, self._root) or _is_users(frame))
        ):
            return
        asker: FrameType | None = frame
        while asker and _package(asker).partition(".")[0] in sys.stdlib_module_names:
            asker = asker.f_back
        if asker and asker.f_code.co_filename.startswith(_OURS):
            return
        # Python's own modules ask for dates only to renew their caches.
        if tells_status and _package(frame).partition(".")[0] not in sys.stdlib_module_names:
            self._dated.add(file)
        elif file not in self.sources and not lies_in(self._root, file):
            self._looked_up.add(file)

    def _removed(self, path: object, *_: object) -> None:
        if self._outside(path) in self._files:
            self._untraceable = "it removes a file that it read"

    def _started(self, *_: object) -> None:
        if self._paused != "" and not _inside_installed_import():
            self._untraceable = "it starts a process"

    def _bound(self, *_: object) -> None:
        if not _inside_installed_import():
            self._untraceable = "it opens a socket"

    def _connected(self, *_: object) -> None:
        self._untraceable = "it opens a socket"


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def _caller(frame: FrameType | None, skipped: tuple[str, ...]) -> FrameType | None:
    while frame and _package(frame) in skipped:
        frame = frame.f_back
    return frame


def _is_users(frame: FrameType | None) -> bool:
    """Whether a frame runs an example, or code of the project."""
    file = frame.f_code.co_filename if frame else "<frozen"
    return not is_installed(file) and not file.startswith((_OURS, "<frozen"))


def _called_by_importlib() -> bool:
    frame = _caller(sys._getframe(1), _HOOKS)
    name = _package(frame).removeprefix("_frozen_") if frame else ""
    return name.startswith("importlib")


def _inside_installed_import() -> bool:
    """Whether an installed package is probing the machine as it is imported."""
    frame = _caller(sys._getframe(1), _HOOKS)
    while frame and (is_installed(file := frame.f_code.co_filename) or file.startswith("<frozen")):
        if frame.f_code.co_name == "<module>":
            return True
        frame = frame.f_back
    return False


watch = _Watch()
