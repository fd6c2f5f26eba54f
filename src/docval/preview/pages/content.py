"""What a reader sees on a page, as lines of words. Two pages differ where these do."""

from __future__ import annotations

import hashlib
import json
import posixpath
import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from html import unescape
from urllib.parse import unquote

from docval.preview import volatile
from docval.preview.pages import markup
from docval.preview.pages.markup import Element

#: A word with the space before it, and a digest of its link and formatting or of its picture.
Key = tuple[str, str]

_INVISIBLE = frozenset({"script", "style", "template", "title", "head", "textarea"})
_PICTURES = frozenset({"img", "svg", "object", "video", "audio", "iframe", "embed"})
_FORMATTING = frozenset({
    "a", "b", "strong", "i", "em", "code", "kbd", "sub", "sup", "s", "del", "h1", "h2", "h3",
    "h4", "h5", "h6", "th", "ol", "ul",
})  # fmt: skip
_INLINE = frozenset({
    "a", "abbr", "b", "cite", "code", "del", "dfn", "em", "i", "ins", "kbd", "label", "mark",
    "q", "s", "samp", "small", "span", "strong", "sub", "sup", "time", "tt", "u", "var", "wbr",
})  # fmt: skip
_ADMONITIONS = frozenset({
    "note", "tip", "hint", "warning", "caution", "danger", "error", "important", "attention",
})  # fmt: skip
_WORD = re.compile(r"(\s*+)(&#?\w++;|\w++(?:\.\d++)?|\S)?")
PICTURE = " [picture]"
#: How sphinx-gallery names the thumbnail of a script.
_THUMBNAIL = re.compile(r"sphx_glr_.*_thumb\d*\.\w+$")
_MASK = "\N{HORIZONTAL ELLIPSIS}"


@dataclass(frozen=True, slots=True)
class Word:
    key: Key
    #: Its place in the source. No tag starts or ends in between, unless it is a picture.
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class CodeBlock:
    #: Its lines.
    first: int
    stop: int
    #: Where it ends in the source, with its frame and its mark.
    end: int


@dataclass(frozen=True, slots=True)
class Content:
    title: str
    lines: list[list[Word]]
    #: Where the page's own content starts in the source.
    start: int
    code: list[CodeBlock]
    #: The file of each image, by the digest in its key.
    images: dict[str, str]

    def keys(self) -> tuple[tuple[Key, ...], ...]:
        return tuple(tuple(word.key for word in line) for line in self.lines)

    def digest(self) -> str:
        return _digest(json.dumps(self.keys()))[:32]

    def digest_without_thumbnails(self) -> str:
        small = {(PICTURE, key) for key, file in self.images.items() if is_thumbnail(file)}
        lines = [[PICTURE if key in small else key for key in line] for line in self.keys()]
        return _digest(json.dumps(lines))[:32] if small else ""


def is_thumbnail(file: str) -> bool:
    return bool(_THUMBNAIL.search(file))


@dataclass(frozen=True, slots=True)
class _Context:
    style: str = ""
    preformatted: bool = False
    output: bool = False


def read(source: str, page: str, picture: Callable[[str], str | None]) -> Content:
    """`picture` gives the digest of a file in the site, or None where there is no such file."""
    main = markup.main_element(source)
    heading = next((element for element in main.descendants() if element.tag == "h1"), None)
    title = _Reader(source, page, picture).read(heading) if heading else []
    reader = _Reader(source, page, picture)
    lines = reader.read(main)
    starts, code = [line[0].start for line in lines], []
    for start, stop, end in reader.blocks:
        code.append(CodeBlock(bisect_left(starts, start), bisect_left(starts, stop), end))
    return Content(" ".join(map(_text_of, title)).strip(), lines, main.inside, code, reader.images)


class _Reader:
    def __init__(self, source: str, page: str, picture: Callable[[str], str | None]) -> None:
        self._source, self._page, self._picture = source, page, picture
        self._lines: list[list[Word]] = [[]]
        self._space = ""
        #: The start and end of each `pre` in the source, and its `CodeBlock.end`.
        self.blocks: list[tuple[int, int, int]] = []
        self.images: dict[str, str] = {}

    def read(self, top: Element) -> list[list[Word]]:
        # None stands for the end of a block. Pages can nest too deeply for recursion.
        pending: list[tuple[Element | slice | None, _Context]] = [(top, _Context())]
        while pending:
            node, context = pending.pop()
            if node is None:
                self._break_line()
            elif isinstance(node, slice):
                self._read_text(node.start, node.stop, context)
            elif inner := self._enter(node, context):
                if node.tag not in _INLINE:
                    self._break_line()
                    pending.append((None, context))
                pending += [(child, inner) for child in reversed(node.children)]
        return [line for line in self._lines if line and not volatile.LINES.match(_text_of(line))]

    def _enter(self, element: Element, context: _Context) -> _Context | None:
        """The context of an element's children; None where they are not to be read."""
        attributes = element.attributes()
        classes = set(attributes.get("class", "").split())
        if "docval-mark" in classes and self.blocks:
            start, stop, end = self.blocks[-1]
            if not self._source[end : element.start].strip():
                self.blocks[-1] = start, stop, element.end
        if element.tag in _INVISIBLE or classes & volatile.CLASSES:
            return None
        if element.tag in _PICTURES:
            key = (PICTURE, self._picture_digest(element)[:12])
            if element.tag == "img" and self._picture(
                file := self._file(attributes.get("src", ""))
            ):
                self.images[key[1]] = file
            self._lines[-1].append(Word(key, element.start, element.end))
            return None
        if element.tag in _FORMATTING or classes & _ADMONITIONS:
            target = attributes.get("href", "")
            # Anchors within a page are numbered, so one new footnote would change all the rest.
            marks = [element.tag, *sorted(classes & _ADMONITIONS), re.sub(r"#id\d+$", "", target)]
            context = replace(context, style=_digest(context.style + " ".join(marks))[:6])
        if element.tag == "pre" and not context.preformatted:
            frame = element
            while frame.parent and "highlight" in frame.parent.attributes().get("class", ""):
                frame = frame.parent
            self.blocks.append((element.start, element.end, frame.end))
            context = replace(context, preformatted=True)
        return replace(context, output=True) if classes & volatile.OUTPUT_CLASSES else context

    def _read_text(self, start: int, stop: int, context: _Context) -> None:
        if context.output:
            for match in volatile.OUTPUT.finditer(self._source, start, stop):
                self._read_words(start, match.start(), context)
                self._add(_MASK, match.start(), match.end(), context)
                start = match.end()
        self._read_words(start, stop, context)

    def _read_words(self, start: int, stop: int, context: _Context) -> None:
        for match in _WORD.finditer(self._source, start, stop):
            space, word = match.groups()
            if context.preformatted and "\n" in space:
                self._break_line()
                space = space.rpartition("\n")[2]
            self._space += space
            if word:
                line = self._lines[-1]
                is_address = line and line[-1].key[0] == " at" and volatile.ADDRESS.match(word)
                self._add(_MASK if is_address else unescape(word), *match.span(2), context)

    def _add(self, text: str, start: int, end: int, context: _Context) -> None:
        line, space, self._space = self._lines[-1], self._space, ""
        if not context.preformatted:
            space = " " if space and line else ""
        elif not line:  # Indentation is a word of its own, so that a change to it can be shown.
            indented = self._source.endswith(space, 0, start)
            if space:
                line.append(Word((space, ""), start - len(space) * indented, start))
            space = ""
        line.append(Word((space + text, context.style), start, end))

    def _break_line(self) -> None:
        self._space = ""
        if self._lines[-1]:
            self._lines.append([])

    def _file(self, address: str) -> str:
        path = unquote(re.split("[?#]", address, maxsplit=1)[0])
        return posixpath.normpath(posixpath.join(posixpath.dirname(self._page), path))

    def _picture_digest(self, element: Element) -> str:
        if element.tag == "svg":
            return volatile.image_digest(markup.to_bytes(self._source[element.start : element.end]))
        parts = []
        for part in element.descendants():
            attributes = part.attributes()
            address = attributes.get("src") or attributes.get("data") or ""
            parts += [self._picture(self._file(address)) or address, attributes.get("width", "")]
            parts.append(volatile.ADDRESS.sub("", attributes.get("alt", "")))
        return _digest("\n".join(parts))


def _text_of(line: list[Word]) -> str:
    return "".join(word.key[0] for word in line)


def _digest(text: str) -> str:
    return hashlib.sha256(markup.to_bytes(text)).hexdigest()
