"""Lists the public classes and functions that have a docstring, without importing anything."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from docval.core.config import Settings
from docval.core.model import ModuleSource, UsageError
from docval.core.overrides import is_named
from docval.core.sections import PublicObject
from docval.sources import discover
from docval.sources.headings import is_test
from docval.sources.source import Unreadable, read_bytes

#: Many times faster than `ast`, and a run with nothing changed pays for this too.
_DEFINITION = re.compile(r"\n(?:async +)?(?:def|class) +(\w+)")
_DOCSTRING = re.compile(
    r""".*?:[ \t]*(?:#[^\n]*)?\r?\n(?:\s*#[^\n]*)*\s*([rRuU]?["'])?""", re.DOTALL
)
_ALL = re.compile(r"^__all__\b[^=\n]*=\s*[\[(](.*?)[\])]", re.MULTILINE | re.DOTALL)


def objects_in(
    sources: discover.Sources, walked: Iterable[ModuleSource], settings: Settings
) -> list[PublicObject]:
    packaged = (discover.module_source(file, settings) for file in sources.packaged)
    modules = {module.file: module for module in (*packaged, *sources.modules, *walked)}
    return list(_objects(modules.values(), settings))


def objects_named(names: Collection[str], settings: Settings) -> list[PublicObject]:
    """Those that a site describes, under any of their dotted names."""
    wanted = {(name.partition(".")[0], name.rpartition(".")[2]) for name in names if "." in name}
    modules: list[ModuleSource] = []
    for package in sorted({package for package, _ in wanted}):
        with contextlib.suppress(UsageError):  # A page may describe what is not installed.
            modules += discover.walk(package, settings)
    found = _objects(modules, settings)
    return [it for it in found if (it.module.partition(".")[0], it.name) in wanted]


def _objects(modules: Iterable[ModuleSource], settings: Settings) -> Iterator[PublicObject]:
    exports_of = functools.cache(_exports)
    for module in modules:
        file = Path(module.file)
        if file.suffix != ".py" or is_test(file, settings.root):
            continue
        text, path = "\n" + _text(file), settings.relative(file)
        listed = _ALL.search(text) if "__all__" in text else None
        is_open = not any(part[:1] == "_" for part in module.name.split("."))
        above = [exports_of(folder) for folder in file.parents[: module.name.count(".")]]
        is_open = is_open or any(f"{file.stem} import *" in exports for exports in above)
        starts = list(_DEFINITION.finditer(text))
        line, position = 0, 0
        # Of two definitions of one name, the later one counts.
        found = {}
        for start, end in zip(
            starts, [*(it.start() for it in starts[1:]), len(text)], strict=False
        ):
            name = start[1]
            line += text.count("\n", position, start.start() + 1)
            position = start.start() + 1
            header = _DOCSTRING.match(text, start.end(), end)
            if name[0] == "_" or not (header and header[1]):
                continue
            is_offered = is_open and (not listed or name in listed[1])
            if is_offered or any(name in exports for exports in above):
                last = line + text.count("\n", position, end)
                found[name] = PublicObject(module.name, name, path, line, last)
        kept = found.values()
        yield from (it for it in kept if not is_named(f"{it.module}.{it.name}", settings.exclude))


def _exports(package: Path) -> set[str]:
    """The words of its `__init__.py`, and each star import from its last name on."""
    text = _text(package / "__init__.py")
    return {*re.findall(r"\w+", text), *re.findall(r"\b\w++ import \*", text)}


def _text(file: Path) -> str:
    try:
        return read_bytes(file).decode("utf-8-sig", "replace")
    except Unreadable:
        return ""
