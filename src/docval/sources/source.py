"""The one reader of users' files."""

from __future__ import annotations

import codecs
import re
import stat
from pathlib import Path
from typing import NamedTuple

from docval.core.files import byte_order_mark
from docval.core.model import Example, Finding, Kind

MAX_BYTES = 20_000_000
PYTHON_SUFFIXES = (".py", ".pyi")

_PYTHON_CODING = re.compile(rb"(?:[ \t\f]*(?:#.*)?\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")
_PAGE_CODING = re.compile(
    rb"(?:.*\n)??(?:\.\.|%|<!--|#)[ \t]*(?:-\*-.*?|vim?:.*?)?(?:en)?coding[:=][ \t]*([-\w.]+)"
)
_INDENT = re.compile(r"^[ \t]*+\xa0[ \t\xa0]*", re.MULTILINE)


class Source(NamedTuple):
    #: Without a byte-order mark, and with `\n` for every line end.
    text: str
    encoding: str


class Line(NamedTuple):
    text: str
    number: int

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip(" "))

    @property
    def blank(self) -> bool:
        return not self.text.strip()


class Unreadable(Exception):
    """A file cannot be read as text. The message gives the cause."""

    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line

    def example(self, path: str, kind: Kind) -> Example:
        finding = Finding("unreadable", "error", path, self.line, f"cannot be read: {self}")
        return Example(path, kind, path, self.line, findings=(finding,))


def read_bytes(file: Path) -> bytes:
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("it is not a regular file")
        # Pictures make notebooks large.
        if status.st_size > MAX_BYTES and file.suffix.lower() != ".ipynb":
            raise Unreadable(f"it has {status.st_size:,} bytes, over the limit of 20 MB")
        return file.read_bytes()
    except OSError as error:
        raise Unreadable(error.strerror or str(error)) from None
    except ValueError as error:
        raise Unreadable(str(error)) from None


def read_source(file: Path, encoding: str | None = None) -> Source:
    """Decode by the byte-order mark, else a coding line, else `encoding`, else as UTF-8."""
    data = read_bytes(file)
    mark, marked = byte_order_mark(data)
    declared = marked or _declared_encoding(data, python=file.suffix in PYTHON_SUFFIXES)
    encoding = declared or encoding or "utf-8"
    try:
        text = data.removeprefix(mark).decode(encoding)
    except UnicodeDecodeError as error:
        raise Unreadable(
            f"byte 0x{error.object[error.start]:02x} is not valid {encoding}; "
            "save the file as UTF-8, or name its encoding in a coding line",
            error.object.count(b"\n", 0, error.start) + 1,
        ) from None
    except (LookupError, ValueError):
        raise Unreadable(f"there is no text encoding {encoding!r}") from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if (nul := text.find("\0")) >= 0:
        message = "it holds a NUL byte, so it is binary, or UTF-16 without a byte-order mark"
        raise Unreadable(message, text.count("\n", 0, nul) + 1)
    return Source(text, encoding)


def _declared_encoding(data: bytes, python: bool) -> str | None:
    match = (_PYTHON_CODING if python else _PAGE_CODING).match(data[:400].replace(b"\r", b""))
    if not match:
        return None
    name = re.sub("-(unix|dos|mac)$", "", match[1].decode())  # as Emacs writes it
    try:
        return codecs.lookup(name).name
    except LookupError:
        # In a page it may be prose.
        return name if python else None


def split_lines(text: str, first: int = 1) -> list[Line]:
    """Unlike `str.splitlines`, this counts lines as editors do: a form feed ends none."""
    return [Line(line, n) for n, line in enumerate(text.removesuffix("\n").split("\n"), first)]


def page_lines(text: str) -> list[Line]:
    """The lines of a page. Text pasted from a browser is often indented with no-break spaces."""
    return split_lines(_INDENT.sub(lambda lead: lead[0].replace("\xa0", " "), text))


def dedent(lines: list[Line]) -> list[Line]:
    """Drop the common indentation, and blank lines at both ends."""
    filled = [index for index, line in enumerate(lines) if not line.blank]
    if not filled:
        return []
    margin = min(lines[index].indent for index in filled)
    kept = lines[filled[0] : filled[-1] + 1]
    return [Line(line.text[margin:], line.number) for line in kept] if margin else kept


def expand_tabs(lines: list[Line]) -> list[Line]:
    """Expand tabs as doctest and docutils do. One after `>>>` stands for the prompt's space."""
    return [
        Line(line.text.replace(">>>\t", ">>> ", 1).expandtabs(), line.number)
        if "\t" in line.text
        else line
        for line in lines
    ]
