"""Reads a page from its source: reST, MyST or other text."""

from __future__ import annotations

import re
from pathlib import Path

from docval.core.config import Settings
from docval.core.model import Example
from docval.sources import markdown, rst
from docval.sources.code.assemble import apply_gates, assemble, split_blocks, split_groups
from docval.sources.code.prompts import MAY_HOLD_PROMPT
from docval.sources.markup import Context, Reader
from docval.sources.source import Unreadable, page_lines, read_source

_WORTH_READING = re.compile(
    r"```|~~~|::|--8<--|<!--|^%|{{<|test|&gt;|<pre|^(?: {4}|\t)", re.MULTILINE
)


def read_page(file: Path, settings: Settings, read: Reader) -> list[Example]:
    """One example for each group. Its id is the page's path, with `#group` for a named group."""
    path = settings.relative(file)
    file = settings.root / file
    try:
        text = read_source(file, settings.peer.encoding).text
    except Unreadable as error:
        return [error.example(path, "page")]
    if not (MAY_HOLD_PROMPT.search(text) or _WORTH_READING.search(text)):
        return []
    context = Context(settings, path, (file,), parsers=(rst.scan, markdown.scan))
    try:
        blocks = apply_gates(read(page_lines(text), context))
    except RecursionError:
        return [Unreadable("its blocks nest too deeply").example(path, "page")]
    parts = []
    for group, own in split_groups(blocks, settings):
        if group != "default":
            parts.append((f"{path}#{group}", own))
        elif settings.namespace == "block":
            parts += ((f"{path}#block-{n}", part) for n, part in enumerate(split_blocks(own), 1))
        else:
            parts.append((path, own))
    examples = (assemble(name, "page", path, own, settings) for name, own in parts)
    return [example for example in examples if example]
