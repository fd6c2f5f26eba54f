"""Which pages a pull request adds, changes and removes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from docval.preview import volatile
from docval.preview.pages import content, markup
from docval.preview.pages.content import Content
from docval.preview.site import Site, is_page


@dataclass(frozen=True, slots=True)
class Page:
    title: str
    digest: str


@dataclass(frozen=True, slots=True)
class Change:
    kind: Literal["added", "changed", "removed"]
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
        return {name: Page(page.title, page.digest()) for name, page in self}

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
            changes.append(Change("changed", name, head[name].title))
    return tuple(changes)


def _matches(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
