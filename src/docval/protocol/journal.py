"""A worker's progress, in a file. Over the socket, every statement would wake the front end."""

from __future__ import annotations

import errno
import os
import pickle
from pathlib import Path

#: The errors of a disk that is full.
NO_SPACE = (errno.ENOSPC, errno.EDQUOT)
#: The temporary folder, in a worker's own. The name is short, since a socket's path is limited.
TEMPORARY = "t"
_HEADER = 8


class Journal:
    """One process appends, and another reads. What was appended survives the writer's crash."""

    def __init__(self, folder: Path, name: str = "journal") -> None:
        self._descriptor = os.open(folder / name, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        self._offset = 0

    def append(self, event: object) -> None:
        data = pickle.dumps(event)
        data = len(data).to_bytes(_HEADER) + data
        while data:  # A disk that fills up takes a part, and only then raises.
            data = data[os.write(self._descriptor, data) :]

    def read(self) -> list[object]:
        """The whole events that were appended since the last call."""
        size = os.fstat(self._descriptor).st_size - self._offset
        rest = memoryview(os.pread(self._descriptor, max(size, 0), self._offset))
        events = []
        while (end := _HEADER + int.from_bytes(rest[:_HEADER])) <= len(rest):
            events.append(pickle.loads(rest[_HEADER:end]))
            rest = rest[end:]
            self._offset += end
        return events

    def close(self) -> None:
        os.close(self._descriptor)
