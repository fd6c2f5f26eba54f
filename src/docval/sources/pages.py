"""Reads a page from its source: reST, MyST or other text."""

from __future__ import annotations

import re
from pathlib import Path

from docval.core.config import Settings
from docval.core.model import Example
from docval.sources.code.assemble import apply_gates, assemble, split_groups
from docval.sources.code.prompts import MAY_HOLD_PROMPT
from docval.sources.markup import Context, Reader
from docval.sources.source import Unreadable, read_source, split_lines

_WORTH_READING = re.compile("test|include|docval|autograd-|&gt;", re.IGNORECASE)


def read_page(file: Path, settings: Settings, read: Reader) -> list[Example]:
    """One example for each group. Its id is the page's path, with `#group` for a named group."""
    path = settings.relative(file)
    file = settings.root / file
    try:
        text = read_source(file, settings.peer.encoding).text
    except Unreadable as error:
        return [error.example(path, "page")]
    plain_blocks = settings.code_blocks or settings.flags
    if not (plain_blocks or MAY_HOLD_PROMPT.search(text) or _WORTH_READING.search(text)):
        return []
    try:
        blocks = apply_gates(read(split_lines(text), Context(settings, path, (file,))))
    except RecursionError:
        return [Unreadable("its blocks nest too deeply").example(path, "page")]
    examples = (
        assemble(path if group == "default" else f"{path}#{group}", "page", path, own, settings)
        for group, own in split_groups(blocks, settings)
    )
    return [example for example in examples if example]
