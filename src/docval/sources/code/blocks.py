"""What the readers of prompts, plain code and markup hand to `assemble`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from docval.core.model import Claim, Severity
from docval.sources.source import Line


@dataclass(frozen=True, slots=True)
class Problem:
    """A finding that does not know its file yet."""

    code: str
    line: int
    message: str
    severity: Severity = "error"
    #: Worth telling only where there is an example that may miss something for it.
    incidental: bool = False


@dataclass(frozen=True, slots=True)
class Directive:
    name: str
    on: bool = True
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Piece:
    """A statement before directives are applied; with no source, a comment on its own line."""

    source: str
    line: int
    comments: tuple[Line, ...] = ()
    claim: Claim | None = None
    problems: tuple[Problem, ...] = ()


#: `prompts`, `code` and `script` hold statements: with prompts, in a plain block, in a gallery
#: script. `gate` holds directives for the rest of the file, and `next` for the next block.
#: `message` holds only problems.
BlockKind = Literal[
    "prompts",
    "code",
    "script",
    "testcode",
    "testoutput",
    "testsetup",
    "testcleanup",
    "graph",
    "gate",
    "next",
    "message",
]


@dataclass(frozen=True, slots=True)
class Block:
    kind: BlockKind
    path: str
    line: int
    pieces: tuple[Piece, ...] = ()
    #: The text of a `testcode`, `testoutput` or `graph`.
    lines: tuple[Line, ...] = ()
    #: The `sphinx.ext.doctest` groups; none for the group of bare blocks.
    groups: tuple[str, ...] = ()
    directives: tuple[Directive, ...] = ()
    skipif: str | None = None
    problems: tuple[Problem, ...] = ()
    #: Fixes `Statement.block`, which otherwise counts blocks.
    number: int | None = None


def message(path: str, problem: Problem) -> Block:
    return Block("message", path, problem.line, problems=(problem,))
