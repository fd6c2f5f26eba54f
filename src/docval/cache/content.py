"""Digests of what an example depends on, by content, so that they survive a fresh checkout."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from docval.core.config import Settings
from docval.core.digests import digest
from docval.core.paths import search_path

_STRING_OR_COMMENT = re.compile(
    rb'''"""(?:[^"\\]++|\\.|"(?!""))*+"""|\'\'\'(?:[^'\\]++|\\.|'(?!\'\'))*+\'\'\''''
    rb"""|"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'|#[^\n]*+""",
    re.DOTALL,
)
_STARTS_LINE = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|(?<!\\)(?<!\\\r)\n)[ \t]*[rRuU]?\Z")
_ENDS_LINE = re.compile(rb"[ \t]*(?:#[^\n]*)?\r?(?:\n|\Z)")
#: Code that can see a docstring. Copying one into another `__doc__` changes no behaviour.
_READS_DOCSTRINGS = re.compile(
    r"^(?!\s*#|.*__doc__\s*\+?=(?!=)).*(?:__doc__|\b(?:getdoc|pydoc|doctest\.)|(?<![\w.])help\()",
    re.MULTILINE,
)
_PAGES = (".md", ".rst", ".pyc")


def split_docstrings(source: bytes) -> tuple[bytes, list[bytes]]:
    """Python source with its docstrings emptied, and the docstrings.

    Scans for strings that are statements of their own, which is many times faster than parsing.
    """
    code, docstrings = [], []
    depth = position = 0
    for match in _STRING_OR_COMMENT.finditer(source):
        start, end = match.span()
        between = source[position:start]
        depth += len(between.translate(None, b")]}")) - len(between.translate(None, b"([{"))
        is_statement = (
            depth == 0
            and source[start] != ord("#")
            and _ENDS_LINE.match(source, end)
            and _STARTS_LINE.search(source, max(source.rfind(b"\n", 0, start), 0), start)
        )
        if is_statement:
            docstrings.append(match[0])
        code += [between, b'""' if is_statement else match[0]]
        position = end
    return b"".join([*code, source[position:]]), docstrings


@dataclass(frozen=True)
class Code:
    """A package or a lone module."""

    #: With and without its docstrings.
    text: str
    code: str
    reads_docstrings: bool
    #: The first line of each docstring.
    summaries: frozenset[str]


class Contents:
    """Computes each digest once. A dependency is spelled `kind:name`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._values: dict[str, str] = {}
        self._code: dict[str, Code] = {}
        #: When the files behind each name last changed, in nanoseconds.
        self._changed: dict[str, int] = {}

    def value(self, dependency: str) -> str:
        if dependency not in self._values:
            self._values[dependency] = self._compute(*dependency.split(":", 1))
        return self._values[dependency]

    def changed_at(self, dependency: str) -> int:
        self.value(dependency)
        return self._changed.get(dependency.partition(":")[2], 0)

    def code(self, name: str) -> Code:
        if name not in self._code:
            texts, codes, summaries, reads = [], [], set(), False
            for relative, file in _files_of(self._settings.root / name):
                if file.suffix == ".py":
                    source = self._read(name, file)
                    code, docstrings = split_docstrings(source)
                    texts += [relative, digest(source)]
                    codes += [relative, digest(code)]
                    reads = reads or reads_docstrings(code.decode("latin1"))
                    summaries |= set(map(_summary, docstrings))
                else:
                    pair = [relative, self._hash(name, file)]
                    texts += pair
                    codes += pair
            self._code[name] = Code(digest(*texts), digest(*codes), reads, frozenset(summaries))
        return self._code[name]

    def _compute(self, kind: str, name: str) -> str:
        root = self._settings.root
        if kind == "code":
            return self.code(name).code
        if kind == "text":
            return self.code(name).text
        if kind == "file":
            return self._hash(name, root / name)
        if kind == "installed":  # Its binaries are large, and its RECORD covers them.
            files = (pair for pair in _files_of(Path(name)) if pair[1].suffix == ".py")
            return digest(*(digest(relative, self._read(name, file)) for relative, file in files))
        if kind == "glob":
            pattern = root / name
            matches = sorted(Path(pattern.anchor).glob(str(pattern.relative_to(pattern.anchor))))
            files = (pair for match in matches for pair in _files_of(match, skipped=()))
            return digest(*(self._settings.relative(f) + self._hash(name, f) for _, f in files))
        if kind == "folder":
            with contextlib.suppress(OSError):
                self._changed[name] = (root / name).stat().st_ctime_ns
                return digest(
                    *sorted(set(os.listdir(root / name)) - {"__pycache__", ".docval_cache"})
                )
            return "missing"
        if kind == "variable":
            return digest(repr(os.environ.get(name)))
        if kind == "module":
            return str(any(module_in(Path(folder), name) for folder in self.folders))
        raise ValueError(f"unknown dependency {kind}")

    @property
    def folders(self) -> list[str]:
        """Where the project's modules are looked for."""
        first, last = search_path(self._settings)
        extra = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        return [*first, *filter(None, extra), *last]

    def _note_change(self, name: str, descriptor: int) -> None:
        self._changed[name] = max(self._changed.get(name, 0), os.fstat(descriptor).st_ctime_ns)

    def _read(self, name: str, file: Path) -> bytes:
        with contextlib.suppress(OSError), file.open("rb") as stream:
            data = stream.read()
            self._note_change(name, stream.fileno())
            return data
        return b"\0missing"

    def _hash(self, name: str, file: Path) -> str:
        with contextlib.suppress(OSError):
            if file.is_file():  # Opening a pipe would wait forever.
                with file.open("rb") as stream:
                    value = hashlib.file_digest(stream, "sha256").hexdigest()[:32]
                    self._note_change(name, stream.fileno())
                    return value
        return "missing"


def module_in(folder: Path, name: str) -> bool:
    return (folder / f"{name}.py").exists() or (folder / name).is_dir()


def reads_docstrings(code: str) -> bool:
    words = ("__doc__", "getdoc", "pydoc", "doctest.", "help(")  # Far quicker than the pattern.
    return any(word in code for word in words) and bool(_READS_DOCSTRINGS.search(code))


def _summary(docstring: bytes) -> str:
    line = docstring.strip(b"\"' \t\r\n").partition(b"\n")[0]
    return " ".join(line.decode(errors="replace").split()).rstrip(".")


def _files_of(path: Path, skipped: tuple[str, ...] = _PAGES) -> Iterator[tuple[str, Path]]:
    """A file, or those below a folder, each with its relative name, in a fixed order."""
    if not path.is_dir():
        yield "", path
        return
    seen = set()
    for parent, folders, files in os.walk(path, followlinks=True):
        real = os.path.realpath(parent)
        kept = (f for f in folders if f[0] != "." and f not in ("__pycache__", "_build"))
        folders[:] = [] if real in seen else sorted(kept)
        seen.add(real)
        for name in sorted(files):
            if name[0] != "." and not name.endswith(skipped):
                yield f"{parent[len(str(path)) :]}/{name}", Path(parent, name)
