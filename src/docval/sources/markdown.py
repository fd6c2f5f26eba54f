"""Reads Markdown and MyST pages."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from docval.core.model import Severity
from docval.sources import markup, rst
from docval.sources.code.blocks import Block, Problem
from docval.sources.code.lexer import parses
from docval.sources.code.prompts import starts_statement
from docval.sources.markup import Context, Element
from docval.sources.source import Line, dedent, split_lines

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

SUFFIXES = (".md", ".markdown", ".myst")

_QUARTO_CELL = re.compile(r"\s*\{(python)\b,?(.*)\}\s*")
_INFO = re.compile(r"\s*(?:\{([\w:-]+)\}(.*)|\{?\.?([\w+#-]*).*)")
_OPTION = re.compile(r":?([\w-]+):(?:\s+(.*))?")
_OPENS_FENCE = re.compile(r"\s*(?:```|~~~)")
_TAG = re.compile(r"</?(?:pre|code|details|summary|div|p)\b[^>]*>")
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
    return parser


def read(lines: list[Line], context: Context) -> Iterator[Block]:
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
            if token.type == "colon_fence" and "{" not in token.info:
                yield from read(body, context)  # a plain container
            else:
                yield from read_fence(token.info, lines[start], body, context)
        elif token.type == "code_block":
            body = _content(token.content, lines[start:end])
            # MkDocs indents the content of an admonition.
            fenced = any(_OPENS_FENCE.match(line.text) for line in body)
            if fenced and not starts_statement(body[0].text):
                yield from read(dedent(body), context)
            else:
                yield from markup.code_block("", body, context)
        elif token.type == "myst_line_comment":
            comments = [Line(line.text.partition("%")[2], line.number) for line in lines[start:end]]
            yield from markup.hidden_block(comments, context)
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


def _content(content: str, origin: list[Line]) -> list[Line]:
    texts = split_lines(content) if content else []
    return [Line(text.text, line.number) for text, line in zip(texts, origin, strict=False)]


def _ends_quotation(line: Line) -> bool:
    return line.blank or bool(_OPENS_FENCE.match(line.text))


def _quotation(lines: list[Line], context: Context) -> Iterator[Block]:
    block = markup.session(lines, context)
    if not any(piece.source and parses(piece.source) for piece in block.pieces):
        return  # it really is a quotation
    severity: Severity = "error" if context.dialect.reads == "markup" else "note"
    problem = Problem("prompt", block.line, _QUOTATION, severity)
    pieces = () if context.dialect.reads == "sphinx" else block.pieces
    yield replace(block, pieces=pieces, problems=(problem,))


def _html(lines: list[Line], context: Context) -> Iterable[Block]:
    if lines and lines[0].text.lstrip().startswith("<!--"):
        inside = [Line(re.sub(r"<!---?|-+->", "", line.text), line.number) for line in lines]
        return markup.hidden_block(dedent(inside), context)
    if any(_OPENS_FENCE.match(line.text) for line in lines):
        return rst.read(lines, context)
    import html

    text = [Line(html.unescape(_TAG.sub("", line.text)), line.number) for line in lines]
    return markup.code_block("", text, context)


def read_fence(info: str, opening: Line, body: list[Line], context: Context) -> Iterable[Block]:
    if context.read_cell and (cell := _QUARTO_CELL.fullmatch(info)):
        element = Element("code-cell", " ".join(cell.groups()), {}, body, opening.number)
        return context.read_cell(element, context)
    match = _INFO.match(info)
    assert match
    if not match[1]:
        return markup.code_block(match[3], body, context)
    name = match[1].lower()
    if name == "eval-rst":
        return rst.read(body, context)
    if name == "python":  # Quarto's spelling
        return markup.code_block(name, body, context)
    options, body = _options(dedent(body) if body and not body[0].blank else body)
    element = Element(name, match[2].strip(), options, body, opening.number)
    return markup.read_element(element, context, read)


def _options(body: list[Line]) -> tuple[dict[str, Line], list[Line]]:
    """Split off a directive's options: `:key: value` lines, or a block between `---` lines."""
    texts = [line.text.rstrip() for line in body]
    if texts[:1] == ["---"] and "---" in texts[1:]:
        count = texts.index("---", 1) + 1
        heading = body[1 : count - 1]
    else:
        count = next(
            (i for i, text in enumerate(texts) if not re.match(":(?!::)", text)), len(body)
        )
        heading = [Line(line.text[1:], line.number) for line in body[:count]]
    options: dict[str, Line] = {}
    key = None
    for line in heading:
        if option := _OPTION.fullmatch(line.text.rstrip()):
            key = option[1]
            value = option[2] or ""
            options[key] = Line("" if value in ("|", ">", "|-", ">-") else value, line.number)
        elif key:
            value = f"{options[key].text} {line.text.strip()}".strip()
            options[key] = Line(value, options[key].number)
    for key, (value, number) in options.items():
        if quoted := re.fullmatch(r""""([^"]*)"|'([^']*)'""", value):
            options[key] = Line(quoted[1] or quoted[2] or "", number)
    return options, body[count:]
