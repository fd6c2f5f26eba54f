"""Reads a Markdown fence: a block of code, or a directive of MyST."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from docval.gaps import wording
from docval.sources.code.blocks import Block
from docval.sources.elements import NAMES, read_element
from docval.sources.markup import Context, Element, Reader
from docval.sources.source import Line, dedent

_QUARTO_CELL = re.compile(r"\s*\{(python)\b,?(.*)\}\s*")
_DIRECTIVE = re.compile(r"\s*\{([\w:-]+)\}(.*)")
#: `python title="x"`, or `{ #id .python }`.
_LANGUAGE = re.compile(r"\s*(?:\{(?:[^}]*?\s)??\.|\{?\.?)([\w+#-]*)")
#: How other tools' users say that a block is not to be run.
_NOT_TO_RUN = re.compile(r"""[\s,.{](notest|no[_-]run|test=["']?skip)\b""")


def read_fence(
    info: str, opening: Line, body: list[Line], context: Context, reader: Reader, rst: Reader
) -> Iterable[Block]:
    """`reader` reads the markup that the fence stands in, and `rst` an `eval-rst`."""
    if context.read_cell and (cell := _QUARTO_CELL.fullmatch(info)):
        element = Element("code-cell", " ".join(cell.groups()), {}, body, opening.number)
        return context.read_cell(element, context)
    directive = _DIRECTIVE.match(info)
    name = directive[1].lower() if directive else ""
    if not directive or name == "python":  # Quarto's spelling
        language, mark = _LANGUAGE.match(info), _NOT_TO_RUN.search(info)
        listing = context.listing(language[1] if language else "", body)
        return [replace(listing, reason=wording.MARKED_NOT_TO_RUN) if mark else listing]
    if name == "eval-rst":
        return rst(body, context)
    heading, body = _split_options(dedent(body) if body and not body[0].blank else body)
    options, faults = _options(heading, context) if heading else ({}, [])
    element = Element(name, directive[2].strip(), options, body, opening.number)
    return [*(faults if name in NAMES else ()), *read_element(element, context, reader)]


def _split_options(body: list[Line]) -> tuple[list[Line], list[Line]]:
    """A directive's options are `:key: value` lines, or a block between `---` lines."""
    texts = [line.text.rstrip() for line in body]
    if texts[:1] == ["---"] and "---" in texts[1:]:
        count = texts.index("---", 1) + 1
        return dedent(body[1 : count - 1]), body[count:]
    count = next((i for i, text in enumerate(texts) if not re.match(":(?!::)", text)), len(body))
    return [Line(line.text[1:], line.number) for line in body[:count]], body[count:]


def _options(heading: list[Line], context: Context) -> tuple[dict[str, Line], list[Block]]:
    from myst_parser.parsers.options import TokenizeError, options_to_items

    try:
        items, _ = options_to_items("\n".join(line.text for line in heading))
    except TokenizeError as error:
        line = heading[min(error.problem_mark.line, len(heading) - 1)].number
        return {}, [context.error(line, f"MyST cannot read these options: {error.problem}")]
    numbers = {line.text.partition(":")[0].strip(): line.number for line in heading}
    return {
        key: Line(" ".join(value.split("\n")).strip(), numbers.get(key, heading[0].number))
        for key, value in items
    }, []
