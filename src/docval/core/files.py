"""Decodes files, and writes them so that a reader sees the old content or the new, never a part."""

from __future__ import annotations

import codecs
import contextlib
import errno
import fcntl
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from docval.core.model import UsageError

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def byte_order_mark(data: bytes) -> tuple[bytes, str | None]:
    """The mark that a file starts with, if any, and the encoding of what follows it."""
    return next((row for row in _MARKS.items() if data.startswith(row[0])), (b"", None))


def read_settings_file(path: Path, errors: str = "strict") -> str:
    """The text of a file that configures a run: UTF-8, unless marked. Empty if it is missing."""
    try:
        mark, encoding = byte_order_mark(data := path.read_bytes())
        return data.removeprefix(mark).decode(encoding or "utf-8", errors)
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: this is not UTF-8") from None


def write_atomically(path: Path, data: bytes) -> None:
    """Replace a file's content. It keeps its owner and permissions, and a symlink stays one."""
    if path.exists() and not path.is_file():  # /dev/stdout or a pipe
        path.write_bytes(data)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        draft.write_bytes(data)
        if path.exists():
            old = path.stat()
            with contextlib.suppress(PermissionError):  # Only root can give a file away.
                os.chown(draft, old.st_uid, old.st_gid)
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def overwrite(path: Path, data: bytes) -> None:
    """Change a file of the user's. One with hard links changes in place, or they would part."""
    if not path.is_file() or path.stat().st_nlink == 1:
        write_atomically(path, data)
        return
    with path.open("r+b") as file:
        # Room is claimed first, so that a full disk leaves the old content whole.
        size = file.seek(0, os.SEEK_END)
        try:
            if os.pwrite(file.fileno(), data[size:], size) < len(data) - size:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError:
            file.truncate(size)
            raise
        os.pwrite(file.fileno(), data, 0)
        file.truncate(len(data))


def write_output(path: Path, text: str) -> None:
    """Write a file that the user asked for."""
    try:
        write_atomically(path, text.encode(errors="backslashreplace"))
    except OSError as error:
        raise UsageError(f"{path}: cannot be written: {error.strerror}") from None


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep out other processes that lock this folder. A file's lock would not survive its write."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # Some network file systems lock no folders.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
