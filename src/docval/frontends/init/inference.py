"""The settings that follow from a project's code and examples. Nothing of the project is run."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path

from docval.core.config import Settings
from docval.core.optional import import_names
from docval.frontends.init import backwards, requirements
from docval.frontends.init.guarded_imports import guarded_imports
from docval.frontends.init.names import assumed_names
from docval.frontends.init.table import Value
from docval.sources.discover import module_source

#: A setting, its value, and why.
Choice = tuple[str, Value, str]

_TEXT_SUFFIXES = (".py", ".md", ".rst", ".ipynb", ".qmd")
_IMPORTED = re.compile(r"^[ \t>]*(?:import|from) (\w+)", re.MULTILINE)


def infer(settings: Settings, is_run: bool, notes: list[str]) -> Iterator[Choice]:
    """With `is_run`, another tool runs the examples now, so they lack no names."""
    texts = dict(_texts(settings))
    listed = requirements.read(settings.root)
    words = {
        word for text in texts.values() if listed.optional for word in re.findall(r"\w+", text)
    }
    optional = sorted(name for name in listed.optional if words & import_names(name))
    declared = {name for it in (*listed.required, *optional) for name in import_names(it)}
    if optional := optional + _undeclared(texts, listed.optional, declared, settings):
        reason = (
            "From the extras, and imports that the code guards. "
            "A statement that needs a missing one is skipped."
        )
        yield "optional-packages", optional, reason
    functions = backwards.find(texts, settings)
    if functions.shown:
        reason = "The project's own backward passes that its docs show. Check their gradients."
        yield "library-functions", functions.shown, reason
    if functions.internal:
        notes.append(
            "Some autograd Functions appear in no docs. If their backward is meant to be the "
            f"derivative, add to `library-functions`: {', '.join(functions.internal)}"
        )
    if not is_run:
        yield from _names(settings, declared)


def _texts(settings: Settings) -> Iterator[tuple[Path, str]]:
    for top in map(settings.root.joinpath, settings.paths):
        for file in top.rglob("*") if top.is_dir() else [top]:
            if file.suffix in _TEXT_SUFFIXES and file.is_file():
                with contextlib.suppress(OSError):
                    yield file, file.read_text("utf-8", errors="replace")


def _undeclared(
    texts: dict[Path, str], extras: Iterable[str], declared: set[str], settings: Settings
) -> list[str]:
    """Optional packages that no extra lists by the name under which they are imported."""
    files = [file for file in texts if file.suffix == ".py"]
    own = {module_source(file, settings).name.partition(".")[0] for file in files}
    guarded = {name for file in files for name in guarded_imports(texts[file])}
    # A distribution `name-suffix` is often imported as `name` or `namesuffix`.
    words = (re.split(r"[-_.]", extra.lower()) for extra in extras)
    guessed = {name for parts in words if parts[1:] for name in (parts[0], "".join(parts))}
    imported = {name for text in texts.values() for name in _IMPORTED.findall(text)}
    renamed = {name for name in guessed & imported if not PathFinder.find_spec(name)}
    return sorted((guarded | renamed) - declared - own - sys.stdlib_module_names)


def _names(settings: Settings, declared: set[str]) -> Iterator[Choice]:
    names = assumed_names(settings, declared)
    if names.imports:
        yield (
            "setup",
            [*settings.setup.splitlines(), *names.imports],
            f"Names that {names.importing} of {names.examples} examples use and do not import.",
        )
    if names.is_habit:
        yield (
            "allow-undefined-names",
            True,
            f"{names.unfinished} of {names.prompted} examples leave names to the reader, such as "
            f"{', '.join(names.undefined[:3])}. Statements that use one are skipped, not failed.",
        )
