"""What the readers of reST and Markdown share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from docval.core.config import Settings
from docval.core.dialects import Dialect
from docval.sources.code.blocks import Block, Problem, message
from docval.sources.code.lexer import ends_in_string
from docval.sources.code.prompts import read_session, starts_statement
from docval.sources.source import Line, expand_tabs


@dataclass(frozen=True)
class Context:
    """Where some markup stands."""

    settings: Settings
    #: As reports spell it.
    path: str
    #: The page, then the files that it includes on the way here. Empty in a docstring.
    files: tuple[Path, ...] = ()
    #: In a notebook whose cells run, this reads them.
    read_cell: Callable[[Element, Context], Iterable[Block]] | None = None
    #: For `include`: the readers of reST and of Markdown.
    parsers: tuple[Reader, Reader] | None = None

    @property
    def dialect(self) -> Dialect:
        return self.settings.dialect_rules

    @property
    def reads_all(self) -> bool:
        """Whether every block runs. A peer's dialect keeps to what that peer runs."""
        return self.settings.scope == "all" and not self.dialect.is_peer

    def listing(self, language: str, lines: Sequence[Line]) -> Block:
        """A fence, a literal block or a `code-block`."""
        line = lines[0].number if lines else 0
        return Block("listing", self.path, line, lines=tuple(lines), language=language.lower())

    def prose(self, lines: Sequence[Line]) -> Block:
        return Block("prose", self.path, lines[0].number, lines=tuple(lines))

    def unrun(self, line: int, reason: str) -> Block:
        return Block("unrun", self.path, line, reason=reason)

    def note(self, line: int, text: str) -> Block:
        return message(self.path, Problem("not-run", line, text, "note"))

    def error(self, line: int, text: str, code: str = "directive") -> Block:
        return message(self.path, Problem(code, line, text))


@dataclass(frozen=True)
class Element:
    """A directive of reST or MyST."""

    name: str
    argument: str
    #: Each value, with the option's line.
    options: dict[str, Line]
    body: list[Line]
    line: int


Reader = Callable[[list[Line], Context], Iterable[Block]]


def session(lines: list[Line], context: Context) -> Block:
    pieces = read_session(expand_tabs(lines), context.dialect)
    return Block("prompts", context.path, pieces[0].line if pieces else 0, pieces)


def first_prompt(lines: Sequence[Line]) -> int | None:
    """The index of the first line that starts with `>>>`."""
    prompted = (starts_statement(line.text.replace("\t", " ")) for line in lines)
    return next((index for index, found in enumerate(prompted) if found), None)


def inside_string(above: Sequence[Line]) -> bool:
    """Whether a prompt below these lines is in a docstring of the code that the block shows."""
    return ends_in_string(line.text for line in above)
