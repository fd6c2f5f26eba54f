"""Reads code without prompts into top-level statements and their `# Out:` claims."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Container, Iterator
from dataclasses import replace
from typing import Literal

from docval.core.model import Claim
from docval.sources.code.blocks import Piece, Problem
from docval.sources.code.comments import FOR_TOOLS
from docval.sources.code.lexer import START, Lexed, bracket_balance, continues_suite, lex
from docval.sources.source import Line

_OUT = re.compile(r"(?:^|\s)#\s*Out:[ \t]?(.*)")
_NOT_OUTPUT = re.compile(r"#\s*(?:Out:|%%|#{19}|(?:docval|x?doctest):|sphinx_gallery_)")
_DIRECTIVE = re.compile(r"#\s*(?:docval|x?doctest):\s*[+-]")
_DEFINITION = re.compile(r"\s*(?:async\s+)?def\b")


def read_code(lines: list[Line], prose: Container[int] = (), claims: bool = True) -> list[Piece]:
    """`prose` has the numbers of comment lines that are text for the reader and nothing more."""
    lexed = _lex_all(lines)
    spans = dict(_statements(lexed))
    pieces: list[Piece] = []
    owner: int | None = None
    index = 0
    while index < len(lines):
        line, end = lines[index], spans.get(index)
        if end is not None:
            owner = len(pieces)
            pieces.append(_statement(lines, lexed, index, end, claims))
        elif line.number in prose:
            owner = None
            if _DIRECTIVE.match(line.text):
                pieces.append(Piece("", line.number, (Line(lexed[index].comment, line.number),)))
        elif claims and _OUT.match(lexed[index].comment):
            claim, end = _claim(lines, lexed, index)
            if owner is None:
                problem = Problem("directive", line.number, "`# Out:` has no statement above it")
                pieces.append(Piece("", line.number, problems=(problem,)))
            else:
                pieces[owner] = replace(pieces[owner], claim=_join(pieces[owner].claim, claim))
        elif lexed[index].comment:
            comment = Line(lexed[index].comment, line.number)
            pieces.append(Piece("", line.number, (comment,), indent=line.text.find(comment.text)))
        index = index + 1 if end is None else end
    return pieces


def _lex_all(lines: list[Line]) -> list[Lexed]:
    lexed: list[Lexed] = []
    for line in lines:
        before = lexed[-1] if lexed else START
        # Org mode, and docs written in it, put `: ` before each line of output.
        is_output = line.text[:2] in (": ", ":") and not before.open
        lexed.append(Lexed(comment=line.text.rstrip()) if is_output else lex(line.text, before))
    if not lexed or not lexed[-1].open:
        return lexed
    # A bracket is never closed. From there on, an unindented line starts afresh.
    opened = max((i + 1 for i, state in enumerate(lexed) if not state.open), default=0)
    del lexed[opened + 1 :]
    for line in lines[opened + 1 :]:
        if re.match(r"[\w@]|# ?%%", line.text) and not lexed[-1].quote:
            lexed[-1] = replace(lexed[-1], depth=0)
        lexed.append(lex(line.text, lexed[-1]))
    return lexed


def _statements(lexed: list[Lexed]) -> Iterator[tuple[int, int]]:
    """The index of each top-level statement's first line, and the one after its last."""
    start, end, decorated = None, 0, False
    for index, state in enumerate(lexed):
        if index and lexed[index - 1].open:
            end = index + 1
        elif state.code.strip():
            if start is None:
                start = index
            elif not decorated and not continues_suite(state.code.lstrip("\f")):
                yield start, end
                start = index
            end, decorated = index + 1, state.code.startswith("@")
    if start is not None:
        yield start, end


def _statement(lines: list[Line], lexed: list[Lexed], start: int, end: int, claims: bool) -> Piece:
    span = range(start, end)
    comments = tuple(Line(lexed[i].comment, lines[i].number) for i in span if lexed[i].comment)
    texts = (lines[i].text if len(lexed[i].quote) == 3 else lines[i].text.rstrip() for i in span)
    piece = Piece("\n".join(texts), lines[start].number, comments, plain=True)
    if claims and any(_OUT.search(comment.text) for comment in comments):
        return _with_inner_claims(piece, lines, lexed, span)
    return piece


def _with_inner_claims(piece: Piece, lines: list[Line], lexed: list[Lexed], span: range) -> Piece:
    """Join the `# Out:` comments within a statement, each of which shows a part of its output."""
    claim = None
    problems: list[Problem] = []
    function_indent: int | None = None
    indent = claim_indent = 0
    # The indentation of each `print` without a claim since the last claim.
    unclaimed: list[int] = []
    prints = False
    for index in span:
        state = lexed[index]
        if state.code.strip() and not (index > span.start and lexed[index - 1].open):
            unclaimed += [indent] if prints else []
            indent = len(state.code) - len(state.code.lstrip())
            if function_indent is None or indent <= function_indent:
                function_indent = indent if _DEFINITION.match(state.code) else None
            prints = function_indent is None and state.code.startswith("print(", indent)
        if not _OUT.search(state.comment):
            continue
        if function_indent is not None:
            text = "`# Out:` inside a function is not checked; put it under the call"
            problems.append(Problem("directive", lines[index].number, text, "note"))
            continue
        part = _claim(lines, lexed, index)[0]
        # A trailing claim does not speak for the other prints of its suite.
        if part.form == "trailing-comment" and indent in unclaimed:
            part = replace(part, text=f"...\n{part.text}")
        claim, claim_indent, unclaimed, prints = _join(claim, part), indent, [], False
    if claim and claim_indent in unclaimed + ([indent] if prints else []):
        claim = replace(claim, text=f"{claim.text}\n...")
    return replace(piece, claim=claim, problems=tuple(problems))


def _claim(lines: list[Line], lexed: list[Lexed], index: int) -> tuple[Claim, int]:
    """The claim whose marker is on the line at `index`, and the index after it."""
    marker = _OUT.search(lexed[index].comment)
    assert marker
    first = FOR_TOOLS.sub("", f" {marker[1]}")
    trailing = bool(lexed[index].code.strip())
    end = index + 1
    while end < len(lines) and _is_output(lexed[end]):
        end += 1
    # A comment that leads straight into code describes that code.
    leads_into_code = end < len(lines) and bool(lexed[end].code.strip())
    if first.strip() and (trailing or leads_into_code):
        limit, end, depth = end, index + 1, bracket_balance(first)
        while end < limit and (depth > 0 or lexed[end].comment.startswith("#  ")):
            depth += bracket_balance(lexed[end].comment)
            end += 1
    below = [Line(lexed[i].comment[1:], lines[i].number) for i in range(index + 1, end)]
    while below and below[-1].blank:
        below.pop()
    rest = [line.text.removeprefix(" ") for line in below]
    form: Literal["comment", "trailing-comment"] = "trailing-comment" if trailing else "comment"
    last = below[-1].number if below else lines[index].number
    if first.strip() or not below:
        return Claim("\n".join([first.strip(), *rest]), lines[index].number, last, form), end
    return Claim(textwrap.dedent("\n".join(rest)), below[0].number, last, "comment"), end


def _is_output(state: Lexed) -> bool:
    return bool(state.comment) and not state.code.strip() and not _NOT_OUTPUT.match(state.comment)


def _join(earlier: Claim | None, later: Claim) -> Claim:
    if earlier is None:
        return later
    return replace(earlier, text=f"{earlier.text}\n{later.text}", end_line=later.end_line)
