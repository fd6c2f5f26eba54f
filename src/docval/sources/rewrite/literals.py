"""Finds the string literal that holds a claim, and spells text as that literal needs."""

from __future__ import annotations

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from docval.sources.rewrite.mend import Unmendable

_OPENING = re.compile(r"(\w*)('''|\"\"\"|'|\")")
#: What editors or Python's own reader would take for a line end, or would drop.
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ufeff\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Spelling:
    """How one line of text is written in a file. The default is: as it is."""

    encoding: str
    quote: str = ""
    raw: bool = True
    #: The characters that a template doubles.
    doubled: Literal["", "{}", "%"] = ""

    def read(self, written: str) -> str | None:
        """The text that `written` stands for; None if that depends on the lines around it."""
        if not self.raw and "\\" in written:
            try:
                written = evaluate(f"{self.quote}{written} {self.quote}")[:-1]
            except (SyntaxError, ValueError):
                return None
        for character in self.doubled:
            written = written.replace(character * 2, character)
        return written

    def write(self, text: str) -> str:
        for character in self.doubled:
            text = text.replace(character, character * 2)
        if not self.raw:
            text = text.replace("\\", "\\\\").replace(self.quote, f"\\{self.quote[0]}" * 3)
            text = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
            return text.encode(self.encoding, "backslashreplace").decode(self.encoding)
        where = "a raw string" if self.quote else "this file"
        if self.quote and self.quote in text:
            raise Unmendable(f"the output holds {self.quote}, which {where} cannot")
        if control := _CONTROL.search(text):
            raise Unmendable(f"the output holds the character {control[0]!a}, which {where} cannot")
        try:
            text.encode(self.encoding)
        except UnicodeEncodeError as error:
            character = text[error.start]
            raise Unmendable(f"{character!a} cannot be written in {self.encoding}") from None
        return text

    def before_quote(self, written: str, line_break: str) -> str:
        """Keep the end of `written` from running into the closing quotes."""
        if self.raw:
            return written + line_break if written.endswith((self.quote[0], "\\")) else written
        return re.sub(rf"\\.|({self.quote[0]})(?={self.quote[0]}*$)", _escape_quote, written)

    def alternatives(self) -> list[Spelling]:
        """This spelling, then those of a literal that is filled in somewhere else."""
        if not self.quote or self.doubled:
            return [self]
        return [self, replace(self, doubled="{}"), replace(self, doubled="%")]


def _escape_quote(match: re.Match[str]) -> str:
    return f"\\{match[0]}" if match[1] else match[0]


@dataclass(frozen=True, slots=True)
class StringLiteral:
    #: Line and column of the first character inside the quotes, and of the closing quotes.
    start: tuple[int, int]
    end: tuple[int, int]
    spelling: Spelling


def parse(source: str | bytes) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Docstrings are full of invalid escapes.
        return ast.parse(source)


def evaluate(literal: str) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return str(ast.literal_eval(literal))


def multiline_literals(source: str, encoding: str) -> list[StringLiteral]:
    """The triple-quoted strings of a module. Raises SyntaxError."""
    source = re.sub(r"\r\n?", "\n", source)
    lines = source.split("\n")
    templates = dict(_templates(parse(source)))
    literals = []
    for opening, (line, column), (end_line, end_column) in _string_tokens(source):
        match = _OPENING.match(opening)
        if match and len(match[2]) == 3:
            prefix = match[1].lower()
            place = line, len(lines[line - 1][:column].encode())  # `ast` counts bytes.
            held = (kind for (first, last), kind in templates.items() if first <= place < last)
            doubled = "{}" if "f" in prefix else next(held, "")
            spelling = Spelling(encoding, match[2], "r" in prefix, doubled)  # type: ignore[arg-type]
            start, end = (line, column + match.end()), (end_line, end_column - 3)
            literals.append(StringLiteral(start, end, spelling))
    return literals


_Place = tuple[int, int]


def _string_tokens(source: str) -> Iterator[tuple[str, _Place, _Place]]:
    opened: list[tokenize.TokenInfo] = []
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        name = tokenize.tok_name[token.type]
        if name == "FSTRING_START":  # From Python 3.12, an f-string is many tokens.
            opened.append(token)
        elif name == "FSTRING_END":
            first = opened.pop()
            if not opened:
                yield first.string, first.start, token.end
        elif name == "STRING" and not opened:
            yield token.string, token.start, token.end


def _templates(tree: ast.Module) -> Iterator[tuple[tuple[_Place, _Place], Literal["{}", "%"]]]:
    """The spans of the expressions that `.format` or `%` fills in."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(value=template, attr="format" | "format_map")):
                yield _span(template), "{}"
            case ast.BinOp(left=template, op=ast.Mod()):
                yield _span(template), "%"


def _span(node: ast.expr) -> tuple[_Place, _Place]:
    return (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
