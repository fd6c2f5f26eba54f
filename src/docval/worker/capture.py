"""Captures output at the file descriptors, so that C code and child processes are heard too."""

from __future__ import annotations

import contextlib
import ctypes
import io
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, TextIO, TypeVar

from docval.core.model import Example, Observation
from docval.protocol.messages import STREAMS, Facts

Event = TypeVar("Event")
#: An abridged text keeps at least this many characters, so that it still tells what happened.
_LEAST_KEPT = 4000

_libc = ctypes.CDLL(None)


class Limit(BaseException):
    """The example went over a limit. No `except Exception` stops this."""

    def __init__(self, code: Literal["timeout", "output-limit"]) -> None:
        self.code = code


@contextlib.contextmanager
def streams_in(folder: Path) -> Iterator[Sequence[int]]:
    """The files for a `Capture`. Runs share them, since a confined worker opens files slowly."""
    files = [
        os.open(folder / name, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600) for name in STREAMS
    ]
    try:
        yield files
    finally:
        for file in files:
            os.close(file)


class Capture:
    """Collects what is written to two files, which it empties first."""

    def __init__(self, files: Sequence[int], limit: int) -> None:
        for file in files:
            if os.fstat(file).st_size:
                os.ftruncate(file, 0)
        self._files = files
        self._offsets = [0, 0]
        self._room = limit
        self._buffered = [sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__]
        self.stdout: TextIO = sys.stdout

    @contextlib.contextmanager
    def active(self, only_sys_stdout: bool) -> Iterator[None]:
        """With `only_sys_stdout`, other writes to descriptor 1 count as standard error."""
        self._flush()
        streams = sys.stdin, sys.stdout, sys.stderr
        saved = os.dup(1), os.dup(2)
        out, err = self._files
        os.dup2(err if only_sys_stdout else out, 1)
        os.dup2(err, 2)
        sys.stdin = io.StringIO()
        sys.stdout = self.stdout = _unbuffered(out if only_sys_stdout else 1)
        sys.stderr = _unbuffered(2)
        try:
            yield
        finally:
            self._flush()
            sys.stdin, sys.stdout, sys.stderr = streams
            if only_sys_stdout:  # A library may have kept it, and would write into a later run.
                with contextlib.suppress(ValueError):
                    self.stdout.close()
            os.dup2(saved[0], 1)
            os.dup2(saved[1], 2)
            for descriptor in saved:
                os.close(descriptor)

    def take(self) -> tuple[str, str]:
        """Standard output and standard error since the last call."""
        self._flush()
        return self._read(0), self._read(1)

    def charge(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise Limit("output-limit")

    def _read(self, stream: int) -> str:
        size = os.fstat(self._files[stream]).st_size - self._offsets[stream]
        if size <= 0:
            return ""
        self.charge(size)
        data = os.pread(self._files[stream], size, self._offsets[stream])
        self._offsets[stream] += len(data)
        return data.decode(errors="backslashreplace")

    def _flush(self) -> None:
        for stream in self._buffered:
            with contextlib.suppress(ValueError, OSError):
                if stream:
                    stream.flush()
        _libc.fflush(None)


class Abridger:
    """Keeps the texts that are not printed, such as those of exceptions, within `limit` together.

    Calling it gives a copy of an event in which a text that does not fit has lost its middle.
    """

    def __init__(self, limit: int) -> None:
        self._room = limit

    def __call__(self, event: Event) -> Event:
        if isinstance(event, Observation) and (event.raised or event.warnings or event.assigned):
            return replace(
                self._cut(event, "assigned"),
                raised=event.raised and self._cut(event.raised, "message", "traceback"),
                warnings=tuple(self._cut(warned, "message") for warned in event.warnings),
            )
        if isinstance(event, Facts | Example) and event.findings:
            findings = (self._cut(finding, "message", "detail") for finding in event.findings)
            return replace(event, findings=tuple(findings))
        return event

    def _cut(self, record: Event, *fields: str) -> Event:
        texts = {name: self._fit(text) for name in fields if (text := getattr(record, name))}
        return replace(record, **texts)  # type: ignore[type-var]

    def _fit(self, text: str) -> str:
        # A third, since a report repeats a message, and later texts need room too.
        half = max(self._room // 3, _LEAST_KEPT) // 2
        if len(text) > 2 * half:
            text = f"{text[:half]} [{len(text) - 2 * half:,} characters left out] {text[-half:]}"
        self._room -= len(text)
        return text


def _unbuffered(descriptor: int) -> TextIO:
    raw = io.FileIO(descriptor, "w", closefd=False)
    return io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)
