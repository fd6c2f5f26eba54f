"""Finds strings and imports in text that is too large to parse, or that is Python only in part."""

from __future__ import annotations

import ast
import contextlib
import functools
import re
from typing import NamedTuple

#: For each opening quote, a pattern for the rest of its string. Use all patterns with `re.DOTALL`.
STRING_ENDS = {
    **{q * 3: rf"(?:[^\\{q}]++|\\.|{q}(?!{q}{q}))*+{q * 3}" for q in "\"'"},
    **{q: rf"(?:[^\\{q}\n]++|\\.)*+{q}" for q in "\"'"},
}
_STRING = "|".join(quote + rest for quote, rest in STRING_ENDS.items())
#: Group 1 is a string.
STRING_OR_COMMENT = re.compile(rf"\#[^\n]*+|({_STRING})", re.DOTALL)
#: The indentation and prompt of an import statement, and its code.
IMPORT = re.compile(r"\n([ \t]*+(?:>>> )?)((?:from [\w.]+ +)?import (?:\([^()]*+\)|(?:\\\n|.)*+))")


class Import(NamedTuple):
    #: The module after `from`, with its leading dots; empty for a plain `import`.
    origin: str
    name: str
    alias: str | None

    @property
    def module(self) -> str:
        return self.origin or self.name


@functools.lru_cache(maxsize=4096)
def parse_import(code: str) -> tuple[Import, ...]:
    """What a match of `IMPORT` imports. Nothing, where it is prose that starts with the word."""
    found: list[Import] = []
    with contextlib.suppress(SyntaxError, ValueError):
        for node in ast.parse(re.sub(r"(?<=\n)\s*(?:\.\.\.|>>>)|\\\n", " ", code)).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                origin = "." * getattr(node, "level", 0) + (getattr(node, "module", None) or "")
                found += (Import(origin, item.name, item.asname) for item in node.names)
    return tuple(found)


def imported_modules(text: str) -> set[str]:
    """The modules that code, a session or a page imports by their absolute names."""
    codes = (code for _, code in IMPORT.findall("\n" + text))
    return {it.module for code in codes for it in parse_import(code) if it.module[0] != "."}
