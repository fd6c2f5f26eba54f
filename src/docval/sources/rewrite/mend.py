"""What the stages of a fix hand to each other."""

from __future__ import annotations

from dataclasses import dataclass

from docval.core.model import Finding, Statement


class Unmendable(Exception):
    """Why a claim or a file is left alone, as a clause for the user."""


@dataclass(frozen=True, slots=True)
class Mend:
    """A statement, and the text that its claim should have, as `Claim.text` would give it."""

    statement: Statement
    text: str
    #: If given, `text` replaces these words on the statement's first line, and no claim.
    old: str = ""
    #: What such a mend is to end.
    finding: Finding | None = None
    #: For one in a reference section: the id of the docstring.
    of_docstring: str = ""


@dataclass(frozen=True, slots=True, order=True)
class Refusal:
    path: str
    line: int
    reason: str
