"""Digests of what an example depends on, by content, so that they survive a fresh checkout."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from importlib.machinery import all_suffixes
from pathlib import Path

from docval.cache import docstrings
from docval.cache.store import FOLDER
from docval.core.config import Settings
from docval.core.digests import digest
from docval.core.paths import search_path
from docval.protocol.messages import ALL_VARIABLES

_GENERATED = ("__pycache__", FOLDER, ".git")


@dataclass(frozen=True)
class Code:
    """A package or a lone module."""

    #: The digest of each file, by what follows the package's path in its own.
    files: dict[str, str]
    #: The content of the Python files, by digest.
    sources: dict[str, bytes]

    @functools.cached_property
    def digest(self) -> str:
        return digest(*self.files, *self.files.values())

    @functools.cached_property
    def reads_docstrings(self) -> bool:
        return any(map(docstrings.reads_docstrings, self.sources.values()))

    @functools.cached_property
    def summaries(self) -> set[str]:
        """The first line of each docstring."""
        return set().union(*map(docstrings.first_lines, self.sources.values()))


class Contents:
    """Computes each digest once. A dependency is spelled `kind:name`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._values: dict[str, str] = {}
        self._code: dict[str, Code] = {}
        self._listings: dict[str, list[str]] = {}
        #: When the files behind each name last changed, in nanoseconds.
        self._changed: dict[str, int] = {}
        self.root = settings.root
        self.relative = functools.cache(settings.relative)

    def value(self, dependency: str) -> str:
        if dependency not in self._values:
            self._values[dependency] = self._compute(*dependency.split(":", 1))
        return self._values[dependency]

    def changed_at(self, dependency: str) -> int:
        self.value(dependency)
        return self._changed.get(dependency.partition(":")[2], 0)

    def code(self, name: str) -> Code:
        if name not in self._code:
            code = self._code[name] = Code({}, {})
            for relative, file in _files_of(self._settings.root / name, _is_outside_code):
                if file.endswith(".py"):
                    source = self._read(name, file)
                    code.files[relative] = digest(source)
                    code.sources[code.files[relative]] = source
                else:
                    code.files[relative] = self._hash(name, file)
        return self._code[name]

    def modules(self, names: Set[str], folders: Set[str]) -> list[str]:
        """The files and folders that an import of these names could find, here or in `folders`."""
        return sorted(
            os.path.join(folder, entry)
            for folder in {*map(self.relative, self.folders), *folders}
            for entry in self._importable(folder)
            if entry.partition(".")[0].removesuffix("/") in names
        )

    @functools.cached_property
    def folders(self) -> list[str]:
        """Where the project's modules are looked for."""
        first, last = search_path(self._settings)
        extra = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        return [*first, *map(os.path.abspath, extra), *last]

    def _compute(self, kind: str, name: str) -> str:
        root = self._settings.root
        if kind in ("code", "text"):  # They differ in which edits matter.
            return self.code(name).digest
        if kind == "file":
            return self._hash(name, str(root / name))
        if kind == "installed":  # Its binaries are large, and its RECORD covers them.
            files = (
                pair for pair in _files_of(Path(name), _is_outside_code) if pair[1][-3:] == ".py"
            )
            return digest(*(digest(relative, self._read(name, file)) for relative, file in files))
        if kind == "glob":
            pattern = root / name
            matches = sorted(Path(pattern.anchor).glob(str(pattern.relative_to(pattern.anchor))))
            files = (
                pair for match in matches for pair in _files_of(match, _GENERATED.__contains__)
            )
            return digest(*(self._settings.relative(f) + self._hash(name, f) for _, f in files))
        if kind == "folder":
            with contextlib.suppress(OSError):
                self._changed[name] = (root / name).stat().st_ctime_ns
                return digest(*sorted(set(os.listdir(root / name)).difference(_GENERATED)))
            return "missing"
        if kind == "variable":
            return digest(
                repr(sorted(os.environ.items()) if name == ALL_VARIABLES else os.environ.get(name))
            )
        raise ValueError(f"unknown dependency {kind}")

    def _importable(self, folder: str) -> list[str]:
        """A folder's modules, and its subfolders, which end in a slash unless they are packages."""
        if folder not in self._listings:
            found = self._listings[folder] = []
            with contextlib.suppress(OSError):
                for entry in os.scandir(self._settings.root / folder):
                    if entry.is_dir():
                        is_package = os.path.exists(os.path.join(entry.path, "__init__.py"))
                        found.append(entry.name if is_package else f"{entry.name}/")
                    elif entry.name.endswith(tuple(all_suffixes())):
                        found.append(entry.name)
        return self._listings[folder]

    def _note_change(self, name: str, descriptor: int) -> None:
        self._changed[name] = max(self._changed.get(name, 0), os.fstat(descriptor).st_ctime_ns)

    def _read(self, name: str, file: str) -> bytes:
        with contextlib.suppress(OSError), open(file, "rb") as stream:
            data = stream.read()
            self._note_change(name, stream.fileno())
            return data
        return b"\0missing"

    def _hash(self, name: str, file: str) -> str:
        with contextlib.suppress(OSError):
            if os.path.isfile(file):  # Opening a pipe would wait forever.
                with open(file, "rb") as stream:
                    value = hashlib.file_digest(stream, "sha256").hexdigest()[:32]
                    self._note_change(name, stream.fileno())
                    return value
        return "missing"


def _is_outside_code(name: str) -> bool:
    """Whether a file or folder in a package matters only to the examples that read it."""
    return (
        name[0] == "."
        or name.endswith((".md", ".rst", ".pyc", "~"))
        or name in ("__pycache__", "_build")
    )


def _files_of(path: Path, skipped: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    """A file, or those below a folder, each with its relative name, in a fixed order."""
    top = str(path)
    if not path.is_dir():
        yield "", top
        return
    seen = set()
    for parent, folders, files in os.walk(top, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else sorted(name for name in folders if not skipped(name))
        seen.add(real)
        for name in sorted(files):
            if not skipped(name):
                yield f"{parent[len(top) :]}/{name}", f"{parent}/{name}"
