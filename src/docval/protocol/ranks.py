"""Recognises the examples that may wait for other ranks of a distributed job."""

from __future__ import annotations

from docval.core.flow import names_of
from docval.core.model import Example, Statement


def is_distributed(example: Example) -> bool:
    # Looking for the word first saves compiling every statement.
    sources = (s.source for s in example.statements if "distributed" in s.source)
    names = {part for s in sources for name in names_of(s).mentioned for part in name.split(".")}
    return "torch.distributed" in example.id or names >= {"torch", "distributed"}


def may_wait_for_peers(statement: Statement) -> bool:
    """In a distributed example: whether nothing says that this statement blocks on purpose."""
    return not (
        statement.is_documented
        or statement.timeout
        or "sleep" in names_of(statement.source).mentioned
    )
