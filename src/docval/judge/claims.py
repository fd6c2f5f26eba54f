"""Finds the error, the warnings and the remarks in the text of a claim."""

from __future__ import annotations

import re
from dataclasses import dataclass

from docval.judge.groups import unboxed

_HEADER = re.compile(
    r"^[ \t]*Traceback \((?:most recent call last|innermost last)\):?[ \t]*$", re.M
)
_SHORT_HEADER = re.compile(r"\A[ \t]*Traceback\b[^\n]*\.\.\.[^\n]*$", re.M)
_UNINDENTED = re.compile(r"^\w", re.M)
_TYPE_LINE = re.compile(r"^[ \t]*+(?=\.*+\w[\w.<>]*+(?::|[ \t]*$))", re.M)
_BARE_ERROR = re.compile(
    r"^(?=[\w.]++(?:(?<=Error)|(?<=Exception)|(?<=StopIteration)|(?<=SystemExit))(?::|$))", re.M
)
WARNING_LINE = re.compile(
    r"(?P<place>\S+:(?:\d+|\.\.\.): |\.\.\. ?)?(?:\w+\.)*(?P<text>\w*Warning: .*)"
)
_MARKER = r"(?i:may vary|random|uninitiali[sz]ed)\b"
_REMARK = re.compile(rf"(?:^|(?<=\s))#(?:(?: |{_MARKER}).*)?$", re.M)
_MAY_VARY = re.compile(rf"#\s*{_MARKER}")


@dataclass(frozen=True, slots=True)
class DocumentedError:
    #: Output shown above the traceback.
    before: str
    #: The `Traceback` line and the stack; empty for a bare `ValueError: text`.
    header: str
    #: `Type: message`; empty where the docs cut it.
    text: str

    @property
    def type(self) -> str:
        return self.text.partition("\n")[0].partition(":")[0].strip()

    @property
    def message(self) -> str:
        return self.text.strip()[len(self.type) :].lstrip().removeprefix(":").strip()


def class_name(dotted: str) -> str:
    """A class is often private in one module and public in another."""
    return dotted.rpartition(".")[2].lstrip("_")


def traceback_of(text: str, anywhere: bool = False) -> DocumentedError | None:
    """The error that a claim documents as doctest reads it, or as xdoctest does (`anywhere`)."""
    header = _HEADER.search(text) if anywhere else _HEADER.match(text)
    line = header and _UNINDENTED.search(text, header.end())
    if not header or not line:
        return None
    start, end = header.start(), line.start()
    return DocumentedError(text[:start], text[start:end], text[end:])


def error_of(text: str, raised_type: str = "") -> DocumentedError | None:
    """The error that a claim documents, in any form that a reader takes for one."""
    text = unboxed(text)[0]
    if headers := list(_HEADER.finditer(text)) or list(_SHORT_HEADER.finditer(text)):
        start, stack = headers[0].start(), headers[-1].end()
        # A line of the stack can look like a type: `    raise`, `    else:`.
        lines = list(_TYPE_LINE.finditer(text, stack))
        line = next((line for line in lines if not line[0]), lines[-1] if lines else None)
        end = line.end() if line else len(text)
        return DocumentedError(text[:start], text[start:end], text[end:])
    bare = _BARE_ERROR.search(text) if raised_type else _BARE_ERROR.match(text)
    if bare:
        return DocumentedError(text[: bare.start()], "", text[bare.start() :])
    error = DocumentedError("", "", text)
    return error if raised_type and class_name(error.type) == class_name(raised_type) else None


def without_remarks(text: str) -> str:
    """Drop the `# comments` that authors write beside an output."""
    return _REMARK.sub("", text)


def is_remark(text: str) -> bool:
    return bool(text.strip()) and not without_remarks(text).strip()


def uncommented(text: str) -> str:
    return "\n".join(line.strip().removeprefix("#") for line in text.split("\n"))


def may_vary(text: str) -> bool:
    """scipy-doctest's markers for an output whose values are no claim."""
    return bool(_MAY_VARY.search(text))
