"""Turns a mend into a change of a file's text, once the claim is found there for certain."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, takewhile

from docval.core.model import Claim
from docval.sources.code.comments import FOR_TOOLS
from docval.sources.rewrite.literals import Spelling, StringLiteral, multiline_literals
from docval.sources.rewrite.mend import Mend, Unmendable

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
#: What may stand left of a claim: indentation, and the marks of a quotation or a comment.
_MARGIN = re.compile(r"[\s>#]*")
_MARKER = re.compile(r"#[ \t]*Out:")
_NOT_FOUND = "the text at this line is not what was checked; it may come from a template"


@dataclass(frozen=True, slots=True, order=True)
class Splice:
    """Put `text` in place of the characters from `start` to `end`."""

    start: int
    end: int
    text: str


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, a form feed ends none."""
    return _LINE.findall(text)


def _narrowed(text: str, splice: Splice) -> Splice:
    """Without the text that stays, so that two claims of one comment can both change."""
    old, new = text[splice.start : splice.end], splice.text
    head = len(list(takewhile(bool, map(str.__eq__, old, new))))
    tail = len(list(takewhile(bool, map(str.__eq__, old[head:][::-1], new[head:][::-1]))))
    return Splice(splice.start + head, splice.end - tail, new[head : len(new) - tail])


def apply(text: str, splices: Iterable[Splice]) -> str:
    pieces, position = [], 0
    for splice in sorted(_narrowed(text, splice) for splice in splices):
        if splice.start < position:
            raise Unmendable("it overlaps another claim")
        pieces += [text[position : splice.start], splice.text]
        position = splice.end
    return "".join(pieces) + text[position:]


def reworded(text: str, mend: Mend) -> Splice:
    lines = split_lines(text)
    above, own = lines[: mend.statement.line - 1], "".join(lines[mend.statement.line - 1 :][:1])
    # The words may begin the line, and then recur in it.
    if own.count(mend.old) != 1 and not own.lstrip().startswith(mend.old):
        raise Unmendable(_NOT_FOUND)
    if any(mend.text.count(mark) != mend.old.count(mark) for mark in "\\{}%\n"):
        raise Unmendable("the right text would have to be escaped")
    start = sum(map(len, above)) + own.index(mend.old)
    return Splice(start, start + len(mend.old), mend.text)


class Document:
    """The text of a file, with its line ends as they are. Raises SyntaxError for bad Python."""

    def __init__(self, text: str, encoding: str, python: bool) -> None:
        self.text = text
        self._lines = split_lines(text)
        self._offsets = [0, *accumulate(map(len, self._lines))]
        self._plain = Spelling(encoding)
        self._literals = multiline_literals(text, encoding) if python else []

    def splice(self, mend: Mend) -> Splice:
        claim = mend.statement.claim
        new = mend.text.split("\n") if mend.text else []
        if claim is None:
            return self._insert(mend, new)
        if claim.form in ("testoutput", "block") and not (new and claim.text):
            raise Unmendable("its block of output is empty, or would become so")
        literal, start, end = self._region(claim.line, claim.end_line, claim.lead or "Out:")
        written = re.split(r"\r\n?|\n", self.text[start:end])
        for spelling in (literal.spelling if literal else self._plain).alternatives():
            if claim.lead:
                found = _in_comment(claim, written, new, spelling)
            else:
                found = self._at_marker(claim, mend, written, new, spelling)
                found = found or _in_block(claim, written, new, spelling)
            lines, margin = found or (None, "")
            if lines is not None:
                return self._finish(Splice(start, end, ""), claim.line, lines, margin, literal)
        raise Unmendable(_NOT_FOUND)

    def _region(
        self, first: int, last: int, lead: str = "Out:"
    ) -> tuple[StringLiteral | None, int, int]:
        """The string that holds these lines, and their offsets without its quotes."""
        if not 1 <= first <= last <= len(self._lines):
            raise Unmendable(_NOT_FOUND)
        start = self._offsets[first - 1]
        end = self._offsets[last - 1] + len(self._line(last))
        holders = [s for s in self._literals if s.start[0] <= first and last <= s.end[0]]
        if not holders:
            return None, start, end
        # Text that follows a closed string on its line, such as `# Out:`, is not in it.
        literal = holders[0]
        if literal.end[0] == first and lead in self._line(first)[literal.end[1] :]:
            return None, start, end
        return literal, max(start, self._offset(literal.start)), min(end, self._offset(literal.end))

    def _offset(self, place: tuple[int, int]) -> int:
        return self._offsets[place[0] - 1] + place[1]

    def _line(self, number: int) -> str:
        return self._lines[number - 1].rstrip("\r\n") if number <= len(self._lines) else ""

    def _at_marker(
        self, claim: Claim, mend: Mend, written: list[str], new: list[str], spelling: Spelling
    ) -> tuple[list[str], str] | None:
        """The lines for a claim that starts on the line of its `# Out:`."""
        if claim.form not in ("comment", "trailing-comment"):
            return None
        for marker in _MARKER.finditer(written[0]):
            rest = FOR_TOOLS.sub("", written[0][marker.end() :], count=1)
            shown = [spelling.read(line) for line in (rest, *written[1:])]
            stale = claim.text.split("\n")
            if len(shown) == len(stale) and None not in map(_lead, shown, stale):
                break
        else:
            return None
        code = written[0][: marker.start()]
        remark = written[0][marker.end() + len(rest) :]
        alone = _MARGIN.fullmatch(code)
        indent = code if alone else _prefix(self._line(mend.statement.line))
        if len(new) <= 1 and not "".join(new).startswith((" ", "\t")):
            gap = rest[: len(rest) - len(rest.lstrip())] or " "
            return [
                (code + marker[0] + gap + spelling.write("".join(new))).rstrip() + remark
            ], indent
        block = [(f"{indent}# " + spelling.write(line)).rstrip() for line in new]
        if self._line(claim.end_line + 1).lstrip(" \t>").startswith("#"):
            block.append(indent.rstrip())  # Or the comment below would join the block.
        if alone:
            return [indent + marker[0] + remark, *block], indent
        return [code.rstrip() + remark, indent + marker[0], *block], indent

    def _insert(self, mend: Mend, new: list[str]) -> Splice:
        """Document the output of a statement that shows none."""
        statement = mend.statement
        source = statement.source.rstrip("\n").split("\n")
        last = statement.line + len(source) - 1
        literal, start, end = self._region(last, last)
        spelling = literal.spelling if literal else self._plain
        before, prompt, _ = self._line(statement.line).partition(">>>")
        if not prompt:
            raise Unmendable("there is no documented output to rewrite")
        if not _squeeze(spelling.read(self.text[start:end]) or "").endswith(_squeeze(source[-1])):
            raise Unmendable(_NOT_FOUND)
        while self._line(last + 1).strip() == "...":
            last += 1
            end = self._region(last, last)[2]
        margin = before if _MARGIN.fullmatch(before) else _prefix(before)
        lines = ["", *(margin + spelling.write(line) for line in new)]
        return self._finish(Splice(end, end, ""), last, lines, margin, literal)

    def _finish(
        self, place: Splice, line: int, lines: list[str], margin: str, literal: StringLiteral | None
    ) -> Splice:
        ends = (text[len(text.rstrip("\r\n")) :] for text in self._lines[line - 1 :: -1])
        newline = next(filter(None, ends), "\n")
        if literal and place.end == self._offset(literal.end):
            last = literal.spelling.before_quote(lines[-1] if lines else margin, newline + margin)
            lines = [*lines[:-1], last]
        elif not lines:
            return Splice(self._offsets[line - 2] + len(self._line(line - 1)), place.end, "")
        return Splice(place.start, place.end, newline.join(lines))


def _in_comment(
    claim: Claim, written: list[str], new: list[str], spelling: Spelling
) -> tuple[list[str], str] | None:
    """The lines for a claim that knows its span, with all around it kept as it is."""

    def pattern(text: str) -> str:  # Tabs may have been expanded.
        return r"\s*".join(map(re.escape, spelling.write(" ".join(text.split())).split()))

    stale = claim.text.split("\n")
    tail = rf"(?P<tail>\s*{pattern(claim.tail)}\s*)$"
    start = re.search(
        rf"{pattern(claim.lead)}\s*(?={pattern(stale[0])}{'' if stale[1:] else tail})", written[0]
    )
    end = re.search(pattern(stale[-1]) + tail, written[-1]) if stale[1:] else start
    if not start or not end or len(stale) != len(written):
        return None
    code = written[0][: start.start()]
    indent = code if _MARGIN.fullmatch(code) else _prefix(code)
    texts = [spelling.write(text) for text in new or [""]]
    below = [indent + claim.margin + text for text in texts]
    if claim.lead.strip() != claim.margin.strip() or (indent != code and not texts[1:]):
        lines = [code + (start[0] if stale[0] else f"{start[0].rstrip()} ") + texts[0], *below[1:]]
    else:
        lines = below if indent == code else [code, *below]
    lines = [line.rstrip() for line in lines]
    return [*lines[:-1], lines[-1] + end["tail"]], indent


def _in_block(
    claim: Claim, written: list[str], new: list[str], spelling: Spelling
) -> tuple[list[str], str] | None:
    """The lines for a claim that has lines of its own, and their margin."""
    stale = claim.text.split("\n")
    if len(stale) != len(written) or not claim.text.strip():
        return None
    leads = [_lead(spelling.read(line), text) for line, text in zip(written, stale, strict=True)]
    if None in leads:
        return None
    own, margin = min(
        (_width(text) - _width(text.lstrip()), lead or "")
        for text, lead in (
            (text.expandtabs(), lead) for text, lead in zip(stale, leads, strict=True)
        )
        if text.strip()
    )
    wanted = _width(margin) - own
    while margin[-1:].isspace() and _width(margin) > wanted:
        margin = margin[:-1]
    margin += " " * (wanted - _width(margin))
    if claim.form == "comment" and margin.endswith("#"):
        margin += " "
    unchanged = dict(zip(stale, written, strict=True))
    lines = [
        unchanged[text] if text in unchanged else margin + spelling.write(text) if text else None
        for text in new
    ]
    return [margin.rstrip() if line is None else line for line in lines], margin


def _lead(line: str | None, text: str) -> str | None:
    """The margin that `line` has before `text`; None unless it is `text`, spacing aside."""
    if line is None or "\n" in line or not _squeeze(line).endswith(_squeeze(text)):
        return None
    marks = [index for index, character in enumerate(line) if not character.isspace()]
    lead = line[: marks[-count]] if (count := len(_squeeze(text))) else line
    return lead if _MARGIN.fullmatch(lead) else None


def _prefix(line: str) -> str:
    """The indentation of a line, with the marks of a Markdown quotation."""
    return line[: len(line) - len(line.lstrip(" \t>"))]


def _squeeze(text: str) -> str:
    return "".join(text.split())


def _width(text: str) -> int:
    return len(text.expandtabs())
