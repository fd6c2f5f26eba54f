"""Collects docstrings as users see them at run time, each once, under its public names."""

from __future__ import annotations

import inspect
import itertools
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from docval.core.config import Settings
from docval.core.model import Example, ModuleSource
from docval.core.overrides import is_named
from docval.sources.code.prompts import may_hold_example
from docval.sources.docstrings import imports, stubs, unread
from docval.sources.docstrings.catalogue import Catalogue, Entry
from docval.sources.docstrings.imports import import_failure
from docval.sources.docstrings.text import read_docstring
from docval.sources.headings import has_plain_block, is_promptless, reads_promptless

__all__ = ["collect_modules", "example_of", "examples_of", "import_failure"]


def collect_modules(
    modules: Sequence[ModuleSource],
    settings: Settings,
    load: Callable[[ModuleSource], ModuleType],
    on_read: Callable[[Example], None] = lambda example: None,
) -> list[Example]:
    """`on_read` is given each example at once, unless its id may yet change."""

    def package(module: ModuleSource) -> tuple[str, str]:
        return module.name.partition(".")[0], module.import_root or ""

    entries: list[Entry] = []
    failures: list[Example] = []
    imported: set[str] = set()
    of_stubs = [module for module in modules if module.file.endswith(".pyi")]
    ordered = sorted((module for module in modules if module not in of_stubs), key=package)
    # One package at a time, since two folders may each hold a module of one name.
    for (name, _), group in itertools.groupby(ordered, package):
        sources = list({source.name: source for source in group}.values())
        loaded, failed = imports.load_all(sources, settings, load)
        failures += failed
        imported.update(loaded)
        for sections in (False, True) if reads_promptless(settings) else (False,):
            entries += Catalogue(name, sources, loaded, settings, sections).entries()
    stubbed = [entry for stub in of_stubs for entry in stubs.entries(stub, settings, load)]
    places = [entry.place for entry in (*entries, *stubbed) if entry.place]
    # A stub often repeats the docstrings of its module.
    texts = {tuple(entry.doc.split()) for entry in entries} if stubbed else set()
    entries += (entry for entry in stubbed if tuple(entry.doc.split()) not in texts)
    # Reading comes last. It imports libraries of ours, and those can change the user's modules.
    wanted = (entry for entry in entries if not _is_excluded(entry, settings))
    namesakes = Counter(entry.id for entry in entries)
    examples = []
    for entry in wanted:
        examples += (found := read_docstring(entry, settings))
        for example in found if namesakes[entry.id] == 1 else ():
            on_read(example)
    examples += failures
    read = {literal for place in places for literal in place.literals}
    for module in modules:
        reason = unread.UNATTACHED if module.name in imported else unread.NOT_IMPORTED
        examples += unread.counted(Path(module.file), settings, reason, read)
    examples.sort(key=lambda example: (example.path, example.line, example.id))
    return _with_unique_ids(examples)


def _is_excluded(entry: Entry, settings: Settings) -> bool:
    """Whether `exclude` names a docstring, by its id or by where its object is defined."""
    names = entry.id, f"{entry.source.name}.{entry.qualname}"
    return any(is_named(name, settings.exclude) for name in names)


def _with_unique_ids(examples: list[Example]) -> list[Example]:
    counts = Counter(example.id for example in examples)
    used: Counter[str] = Counter()
    unique = []
    for example in examples:
        if counts[example.id] > 1:
            name = f"{example.id}@{example.path}"
            used[name] += 1
            example = replace(example, id=name if used[name] == 1 else f"{name}#{used[name]}")
        unique.append(example)
    return unique


def examples_of(obj: object, name: str, settings: Settings) -> list[Example]:
    """The examples of an object that autodoc shows as `name`. Most docstrings give one."""
    package = name.partition(".")[0]
    defined = inspect.isroutine(obj) or inspect.isclass(obj) or inspect.ismodule(obj)
    doc = (inspect.getdoc(obj) or "") if defined else ""
    sections = is_promptless(doc) and (reads_promptless(settings) or has_plain_block(doc))
    if package not in sys.modules or (defined and not sections and not may_hold_example(doc)):
        return []
    entry = Catalogue(package, [], {}, settings, sections).entry_of(obj, name)
    wanted = entry and not _is_excluded(entry, settings)
    return read_docstring(entry, settings) if entry and wanted else []


def example_of(obj: object, name: str, settings: Settings) -> Example | None:
    return next(iter(examples_of(obj, name, settings)), None)
