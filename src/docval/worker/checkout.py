"""Has examples import the project's source, where `pip install .` has left a copy that hides it."""

from __future__ import annotations

import filecmp
import functools
import importlib
import json
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from docval.core.config import Settings, read_pyproject
from docval.core.model import UsageError
from docval.core.paths import is_installed

_ADVICE = "Install the project with `pip install -e .`, or install it again."


class _SourceFirst:
    """A finder. It falls back on the copy only where that is equal to the source."""

    def __init__(self) -> None:
        self._root = Path()
        self._equal: set[str] = set()
        #: Why no verdict of this process can be trusted.
        self.problem: UsageError | None = None

    def install(self, settings: Settings) -> None:
        self._root = settings.root
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if (
            path is not None
            or name in self._equal
            or not (found := _source_and_copy(self._root, name))
        ):
            return None
        source, copy = found
        if source.origin is None:  # A namespace package, which other projects may share.
            source.submodule_search_locations = [*_places(source), *_places(copy)]
            return source
        loader: Any = source.loader
        execute = loader.exec_module

        def execute_or_fall_back(module: ModuleType) -> None:
            del loader.exec_module
            try:
                execute(module)
            except Exception as error:  # Mostly for want of what the build makes.
                if file := _difference(self._root, source, copy):
                    self.problem = UsageError(
                        f"the source of {name} cannot be imported ({type(error).__name__}: "
                        f"{error}), and its installed copy differs from it in {file}. {_ADVICE}"
                    )
                    raise
                for loaded in [it for it in sys.modules if it.partition(".")[0] == name]:
                    del sys.modules[loaded]
                self._equal.add(name)
                importlib.import_module(name)

        loader.exec_module = execute_or_fall_back
        return source


source_first = _SourceFirst()


@functools.cache
def require_current_copies(root: Path) -> None:
    """For pytest's process, whose imports are not ours to change."""
    for folder in (root / "src", root):
        for name in {entry.stem for entry in folder.glob("[!.]*")}:
            found = _source_and_copy(root, name) if name.isidentifier() else None
            loaded = getattr(sys.modules.get(name), "__file__", None)
            uses_copy = not loaded or is_installed(loaded)
            if found and uses_copy and (file := _difference(root, *found)):
                raise UsageError(
                    f"pytest imports an installed copy of {name}, "
                    f"which differs from the source in {file}. {_ADVICE}"
                )


def _source_and_copy(root: Path, name: str) -> tuple[ModuleSpec, ModuleSpec] | None:
    for folder in (root / "src", root):
        source = PathFinder.find_spec(name, [str(folder)])
        copy = source and name not in sys.stdlib_module_names and PathFinder.find_spec(name)
        if not (source and copy and is_installed(_places(copy)[0])):
            continue
        # A folder of data or scripts may happen to have a library's name.
        alike = (source.origin is None) == (copy.origin is None)
        if alike and (folder != root or _is_shipped(root, name, copy)):
            return source, copy
    return None


def _is_shipped(root: Path, name: str, copy: ModuleSpec) -> bool:
    """Whether the copy has the project's name, or its distribution came from this project."""
    from importlib.metadata import distributions

    from packaging.utils import canonicalize_name

    project = read_pyproject(root / "pyproject.toml")[1].get("project", {})
    ours = canonicalize_name(str(project.get("name", root.name)))
    return canonicalize_name(name) == ours or any(
        any(file.parts[0] in (name, f"{name}.py") for file in each.files or ())
        for each in distributions(path=[str(Path(_places(copy)[0]).parent)])
        if canonicalize_name(each.name or "") == ours
        or json.loads(each.read_text("direct_url.json") or "{}").get("url") == root.as_uri()
    )


def _difference(root: Path, source: ModuleSpec, copy: ModuleSpec) -> str | None:
    """A file that the copy has otherwise, or a module that it lacks."""
    ours, theirs = Path(_places(source)[0]), Path(_places(copy)[0])
    for file in sorted(ours.rglob("*")) if ours.is_dir() else [ours]:
        twin = theirs / file.relative_to(ours)
        if not file.is_file() or file.suffix == ".pyc":
            continue
        # A build may leave out data, and whole folders such as tests.
        lacked = file.suffix == ".py" and twin.parent.is_dir()
        if not filecmp.cmp(file, twin, shallow=False) if twin.exists() else lacked:
            return file.relative_to(root).as_posix()
    return None


def _places(spec: ModuleSpec) -> list[str]:
    return list(spec.submodule_search_locations or [spec.origin or ""])
