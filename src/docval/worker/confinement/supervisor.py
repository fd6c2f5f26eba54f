"""Vets the writes and connections of confined processes, whatever language makes them.

A seccomp filter pauses each such system call, until an ancestor of the process has answered.
That is the keeper, or pytest. See `seccomp_unotify(2)`.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import os
import pickle
import platform
import select
import socket
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from docval.core import linux
from docval.protocol.journal import Journal
from docval.worker.confinement.rules import (
    ATTEMPTS,
    MODE,
    OF_THE_PROCESS,
    WRITING,
    Attempt,
    Change,
    Mode,
    Rules,
    is_local,
)


class _Call(NamedTuple):
    x86_64: int
    aarch64: int | None
    #: For each path: the argument with its folder's descriptor, its own, and the change.
    paths: tuple[tuple[int | None, int, Change], ...] = ()
    #: The argument with the flags of `open`, and that with a socket's address.
    flags: int | None = None
    address: int | None = None


_EDIT, _CREATE, _REPLACE, _REMOVE = Change.EDIT, Change.CREATE, Change.REPLACE, Change.REMOVE
_CALLS = {
    "open": _Call(2, None, ((None, 0, _EDIT),), flags=1),
    "openat": _Call(257, 56, ((0, 1, _EDIT),), flags=2),
    "creat": _Call(85, None, ((None, 0, Change.OVERWRITE),)),
    "truncate": _Call(76, 45, ((None, 0, _EDIT),)),
    "chmod": _Call(90, None, ((None, 0, _EDIT),)),
    "fchmodat": _Call(268, 53, ((0, 1, _EDIT),)),
    "chown": _Call(92, None, ((None, 0, _EDIT),)),
    "fchownat": _Call(260, 54, ((0, 1, _EDIT),)),
    "utimensat": _Call(280, 88, ((0, 1, _EDIT),)),
    "mkdir": _Call(83, None, ((None, 0, _CREATE),)),
    "mkdirat": _Call(258, 34, ((0, 1, _CREATE),)),
    "symlink": _Call(88, None, ((None, 1, _CREATE),)),
    "symlinkat": _Call(266, 36, ((1, 2, _CREATE),)),
    "link": _Call(86, None, ((None, 0, _EDIT), (None, 1, _CREATE))),
    "linkat": _Call(265, 37, ((0, 1, _EDIT), (2, 3, _CREATE))),
    "rmdir": _Call(84, None, ((None, 0, _REMOVE),)),
    "unlink": _Call(87, None, ((None, 0, _REMOVE),)),
    "unlinkat": _Call(263, 35, ((0, 1, _REMOVE),)),
    "rename": _Call(82, None, ((None, 0, _REMOVE), (None, 1, _REPLACE))),
    "renameat": _Call(264, 38, ((0, 1, _REMOVE), (2, 3, _REPLACE))),
    "renameat2": _Call(316, 276, ((0, 1, _REMOVE), (2, 3, _REPLACE))),
    "connect": _Call(42, 203, address=1),
    "sendto": _Call(44, 206, address=4),
}
_BY_NUMBER = {
    number: call for call in _CALLS.values() if (number := getattr(call, platform.machine(), None))
}
#: For these, the argument with the flags that may say "do not follow a symlink".
_MAY_NOT_FOLLOW = {_CALLS["fchownat"]: 4, _CALLS["utimensat"]: 3}
_NO_FOLLOW, _WORKING_FOLDER, _DNS, _MOST_LINKS = 0x100, -100, 53, 40

# Classic BPF over `struct seccomp_data`, which has the number at 0 and the arguments from 16.
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _ASK = (_RETURN, 0, 0, 0x7FFF0000), (_RETURN, 0, 0, 0x7FC00000)
#: A filter that returns a listener and slows no speculation; and one whose pauses ignore signals.
_LISTENING, _UNINTERRUPTED = 8 | 4, 32
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_SET_FLAGS, _SAME_CORE = 0x40082104, 1
_NOTIFICATION, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")

#: In a server and its workers, the socket on which the keeper takes `enlist`'s message.
CHANNEL_VARIABLE = "DOCVAL_SUPERVISOR"


def enlist(channel: int, rules: Rules, folder: Path) -> None:
    """Put this process and its future children under the supervisor behind a socket.

    Raises OSError where another supervisor has them already.
    """
    processor, seccomp = linux.SECCOMP[platform.machine()]
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, processor), _ALLOW, (_LOAD, 0, 0, 0)]
    for number, call in _BY_NUMBER.items():
        body = [_ASK]
        if call.flags or call.address:
            # Reads go by unasked, and so does data for a socket that is connected.
            argument, bits = (call.flags, WRITING) if call.flags else ((call.address or 0) + 1, 255)
            body = [(_LOAD, 0, 0, 16 + 8 * argument), (_IF_ANY_BIT, 0, 1, bits), _ASK, _ALLOW]
        program += [(_IF_EQUAL, 0, len(body), number), *body]
    program.append(_ALLOW)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in program))
    description = struct.pack("HP", len(program), ctypes.addressof(code))
    try:
        listener = linux.syscall(seccomp, 1, _LISTENING | _UNINTERRUPTED, description)
    except OSError:  # Linux before 5.19.
        listener = linux.syscall(seccomp, 1, _LISTENING, description)
    with socket.socket(fileno=os.dup(channel)) as supervisor:
        socket.send_fds(supervisor, [pickle.dumps((rules, folder))], [listener])
    os.close(listener)


def supervise(channel: socket.socket, until: int) -> None:
    """Answer for the processes that `enlist`, until a descriptor can be read."""
    poll, wards = select.poll(), dict[int, _Ward]()
    poll.register(until, select.POLLIN)
    poll.register(channel, select.POLLIN)
    try:
        while True:
            for descriptor, events in poll.poll():
                if descriptor == until:
                    return
                if descriptor == channel.fileno():
                    message, (listener,), *_ = socket.recv_fds(channel, 2**17, 1)
                    try:
                        wards[listener] = _Ward(listener, *pickle.loads(message))
                        poll.register(listener, select.POLLIN)
                    except OSError:  # Its worker is gone already.
                        os.close(listener)
                elif events & select.POLLIN:
                    with contextlib.suppress(OSError):  # The caller was killed meanwhile.
                        wards[descriptor].answer()
                else:
                    poll.unregister(descriptor)
                    wards.pop(descriptor).close()
    finally:
        for ward in wards.values():
            ward.close()


class _Ward:
    """A confined process and its descendants."""

    def __init__(self, listener: int, rules: Rules, folder: Path) -> None:
        self._listener, self._rules = listener, rules
        self._mode = os.open(folder / MODE, os.O_RDONLY)
        self._attempts = Journal(folder, ATTEMPTS)
        with contextlib.suppress(OSError):  # From Linux 6.6, neither side waits for another core.
            fcntl.ioctl(listener, _SET_FLAGS, _SAME_CORE)

    def close(self) -> None:
        os.close(self._listener)
        os.close(self._mode)
        self._attempts.close()

    def answer(self) -> None:
        request = fcntl.ioctl(self._listener, _RECEIVE, bytes(_NOTIFICATION.size))
        token, pid, _, number, _, _, *arguments = _NOTIFICATION.unpack(request)
        call, error = _BY_NUMBER[number], 0
        # A bad argument is for the kernel to reject, and Landlock still holds.
        with contextlib.suppress(Exception):
            network, sealed = os.pread(self._mode, 2, 0)
            vet = self._vet_connection if call.address else self._vet_write
            if attempt := vet(pid, call, arguments, Mode(network, bool(sealed))):
                error = attempt.refused * (errno.ECONNREFUSED if call.address else errno.EACCES)
                self._attempts.append(attempt)
        fcntl.ioctl(
            self._listener, _SEND, _RESPONSE.pack(token, 0, -error, _CONTINUE * (not error))
        )

    def _vet_write(
        self, pid: int, call: _Call, arguments: Sequence[int], mode: Mode
    ) -> Attempt | None:
        for folder, name, change in call.paths:
            if call.flags:
                change = Change.of_open(arguments[call.flags])
            elif call in _MAY_NOT_FOLLOW and arguments[_MAY_NOT_FOLLOW[call]] & _NO_FOLLOW:
                change = Change.REPLACE
            descriptor = _WORKING_FOLDER if folder is None else arguments[folder]
            path = _absolute(pid, descriptor, _read(pid, arguments[name], 4096))
            if self._rules.mounted:
                path = _as_seen_by(pid, path, change in (Change.EDIT, Change.OVERWRITE))
            if attempt := self._rules.write(path, change, mode):
                return attempt
        return None

    def _vet_connection(
        self, pid: int, call: _Call, arguments: Sequence[int], mode: Mode
    ) -> Attempt | None:
        assert call.address
        address = _read(pid, arguments[call.address], arguments[call.address + 1] & 255)
        (family,), port = struct.unpack_from("H", address), int.from_bytes(address[2:4])
        if family == socket.AF_UNIX:
            name = address[2:]
            path = _absolute(pid, _WORKING_FOLDER, name) if name[0] else os.fsdecode(name)
            return self._rules.connect(path, None, mode)
        if family not in (socket.AF_INET, socket.AF_INET6):
            return None
        host = socket.inet_ntop(family, address[4:8] if family == socket.AF_INET else address[8:24])
        if call is _CALLS["connect"] and port != _DNS and is_local(host):
            # `getaddrinfo` connects UDP sockets only to rank its answers, and sends nothing.
            protocol = os.getxattr(f"/proc/{pid}/fd/{arguments[0]}", "system.sockprotoname")
            if protocol.startswith(b"UDP"):
                return None
        attempt = self._rules.connect(host, port, mode)
        if attempt and port == _DNS and os.path.exists(f"/proc/{self._rules.pid}/task/{pid}"):
            # `torch.distributed` asks for the names of this machine, and does without them.
            return attempt._replace(optional=True, withheld=False)
        return attempt


def _read(pid: int, address: int, size: int) -> bytes:
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, address)
    finally:
        os.close(memory)


def _as_seen_by(pid: int, path: str, follow: bool) -> str:
    """Resolve the symlinks that a process has made in its overlay, which no other can see."""
    for _ in range(0 if path.startswith(OF_THE_PROCESS) else _MOST_LINKS):
        folder, name = os.path.split(path.rstrip(os.sep))
        descriptor = os.open(f"/proc/{pid}/root{folder}", os.O_PATH)
        try:
            folder = os.readlink(f"/proc/self/fd/{descriptor}")
            if not (follow and os.path.islink(seen := f"/proc/self/fd/{descriptor}/{name}")):
                return os.path.join(folder, name)
            path = os.path.join(folder, os.readlink(seen))
        finally:
            os.close(descriptor)
    return path


def _absolute(pid: int, folder: int, string: bytes) -> str:
    path, folder = os.fsdecode(string.partition(b"\0")[0]), ctypes.c_int(folder).value
    if os.path.isabs(path):
        return path
    link = "cwd" if folder == _WORKING_FOLDER else f"fd/{folder}"
    return os.path.join(os.readlink(f"/proc/{pid}/{link}"), path)
