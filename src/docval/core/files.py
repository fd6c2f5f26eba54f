"""Writes files so that a reader sees the old content or the new, never a part."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path

from docval.core.model import UsageError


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


def write_output(path: Path, text: str) -> None:
    """Write a file that the user asked for."""
    try:
        write_atomically(path, text.encode(errors="backslashreplace"))
    except OSError as error:
        raise UsageError(f"{path}: cannot be written: {error.strerror}") from None
