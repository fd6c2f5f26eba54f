"""Finds the error that a documented text shows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from docval.core.groups import unboxed

_HEADER = re.compile(
    r"^[ \t]*Traceback \((?:most recent call last|innermost last)\):?[ \t]*$", re.M
)
_SHORT_HEADER = re.compile(r"\A[ \t]*Traceback\b[^\n]*\.\.\.[^\n]*$", re.M)
#: What Python prints between the errors of a chain.
LINK = re.compile(
    r"^[ \t]*(?:The above exception was the direct cause of the following "
    r"exception|During handling of the above exception, another exception occurred):"
    r"(?:[ \t]*(?:<BLANKLINE>)?(?:\n|\Z))+",
    re.M,
)
_UNINDENTED = re.compile(r"^\w", re.M)
_TYPE_LINE = re.compile(r"^[ \t]*+(?=\.*+\w[\w.<>]*+(?::|[ \t]*$))", re.M)
_BARE_ERROR = re.compile(
    r"^(?=[\w.]++(?:(?<=Error)|(?<=Exception)|(?<=StopIteration)|(?<=SystemExit))(?::|$))", re.M
)
#: Errors that mean broken code, which a comment such as "this fails" does not document.
_SLIPS = frozenset({"NameError", "SyntaxError", "ImportError"})


def class_name(dotted: str) -> str:
    """A class is often private in one module and public in another."""
    return dotted.rpartition(".")[2].lstrip("_")


@dataclass(frozen=True)
class DocumentedError:
    #: Output shown above the traceback.
    before: str
    #: The `Traceback` line and the stack; empty for a bare `ValueError: text`.
    header: str
    #: `Type: message`; empty where the docs name no type.
    text: str
    #: Nothing but its first word says that it is an error, so that word must be the one raised.
    guessed: bool = False
    #: Of an exception group that is shown in boxes. None for any other error.
    members: str | None = None
    #: The errors that led to it, from the first.
    causes: tuple[DocumentedError, ...] = ()

    @property
    def type(self) -> str:
        return self.text.partition("\n")[0].partition(":")[0].strip()

    @property
    def message(self) -> str:
        return self.text.strip()[len(self.type) :].lstrip().removeprefix(":").strip()

    def is_of(self, types: Sequence[str]) -> bool:
        """Whether it names one of `types`: an error's class and its bases."""
        if not self.type:
            return bool(types) and _SLIPS.isdisjoint(types)
        return class_name(self.type) in map(class_name, types)


def traceback_of(text: str, anywhere: bool = False) -> DocumentedError | None:
    """The error that a claim documents as doctest reads it, or as xdoctest does (`anywhere`)."""
    header = _HEADER.search(text) if anywhere else _HEADER.match(text)
    line = header and _UNINDENTED.search(text, header.end())
    if not header or not line:
        return None
    start, end = header.start(), line.start()
    return DocumentedError(text[:start], text[start:end], text[end:])


def error_in(text: str, anywhere: bool = False) -> DocumentedError | None:
    """The error that a text shows, in any form that a reader takes for one.

    With `anywhere`, a bare `ValueError: text` may follow other output.
    """
    boxes = unboxed(text)
    if boxes == [text] and len(links := LINK.split(text)) > 1:
        *causes, last = (_link(part) for part in links)
        before = causes[0].before
        header = text[len(before) : text.rindex(last.text)]
        return DocumentedError(before, header, last.text, causes=tuple(causes))
    members = None if boxes == [text] else members_in(text)
    text = boxes[0]
    if headers := list(_HEADER.finditer(text)) or list(_SHORT_HEADER.finditer(text)):
        start, stack = headers[0].start(), headers[-1].end()
        # A line of the stack can look like a type: `    raise`, `    else:`.
        lines = list(_TYPE_LINE.finditer(text, stack))
        line = next((line for line in lines if not line[0]), lines[-1] if lines else None)
        end = line.end() if line else len(text)
        return DocumentedError(text[:start], text[start:end], text[end:], members=members)
    if bare := _BARE_ERROR.search(text) if anywhere else _BARE_ERROR.match(text):
        return DocumentedError(text[: bare.start()], "", text[bare.start() :], members=members)
    return DocumentedError("", "", text, True, members) if anywhere else None


def _link(text: str) -> DocumentedError:
    """One error of a chain. Python prints no `Traceback` line for a cause that was never raised."""
    text = re.sub(r"(?:\n[ \t]*(?:<BLANKLINE>)?){1,9}\Z", "", text)
    return error_in(text, anywhere=True) or DocumentedError("", "", text)


def members_in(traceback: str) -> str:
    """The members of an exception group, one on each line, without their stacks."""
    boxes = unboxed(traceback)[1:]
    errors = (error.text if (error := error_in(text)) else text for text in boxes)
    return "\n".join(re.sub(r"^(?:\w+\.)+(?=\w+(?::|$))", "", text) for text in errors)
