"""Imports the documented code, and tells when other modules arrive."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from docval.core.model import ModuleSource
from docval.core.paths import is_installed


def load(source: ModuleSource) -> ModuleType:
    """Import a module, and make sure that it is the one in `source.file`."""
    if source.import_root is None:
        return importlib.import_module(source.name)
    if sys.path[:1] != [source.import_root]:
        if source.import_root in sys.path:
            sys.path.remove(source.import_root)
        sys.path.insert(0, source.import_root)
    top = source.name.partition(".")[0]
    known = sys.modules.get(top)
    if known is None and top not in sys.stdlib_module_names:
        return importlib.import_module(source.name)
    if known is not None and _lies_in(known, source.import_root):
        return importlib.import_module(source.name)
    if source.name == top and Path(source.file).stem == top:
        return _load_namesake(source)
    # Two folders may each hold a package of this name, such as `tests`.
    for name in [name for name in sys.modules if name.partition(".")[0] == top]:
        del sys.modules[name]
    return importlib.import_module(source.name)


def distrust_stale_bytecode() -> None:
    """Python misses an edit that keeps a file's size and falls in the second of the last one."""
    get_code = SourceFileLoader.get_code

    def get_fresh_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
        if not is_installed(loader.path):
            with contextlib.suppress(OSError):
                compiled = importlib.util.cache_from_source(loader.path)
                if os.stat(compiled).st_mtime_ns <= os.stat(loader.path).st_ctime_ns:
                    if sys.dont_write_bytecode:
                        return loader.source_to_code(loader.get_data(loader.path), loader.path)
                    os.remove(compiled)
        return get_code(loader, fullname)

    SourceFileLoader.get_code = get_fresh_code  # type: ignore[method-assign, assignment]


def _lies_in(module: ModuleType, root: str) -> bool:
    places = getattr(module, "__path__", None) or [getattr(module, "__file__", None) or ""]
    parents = {os.path.dirname(place) for place in places if place}
    return root in parents or os.path.realpath(root) in map(os.path.realpath, parents)


def _load_namesake(source: ModuleSource) -> ModuleType:
    """Load a lone file whose name another module has. The standard library keeps its names."""
    spec = importlib.util.spec_from_file_location(source.name, source.file)
    if spec is None or spec.loader is None:
        raise ImportError(f"{source.file} is not a Python module")
    module = importlib.util.module_from_spec(spec)
    if source.name not in sys.stdlib_module_names:
        sys.modules[source.name] = module
    spec.loader.exec_module(module)
    return module


class _ArrivalFinder:
    """Finds one module as the other finders would, and calls back once it has been executed."""

    def __init__(self, name: str, callback: Callable[[], None]) -> None:
        self._name = name
        self._callback = callback

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        loader: Any = spec and spec.loader
        if loader is not None:
            execute = loader.exec_module

            def execute_and_tell(module: ModuleType) -> None:
                vars(loader).pop("exec_module", None)
                execute(module)
                if self in sys.meta_path:
                    self._callback()

            loader.exec_module = execute_and_tell
        return spec


@contextlib.contextmanager
def when_imported(name: str, callback: Callable[[], None]) -> Iterator[None]:
    """Call back now if the module is loaded, or else when it is imported inside the block."""
    if sys.modules.get(name) is not None:
        callback()
        yield
        return
    finder = _ArrivalFinder(name, callback)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):
            sys.meta_path.remove(finder)
