"""A private view of the project: it shows the project's files, and takes what is written there."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import struct
import sys
from collections import deque
from collections.abc import Collection
from pathlib import Path

from docval.core import linux
from docval.core.paths import lies_in

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_CAPABILITIES_VERSION = 0x20080522
#: A mirror copies no larger file, even for an example that appends to it.
_LARGEST = 256 * 2**20


class Overlay:
    """An overlay mount over the project, which only this process and its children see."""

    def __init__(self, top: str, start: str, folder: Path, shared: Collection[str]) -> None:
        """Writes below `shared` reach the real folders. Raises OSError where it is not allowed."""
        self._changes = folder / "changes"
        self._changes.mkdir()
        (folder / "work").mkdir()
        borrowed = _unshare_mounts(top, start)
        with contextlib.ExitStack() as stack:
            if borrowed:  # Or the example could write to its user's read-only files.
                header = struct.pack("Ii", _CAPABILITIES_VERSION, 0)
                stack.callback(linux.libc.capset, header, bytes(24))

            def handle(path: str | Path) -> str:
                """A name that needs no quoting, and outlasts a mount over the path."""
                descriptor = os.open(path, os.O_PATH)
                stack.callback(os.close, descriptor)
                return f"/proc/self/fd/{descriptor}"

            _mount("none", "/", _RECURSIVE | _PRIVATE)
            real = {path: handle(path) for path in sorted(shared) if lies_in(path, top)}
            lower, upper, work = handle(top), handle(self._changes), handle(folder / "work")
            # Without `volatile`, the worker's exit would flush the whole disk.
            options = f"lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile"
            _mount("overlay", top, 0, options)
            for path, source in real.items():
                _mount(source, path, _BIND | _RECURSIVE)

    def has_changed(self) -> bool:
        return bool(os.listdir(self._changes))


def _mount(source: str, target: str, flags: int, options: str = "") -> None:
    texts = map(os.fsencode, (source, target, "overlay"))
    linux.checked(linux.libc.mount(*texts, flags, options.encode()))


def _unshare_mounts(*folders: str) -> bool:
    """Get mounts of our own. Whether that took a user namespace, with its borrowed privileges."""
    if sys.platform != "linux":
        raise OSError("only Linux has overlay mounts")
    if linux.libc.unshare(_NEW_MOUNTS) == 0:
        return False
    user, group = os.geteuid(), os.getegid()
    # In a user namespace, an overlay cannot change what another user or group owns.
    foreign = any((it.st_uid, it.st_gid) != (user, group) for it in map(os.stat, folders))
    if foreign or linux.sysctl("apparmor_restrict_unprivileged_userns"):
        raise OSError("a user namespace would not help")
    linux.checked(linux.libc.unshare(_NEW_USERS | _NEW_MOUNTS))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    return True


class Mirror:
    """The project's tree in another place, where no overlay can be had.

    What lies near the start is copied. The rest is linked, until an example writes to it.
    """

    def __init__(
        self, top: str, start: str, folder: Path, shared: Collection[str], entries: int
    ) -> None:
        """It copies about `entries` files and folders at first, of 20 kB on average."""
        self.top, self.folder = top, str(folder / "view" / (os.path.basename(top) or "root"))
        self.start = self._place_of(start)
        os.makedirs(os.path.dirname(self.folder))
        os.symlink(top, self.folder)
        self.detach(start)
        room, waiting = entries * 20_000, deque(os.scandir(start))
        while waiting:
            entry = waiting.popleft()
            if entry.name.startswith((".", "__pycache__")) or entry.path in shared:
                continue
            with contextlib.suppress(OSError):  # What cannot be read stays a link.
                if entry.is_dir(follow_symlinks=False):
                    with os.scandir(entry) as listing:
                        children = list(itertools.islice(listing, entries + 1))
                    if len(children) <= entries:
                        entries -= len(children)
                        self._detach_one(entry.path, with_content=True)
                        waiting += children
                elif entry.is_file(follow_symlinks=False) and entry.stat().st_size <= room:
                    room -= entry.stat().st_size
                    self._detach_one(entry.path, with_content=True)
        self._state = self._digest()

    def detach(self, real: str, with_content: bool = True) -> None:
        """Replace the links on the way to a path of the project, so that it can be changed."""
        for step in (*reversed(Path(real).parents), real):
            if lies_in(str(step), self.top) and self._is_link_to(str(step)):
                self._detach_one(str(step), with_content)

    def has_changed(self) -> bool:
        return self._digest() != self._state

    def _digest(self) -> int:
        found, waiting = [], [os.path.dirname(self.folder)]
        while waiting:
            for entry in os.scandir(waiting.pop()):
                status = entry.stat(follow_symlinks=False)
                found.append((entry.path, status.st_ctime_ns, status.st_mtime_ns))
                waiting += [entry.path] * entry.is_dir(follow_symlinks=False)
        return hash(frozenset(found))

    def _place_of(self, real: str) -> str:
        return os.path.normpath(os.path.join(self.folder, os.path.relpath(real, self.top)))

    def _is_link_to(self, real: str) -> bool:
        place = self._place_of(real)
        return os.path.islink(place) and os.readlink(place) == real

    def _detach_one(self, real: str, with_content: bool) -> None:
        place = self._place_of(real)
        if os.path.isdir(real) and os.access(real, os.R_OK):
            os.remove(place)
            os.mkdir(place)
            for entry in os.scandir(real):
                target = entry.path
                if entry.is_symlink() and lies_in(target := os.path.realpath(target), self.top):
                    target = self._place_of(target)
                os.symlink(target, os.path.join(place, entry.name))
        elif os.path.isfile(real) and not with_content:
            os.remove(place)
            Path(place).touch()
        elif (
            os.path.isfile(real) and os.access(real, os.R_OK) and os.path.getsize(real) <= _LARGEST
        ):
            os.remove(place)
            shutil.copy2(real, place)
