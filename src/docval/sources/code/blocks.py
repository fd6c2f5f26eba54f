"""What the readers of prompts, plain code and markup hand to `assemble`."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Literal

from docval.core.model import Claim, Severity, Watch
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
class InnerClaim:
    """A claim in a comment that is not about one whole top-level statement."""

    claim: Claim
    #: The code that it speaks of, and the line at which it is reported.
    code: str
    line: int


@dataclass(frozen=True, slots=True)
class Piece:
    """A statement before directives are applied; with no source, a comment on its own line."""

    source: str
    line: int
    comments: tuple[Line, ...] = ()
    claim: Claim | None = None
    problems: tuple[Problem, ...] = ()
    #: It has no prompt.
    plain: bool = False
    #: Of a comment on its own line.
    indent: int = 0
    may_be_fragment: bool = False
    directives: tuple[Directive, ...] = ()
    watches: tuple[Watch, ...] = ()
    inner_claims: tuple[InnerClaim, ...] = ()
    #: Its file, where that is not its block's.
    path: str | None = None
    #: It is not in the docs, and was added only to hold a claim.
    is_carrier: bool = False


#: `prompts`, `code` and `script` hold statements: with prompts, in a plain block, in a gallery
#: script. `gate` holds directives for the rest of the file, and `next` for the next block.
#: `message` holds only problems, and `unrun` is Python that does not run. `aside` is prompts in
#: the text of a script. `switch` is another tool's comment. The last four exist only until
#: `listings.resolve` has seen them.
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
    "unrun",
    "aside",
    "listing",
    "prose",
    "highlight",
    "switch",
]


@dataclass(frozen=True)
class Block:
    kind: BlockKind
    path: str
    line: int
    pieces: tuple[Piece, ...] = ()
    #: The text of a block that has no pieces, or of a `testcode`.
    lines: tuple[Line, ...] = ()
    #: The `sphinx.ext.doctest` groups; none for the group of bare blocks.
    groups: tuple[str, ...] = ()
    directives: tuple[Directive, ...] = ()
    skipif: str | None = None
    problems: tuple[Problem, ...] = ()
    #: Fixes `Statement.block`, which otherwise counts blocks.
    number: int | None = None
    language: str = ""
    #: Why it does not run.
    reason: str = ""
    #: It stands in an HTML comment, as set-up for the blocks below.
    hidden: bool = False
    #: What the docs show as the output of the whole block.
    output: Claim | None = None

    @functools.cached_property  # Each of its statements asks.
    def has_imports(self) -> bool:
        return any(piece.source.startswith(("import ", "from ")) for piece in self.pieces)


def message(path: str, problem: Problem) -> Block:
    return Block("message", path, problem.line, problems=(problem,))
