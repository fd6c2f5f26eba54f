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

from docval.core.sections import Rewording, SectionKind
from docval.sources.headings import FIELD, FIELDS, KINDS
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
    """A documented parameter, attribute or exception."""

    name: str
    line: int
    #: All that is said of it, on one line.
    text: str
    lines: tuple[Line, ...] = ()

    def reworded(self, start: int, end: int, new: str) -> Rewording | None:
        """Put other words in place of a span of `text`."""
        position = 0
        for line in self.lines:
            old = line.text.strip()
            position = self.text.find(old, position)
            if position <= start and end <= position + len(old):
                kept = old[: start - position]
                return Rewording(line.number - self.line, old[: end - position], kept + new)
            position += len(old)
        return None


@dataclass
class Sections:
    parameters: list[Item] = field(default_factory=list)
    raises: list[Item] = field(default_factory=list)
    attributes: list[Item] = field(default_factory=list)
    returns: tuple[Style, list[Line]] | None = None
    #: The body of the `Shape` section.
    shape: list[Line] = field(default_factory=list)
    kinds: set[SectionKind] = field(default_factory=set)


def read_sections(lines: Sequence[Line]) -> Sections:
    found = Sections()
    for kind, style, body in _cut(lines):
        found.kinds.add(kind)
        if kind == "Shape":
            found.shape = found.shape or body
        elif kind != "Returns":
            items = {"Args": found.parameters, "Raises": found.raises}.get(kind, found.attributes)
            items += _items(kind, style, body)
        elif found.returns and found.returns[0] == style == "sphinx":
            found.returns[1].extend(body)  # `:returns:` and `:rtype:` speak of one thing.
        elif not found.returns and any(not line.blank for line in body):
            found.returns = style, body
    return found


def _cut(lines: Sequence[Line]) -> Iterator[tuple[SectionKind, Style, list[Line]]]:
    for index, line in enumerate(lines):
        title = line.text.rstrip().rstrip(":")
        if marker := FIELD.match(line.text):
            yield FIELDS[marker[1]], "sphinx", [line, *_indented(lines[index + 1 :])]
        elif title not in KINDS:
            continue
        elif _is_underlined(lines, index):
            ends = (i for i in range(index + 2, len(lines)) if _is_underlined(lines, i))
            body = lines[index + 2 : next(ends, None)]
            # An example may follow without a heading of its own.
            items = itertools.takewhile(lambda line: not line.text.startswith((">>>", "..")), body)
            yield KINDS[title], "numpy", dedent(list(items))
        elif title != line.text.rstrip():
            # Under a heading that follows the quotes, the items may have set the margin.
            body = _indented(lines[index + 1 :]) or list(lines[1:] if index == 0 else ())
            yield KINDS[title], "google", dedent(list(body))


def _is_underlined(lines: Sequence[Line], index: int) -> bool:
    return index + 1 < len(lines) and lines[index + 1].text.startswith("---")


def _indented(lines: Sequence[Line]) -> list[Line]:
    return list(itertools.takewhile(lambda line: line.blank or line.indent, lines))


def _items(kind: SectionKind, style: Style, body: list[Line]) -> Iterator[Item]:
    import griffe  # Slow to import, and many projects have no sections.

    title = "Parameters" if kind == "Args" else kind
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
                    yield Item(name, body[at].number, said, tuple(body[at : spans[at]]))
