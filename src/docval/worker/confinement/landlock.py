"""Has the kernel limit this process's access to files. Its children inherit that, for good."""

from __future__ import annotations

import contextlib
import os
import stat
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path

from docval.core import linux

_ADD_RULE, _RESTRICT_SELF, _PATH_BENEATH = 445, 446, 1
_WRITE_FILE, _READ_FILE, _TRUNCATE = 1 << 1, 1 << 2, 1 << 14
#: Removing, making and moving every kind of file: the bits 4 to 13.
_CHANGE_FOLDER = (1 << 14) - (1 << 4)


def restrict(writable: Iterable[str], hidden: Sequence[str]) -> None:
    """Allow writes only below `writable`, and reads everywhere but below `hidden`."""
    try:
        readable = _all_but(hidden)
    except OSError:  # A folder on the way cannot be listed.
        readable = []
    handled = _WRITE_FILE | _CHANGE_FOLDER | _READ_FILE * bool(readable)
    handled |= _TRUNCATE * (linux.landlock_version() >= 3)
    ruleset = linux.syscall(linux.LANDLOCK_CREATE_RULESET, struct.pack("Q", handled), 8, 0)
    for path, rights in (dict.fromkeys(readable, _READ_FILE) | dict.fromkeys(writable, -1)).items():
        with contextlib.suppress(OSError):  # It does not exist.
            _allow(ruleset, path, rights & handled)
    linux.syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= ~_CHANGE_FOLDER
        linux.syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)


def _all_but(hidden: Sequence[str]) -> list[str]:
    """Landlock can only allow. So allow whatever lies beside the way to each hidden path."""
    above = {str(folder) for path in hidden for folder in Path(path).parents}
    entries = (os.path.join(folder, name) for folder in above for name in os.listdir(folder))
    return [entry for entry in entries if entry not in above and entry not in hidden]
