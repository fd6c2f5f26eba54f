"""`[tool.docval.preview]`. `docs/previews.md` describes each setting."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta

from docval.core.config import Settings, place_of
from docval.core.setting_types import Size, convert, parse_table, parsers_of

Word = Annotated[str, Meta(min_length=1, description="a string")]


def site_url(value: object) -> str:
    """A site's address, ending in a slash."""
    parts = urlsplit(convert(Word, value))
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
        raise ValueError("expected an address such as https://example.org/docs/")
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}/"


@dataclass(frozen=True, slots=True)
class Options:
    url: Annotated[str, site_url] | None = None
    forks: bool = False
    ignore: tuple[str, ...] = ()
    skip_label: Word = "no-docs-comment"
    bot: Word | None = None
    max_size: Size = 500_000_000
    max_files: Annotated[int, Meta(ge=1, description="a positive whole number")] = 50_000
    max_total_size: Size | None = None
    #: Where another service hosts the previews, with `{pr}` for the number. Only a flag sets it.
    hosted_at: str | None = None


def read(settings: Settings) -> Options:
    place = functools.partial(place_of, settings.root / "pyproject.toml", "tool.docval.preview")
    return Options(**parse_table(parsers_of(Options, "hosted_at"), settings.preview, place))
