"""The names that doctest gives to docstrings, which a project's `-k` and `--deselect` may use."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from docval.core.model import Example
from docval.core.python_text import STRING_OR_COMMENT
from docval.sources.source import Unreadable, read_source

# Parsing every module would take longer than collecting it.
_TOKEN = re.compile(
    rf"{STRING_OR_COMMENT.pattern}|^(?P<indent>[ \t]*+)(?:async +)?(?:def|class) +(?P<name>\w+)",
    re.DOTALL | re.MULTILINE,
)


def peer_names(file: Path, path: str, examples: Sequence[Example]) -> dict[str, str]:
    """By id, `module.Class.method` for each example in a docstring of the file at `path`."""
    own = [example for example in examples if example.module and example.path == path]
    try:
        spans = _docstrings(read_source(file).text) if own else []
    except Unreadable:
        return {}
    return {
        example.id: ".".join([example.module.name, *names])
        for example in own
        for first, last, names in spans
        if example.module and first <= example.line <= last
    }


def _docstrings(text: str) -> list[tuple[int, int, list[str]]]:
    """The first long string of the module and of each definition: its lines, and whose it is."""
    spans = []
    scopes: list[tuple[int, str]] = []
    line, position, expected = 1, 0, True
    for token in _TOKEN.finditer(text):
        if token["name"]:
            depth = len(token["indent"])
            scopes = [*(scope for scope in scopes if scope[0] < depth), (depth, token["name"])]
            expected = True
        elif token[0][:3] in ('"""', "'''") and expected:
            line += text.count("\n", position, token.start())
            position, expected = token.start(), False
            spans.append((line, line + token[0].count("\n"), [name for _, name in scopes]))
    return spans
