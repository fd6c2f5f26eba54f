"""Finds where Python statements end, also in code that does not compile."""

from __future__ import annotations

import ast
import functools
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

from docval.core.python_text import STRING_ENDS, STRING_OR_COMMENT

_TOKEN = re.compile(r"""\#|\"\"\"|'''|["'()\[\]{}]""")
_STRING_END = {quote: re.compile(rest) for quote, rest in STRING_ENDS.items()}
_NO_BREAK_SPACE = re.compile(rf"{STRING_OR_COMMENT.pattern}|\xa0", re.DOTALL)
_CLAUSE = re.compile(r"(?:else|elif|except|finally)\b")
_COMPOUND = re.compile(r"\s*(?:@|(?:if|for|while|try|with|def|class|async)\b)")


@dataclass(frozen=True, slots=True)
class Lexed:
    """A line of code, and what it leaves open."""

    #: Without its comment or trailing space.
    code: str = ""
    comment: str = ""
    depth: int = 0
    quote: str = ""

    @property
    def open(self) -> bool:
        return self.depth > 0 or bool(self.quote) or self.code.endswith("\\")


START = Lexed()


def lex(text: str, before: Lexed = START) -> Lexed:
    depth, quote, position = max(before.depth, 0), before.quote, 0
    while True:
        if quote:
            end = _STRING_END[quote].match(text, position)
            if not end:
                goes_on = len(quote) == 3 or text.rstrip().endswith("\\")
                return Lexed(text.rstrip(), "", depth, quote if goes_on else "")
            quote, position = "", end.end()
        token = _TOKEN.search(text, position)
        if not token:
            return Lexed(text.rstrip(), "", depth)
        position = token.end()
        if token[0] == "#":
            return Lexed(text[: token.start()].rstrip(), text[token.start() :].rstrip(), depth)
        if token[0] in "([{":
            depth += 1
        elif token[0] in ")]}":
            depth -= 1
        else:
            quote = token[0]


def ends_in_string(lines: Iterable[str]) -> bool:
    """Whether what follows these lines is in a long string, as a prompt in a docstring is."""
    return len(functools.reduce(lambda last, line: lex(line, last), lines, START).quote) == 3


def opens_suite(first: Lexed, last: Lexed) -> bool:
    """Whether the logical line from `first` to `last` begins a compound statement."""
    return last.code.endswith(":") or bool(_COMPOUND.match(first.code))


def continues_suite(code: str) -> bool:
    """Whether a line of code belongs to the compound statement above it."""
    return code[:1].isspace() or bool(_CLAUSE.match(code))


def parse(source: str) -> ast.Module | None:
    """The syntax tree; None where the source is not valid Python."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def parses(source: str) -> bool:
    return parse(source) is not None


def with_plain_spaces(source: str) -> str:
    """Without no-break spaces between tokens, which code that is copied from a browser has."""
    if "\xa0" not in source:
        return source
    return _NO_BREAK_SPACE.sub(lambda part: " " if part[0] == "\xa0" else part[0], source)


def bracket_balance(text: str) -> int:
    """How many brackets a line of output leaves open."""
    return sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))
