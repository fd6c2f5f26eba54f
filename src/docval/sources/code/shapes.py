"""Reads the ways in which people write a shape: `(2, 3)`, `[batch, 4]`, `BxCxHxW`."""

from __future__ import annotations

import re
from typing import NamedTuple

from docval.core.comments import Axes, Axis
from docval.core.sections import MANY, ONE

_INNER = r"(?:[^()\[\]]|\([^()\[\],]*\))*"
_BRACKETED = re.compile(rf"(?:torch\.)?Size\(\[({_INNER})\]\)|\(({_INNER})\)|\[({_INNER})\]")
_SHORT = r"(?:\d+|[A-Z]\d?)"
_BARE = (
    re.compile(rf"(?!0x){_SHORT}(?:([x\u00d7]){_SHORT})+(?![\w*/])"),
    re.compile(r"\w+(?:( [x\u00d7] )\w+)+(?![\w*/])"),
    re.compile(rf"(?=[\d, ]*[A-Z]){_SHORT}(?:(, ){_SHORT})+(?![\w*/]|,? \w)"),
)
_NESTED = re.compile(r"[(\[](?=\(|torch\.Size)")
_BETWEEN = re.compile(r",? (?:and )?|,")
_SIZE = re.compile(r"(?:\w+ ?= ?)?(\d{1,12}(?: ?\* ?\d{1,12})*)")
_ANY_SIZE = re.compile(r"-1|\?|[<>].*|_|None|any")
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
    shapes: tuple[Axes, ...]
    end: int
    #: Without a label that says "shape", it could as well be prose, a range or a footnote.
    needs_label: bool


def read_shapes(text: str, start: int) -> Shapes | None:
    """The shapes that begin at `start`."""
    if nested := _NESTED.match(text, start):
        inner = _row(text, nested.end())
        if inner and text[inner.end : inner.end + 1] in (")", "]"):
            return inner._replace(end=inner.end + 1)
    return _row(text, start)


def _row(text: str, start: int) -> Shapes | None:
    if not (first := _shape(text, start)):
        return None
    shapes, end = [first[0]], first[1]
    while (gap := _BETWEEN.match(text, end)) and (later := _shape(text, gap.end())):
        # `(2, 3) (batch, time)` says one thing twice.
        if gap[0] == " " and not all(axis.text.isdigit() for axis in later[0].axes):
            break
        shapes.append(later[0])
        end = later[1]
    return Shapes(tuple(shapes), end, _needs_label(text[start:end], text, shapes))


def _shape(text: str, start: int) -> tuple[Axes, int] | None:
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
    return Axes(first, last, tuple(axes), separator), match.end()


def _axis(text: str, start: int) -> Axis | None:
    end = start + len(text)
    if size := _SIZE.fullmatch(text):
        return Axis(start + size.start(1), end, size[1])
    if _REPEATS.fullmatch(text):
        return Axis(start, end, MANY)
    if not _NAME.fullmatch(text) or len(re.findall(r"\w \w", text)) > 2 or text in _NOT_AXES:
        return None
    if _ANY_SIZE.fullmatch(text):
        return Axis(start, end, ONE)
    # As Python would spell `2C`, `H x W`, `n^2` and `batch size`.
    formula = re.sub(r"(?:(?<=\b\d)|(?<=\b\d\d))(?=[A-Za-z])| x ", "*", text).replace("^", "**")
    return Axis(start, end, re.sub(r"(?<=\w) (?=\w)", "_", formula))


def _needs_label(written: str, text: str, shapes: list[Axes]) -> bool:
    if "Size(" in written:
        return False
    axes = [text[axis.start : axis.end] for shape in shapes for axis in shape.axes]
    sizes = [axis for axis in axes if _SIZE.fullmatch(axis)]
    names = [axis for axis in axes if axis not in sizes]
    is_footnote = len(axes) == 1 and "," not in written
    is_range = len(shapes) == 1 and ("0" in sizes or axes == ["-1", "1"])
    if is_footnote or is_range or _COORDINATES.search(written):
        return True
    words = [name for name in names if re.search(r"[^\W\d]", name)]
    named = sum(bool(_AXIS_WORD.search(word)) for word in words)
    has_phrase = any(re.search(r"\w \w", word) and not _AXIS_WORD.search(word) for word in words)
    return has_phrase or (not sizes and bool(names) and 2 * named < max(len(words), 1))
