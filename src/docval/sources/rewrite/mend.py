"""What the stages of a fix hand to each other."""

from __future__ import annotations

from dataclasses import dataclass

from docval.core.model import Statement


class Unmendable(Exception):
    """Why a claim or a file is left alone, as a clause for the user."""


@dataclass(frozen=True, slots=True)
class Mend:
    """A statement, and the text that its claim should have, as `Claim.text` would give it."""

    statement: Statement
    text: str


@dataclass(frozen=True, slots=True, order=True)
class Refusal:
    path: str
    line: int
    reason: str
