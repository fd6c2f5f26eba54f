"""The cache's files. Each carries a checksum, so one that is damaged or half written is a miss."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import importlib
import io
import json
import os
import pickle
import shutil
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from docval.core.digests import digest

T = TypeVar("T")

FOLDER = ".docval_cache"
#: The format's version. Entries of another version are never read, and are evicted in time.
_ENTRIES = "v1"
_MARKERS = {
    ".gitignore": b"*\n",
    "CACHEDIR.TAG": b"Signature: 8a477f597d28d172789f06886806bc55\n",
}


class _DataUnpickler(pickle.Unpickler):
    """Builds docval's plain data and nothing else, since a cache may come from another machine."""

    def find_class(self, module: str, name: str) -> type:
        if module.startswith("docval.core."):
            kind = getattr(importlib.import_module(module), name)
            if isinstance(kind, type) and (
                dataclasses.is_dataclass(kind) or issubclass(kind, enum.Enum | tuple)
            ):
                return kind
        raise pickle.UnpicklingError(f"{module}.{name} is no plain data")


class Store:
    def __init__(self, root: Path, size: int) -> None:
        self._folder = root / FOLDER
        self._entries = self._folder / _ENTRIES
        self._size = size
        self._wrote = False

    def read(self, name: str) -> bytes | None:
        file = self._entries / name
        with contextlib.suppress(OSError):
            checksum, _, data = file.read_bytes().partition(b"\n")
            if checksum == digest(name, data).encode():
                with contextlib.suppress(OSError):
                    os.utime(file)  # Eviction goes by last use.
                return data
        return None

    def write(self, name: str, data: bytes) -> None:
        with contextlib.suppress(OSError):  # A full or read-only disk costs only a rerun.
            if not self._wrote:
                self._entries.mkdir(parents=True, exist_ok=True)
                for marker, content in _MARKERS.items():
                    (self._folder / marker).write_bytes(content)
                self._wrote = True
            with open(f"{self._entries}/{name}", "wb") as file:
                file.write(digest(name, data).encode() + b"\n" + data)

    def load(self, name: str, kind: type[T]) -> T | None:
        if data := self.read(name):
            with contextlib.suppress(ValueError):
                return msgspec.convert(json.loads(data), kind)
        return None

    def dump(self, name: str, value: object) -> None:
        self.write(name, _encode(value))

    def pickle(self, value: object) -> str:
        """As `add`, for data with subclasses, which JSON would read back as their base class."""
        data = pickle.dumps(value)
        self.write(name := digest(data), data)
        return name

    def unpickle(self, name: str) -> Any:
        with contextlib.suppress(Exception):
            return _DataUnpickler(io.BytesIO(self.read(name) or b"")).load()
        return None

    def add(self, value: object) -> str:
        """Keep a value under the digest of its content, and give that name."""
        data = _encode(value)
        self.write(name := digest(data), data)
        return name

    def remove(self, name: str) -> None:
        with contextlib.suppress(OSError):
            (self._entries / name).unlink()

    def trim(self) -> None:
        """Remove the least recently used entries until the rest fit."""
        if not self._wrote:
            return
        entries = [(*_weigh(file), file) for file in self._folder.glob("v*/*")]
        # torch's compiled code is only of use as a whole.
        compiled = self._folder / "torchinductor"
        weights = [_weigh(file) for file in compiled.rglob("*")]
        entries.append(
            (max((w[0] for w in weights), default=0), sum(w[1] for w in weights), compiled)
        )
        excess = sum(size for _, size, _ in entries) - self._size
        for _, size, path in sorted(entries):
            if excess <= 0:
                break
            excess -= size
            shutil.rmtree(path, ignore_errors=True)
            with contextlib.suppress(OSError):
                path.unlink()


def _encode(value: object) -> bytes:
    # msgspec's own JSON refuses the lone surrogates that stand for undecodable bytes.
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()


def _weigh(file: Path) -> tuple[float, int]:
    """When a file was last used, and its size. Another run may just have removed it."""
    with contextlib.suppress(OSError):
        status = file.stat()
        return status.st_mtime, status.st_size
    return 0, 0
