"""System calls that Python does not wrap, and whether this system can confine a process."""

from __future__ import annotations

import ctypes
import os
import platform
import sys
from pathlib import Path

libc = ctypes.CDLL(None, use_errno=True)
#: By processor: its code in a seccomp filter, and the number of the call `seccomp`.
SECCOMP = {"x86_64": (0xC000003E, 317), "aarch64": (0xC00000B7, 277)}
LANDLOCK_CREATE_RULESET = 444
_GET_NOTIFICATION_SIZES = 3


def checked(result: int) -> int:
    """The result of a C function that sets `errno`."""
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(number: int, *arguments: object) -> int:
    words = (ctypes.c_long(it) if isinstance(it, int) else it for it in (number, *arguments))
    return checked(libc.syscall(*words))


def sysctl(name: str) -> int:
    """A number under `/proc/sys/kernel`; 0 where there is none."""
    file = Path("/proc/sys/kernel", name)
    return int(file.read_text()) if os.access(file, os.R_OK) else 0


def landlock_version() -> int:
    """0 for none, and for the first version, which forbids moving a file to another folder."""
    try:
        version = syscall(LANDLOCK_CREATE_RULESET, None, 0, 1) if sys.platform == "linux" else 0
    except OSError:
        return 0
    return version if version > 1 else 0


def can_supervise() -> bool:
    """Whether a process can vet the system calls of its descendants, and read their arguments."""
    if sys.platform != "linux" or platform.machine() not in SECCOMP or sys.maxsize < 2**32:
        return False
    try:
        sizes = ctypes.create_string_buffer(6)
        syscall(SECCOMP[platform.machine()][1], _GET_NOTIFICATION_SIZES, 0, sizes)
    except OSError:
        return False
    major, minor = platform.release().replace("-", ".").split(".")[:2]
    return (int(major), int(minor)) >= (5, 8) and sysctl("yama/ptrace_scope") < 2


def missing_facility() -> str | None:
    """What the system lacks to confine C code and child processes."""
    if not landlock_version():
        return "Landlock"
    return None if can_supervise() else "seccomp notifications"
