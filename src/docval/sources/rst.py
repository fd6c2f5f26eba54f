"""Reads reST pages, docstrings and plain text. A Markdown fence is understood in them too."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from docval.gaps import wording
from docval.sources import elements, listings
from docval.sources.code.blocks import Block, Directive
from docval.sources.code.prompts import read_chunk, starts_statement
from docval.sources.code.transcripts import transcript_of
from docval.sources.fences import read_fence
from docval.sources.markup import Context, Element
from docval.sources.source import Line, dedent, expand_tabs

_DIRECTIVE = re.compile(r"\.\. +([\w.+-]+(?::[\w.+-]+)*) ?::(?: +(.*))?")
_ONE_COLON = re.compile(r"\.\. +([\w-]+):(?: .*)?")
_COMMENT = re.compile(r"\.\.(?: +(?![\[_|]).*)?")
_OPTION = re.compile(r":([\w-]+):(?: +(.*))?")
_FENCE = re.compile(r"(`{3,})([^`]*)|(~{3,}) *([A-Za-z{].*)")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+\.|#\.|:[\w ]+:) +(?=>>> |\.\. )")
_UNDERLINE = re.compile(r"([^\w\s])\1{2,}")
_COMMENT_MARKS = {".txt": "#", ".tex": "%"}


def read(lines: list[Line], context: Context) -> list[Block]:
    return listings.resolve(scan(lines, context), context)


def scan(lines: list[Line], context: Context) -> Iterator[Block]:
    lines = [_without_bullet(line) for line in expand_tabs(lines)]
    mark = _comment_mark(context)
    label = ""
    index = 0
    while index < len(lines):
        line = lines[index]
        text, end = line.text.strip(), index + 1
        if starts_statement(line.text) and (span := _transcript_around(lines, index, context)):
            end = span.stop
            yield context.listing("", lines[span])
        elif starts_statement(line.text):
            pieces, end = read_chunk(lines, index, context.dialect)
            if context.dialect.reads == "sphinx" and _in_paragraph(lines, index):
                reason = wording.IN_PARAGRAPH
                yield context.note(line.number, reason)
            else:
                yield _labelled(Block("prompts", context.path, line.number, pieces), label, context)
        elif text.startswith("..") and (_DIRECTIVE.fullmatch(text) or _COMMENT.fullmatch(text)):
            end = _indented_end(lines, end, line.indent)
            if text == ".." and end > index + 1 and lines[index + 1].blank:
                end = index + 1  # an empty comment only ends what stands above it
            yield from _explicit_markup(line, lines[index + 1 : end], context)
        elif text.startswith(("```", "~~~")) and (fenced := _fence_end(lines, index)):
            end = fenced
            body = lines[index + 1 : end - 1]
            yield from read_fence(text.lstrip("`~"), line, body, context, scan, scan)
        elif mark and text.startswith(mark):
            yield from elements.hidden_block([Line(text[len(mark) :], line.number)], context)
        elif text.endswith("::") and (literal := _literal_end(lines, index, context)):
            end = literal
            body = dedent(lines[index + 1 : end])
            shows_markup = body[0].text.startswith(".. ")
            if text != "::":
                yield context.prose([line])
            yield context.listing("rst" if shows_markup else "", body)
        elif text:
            yield context.prose([line])
        if text:
            label = text if end == index + 1 and not starts_statement(line.text) else ""
        index = end


def _transcript_around(lines: list[Line], index: int, context: Context) -> slice | None:
    """Indented code with no directive, as under `Example:`, in which this `>>>` marks an output."""
    margin = lines[index].indent
    if context.dialect.is_peer or not margin or not index or lines[index - 1].indent != margin:
        return None
    if not transcript_of(dedent(lines[index - 1 : index + 1])):
        return None
    outside = (i for i in reversed(range(index)) if not lines[i].blank and lines[i].indent < margin)
    span = slice(next(outside, -1) + 1, _indented_end(lines, index, margin - 1))
    return span if transcript_of(dedent(lines[span])) else None


def _without_bullet(line: Line) -> Line:
    bullet = (" >>> " in line.text or " .. " in line.text) and _BULLET.match(line.text)
    return Line(" " * bullet.end() + line.text[bullet.end() :], line.number) if bullet else line


def _comment_mark(context: Context) -> str | None:
    """What starts doctest-plus's directives in a text file, beside `..`."""
    marks = _COMMENT_MARKS | dict(context.settings.peer.comment_chars)
    return marks.get(context.files[-1].suffix) if context.files else None


def _in_paragraph(lines: list[Line], index: int) -> bool:
    above = lines[index - 1]
    if not index or above.blank or above.indent != lines[index].indent:
        return False
    return not _UNDERLINE.fullmatch(above.text.strip())


def _labelled(block: Block, label: str, context: Context) -> Block:
    pattern = context.dialect.grammar.label
    if context.files or not pattern or not (found := pattern.search(label)):
        return block
    return replace(block, directives=(Directive("SKIP", True, (f"labelled {found[0]}",)),))


def _indented_end(lines: list[Line], start: int, indent: int) -> int:
    """The index after the last line, from `start` on, of a run that is indented past `indent`."""
    end = start
    for index in range(start, len(lines)):
        if not lines[index].blank:
            if lines[index].indent <= indent:
                break
            end = index + 1
    return end


def _literal_end(lines: list[Line], index: int, context: Context) -> int | None:
    line = lines[index]
    bullet = re.match(r" *(?:[-*+]|\d+\.|#\.) +", line.text)
    end = _indented_end(lines, index + 1, bullet.end() if bullet else line.indent)
    body = lines[index + 1 : end]
    if not body:
        return None
    # Under a docstring's `Example::`, directives and fences are meant as such. The tools that
    # read plain text know no literal blocks.
    nested = any(inner.text.lstrip().startswith((".. ", "```")) for inner in body)
    if context.dialect.reads == "text" and any(starts_statement(inner.text) for inner in body):
        return None
    return None if nested and not context.files else end


def _fence_end(lines: list[Line], index: int) -> int | None:
    """The index after the closing fence, if the line at `index` opens one."""
    line = lines[index]
    fence = _FENCE.fullmatch(line.text.strip())
    if not fence:
        return None
    marker = fence[1] or fence[3]
    above = lines[index - 1].text.strip() if index else ""
    if fence[2] == "" and 0 < len(above) <= len(marker):
        return None  # the underline of a title
    for end in range(index + 1, min(index + 2000, len(lines))):
        text = lines[end].text.strip()
        if text.startswith(marker) and not text.strip(marker[0]):
            return end + 1
    return None


def _explicit_markup(first: Line, rest: list[Line], context: Context) -> Iterator[Block]:
    text = first.text.strip()
    if directive := _DIRECTIVE.fullmatch(text):
        element = _element(directive[1].lower(), directive[2] or "", first, rest)
        yield from elements.read_element(element, context, scan)
        return
    typo = _ONE_COLON.fullmatch(text)
    if typo and typo[1] in elements.NAMES and context.dialect.reads == "markup":
        advice = f"with one colon this is a comment. Did you mean `.. {typo[1]}::`?"
        yield context.error(first.number, advice)
    yield from elements.hidden_block(
        [Line("  " + first.text.replace("..", "", 1), first.number), *rest], context
    )


def _element(name: str, argument: str, first: Line, rest: list[Line]) -> Element:
    if starts_statement(argument):  # as in `.. note:: >>> 1 + 1`
        margin = next((line.indent for line in rest if not line.blank), 0)
        rest, argument = [Line(" " * margin + argument, first.number), *rest], ""
    options: dict[str, Line] = {}
    key, margin, count = None, 0, 0
    for line in rest:
        if option := _OPTION.fullmatch(line.text.strip()):
            key, margin = option[1], line.indent
            options[key] = Line(option[2] or "", line.number)
        elif key and not line.blank and line.indent > margin:
            value = f"{options[key].text} {line.text.strip()}".strip()
            options[key] = Line(value, options[key].number)
        else:
            break
        count += 1
    return Element(name, argument.strip(), options, dedent(rest[count:]), first.number)
