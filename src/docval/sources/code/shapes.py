"""Reads the ways in which people write a shape: `(2, 3)`, `[batch, 4]`, `BxCxHxW`."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from docval.core.claims import Axis, Shape

_INNER = r"(?:[^()\[\]]|\([^()\[\],]*\))*"
_BRACKETED = re.compile(rf"(?:torch\.)?Size\(\[({_INNER})\]\)|\(({_INNER})\)|\[({_INNER})\]")
_SHORT = r"(?:\d+|[A-Z]\d?)"
_BARE = (
    re.compile(rf"(?!0x){_SHORT}(?:([x\u00d7]){_SHORT})+(?![\w*/])"),
    re.compile(r"\w+(?:( [x\u00d7] )\w+)+(?![\w*/])"),
    re.compile(rf"(?=[\d, ]*[A-Z]){_SHORT}(?:(, ){_SHORT})+(?![\w*/]|,? \w)"),
)
_BETWEEN = re.compile(r",? (?:and )?|,")
_SIZE = re.compile(r"(?:\w+ ?= ?)?(\d{1,12}(?: ?\* ?\d{1,12})*)")
_REPEATS = re.compile(r"\.\.\.|\u2026|\*\w*")
_NAME = re.compile(r"-1|\?|[<>]=? ?\w+|(?!.*\d\.)[\w(][\w.*/+\-^' ()]*")
#: Words that name an axis. A list of other words, such as `(left, right)`, is prose.
_AXIS_WORD = re.compile(
    r"(?i:batch|bsz|chan|time|seq|len|dim|size|feat|height|width|depth|class|head|token|hidden"
    r"|emb|num|sample|frame|step|vocab|node|edge|row|col|point|patch|layer|\bn_|\bd_|\bbs\b)"
    r"|\b(?:[A-Z]{1,2}\d?|[bcdhkmntw])\b"
)
#: These name the elements of the last axis.
_COORDINATES = re.compile(r"(?i)\bc?x(?:\d|_?min)?, ?c?y|\br, ?g, ?b\b|\bb, ?g, ?r\b")
_NOT_AXES = frozenset({"True", "False", "nan", "inf"})


class Shapes(NamedTuple):
    shapes: tuple[Shape, ...]
    end: int
    #: Without a label that says "shape", it could as well be prose, a range or a footnote.
    needs_label: bool


def read_shapes(text: str) -> Shapes | None:
    """The shapes with which a text begins."""
    if nested := re.match(r"[(\[](?=\(|torch\.Size)", text):
        inner = _row(text, nested.end())
        if inner and text[inner.end : inner.end + 1] in (")", "]"):
            return inner._replace(end=inner.end + 1)
    return _row(text, 0)


def _row(text: str, start: int) -> Shapes | None:
    if not (first := _shape(text, start)):
        return None
    shapes, end = [first[0]], first[1]
    while (gap := _BETWEEN.match(text, end)) and (later := _shape(text, gap.end())):
        # `(2, 3) (batch, time)` says one thing twice.
        if gap[0] == " " and not all(axis.size is not None for axis in later[0].axes):
            break
        shapes.append(later[0])
        end = later[1]
    return Shapes(tuple(shapes), end, _needs_label(text[start:end], text, shapes))


def _shape(text: str, start: int) -> tuple[Shape, int] | None:
    if match := _BRACKETED.match(text, start):
        first, last = match.span(match.lastindex or 0)
        separator = None
    elif match := next(filter(None, (form.match(text, start) for form in _BARE)), None):
        (first, last), separator = match.span(), match[1]
    else:
        return None
    inside = text[first:last].rstrip(", ")
    divider = separator or (" x " if " x " in inside and "," not in inside else ",")
    axes, position = [], first
    for part in inside.split(divider) if inside else ():
        axis = _axis(part.strip(), position + len(part) - len(part.lstrip()))
        if axis is None:
            return None
        axes.append(axis)
        position += len(part) + len(divider)
    return Shape(first, last, tuple(axes), separator), match.end()


def _axis(text: str, start: int) -> Axis | None:
    end = start + len(text)
    if size := _SIZE.fullmatch(text):
        return Axis(start + size.start(1), end, math.prod(map(int, size[1].split("*"))))
    if _REPEATS.fullmatch(text):
        return Axis(start, end, repeats=True)
    is_name = _NAME.fullmatch(text) and len(re.findall(r"\w \w", text)) <= 2
    return Axis(start, end) if is_name and text not in _NOT_AXES else None


def _needs_label(written: str, text: str, shapes: list[Shape]) -> bool:
    if "Size(" in written:
        return False
    names = [text[a.start : a.end] for shape in shapes for a in shape.axes if a.size is None]
    sizes = [axis.size for shape in shapes for axis in shape.axes if axis.size is not None]
    is_footnote = len(names + sizes) == 1 and "," not in written
    is_range = len(shapes) == 1 and (0 in sizes or written.replace(" ", "")[1:-1] == "-1,1")
    if is_footnote or is_range or _COORDINATES.search(written):
        return True
    words = [name for name in names if re.search(r"[^\W\d]", name)]
    named = sum(bool(_AXIS_WORD.search(word)) for word in words)
    has_phrase = any(re.search(r"\w \w", word) and not _AXIS_WORD.search(word) for word in words)
    return has_phrase or (not sizes and bool(names) and 2 * named < max(len(words), 1))
