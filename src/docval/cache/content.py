"""Digests of what an example depends on, by content, so that they survive a fresh checkout."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator, Set
from dataclasses import dataclass
from importlib.machinery import all_suffixes
from pathlib import Path

from docval.cache import docstrings
from docval.cache.inventory import files_below, hash_file
from docval.cache.mentions import reads_line_numbers
from docval.cache.store import FOLDER
from docval.core.config import Settings
from docval.core.digests import digest
from docval.core.paths import search_path
from docval.protocol.messages import ALL_VARIABLES

#: The endings of the files that hold docs.
PAGES = (".md", ".mdx", ".qmd", ".rst", ".rest", ".ipynb")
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
    def reading_lines(self) -> set[str]:
        """The files whose code can see a line number."""
        reading = {key for key, source in self.sources.items() if reads_line_numbers(source)}
        return {file for file, key in self.files.items() if key in reading}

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
        kind, _, name = dependency.partition(":")
        return 0 if kind == "path" else self._changed.get(name, 0)

    def code(self, name: str) -> Code:
        if name not in self._code:
            code = self._code[name] = Code({}, {})
            for relative, file in _files_of(self._settings.root / name):
                if file.endswith(".py"):
                    source = self._read(name, file)
                    code.files[relative] = digest(source)
                    code.sources[code.files[relative]] = source
                elif not file.endswith(PAGES):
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
        if kind in ("code", "text", "lines"):  # They differ in which edits matter.
            return self.code(name).digest
        if kind == "file":
            return self._hash(name, str(root / name))
        if kind == "installed":  # Its binaries are large, and its RECORD covers them.
            files = (pair for pair in _files_of(Path(name)) if pair[1][-3:] == ".py")
            return digest(*(digest(relative, self._read(name, file)) for relative, file in files))
        if kind == "glob":
            pattern = root / name
            matches = sorted(Path(pattern.anchor).glob(str(pattern.relative_to(pattern.anchor))))
            files = (pair for match in matches for pair in _files_of(match))
            return digest(*(self._settings.relative(f) + self._hash(name, f) for _, f in files))
        if kind == "folder":
            with contextlib.suppress(OSError):
                self._changed[name] = (root / name).stat().st_ctime_ns
                return digest(*sorted(set(os.listdir(root / name)).difference(_GENERATED)))
            return "missing"
        if kind in ("path", "status"):
            with contextlib.suppress(OSError):
                status = (root / name).stat()
                if kind == "path":  # The rest of the mode depends on the umask of the checkout.
                    return f"{status.st_mode & ~0o077:o} {(root / name).is_symlink()}"
                self._changed[name] = status.st_ctime_ns
                return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            return "missing"
        if kind == "variable":
            return digest(
                name, repr(sorted(os.environ) if name == ALL_VARIABLES else os.getenv(name))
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

    def _note_change(self, name: str, file: str | int) -> None:
        with contextlib.suppress(OSError):
            self._changed[name] = max(self._changed.get(name, 0), os.stat(file).st_ctime_ns)

    def _read(self, name: str, file: str) -> bytes:
        with contextlib.suppress(OSError), open(file, "rb") as stream:
            data = stream.read()
            self._note_change(name, stream.fileno())
            return data
        return b"\0missing"

    def _hash(self, name: str, file: str) -> str:
        value = hash_file(file)
        if value != "missing":
            self._note_change(name, file)
        return value


def _files_of(path: Path) -> Iterator[tuple[str, str]]:
    """A file, or those below a folder, each with its relative name, in a fixed order."""
    top = str(path)
    files = files_below(top) if path.is_dir() else [top]
    return ((file[len(top) :], file) for file in files if file[-1] != os.sep)
