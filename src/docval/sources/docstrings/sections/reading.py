"""Reads the items of a docstring's reference sections, each with its true line.

griffe parses the items. It gives no lines, and passes over a section unless blank lines stand
exactly where it expects them, so each section is cut out and handed to it alone.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from docval.core.sections import SectionKind
from docval.sources.headings import FIELD, KINDS
from docval.sources.source import Line, dedent

Style = Literal["google", "numpy", "sphinx"]

_NAME = r"[\\*`]*[^\W\d][\w.]*`*"
_NAMES = re.compile(rf"{_NAME}(?:, *{_NAME})*")
#: How the line of an item starts, around the item's name. Prose in a section fits none.
_ITEM: dict[Style, str] = {
    "google": r"(?:[\w\\*`]+, *)*[\\*`]*{}`*(?:, *[\w\\*`]+)* *[(:]",
    "numpy": r"(?:[\w\\*]+, *)*[\\*]*{}(?:, *[\w\\*]+)* *(?::|$)",
    "sphinx": r":\w+ (?:.* )?[\\*]*{} *:",
}


@dataclass(frozen=True)
class Item:
    """A documented parameter or exception."""

    name: str
    line: int
    #: All that is said of it, on one line.
    text: str


@dataclass
class Sections:
    parameters: list[Item] = field(default_factory=list)
    raises: list[Item] = field(default_factory=list)
    #: The body of the `Shape` section.
    shape: list[Line] = field(default_factory=list)
    kinds: set[SectionKind] = field(default_factory=set)


def read_sections(lines: Sequence[Line]) -> Sections:
    found = Sections()
    for kind, style, body in _cut(lines):
        found.kinds.add(kind)
        if kind == "Shape":
            found.shape = found.shape or body
        else:
            (found.parameters if kind == "Args" else found.raises).extend(_items(kind, style, body))
    return found


def _cut(lines: Sequence[Line]) -> Iterator[tuple[SectionKind, Style, list[Line]]]:
    for index, line in enumerate(lines):
        title = line.text.rstrip().rstrip(":")
        if marker := FIELD.match(line.text):
            kind: SectionKind = "Raises" if "raise" in marker[0] else "Args"
            yield kind, "sphinx", [line, *_indented(lines[index + 1 :])]
        elif title not in KINDS:
            continue
        elif _is_underlined(lines, index):
            ends = (i for i in range(index + 2, len(lines)) if _is_underlined(lines, i))
            yield KINDS[title], "numpy", dedent(list(lines[index + 2 : next(ends, None)]))
        elif title != line.text.rstrip():
            # Under a heading that follows the quotes, the items may have set the margin.
            body = _indented(lines[index + 1 :]) or list(lines[1:] if index == 0 else ())
            yield KINDS[title], "google", dedent(body)


def _is_underlined(lines: Sequence[Line], index: int) -> bool:
    return index + 1 < len(lines) and lines[index + 1].text.startswith("---")


def _indented(lines: Sequence[Line]) -> list[Line]:
    return list(itertools.takewhile(lambda line: line.blank or line.indent, lines))


def _items(kind: SectionKind, style: Style, body: list[Line]) -> Iterator[Item]:
    import griffe  # Slow to import, and many projects have no sections.

    title = "Parameters" if kind == "Args" else "Raises"
    heading = {"google": [f"{title}:"], "numpy": [title, "-" * len(title)], "sphinx": []}[style]
    margin = "    " if style == "google" else ""
    text = "\n".join(["Summary.", "", *heading, *(margin + line.text for line in body)])
    starts = [i for i, line in enumerate(body) if not line.blank and not line.indent]
    spans = dict(itertools.pairwise([*starts, len(body)]))
    for section in griffe.Docstring(text).parse(style, warnings=False):
        for parsed in section.value if isinstance(section.value, list) else ():
            written = getattr(parsed, "name", None) or str(getattr(parsed, "annotation", ""))
            names = _NAMES.match(written)
            for name in re.findall(r"[\w.]+", names[0] if names else ""):
                start = re.compile(_ITEM[style].format(re.escape(name)))
                if (at := next((i for i in spans if start.match(body[i].text)), None)) is not None:
                    first, *rest = (line.text.strip() for line in body[at : spans[at]])
                    # In NumPy style, the first line is no part of the description's sentence.
                    said = " ".join([first + "." * (style == "numpy"), *rest])
                    yield Item(name, body[at].number, said)
