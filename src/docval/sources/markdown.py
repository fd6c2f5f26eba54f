"""Reads Markdown and MyST pages."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from docval.core.model import Severity
from docval.sources import elements, listings, rst
from docval.sources.code.blocks import Block, Problem
from docval.sources.code.lexer import parses
from docval.sources.code.prompts import starts_statement
from docval.sources.fences import read_fence
from docval.sources.markup import Context, Element, first_prompt, session
from docval.sources.snippets import SNIPPET, snippet_lines
from docval.sources.source import Line, Unreadable, dedent, split_lines

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock

SUFFIXES = (".md", ".markdown", ".myst", ".mdx")

_OPENS_FENCE = re.compile(r"\s*(?:```|~~~)")
_TAG = re.compile(r"</?(?:pre|code|details|summary|div|p)\b[^>]*>")
#: A line that opens or closes a div, or opens an admonition or a tab of MkDocs.
_CONTAINER = re.compile(r""":{3,}+(?! *\{[\w:-]+\})|(?:!!!|\?\?\?\+?) *[\w"]|===[+!]* +["']""")
_QUARTO_INCLUDE = re.compile(r"""\s*\{\{< *include +["']?(.+?)["']? *>\}\}\s*""")
_DEEPEST = 100
_QUOTATION = (
    "Markdown renders a bare `>>>` as a quotation, not as code; put the example in a ```pycon fence"
)


@functools.cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt
    from mdit_py_plugins.colon_fence import colon_fence_plugin
    from mdit_py_plugins.deflist import deflist_plugin
    from mdit_py_plugins.front_matter import front_matter_plugin
    from mdit_py_plugins.myst_blocks import myst_block_plugin

    parser = MarkdownIt("commonmark", {"maxNesting": _DEEPEST}).disable(["inline", "text_join"])
    for plugin in (front_matter_plugin, colon_fence_plugin, deflist_plugin, myst_block_plugin):
        parser.use(plugin)
    parser.block.ruler.before("colon_fence", "container", _container, {"alt": ["paragraph"]})
    return parser


def _container(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Pass over the line, so that what the container holds is read as any other text."""
    start = state.bMarks[line] + state.tShift[line]
    if state.is_code_block(line) or not _CONTAINER.match(state.src, start, state.eMarks[line]):
        return False
    if not silent:
        state.line = line + 1
    return True


def read(lines: list[Line], context: Context) -> list[Block]:
    return listings.resolve(scan(lines, context), context)


def scan(lines: list[Line], context: Context) -> Iterator[Block]:
    done = 0
    for token in _parser().parse("\n".join(line.text for line in lines) + "\n"):
        # Beyond its limit the parser drops text, with the examples in it.
        if token.level >= _DEEPEST - 1:
            raise RecursionError
        if not token.map or token.map[0] < done:
            continue
        start, end = token.map
        if token.type in ("fence", "colon_fence"):
            body = _content(token.content, lines[start + 1 : end])
            yield from read_fence(token.info, lines[start], body, context, scan, rst.scan)
        elif token.type == "code_block":
            body = _content(token.content, lines[start:end])
            # MkDocs indents the content of an admonition.
            fenced = any(_OPENS_FENCE.match(line.text) for line in body)
            if fenced and not starts_statement(body[0].text):
                yield from scan(dedent(body), context)
            else:
                yield context.listing("", body)
        elif token.type == "myst_line_comment":
            comments = [Line(line.text.partition("%")[2], line.number) for line in lines[start:end]]
            yield from elements.hidden_block(comments, context)
        elif token.type == "html_block":
            yield from _html(_content(token.content, lines[start:end]), context)
        elif token.type == "blockquote_open" and starts_statement(lines[start].text):
            done = next((i for i in range(start, len(lines)) if _ends_quotation(lines[i])), end)
            done = max(done, end)
            yield from _quotation(lines[start:done], context)
        elif token.type == "paragraph_open" and any(
            starts_statement(line.text) for line in lines[start:end]
        ):
            yield from _quotation(lines[start:end], context)
        elif token.type in ("paragraph_open", "heading_open"):
            yield from _paragraph(lines[start:end], context)


def _paragraph(lines: list[Line], context: Context) -> Iterator[Block]:
    yield context.prose(lines)
    for line in lines if context.files and context.files[0].suffix == ".qmd" else ():
        if include := _QUARTO_INCLUDE.fullmatch(line.text):
            element = Element("include", include[1], {}, [], line.number)
            yield from elements.read_element(element, context, scan)
    while lines and SNIPPET.match(lines[0].text) and context.reads_all:
        try:
            parts, count = snippet_lines(lines, context)
        except Unreadable as error:
            yield context.error(error.line, str(error), "unreadable")
            return
        for part, inner in parts:
            yield from scan(part, inner)
        lines = lines[count:]


def _content(content: str, origin: list[Line]) -> list[Line]:
    texts = split_lines(content) if content else []
    return [Line(text.text, line.number) for text, line in zip(texts, origin, strict=False)]


def _ends_quotation(line: Line) -> bool:
    return line.blank or bool(_OPENS_FENCE.match(line.text))


def _quotation(lines: list[Line], context: Context) -> Iterator[Block]:
    block = session(lines, context)
    if not any(piece.source and parses(piece.source) for piece in block.pieces):
        return  # it really is a quotation
    severity: Severity = "error" if context.dialect.reads == "markup" else "note"
    problem = Problem("prompt", block.line, _QUOTATION, severity)
    pieces = () if context.dialect.reads == "sphinx" else block.pieces
    yield replace(block, pieces=pieces, problems=(problem,))


def _html(lines: list[Line], context: Context) -> Iterable[Block]:
    if lines and lines[0].text.lstrip().startswith("<!--"):
        inside = [Line(re.sub(r"<!---?|-+->", "", line.text), line.number) for line in lines]
        return _comment(dedent(inside), context)
    if any(_OPENS_FENCE.match(line.text) for line in lines):
        return rst.scan(lines, context)
    import html

    text = [Line(html.unescape(_TAG.sub("", line.text)), line.number) for line in lines]
    if "<pre" in lines[0].text or first_prompt(text) is not None:
        return [context.listing("", text)]
    words = [Line(re.sub(r"<[^>]*>", "", line.text), line.number) for line in lines]
    return [context.prose([line]) for line in words if not line.blank]


def _comment(lines: list[Line], context: Context) -> Iterable[Block]:
    """Fences in an HTML comment are set-up, unless they are part of text that was taken out."""
    if lines and context.dialect.reads == "markup":
        blocks = list(scan([Line(lines[0].text.lstrip(), lines[0].number), *lines[1:]], context))
        fenced = any(_OPENS_FENCE.match(line.text) for line in lines)
        prose = sum(len(block.lines) for block in blocks if block.kind == "prose")
        if fenced and prose <= 1:
            return [replace(block, hidden=True) for block in blocks if block.kind == "listing"]
    return elements.hidden_block(lines, context)
