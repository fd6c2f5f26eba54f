"""Counts the blocks of docstrings that are written in a file, and were read from no object."""

from __future__ import annotations

from collections.abc import Container, Iterator
from pathlib import Path

from docval.core.config import Settings
from docval.core.model import Example, UnrunBlock
from docval.sources.docstrings.literals import Literal, literals_of
from docval.sources.docstrings.text import read_literal
from docval.sources.headings import has_plain_block, may_hold_plain_block

NOT_IMPORTED = "its module is a test or a script, or cannot be imported"
UNATTACHED = "its docstring is that of no object in its module"


def counted(
    file: Path, settings: Settings, reason: str, read: Container[Literal] = ()
) -> Iterator[Example]:
    """`reason` is given to the blocks that would run otherwise."""
    literals = list(literals_of(str(file)))
    if may_hold_plain_block(file):
        literals += (it for it in literals_of(str(file), True) if has_plain_block(it.text))
    unrun: list[UnrunBlock] = []
    for literal in (it for it in literals if it.stands_alone and it not in read):
        for example in read_literal(literal, settings):
            firsts = {each.block: each for each in reversed(example.statements)}.values()
            unrun += (*example.unrun, *(UnrunBlock(it.path, it.line, reason) for it in firsts))
    if unrun:
        path = settings.relative(file)
        yield Example(f"{path}#unread", "docstring", path, 1, unrun=tuple(sorted(unrun)))
