"""Reads a sphinx-gallery script."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from docval.core.config import Settings
from docval.core.flow import GRADIENTS, names_of
from docval.core.model import Example, Statement
from docval.gaps import wording
from docval.sources import rst
from docval.sources.code.assemble import apply_gates, assemble
from docval.sources.code.blocks import Block, Piece
from docval.sources.code.plain_code import read_code
from docval.sources.markup import Context
from docval.sources.source import Line, Unreadable, dedent, read_source, split_lines

_SEPARATOR = re.compile(r"#{20}|# ?%%")
_DOCSTRING = re.compile(r"""[rRuU]?["']""")


class _Cell(NamedTuple):
    """A block of text or code, as sphinx-gallery counts them."""

    lines: list[Line]
    text: bool


def read_script(file: Path, settings: Settings) -> Example:
    path = settings.relative(file)
    try:
        lines = split_lines(read_source(settings.root / file).text)
    except Unreadable as error:
        return error.example(path, "gallery")
    title = next((piece for piece in read_code(lines, claims=False) if piece.source), None)
    heading = 0
    if title and _DOCSTRING.match(title.source):
        heading = title.line + title.source.count("\n")
    cells = [_Cell(lines[:heading], True), *_cells(lines[heading:])]
    in_code = {line.number for cell in cells if not cell.text for line in cell.lines}
    pieces = read_code(lines[heading:], {line.number for line in lines} - in_code)
    leading = [piece for piece in read_code(lines[:heading], claims=False) if not piece.source]
    # The prompts under the title stand above the imports that they need, so they run last.
    blocks = sorted(
        _blocks(cells, leading + pieces, Context(settings, path)),
        key=lambda block: block.kind == "aside" and block.line <= heading,
    )
    example = assemble(path, "gallery", path, apply_gates(blocks), settings)
    if example and not example.is_only_counted:
        return replace(example, statements=tuple(_without_meddling(example.statements)))
    empty = example or Example(path, "gallery", path, 1)
    return replace(empty, skip=wording.EMPTY_SCRIPT)


def _without_meddling(statements: tuple[Statement, ...]) -> Iterator[Statement]:
    """The script must run as it does without its text, whose prompts share its objects."""
    variables: set[str] = set()
    #: The script's variables as the prompts see them, and what the prompts made of those.
    shared: set[str] = set()
    for index, statement in enumerate(statements):
        names = names_of(statement.source)
        if statement.role == "code":
            variables |= names.bound - names.imported
            shared = set(variables)
        elif statement.role == "aside" and names.used & shared:
            written = names.changed | (set() if statement.claim else names.called | names.passed)
            written &= shared | {GRADIENTS}
            later = (names_of(s.source) for s in statements[index:] if s.role == "code")
            if written and any(written & (each.used | each.changed) for each in later):
                statement = replace(statement, skip=statement.skip or wording.WOULD_CHANGE_SCRIPT)
            shared |= names.bound
        elif statement.role == "aside":
            shared -= names.bound
        yield statement


def _cells(lines: list[Line]) -> Iterator[_Cell]:
    # sphinx-gallery's own splitter costs an import of Sphinx, and reads only UTF-8 without a mark.
    cells = [_Cell([], False)]
    for line in lines:
        if cells[-1].text and line.text.startswith("#"):
            cells[-1].lines.append(Line(line.text[1:], line.number))
        elif _SEPARATOR.match(line.text):
            cells.append(_Cell([], True))
        elif cells[-1].text:
            cells.append(_Cell([line], False))
        else:
            cells[-1].lines.append(line)
    return (cell for cell in cells if not all(line.blank for line in cell.lines))


def _blocks(cells: list[_Cell], pieces: list[Piece], context: Context) -> Iterator[Block]:
    starts = [cell.lines[0].number for cell in cells[1:]]
    grouped = itertools.groupby(pieces, lambda piece: bisect.bisect_right(starts, piece.line))
    by_cell = {number: tuple(group) for number, group in grouped}
    for number, cell in enumerate(cells):
        if own := by_cell.get(number):
            yield Block("script", context.path, own[0].line, own, number=number)
        if not cell.text:
            continue
        for block in rst.read(dedent(cell.lines), context):
            if block.kind in ("graph", "message"):
                yield replace(block, number=number)
            elif block.kind == "prompts" and context.reads_all:
                pieces = [replace(piece, may_be_fragment=True) for piece in block.pieces]
                yield replace(block, kind="aside", pieces=tuple(pieces), number=number)
            elif block.kind == "prompts":
                reason = wording.PROMPTS_IN_SCRIPT
                yield context.note(block.line, reason)
                yield context.unrun(block.line, reason)
            elif block.pieces or block.kind == "unrun":
                yield context.unrun(block.line, wording.CODE_IN_SCRIPT)
