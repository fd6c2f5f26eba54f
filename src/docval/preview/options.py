"""`[tool.docval.preview]`. `docs/previews.md` describes each setting."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from docval.core.config import Settings, parse_size, read_pyproject, suggest
from docval.core.model import UsageError


@dataclass(frozen=True, slots=True)
class Options:
    url: str | None = None
    forks: bool = False
    ignore: tuple[str, ...] = ()
    skip_label: str = "no-docs-comment"
    bot: str | None = None
    max_size: int = 500_000_000
    max_files: int = 50_000
    max_total_size: int | None = None
    #: Where another service hosts the previews, with `{pr}` for the number. Only a flag sets it.
    hosted_at: str | None = None


def site_url(value: object) -> str:
    """A site's address, ending in a slash."""
    parts = urlsplit(_word(value))
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
        raise ValueError("expected an address such as https://example.org/docs/")
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}/"


def _word(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError("expected a string")
    return value


def _switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("expected true or false")
    return value


def _globs(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(glob, str) for glob in value):
        raise ValueError("expected a list of strings")
    return tuple(value)


def _count(value: object) -> int:
    if type(value) is not int or value < 1:
        raise ValueError("expected a positive whole number")
    return value


_PARSERS: dict[str, Callable[[object], Any]] = {
    "url": site_url,
    "forks": _switch,
    "ignore": _globs,
    "skip-label": _word,
    "bot": _word,
    "max-size": parse_size,
    "max-files": _count,
    "max-total-size": parse_size,
}


def read(settings: Settings) -> Options:
    values = {}
    for key, value in settings.preview.items():
        parse = _PARSERS.get(key.replace("_", "-"))
        if parse is None:
            raise UsageError(f"{_place(settings, key)}: unknown setting. {suggest(key, _PARSERS)}")
        try:
            values[key.replace("-", "_")] = parse(value)
        except ValueError as error:
            raise UsageError(f"{_place(settings, key)} is {value!r}: {error}") from None
    return Options(**values)


def _place(settings: Settings, key: str) -> str:
    file = settings.root / "pyproject.toml"
    text, _ = read_pyproject(file)
    table = max(text.find("[tool.docval.preview"), text.find("[tool.docval"), 0)
    line = text.count("\n", 0, max(text.find(key, table), table)) + 1
    return f"{file}:{line}: {key!r} in [tool.docval.preview]"
