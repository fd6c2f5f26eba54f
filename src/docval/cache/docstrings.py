"""Separates a module's docstrings from its code, and tells whether code can see them."""

from __future__ import annotations

import re

from docval.core.python_text import STRING_OR_COMMENT

_STRING_OR_COMMENT = re.compile(STRING_OR_COMMENT.pattern.encode(), re.DOTALL)
_STARTS_LINE = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|(?<!\\)(?<!\\\r)\n)[ \t]*[rRuU]?\Z")
_ENDS_LINE = re.compile(rb"[ \t]*(?:#[^\n]*)?\r?(?:\n|\Z)")
#: Code that can see a docstring. Copying one into another `__doc__` changes no behaviour.
_READS_DOCSTRINGS = re.compile(
    r"^(?!\s*#|.*__doc__\s*\+?=(?!=)).*(?:__doc__|\b(?:getdoc|pydoc|doctest\.)|(?<![\w.])help\()",
    re.MULTILINE,
)
_READING_WORDS = ("__doc__", "getdoc", "pydoc", "doctest.", "help(")


def split_docstrings(source: bytes) -> tuple[bytes, list[bytes]]:
    """Python source with its docstrings emptied, and the docstrings.

    Scans for strings that are statements of their own, which is many times faster than parsing.
    """
    code, docstrings = [], []
    depth = position = 0
    for match in _STRING_OR_COMMENT.finditer(source):
        start, end = match.span()
        between = source[position:start]
        depth += len(between.translate(None, b")]}")) - len(between.translate(None, b"([{"))
        is_statement = (
            depth == 0
            and source[start] != ord("#")
            and _ENDS_LINE.match(source, end)
            and _STARTS_LINE.search(source, max(source.rfind(b"\n", 0, start), 0), start)
        )
        if is_statement:
            docstrings.append(match[0])
        code += [between, b'""' if is_statement else match[0]]
        position = end
    return b"".join([*code, source[position:]]), docstrings


def reads_docstrings(source: bytes) -> bool:
    if not any(word.encode() in source for word in _READING_WORDS):  # Far quicker than the pattern.
        return False
    return bool(_READS_DOCSTRINGS.search(split_docstrings(source)[0].decode("latin1")))


def first_lines(source: bytes) -> set[str]:
    """The first line of each docstring, without its full stop."""
    lines = (text.strip(b"\"' \t\r\n").partition(b"\n")[0] for text in split_docstrings(source)[1])
    return {" ".join(line.decode(errors="replace").split()).rstrip(".") for line in lines}
