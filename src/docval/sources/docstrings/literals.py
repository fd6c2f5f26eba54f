"""Finds the string literals of a module that hold examples, with the true line of each line.

A regular expression does this about ten times faster than `ast`, and copes with syntax errors.
"""

from __future__ import annotations

import codecs
import functools
import itertools
import os
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from docval.core.python_text import STRING_OR_COMMENT
from docval.sources.code.prompts import has_promptless_example, may_hold_example, starts_statement
from docval.sources.headings import has_plain_block, has_sections, is_promptless
from docval.sources.source import PYTHON_SUFFIXES, Line, Unreadable, read_bytes, read_source

_ESCAPE = re.compile(r"\\(?:N\{[^}\n]*\}|x\w\w|u\w{4}|U\w{8}|[0-7]{1,3}|[ -~\n])|\n")
_ADJACENT = re.compile(r"[\s+\\]*[rRuUfF]{0,2}")
_DOUBLED = re.compile(r"([{}%])\1+")
_DEFINITION = re.compile(r"\n[ \t]*+(?:async +)?(?:def|class) +(\w+)")


@dataclass(frozen=True, eq=False)
class Literal:
    """A string, or several that are written side by side."""

    file: str
    #: The line of its opening quote.
    start: int
    #: The lines of its value, each with the line of the file where its text begins.
    lines: tuple[Line, ...]
    #: The last function or class defined above it, and the code just before it.
    definition: str
    lead: str

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    @functools.cached_property
    def key(self) -> tuple[str, ...]:
        return key_of(line.text for line in self.lines)

    @functools.cached_property
    def prompts(self) -> list[str]:
        return [text for text in self.key if text.startswith(">>>")]

    @functools.cached_property
    def numbers(self) -> tuple[int, ...]:
        """The line of each item of `key`."""
        return tuple(line.number for line in self.lines if not line.blank)

    @functools.cached_property
    def _code_before(self) -> str:
        return self.lead.rstrip("rRuU").rstrip()

    @functools.cached_property
    def _words_before(self) -> set[str]:
        return {self.definition} if self.opens_body else set(re.findall(r"\w+", self.lead))

    @property
    def opens_body(self) -> bool:
        """Whether it stands right under a header, as a docstring does."""
        return self._code_before.removesuffix("(").rstrip().endswith(":")

    @property
    def stands_alone(self) -> bool:
        """Whether it may be a statement, and not part of one."""
        starts_line = not self.lead.rpartition("\n")[2].strip(" \trRuU")
        return starts_line and not self._code_before.endswith(("(", ",", "=", "+", "\\", "["))

    def follows(self, name: str) -> bool:
        """Whether the code above it names an object."""
        return name in self._words_before


def key_of(texts: Iterable[str]) -> tuple[str, ...]:
    """The lines with text, in a form that indenting and `str.format` leave unchanged."""
    lines = filter(None, (" ".join(text.split()) for text in texts))
    return tuple(
        _DOUBLED.sub(r"\1", line) if "{{" in line or "}}" in line or "%%" in line else line
        for line in lines
    )


def literals_of(file: str, sections: bool = False) -> tuple[Literal, ...]:
    """With `sections`, those that hold reference sections or plain code, and no prompt."""
    try:
        status = os.stat(file)
    except OSError:
        return ()
    is_python = file.endswith(PYTHON_SUFFIXES)
    return _read(file, sections, status.st_mtime_ns, status.st_size) if is_python else ()


@functools.cache
def _read(file: str, sections: bool, *version: int) -> tuple[Literal, ...]:
    try:
        raw = read_bytes(Path(file)).decode("latin-1")
        if not (has_sections(raw) or has_plain_block(raw) if sections else may_hold_example(raw)):
            return ()
        text = read_source(Path(file)).text
    except Unreadable:
        return ()
    last = len(text) if sections or has_promptless_example(text) else text.rfind(">>>")
    runs: list[list[re.Match[str]]] = []
    for token in STRING_OR_COMMENT.finditer(text):
        if token[0][0] == "#":
            continue
        if runs and _continues(runs[-1], token):
            runs[-1].append(token)
        elif token.start() > last:
            break
        else:
            runs.append([token])
    found = []
    position, number, definition = 0, 1, ""
    for run in runs:
        if not any((is_promptless if sections else may_hold_example)(it[0]) for it in run):
            continue
        start = run[0].start()
        definition = _last_definition(text, position, start) or definition
        number += text.count("\n", position, start)
        position = start
        lines = _decode(run, number)
        texts = (line.text.replace("\t", " ") for line in lines)
        if sections or any(
            starts_statement(text) or has_promptless_example(text) or has_plain_block(f"{text}\n")
            for text in texts
        ):
            found.append(Literal(file, number, lines, definition, _lead(text, start)))
    return tuple(found)


def _lead(text: str, start: int) -> str:
    """The last two lines of code before a position, without comments."""
    *above, own = text[max(start - 1000, 0) : start].split("\n")
    code = filter(str.strip, (line.partition("#")[0] for line in reversed(above)))
    return "\n".join([own, *itertools.islice(code, 2)][::-1])


def _last_definition(text: str, start: int, end: int) -> str | None:
    names: list[str] = _DEFINITION.findall("\n" + text[max(start, end - 4000) : end])
    return names[-1] if names else None


def _continues(run: list[re.Match[str]], token: re.Match[str]) -> bool:
    text, start = token.string, run[0].start()
    if not _ADJACENT.fullmatch(text, run[-1].end(), token.start()):
        return False
    if all(part[0][:3] not in ('"""', "'''") for part in (run[-1], token)):
        return True
    # Outside brackets, two long strings in a row are two statements.
    return text[max(start - 80, 0) : start].rstrip("rRuU").rstrip().endswith("(")


def _decode(run: list[re.Match[str]], number: int) -> tuple[Line, ...]:
    lines = [Line("", number)]

    def write(text: str) -> None:
        if text:
            lines[-1] = Line(lines[-1].text + text, number if lines[-1].blank else lines[-1].number)

    source, end = run[0].string, run[0].start()
    for token in run:
        number += source.count("\n", end, token.start())
        end = token.end()
        width = 3 if token[0].startswith(('"""', "'''")) else 1
        body = token[0][width:-width]
        prefix = re.search(
            r"(?<!\w)[a-zA-Z]{0,2}$", source[max(token.start() - 3, 0) : token.start()]
        )
        if "\\" not in body or (prefix and "r" in prefix[0].lower()):
            first, *others = body.split("\n")
            write(first)
            lines += (Line(text, n) for n, text in enumerate(others, number + 1))
            number += len(others)
            continue
        position = 0
        for escape in _ESCAPE.finditer(body):
            write(body[position : escape.start()])
            position = escape.end()
            number += escape[0].endswith("\n")
            if (value := _unescape(escape[0])) == "\n":
                lines.append(Line("", number))
            else:
                write(value)
        write(body[position:])
    return tuple(lines)


@functools.cache
def _unescape(escape: str) -> str:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return codecs.decode(escape, "unicode_escape")
        except UnicodeError:
            return escape
