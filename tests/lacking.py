"""Runs Python as on a system that lacks something: `python lacking.py WHAT,... ARGUMENTS...`."""

import ctypes
import errno
import os
import platform
import struct
import sys
from pathlib import Path

X86 = platform.machine() == "x86_64"
CALLS = {"namespaces": 272 if X86 else 97, "landlock": 444, "seccomp": 317 if X86 else 277}

lacks = sys.argv[1].split(",")
program = [(0x20, 0, 0, 0)]  # Load the call's number, and fail those that the system lacks.
for name in CALLS.keys() & lacks:
    program += [(0x15, 0, 1, CALLS[name]), (0x06, 0, 0, 0x50000 | errno.ENOSYS)]
program.append((0x06, 0, 0, 0x7FFF0000))
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in program))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.prctl(22, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0) == 0
# Become an ordinary user who owns root's files, and so can still reach this Python.
if "privileges" in lacks and os.geteuid() == 0 and libc.unshare(0x10000000) == 0:
    for name, text in ("setgroups", "deny"), ("uid_map", "1000 0 1"), ("gid_map", "1000 0 1"):
        Path("/proc/self", name).write_text(text)
os.execv(sys.executable, [sys.executable, *sys.argv[2:]])
