"""Where things lie in a target, and the manifest that says what an area holds.

An *area* is what one publisher writes: `pr-N/` for a preview, or the root for the main site.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec

from docval.core.model import UsageError
from docval.preview.commits import Commit
from docval.preview.errors import log

T = TypeVar("T")

FORMAT = 1
MAIN = ""
#: docval's own folder in each area. It has no leading dot, since web servers often hide those.
STATE = "_docval/"
MANIFEST = STATE + "manifest.json"
SCRIPT = STATE + "preview.js"
CHANGES = "docval-changes.html"
#: Lies in a site while it is built. It has no leading dot, since CI artifacts leave those out.
UNFINISHED = "docval-unfinished.txt"

_PREVIEW_FOLDER = re.compile(r"pr-([1-9][0-9]*)")


@dataclass(frozen=True, slots=True)
class Stamp:
    """The commit that a page's banner names, which holds as long as the page's digest does."""

    digest: str
    commit: str


@dataclass(frozen=True, slots=True)
class Manifest:
    commit: Commit | None = None
    #: The day in UTC, as YYYY-MM-DD. A finer time would make every publish a change.
    published: str = ""
    #: Of a preview, by page.
    stamps: dict[str, Stamp] = field(default_factory=dict)
    #: Of the main site, which shares the root with files that docval must not delete.
    files: tuple[str, ...] = ()


def area_of(number: int | None) -> str:
    return f"pr-{number}/" if number else MAIN


def preview_number(folder: str) -> int | None:
    match = _PREVIEW_FOLDER.fullmatch(folder)
    return int(match[1]) if match else None


def changes_page(page: str) -> str:
    """A sibling of the page, so that its relative links hold."""
    return f"{page.removesuffix('.html')}.{CHANGES}"


def is_safe(path: str) -> bool:
    """Whether a relative path stays where it is put, on every host."""
    parts = path.split("/")
    odd = re.search("[\\\\\x00-\x1f\x7f\ud800-\udfff]", path)
    return not odd and not any(part.lower() in ("", ".", "..", ".git") for part in parts)


def encode(record: object) -> bytes:
    return json.dumps({"format": FORMAT, **msgspec.to_builtins(record)}).encode()


def decode(kind: type[T], data: bytes | None, path: str) -> T | None:
    """None for a missing or damaged record, which the next publisher writes anew."""
    if data is None:
        return None
    try:
        plain = json.loads(data)
        if plain["format"] > FORMAT:
            raise UsageError(f"{path}: format {plain['format']} needs a newer docval than this one")
        return msgspec.convert(plain, kind)
    except (ValueError, KeyError, TypeError) as error:
        log.warning("%s is damaged and is ignored: %s", path, error)
        return None
