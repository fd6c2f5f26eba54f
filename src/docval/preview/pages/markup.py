"""Parses HTML into a tree whose nodes know where they stand in the source."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import unescape

_VOID = frozenset({
    "area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param",
    "source", "track", "wbr",
})  # fmt: skip
#: Their content is not markup.
_RAW = frozenset({"script", "style", "textarea", "title"})

# `html.parser` gives no offsets for text, and takes quadratic time on some malformed input, which
# a fork could send. Every alternative here matches wherever it starts, so one pass is enough.
_MARKUP = re.compile(
    r"""<!--.*?(?:-->|\Z)
    | <[!?][^>]*+>?
    | <(?P<closing>/?)(?P<tag>[a-zA-Z][^\s/>]*+)
      (?P<attributes>(?:=\s*+"[^"]*+"?|=\s*+'[^']*+'?|[^>])*+)>?""",
    re.VERBOSE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|(\S*+)))?""")


@dataclass(slots=True)
class Element:
    tag: str
    #: The source between the tag's name and its `>`.
    attribute_text: str
    start: int
    #: Just after the opening tag.
    inside: int
    end: int
    parent: Element | None = field(default=None, repr=False)
    #: Text is the slice of the source that holds it.
    children: list[Element | slice] = field(default_factory=list, repr=False)

    def attributes(self) -> dict[str, str]:
        return _attributes(self.attribute_text)

    def descendants(self) -> Iterator[Element]:
        pending = [self]
        while pending:
            element = pending.pop()
            yield element
            pending += [child for child in reversed(element.children) if isinstance(child, Element)]


def to_text(data: bytes) -> str:
    """Bytes that are not UTF-8 come back from `to_bytes` as they were."""
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def tags(source: str, position: int = 0) -> Iterator[re.Match[str]]:
    """Tags, comments and declarations, in order."""
    while match := _MARKUP.search(source, position):
        yield match
        position = match.end()
        tag = (match["tag"] or "").lower()
        if tag in _RAW and not match["closing"] and not match["attributes"].endswith("/"):
            closing = re.compile(f"</{tag}", re.IGNORECASE).search(source, position)
            position = closing.start() if closing else len(source)


def main_element(source: str) -> Element:
    """A page's own content, without the navigation that every page repeats."""
    starts: dict[str, int] = {}
    for match in tags(source):
        if match["tag"] and not match["closing"]:
            if (
                "main" in match["attributes"]
                and _attributes(match["attributes"]).get("role") == "main"
            ):
                starts["role"] = match.start()
                break
            starts.setdefault(match["tag"].lower(), match.start())
    main = _parse(source, next((starts[k] for k in ("role", "main", "body") if k in starts), None))
    # Some themes put their "previous" and "next" links in there too, beside an <article>.
    articles = [element for element in main.descendants() if element.tag == "article"]
    if len(articles) == 1 and any(e.tag == "h1" for e in articles[0].descendants()):
        return articles[0]
    return main


def _parse(source: str, start: int | None) -> Element:
    """The element that opens at `start`; without one, the whole page."""
    root = current = Element("", "", 0, 0, len(source))
    open_tags: Counter[str] = Counter()
    position = start or 0
    for match in tags(source, position):
        if match.start() > position:
            current.children.append(slice(position, match.start()))
        position = match.end()
        tag = (match["tag"] or "").lower()
        if tag and not match["closing"]:
            element = Element(tag, match["attributes"], match.start(), position, position, current)
            current.children.append(element)
            if tag not in _VOID and not element.attribute_text.endswith("/"):
                element.end, current = len(source), element
                open_tags[tag] += 1
        elif open_tags[tag]:
            while current.parent:
                closed, current = current, current.parent
                closed.end = position
                open_tags[closed.tag] -= 1
                if closed.tag == tag:
                    break
            if start is not None and current is root:
                return closed
    if position < len(source):
        current.children.append(slice(position, len(source)))
    root.inside = start or 0
    return root


def _attributes(attribute_text: str) -> dict[str, str]:
    found = reversed(_ATTRIBUTE.findall(attribute_text))
    return {name.lower(): unescape("".join(values)) for name, *values in found}
