"""Lists every file of the project, so that no change goes unnoticed, however the file is read."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import re
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from docval.cache.store import FOLDER, Store
from docval.core.config import Settings
from docval.core.paths import lies_in

#: What version control, Python, test tools and editors leave among a project's files.
_LITTER = re.compile(
    rf"\.git|\.hg|{FOLDER}|__pycache__|site-packages|node_modules|\.hypothesis|\.coverage(\..+)?"
    r"|\.ipynb_checkpoints|\.idea|\.vscode|\.DS_Store|\..+\.sw[a-p]|\.#.+|.+~"
)
#: Files that mark their folder as an environment, a tool's cache, or the output of Sphinx.
_FOREIGN = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", ".buildinfo", "environment.pickle"}
#: A data set is too large to read. Beyond this many bytes, files go by their size and date.
_MOST_HASHED = 2**30
#: What opening a file costs, in bytes read.
_LEAST_WEIGHT = 2**15
#: A file that changed this recently can change again without getting a new date.
_SETTLING_NANOSECONDS = 2 * 10**9
#: In place of a digest: an output that is docval's whatever it holds.
_ANY = "*"
_MEMORY = "inventory"


def files_below(top: str, skipped: Callable[[str], bool] = lambda path: False) -> Iterator[str]:
    """A folder's files and subfolders, the shallowest first. A subfolder ends in a slash."""
    folders, seen = deque([top]), {os.path.realpath(top)}
    while folders:
        folder = folders.popleft()
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            continue
        if folder != top:
            if any(entry.name in _FOREIGN for entry in entries):
                continue
            yield folder + os.sep
        for entry in entries:
            if _LITTER.fullmatch(entry.name) or skipped(entry.path):
                continue
            if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):
                yield entry.path
            elif not entry.is_symlink():
                folders.append(entry.path)
            elif (real := os.path.realpath(entry)) not in seen and not lies_in(top, real):
                seen.add(real)
                folders.append(entry.path)


def hash_file(file: str) -> str:
    with contextlib.suppress(OSError):
        if os.path.isfile(file):  # Opening a pipe would wait forever.
            with open(file, "rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()[:32]
    return "missing"


@dataclass(frozen=True)
class _Memory:
    #: For each file, its size and dates when it was last read, and its digest then.
    digests: dict[str, tuple[str, str]] = field(default_factory=dict)
    #: The files and folders that docval or an example wrote, with the digest that they were left.
    outputs: dict[str, str] = field(default_factory=dict)


class Inventory:
    """The project's files at the start of a run, by their paths from the root."""

    def __init__(self, settings: Settings, store: Store, outputs: Iterable[str | Path]) -> None:
        self._root = os.path.join(settings.root, "")
        self._store = store
        self._is_kept = settings.cache
        #: When each file last changed, in nanoseconds.
        self.changed_at: dict[str, int] = {}
        self._stored = store.load(_MEMORY, _Memory) or _Memory()
        self._digests = self._stored.digests
        self._outputs = dict(self._stored.outputs)
        named = settings.json, settings.junit, settings.known_failures, settings.durations
        self._relative = settings.relative
        self.add_outputs([*filter(None, named), *outputs])
        self.files, self._folders = self._scan()
        #: The files and folders that have come or gone since the start.
        self.moved: set[str] = set()
        #: Files that someone edited during the run, so that an example may have seen either state.
        self._unsettled: set[str] = set()

    def keep(self) -> str:
        """Store the list of files, and give its name."""
        files = self.files | dict.fromkeys(sorted(self._unsettled), "")
        return self._store.add(files) if self._is_kept else ""

    def add_outputs(self, paths: Iterable[str | Path]) -> None:
        names = (self._relative(path) for path in paths)
        self._outputs |= {name: _ANY for name in names if name != "." and not os.path.isabs(name)}

    def changes_since(self, name: str) -> list[str] | None:
        """The files that differ from those of a stored inventory; None where that is lost."""
        earlier = self._store.load(name, dict[str, str])
        return None if earlier is None else self.differences(earlier)

    def differences(self, earlier: dict[str, str]) -> list[str]:
        return sorted({file for file, _ in earlier.items() ^ self.files.items()})

    def is_output(self, file: str) -> bool:
        """Whether a file is as docval or one of its examples left it, or was one and has gone."""
        if file in self._outputs and self.files.get(file) in (None, self._outputs[file]):
            return True
        return any(self._outputs.get(str(place)) == _ANY for place in (file, *Path(file).parents))

    def look_again(self, was_written: Callable[[str], bool]) -> None:
        """Find what has changed since the start. `was_written` tells the examples' own doing."""
        files, folders = self._scan()
        self.moved = (files.keys() ^ self.files.keys()) | (folders ^ self._folders)
        edited = {file for file, _ in files.items() ^ self.files.items()}
        written = set(filter(was_written, edited))
        self._unsettled |= (edited - written) & self.files.keys()
        kept = {f: left for f, left in self._outputs.items() if left in (_ANY, files.get(f, left))}
        self._outputs = {file: files.get(file, "") for file in written} | kept

    def save(self) -> None:
        if (memory := _Memory(self._digests, dict(self._outputs))) != self._stored:
            self._store.dump(_MEMORY, memory)
            self._stored = memory

    def _scan(self) -> tuple[dict[str, str], set[str]]:
        start, scratch = len(self._root), os.path.join(tempfile.gettempdir(), "docval-")

        def skipped(path: str) -> bool:
            is_ours = self._outputs.get(path[start:]) == _ANY and os.path.isdir(path)
            return is_ours or (path.startswith(scratch) and not self._root.startswith(scratch))

        files, folders, known, self._digests = {}, set(), self._digests, {}
        logs, settled = _open_for_writing(), time.time_ns() - _SETTLING_NANOSECONDS
        budget = _MOST_HASHED
        for path in files_below(self._root, skipped):
            file = path[start:]
            if path[-1] == os.sep:
                folders.add(file[:-1])
                continue
            try:
                status = os.stat(path)
            except OSError:
                continue
            if (status.st_dev, status.st_ino) in logs:
                self._outputs[file] = _ANY
            self.changed_at[file] = status.st_ctime_ns
            files[file] = stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            if (weight := max(status.st_size, _LEAST_WEIGHT)) <= budget:
                budget -= weight
                then, value = known.get(file, ("", ""))
                files[file] = value if then == stamp else hash_file(path)
                if status.st_ctime_ns < settled:
                    self._digests[file] = stamp, files[file]
        return files, folders


def _open_for_writing() -> set[tuple[int, int]]:
    """The device and inode of each file that this process writes to, as after `> log`."""
    found = set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY:
                status = os.fstat(descriptor)
                found.add((status.st_dev, status.st_ino))
    return found
