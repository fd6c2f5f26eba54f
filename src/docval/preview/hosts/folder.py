"""A folder as the target."""

from __future__ import annotations

import ctypes
import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from docval.preview import layout
from docval.preview.errors import ServiceError
from docval.preview.hosts.base import FileCounts, Host, Update, View, stages

_DRAFT = ".docval-draft"
_BACKUP = ".docval-parked-"


class Folder(Host):
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.name = str(root)

    def read(self, path: str) -> bytes | None:
        file = self.root / path
        with self._as_service_errors(), suppress(FileNotFoundError):
            if file.resolve().is_relative_to(self.root) and file.is_file():
                return file.read_bytes()
        return None

    def files(self, folder: str) -> dict[str, int]:
        sizes = {}
        for parent, _, names in os.walk(self.root / folder):
            for file in (Path(parent, name) for name in sorted(names)):
                with suppress(FileNotFoundError):  # Another publisher may be at work.
                    sizes[file.relative_to(self.root).as_posix()] = file.lstat().st_size
        return sizes

    def folders(self) -> list[str]:
        with self._as_service_errors():
            entries = self.root.iterdir() if self.root.is_dir() else ()
            return sorted(e.name for e in entries if e.is_dir() and not e.is_symlink())

    def update(self, area: str, plan: Callable[[View], Update | None]) -> FileCounts | None:
        with self._as_service_errors(), self._locked():
            self._recover()
            self._refuse_links(area + layout.MANIFEST)
            update = plan(self)
            if update is None:
                return None
            try:
                changed = self._draft(update)
                if area == layout.MAIN:
                    self._move_in(changed, update)
                elif changed or update.delete:
                    self._swap(area, changed, update)
            finally:
                self._recover()
        return FileCounts(len(changed), len(update.write) - len(changed), len(update.delete))

    def _draft(self, update: Update) -> set[str]:
        """Write the files that differ beside the site, where no reader sees them."""
        changed = set()
        for path, source in update.write.items():
            data = source()
            if self.read(path) != data:
                self._drafted(path).write_bytes(data)
                changed.add(path)
        return changed

    def _swap(self, area: str, changed: set[str], update: Update) -> None:
        """Complete the draft of a preview, and put it in place in one step."""
        for path in set(self.files(area)) - changed - set(update.delete):
            try:
                os.link(self.root / path, self._drafted(path), follow_symlinks=False)
            except OSError:
                shutil.copy2(self.root / path, self._drafted(path), follow_symlinks=False)
        live, draft = self.root / area, self._drafted(area.rstrip("/"))
        if not draft.exists():
            live.rename(draft)
        elif not live.exists():
            draft.rename(live)
        elif not _exchange(draft, live):
            live.rename(self.root / (_BACKUP + live.name))
            draft.rename(live)

    def _move_in(self, changed: set[str], update: Update) -> None:
        """The root holds the previews too, so the main site moves in file by file."""
        for path in (*changed, *update.delete):
            self._refuse_links(path)
        parents = {str(parent) for path in changed for parent in Path(path).parents}
        in_the_way = [
            path
            for path in update.delete
            if path in parents or any(str(parent) in changed for parent in Path(path).parents)
        ]
        for path in in_the_way:
            self._delete(path)
        existing = {path for path in changed if (self.root / path).exists()}
        for stage in stages(changed, existing):
            for path in stage:
                (self.root / path).parent.mkdir(parents=True, exist_ok=True)
                self._drafted(path).replace(self.root / path)
        for path in set(update.delete) - set(in_the_way):
            self._delete(path)

    def _delete(self, path: str) -> None:
        (self.root / path).unlink(missing_ok=True)
        with suppress(OSError):  # The first folder that is not empty ends it.
            for parent in Path(path).parents[:-1]:
                (self.root / parent).rmdir()

    def _drafted(self, path: str) -> Path:
        file = self.root / _DRAFT / path
        file.parent.mkdir(parents=True, exist_ok=True)
        return file

    def _recover(self) -> None:
        """Clear up after a publisher, which may have been killed."""
        for backup in self.root.glob(f"{_BACKUP}*"):
            live = self.root / backup.name.removeprefix(_BACKUP)
            if live.exists():
                shutil.rmtree(backup)
            else:
                backup.rename(live)
        shutil.rmtree(self.root / _DRAFT, ignore_errors=True)

    def _refuse_links(self, path: str) -> None:
        for parent in Path(path).parents[:-1]:
            if (self.root / parent).is_symlink():
                raise ServiceError(
                    f"{self.root / parent}: is a symbolic link, which is not followed"
                )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.root.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.root, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    @contextmanager
    def _as_service_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ServiceError(f"{error.filename or self.name}: {error.strerror}") from None


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders atomically. False where the system cannot: this needs Linux."""
    at_cwd, rename_exchange = -100, 2
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    if rename is None:
        return False
    return bool(rename(at_cwd, os.fsencode(one), at_cwd, os.fsencode(other), rename_exchange) == 0)
