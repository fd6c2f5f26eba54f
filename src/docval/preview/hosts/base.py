"""What every kind of target provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from docval.preview import layout
from docval.preview.layout import Manifest
from docval.preview.site import is_page

#: A file's content, read only when it is needed: a site may not fit in memory.
Source = Callable[[], bytes]


@dataclass(frozen=True, slots=True)
class Update:
    """Paths count from the target's root. A host skips each write that would change nothing."""

    write: Mapping[str, Source] = field(default_factory=dict)
    delete: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class FileCounts:
    written: int = 0
    unchanged: int = 0
    deleted: int = 0


class View(ABC):
    @abstractmethod
    def read(self, path: str) -> bytes | None:
        """None where there is no such file."""

    @abstractmethod
    def files(self, folder: str) -> dict[str, int]:
        """The size of each file under a folder, which ends in a slash, by its path."""

    @abstractmethod
    def folders(self) -> list[str]:
        """The names of the folders at the root."""

    def manifest(self, area: str) -> Manifest | None:
        return layout.decode(Manifest, self.read(area + layout.MANIFEST), area + layout.MANIFEST)

    def previews(self) -> list[int]:
        """The numbers of the pull requests that have a folder."""
        return sorted(filter(None, map(layout.preview_number, self.folders())))


class Host(View):
    #: The target, attribute_text without credentials.
    name: str

    @abstractmethod
    def update(self, area: str, plan: Callable[[View], Update | None]) -> FileCounts | None:
        """Apply what `plan` returns, with no other change to the area in between.

        `plan` may be called again, when another publisher came first. It returns None to give up.
        """

    def close(self) -> None:
        """Most hosts hold nothing to release."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def constant(data: bytes) -> Source:
    return lambda: data


def stages(paths: Collection[str], existing: Collection[str]) -> list[list[str]]:
    """The order for a host that writes file by file, so that no link is dead at any moment.

    New files come first, since nothing points to them yet. The records of what is there come
    last. Deletions follow all of these.
    """

    def stage(path: str) -> int:
        if path.endswith((layout.MANIFEST, layout.SCRIPT, layout.STATE + "history.json")):
            return 4 + path.endswith(layout.MANIFEST)
        return 2 * (path in existing) + is_page(path)

    return [found for index in range(6) if (found := [p for p in paths if stage(p) == index])]
