"""Reads `>>>` sessions into statements and the outputs shown under them."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from docval.core.claims import LINK
from docval.core.dialects import Dialect
from docval.core.model import Claim
from docval.sources.code.blocks import Piece, Problem
from docval.sources.code.lexer import (
    START,
    Lexed,
    bracket_balance,
    continues_suite,
    lex,
    opens_suite,
    parses,
)
from docval.sources.source import Line

_SPACES = "\xa0\u1680\u2000-\u200a\u202f\u205f\u3000"
_ZERO_WIDTH = "\xad\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff"
_INVISIBLE = re.compile(f"[{_SPACES}{_ZERO_WIDTH}]")
_LEAD = re.compile(f"[ >.{_SPACES}{_ZERO_WIDTH}]*")
_PROMPT = re.compile(r"( *)(>>>(?!>)|>>>>(?= \S)|\.\.\.)( |$)?")
#: A directive between a statement and its output switches off the output alone.
_WAIVER = re.compile(r":\s*\+(?:SKIP|IGNORE_WANT|REQUIRES)")
#: Finds text that may hold a prompt.
MAY_HOLD_PROMPT = re.compile(f">[{_ZERO_WIDTH}]*>[{_ZERO_WIDTH}]*>")

#: How many lines without `...` may be searched for a closing bracket. It keeps reading linear.
_LOOKAHEAD = 1000


class Prompt(NamedTuple):
    indent: int
    #: `>>>` and not `...`.
    primary: bool
    code: str
    #: Why it is malformed.
    fault: str | None = None


def prompt_of(text: str) -> Prompt | None:
    fault = None
    if not text.isascii():
        lead = _LEAD.match(text)
        if lead and (invisible := _INVISIBLE.search(lead[0])):
            visible = re.sub(f"[{_SPACES}]", " ", re.sub(f"[{_ZERO_WIDTH}]", "", lead[0]))
            text = visible + text[lead.end() :]
            name = f"U+{ord(invisible[0]):04X} {unicodedata.name(invisible[0], '')}"
            fault = f"the prompt holds an invisible character, {name}; retype it with plain spaces"
    match = _PROMPT.match(text)
    if not match:
        return None
    if match[3] is None:
        fault = f"the prompt `{match[2]}` needs a space after it"
    elif match[2] == ">>>>":
        fault = "the prompt has four `>`; write `>>>`"
    return Prompt(len(match[1]), match[2] != "...", text[match.end() :], fault)


def starts_statement(text: str) -> bool:
    if ">" not in text:
        return False
    prompt = prompt_of(text)
    return prompt is not None and prompt.primary


def may_hold_example(text: str) -> bool:
    """A quick test of a docstring, or of the source of a module."""
    return ">>>" in text or has_promptless_example(text)


def has_promptless_example(text: str) -> bool:
    return ".. testcode::" in text or "{testcode}" in text or "docval: +RUN" in text


def read_session(lines: list[Line], dialect: Dialect) -> tuple[Piece, ...]:
    """Read every statement of a block, passing over the prose between them."""
    pieces: list[Piece] = []
    index = 0
    while index < len(lines):
        if starts_statement(lines[index].text):
            chunk, index = read_chunk(lines, index, dialect)
            pieces += chunk
        else:
            index += 1
    return tuple(pieces)


def read_chunk(lines: list[Line], start: int, dialect: Dialect) -> tuple[tuple[Piece, ...], int]:
    """Read statements from the prompt at `start` up to prose. Also give the index after them."""
    reader = _Reader(lines, start, dialect)
    pieces: list[Piece] = []
    while (prompt := reader.peek()) and prompt.primary:
        piece = reader.piece(prompt)
        if piece.source or not piece.claim:
            pieces.append(piece)
            continue
        # Output under a comment belongs to the statement above the comment.
        owner = next((i for i in reversed(range(len(pieces))) if pieces[i].source), None)
        waived = any(_WAIVER.search(comment.text) for comment in piece.comments)
        attaches = not dialect.grammar.strict and not waived
        if attaches and owner is not None and not pieces[owner].claim:
            pieces[owner] = replace(pieces[owner], claim=piece.claim)
        pieces.append(replace(piece, claim=None))
    return tuple(pieces), reader.index


@dataclass
class _Draft:
    """The lines of the statement being read."""

    texts: list[str] = field(default_factory=list)
    comments: list[Line] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    last: Lexed = START
    #: The first line of the latest logical line that has code.
    head: Lexed = START
    compound: bool = False
    #: Of top-level statements.
    count: int = 0

    def add(self, code: str, number: int, fault: str | None = None) -> None:
        lexed = lex(code, self.last)
        if lexed.code.strip() and not self.last.open:
            follows = self.head.code.startswith("@") or continues_suite(lexed.code)
            self.count += not follows
            self.head = lexed
        if lexed.code.strip() and not lexed.open:
            self.compound = self.compound or opens_suite(self.head, lexed)
        self.texts.append(code if len(lexed.quote) == 3 else code.rstrip())
        self.last = lexed
        if lexed.comment:
            self.comments.append(Line(lexed.comment, number))
        if fault:
            self.problems.append(Problem("prompt", number, fault))


class _Reader:
    def __init__(self, lines: list[Line], index: int, dialect: Dialect) -> None:
        self.lines = lines
        self.index = index
        self.dialect = dialect
        self.grammar = dialect.grammar

    def peek(self, index: int | None = None) -> Prompt | None:
        index = self.index if index is None else index
        return prompt_of(self.lines[index].text) if index < len(self.lines) else None

    def take(self, draft: _Draft, code: str, fault: str | None = None) -> None:
        draft.add(code, self.lines[self.index].number, fault)
        self.index += 1

    def piece(self, first: Prompt) -> Piece:
        number = self.lines[self.index].number
        draft = _Draft()
        self.take(draft, first.code, first.fault)
        while self.continue_statement(draft, first.indent):
            pass
        claim = self.claim(draft, first.indent)
        source = "\n".join(draft.texts).rstrip() if draft.head is not START else ""
        if self.grammar.strict and draft.count > 1 and parses(source):
            fault = "in this dialect each statement needs a `>>>` of its own"
            draft.problems.append(Problem("syntax", number, fault))
        return Piece(source, number, tuple(draft.comments), claim, tuple(draft.problems))

    def continue_statement(self, draft: _Draft, indent: int) -> bool:
        prompt = self.peek()
        if prompt and not prompt.primary:
            if self.dots_begin_output(draft, prompt):
                return False
            fault = prompt.fault
            if self.grammar.strict and prompt.indent != indent:
                fault = "`...` must stand right below its `>>>`"
            self.take(draft, prompt.code, fault)
            return True
        if self.grammar.strict:
            return False
        codes = self.closing_lines(draft, indent) if draft.last.open else self.suite_lines(draft)
        for code in codes:
            prompt = self.peek()
            self.take(draft, code, prompt.fault if prompt and prompt.code == code else None)
        return bool(codes)

    def dots_begin_output(self, draft: _Draft, prompt: Prompt) -> bool:
        if self.grammar.strict or draft.last.open:
            return False
        if self.lines[self.index].text.lstrip()[3:4] not in ("", " ") and prompt.fault:
            return "invisible" not in prompt.fault and not draft.last.code.endswith(":")
        if prompt.code.strip() or draft.compound or len(draft.texts) > 1:
            return False
        if self.grammar.dots_are_output:
            return True
        after = self.index + 1
        return after < len(self.lines) and not self.lines[after].blank and not self.peek(after)

    def closing_lines(self, draft: _Draft, indent: int) -> list[str]:
        """The lines that close an open bracket or string, whatever their prompts."""
        codes: list[str] = []
        last, prompted = draft.last, True
        for index in range(self.index, min(self.index + _LOOKAHEAD, len(self.lines))):
            line, prompt = self.lines[index], self.peek(index)
            if prompt and prompt.indent > indent and (last.quote or not prompt.primary):
                prompt = prompt if prompt.code.strip() and not last.quote else None
            if prompt:
                code = prompt.code
            elif line.blank and not last.quote and prompted:
                return []
            else:
                prompted = False
                code = line.text[min(line.indent, indent + 4) :]
            codes.append(code)
            last = lex(code, last)
            if not last.open:
                # Else it is an unclosed bracket and the output below it.
                source = "\n".join(draft.texts + codes)
                return codes if prompted or draft.compound or _is_code(source, last) else []
        return []

    def suite_lines(self, draft: _Draft) -> list[str]:
        """The next `>>>` line of a compound statement, with the comments above it."""
        if not draft.compound:
            return []
        codes: list[str] = []
        while (prompt := self.peek(self.index + len(codes))) is not None:
            codes.append(prompt.code)
            if prompt.code.strip()[:1] in ("", "#"):
                continue
            decorated = draft.head.code.startswith("@")
            if not prompt.primary or decorated or continues_suite(prompt.code):
                return codes
            codes.pop()
            break
        else:
            return self.unprompted_body(draft) if not codes else _indented(codes)
        return _indented(codes)

    def unprompted_body(self, draft: _Draft) -> list[str]:
        """The body of a header such as `>>> def f():`, where its lines have no prompt at all."""
        if not self.grammar.forgiving or not draft.last.code.endswith(":"):
            return []
        header = self.lines[self.index - 1]
        margin = header.indent + 4
        body: list[str] = []
        for line in self.lines[self.index : self.index + _LOOKAHEAD]:
            if not line.blank and (line.indent <= header.indent or starts_statement(line.text)):
                break
            body.append(line.text)
        while body and not body[-1].strip():
            body.pop()
        for cut in (margin, header.indent):
            codes = [text[cut:] if not text[:cut].strip() else text for text in body]
            if codes and parses("\n".join(draft.texts + codes)):
                return codes
        return []

    def claim(self, draft: _Draft, indent: int) -> Claim | None:
        start, depth = self.index, 0
        while self.index < len(self.lines):
            line = self.lines[self.index]
            if line.blank:
                end = self.end_of_brackets(depth, indent) or self.end_of_link()
                if end is None:
                    break
                self.index, depth = end, 0
                continue
            if starts_statement(line.text):
                break
            if line.indent < indent and not self.misaligned_output(draft, indent, depth):
                break
            depth += bracket_balance(line.text)
            self.index += 1
        shown = self.lines[start : self.index]
        if not shown:
            return None
        texts = [line.text[min(indent, line.indent) :] for line in shown]
        if self.dialect.reads != "text":
            texts = [text.rstrip() for text in texts]
        return Claim("\n".join(texts), shown[0].number, shown[-1].number)

    def misaligned_output(self, draft: _Draft, indent: int, depth: int) -> bool:
        """Whether a line left of its prompt is output all the same, and not the next paragraph."""
        line = self.lines[self.index]
        if self.grammar.strict:
            if self.dialect.reads == "text":
                fault = "the output is indented less than its prompt"
                draft.problems.append(Problem("prompt", line.number, fault))
            return False
        if not self.grammar.forgiving:
            return False
        above = self.lines[max(self.index - _LOOKAHEAD, 0) : self.index]
        margins = {other.indent for other in above if not other.blank}
        return depth > 0 or (line.indent not in margins and line.indent > indent - 4)

    def end_of_link(self) -> int | None:
        """Where a chained traceback goes on, after the sentence between its two blank lines."""
        below = self.lines[self.index + 1 : self.index + 4]
        if not self.grammar.forgiving or len(below) < 3 or not LINK.match(below[0].text):
            return None
        return self.index + 2 + below[1].blank

    def end_of_brackets(self, depth: int, indent: int) -> int | None:
        """Where an output ends that has blank lines inside its brackets, as 3-D tensors do."""
        if depth <= 0 or not self.grammar.forgiving:
            return None
        for index in range(self.index, len(self.lines)):
            line = self.lines[index]
            if not line.blank and (line.indent < indent or starts_statement(line.text)):
                break
            depth += bracket_balance(line.text)
            if depth <= 0:
                return index + 1
        return None


def _is_code(source: str, last: Lexed) -> bool:
    return last.code.endswith(":") or source.startswith("@") or parses(source)


def _indented(comments: list[str]) -> list[str]:
    """The comments that are indented as part of the suite above them."""
    count = 0
    while count < len(comments) and comments[count][:1] == " " and comments[count].strip():
        count += 1
    return comments[:count]
