"""Which pages a pull request adds, changes and removes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

from docval.preview import volatile
from docval.preview.pages import content, markup
from docval.preview.pages.content import Content
from docval.preview.site import Site, is_page


@dataclass(frozen=True, slots=True)
class Figure:
    #: In the site.
    file: str
    digest: str


@dataclass(frozen=True, slots=True)
class Page:
    """An index of the first release holds only the title and the digest."""

    title: str
    digest: str
    #: Empty where it shows no thumbnail.
    without_thumbnails: str = ""
    #: The first line and the end of each code block.
    code: tuple[tuple[int, int], ...] | None = None
    #: By the digest in their key.
    figures: dict[str, Figure] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Change:
    #: A page of the kind `thumbnail` changed only in the thumbnails of gallery scripts.
    kind: Literal["added", "changed", "removed", "thumbnail"]
    page: str
    title: str


class Pages:
    """Reads the pages of a site, with the pictures that they show."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._pictures: dict[str, str] = {}

    def __iter__(self) -> Iterator[tuple[str, Content]]:
        for name in self._site:
            if is_page(name) and not _matches(name, volatile.PAGES):
                yield name, self.content(name)

    def source(self, name: str) -> str:
        return markup.to_text(self._site[name].read_bytes())

    def content(self, name: str) -> Content:
        return content.read(self.source(name), name, self._picture)

    def index(self) -> dict[str, Page]:
        return {name: self.entry(page) for name, page in self}

    def entry(self, page: Content) -> Page:
        figures = {
            key: Figure(file, self._pictures[file][:32])
            for key, file in page.images.items()
            if not content.is_thumbnail(file)
        }
        code = tuple((block.first, block.stop) for block in page.code)
        return Page(page.title, page.digest(), page.digest_without_thumbnails(), code, figures)

    def read_bytes(self, name: str) -> bytes:
        return self._site[name].read_bytes()

    def _picture(self, name: str) -> str | None:
        if name in self._site and name not in self._pictures:
            self._pictures[name] = volatile.image_digest(self._site[name].read_bytes())
        return self._pictures.get(name)


def between(
    base: Mapping[str, Page], head: Mapping[str, Page], ignore: Iterable[str]
) -> tuple[Change, ...]:
    changes = []
    for name in sorted({*base, *head}):
        if _matches(name, ignore):
            continue
        if name not in base:
            changes.append(Change("added", name, head[name].title))
        elif name not in head:
            changes.append(Change("removed", name, base[name].title))
        elif base[name].digest != head[name].digest:
            rest = head[name].without_thumbnails
            is_slight = rest and rest == base[name].without_thumbnails
            changes.append(Change("thumbnail" if is_slight else "changed", name, head[name].title))
    return tuple(changes)


def _matches(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
