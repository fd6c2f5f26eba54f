"""The settings that follow from a project's code and examples. Nothing of the project is run."""

from __future__ import annotations

import contextlib
import importlib.metadata
import re
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path

from docval.core.config import Settings
from docval.core.optional import import_names
from docval.frontends.init import backwards, requirements
from docval.frontends.init.imports import imports_in, needed_by
from docval.frontends.init.names import assumed_names
from docval.frontends.init.table import Value
from docval.sources.discover import module_source

#: A setting, its value, and why.
Choice = tuple[str, Value, str]

_TEXT_SUFFIXES = (".py", ".md", ".rst", ".ipynb", ".qmd")
#: A package that is imported, in a module, a page or a notebook's JSON, or named as in
#: `is_installed("h5py")`.
_USED = re.compile(r"""(?:^[ \t>."]*(?:import|from) |\(\s*["'])([\w-]+(?:, \w+)*)""", re.MULTILINE)
_TESTS = {"test", "tests"}


def infer(settings: Settings, is_run: bool, notes: list[str]) -> Iterator[Choice]:
    """With `is_run`, another tool runs the examples now, so they lack no names."""
    texts = dict(_texts(settings))
    listed = requirements.read(settings.root)
    optional = _optional(texts, listed, settings)
    declared = {name for it in (*listed.required, *optional) for name in import_names(it)}
    if optional:
        reason = (
            "From the extras, and imports that the code can do without. "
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
            is_test = _TESTS.intersection(file.relative_to(top).parts)
            if file.suffix in _TEXT_SUFFIXES and not is_test and file.is_file():
                with contextlib.suppress(OSError):
                    yield file, file.read_text("utf-8", errors="replace")


def _optional(
    texts: dict[Path, str], listed: requirements.Requirements, settings: Settings
) -> list[str]:
    """The extras that the project uses, and then what it can do without and no extra names."""
    used = {
        it for text in texts.values() for names in _USED.findall(text) for it in names.split(", ")
    }
    # Many projects keep torch out of their dependencies only so that users can choose its build.
    required = {*listed.required, "torch"}
    extras = sorted(it for it in listed.optional - required if used & {it, *import_names(it)})
    # A distribution `name-suffix` is often imported as `name` or `namesuffix`.
    words = (re.split(r"[-_.]", extra.lower()) for extra in listed.optional)
    guessed = {name for parts in words if parts[1:] for name in (parts[0], "".join(parts))}
    renamed = {name for name in guessed & used if not PathFinder.find_spec(name)}
    files = [file for file in texts if file.suffix == ".py"]
    tops = {Path(module_source(file, settings).top_level) for file in files}
    imports = {each for file in files for each in imports_in(texts[file])}
    # A missing one that only a side module imports, such as another backend, is optional too.
    dispensable = {
        name for name, is_always in imports if not (is_always and PathFinder.find_spec(name))
    }
    dispensable -= {name for top in tops for name in needed_by(top)}
    others = (renamed | dispensable) - {top.stem for top in tops} - sys.stdlib_module_names
    declared = {name for it in (*required, *extras) for name in import_names(it)}
    providers = importlib.metadata.packages_distributions() if others else {}
    return extras + sorted(
        name
        for name in others - declared
        if not any(import_names(it) & declared for it in providers.get(name, ()))
    )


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
