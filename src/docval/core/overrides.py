"""Gives each example the settings of the `overrides` that name it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from docval.core.config import Settings
from docval.core.globs import matches
from docval.core.model import Example


def is_named(name: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern matches a dotted name, or a package or class above it."""
    return any(fnmatch(name, glob) or fnmatch(name, f"{glob}.*") for glob in patterns)


def settings_at(settings: Settings, path: Path | str, names: Iterable[str] = ()) -> Settings:
    """The settings for a file; `names` are those of a docstring in it, and of its module."""
    if not settings.overrides:
        return settings
    values: dict[str, object] = {}
    names = list(names)
    for override in settings.overrides:
        by_path = matches(Path(path), override.paths, settings, anywhere=True)
        if by_path or any(is_named(name, override.modules) for name in names):
            values |= override.values
    return replace(settings, **values)  # type: ignore[arg-type]


def settings_of(example: Example, settings: Settings) -> Settings:
    module = [example.module.name] if example.module else []
    return settings_at(settings, example.path, [*example.names, *module])
