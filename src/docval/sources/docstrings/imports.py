"""Imports the modules that can contribute examples, and reports those that fail."""

from __future__ import annotations

import mmap
import os
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType

from docval.core.config import Settings
from docval.core.gaps import Lacking
from docval.core.model import Example, Finding, ModuleSource
from docval.gaps import wording
from docval.sources.discover import holds_prompt
from docval.sources.docstrings.literals import literals_of
from docval.sources.docstrings.objects import Name
from docval.sources.headings import is_read_without_prompts
from docval.sources.source import Unreadable
from docval.sources.templates import borrowers

#: A module without prompts may still re-export an object, or apply a docstring's template. Under
#: `-m` the public ones are imported too, unless so many are left that it would take seconds.
_MAX_PLAIN_MODULES = 50
_TESTS = re.compile(r"\.(?:tests?|testing|test_\w+)(?:\.|$)")


def load_all(
    sources: Sequence[ModuleSource], settings: Settings, load: Callable[[ModuleSource], ModuleType]
) -> tuple[dict[str, ModuleType], list[Example]]:
    loaded: dict[str, ModuleType] = {}
    failures: list[Example] = []

    def attempt(source: ModuleSource) -> None:
        try:
            loaded[source.name] = load(source)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            failures.extend(_failure_of(source, settings, error))

    names = {source.name for source in sources}
    plain: list[ModuleSource] = []
    #: These are imported only if they use a template.
    unsure: list[ModuleSource] = []
    for source in sources:
        try:
            if (
                _has_examples(source)
                or (source.walked and _is_topmost(source.name, names))
                or _is_wanted_without_prompts(source, settings)
            ):
                attempt(source)
            elif not source.walked:
                unsure.append(source)
            elif source.file.endswith(".py") and Name(source.name, "").public:
                plain.append(source)
        except Unreadable as error:
            failures.append(error.example(settings.relative(source.file), "docstring"))
    plain = [it for it in plain if it.name not in sys.modules and not _TESTS.search(it.name)]
    if len(plain) > _MAX_PLAIN_MODULES:
        plain, unsure = [], plain + unsure
    holders = (Path(source.file) for source in sources if source.name in loaded and unsure)
    borrowing = borrowers(holders, (Path(source.file) for source in unsure), settings.root)
    for source in plain + [source for source in unsure if Path(source.file) in borrowing]:
        attempt(source)
    return loaded, failures


def _is_wanted_without_prompts(source: ModuleSource, settings: Settings) -> bool:
    """Under `-m`, a private module counts only if a public one imports it."""
    if source.walked and (_TESTS.search(source.name) or not Name(source.name, "").public):
        return False
    return is_read_without_prompts(Path(source.file), settings)


def _is_topmost(name: str, names: set[str]) -> bool:
    while name := name.rpartition(".")[0]:
        if name in names:
            return False
    return True


def _has_examples(source: ModuleSource) -> bool:
    """Raises Unreadable."""
    if source.file.endswith(".py"):
        return holds_prompt(Path(source.file)) and bool(literals_of(source.file))
    # A plain shared library in a package is no module.
    entry_point = f"PyInit_{source.name.rpartition('.')[2]}".encode()
    try:
        with (
            open(source.file, "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            return data.find(entry_point, 0, 5_000_000) >= 0 and data.find(b">>> ") >= 0
    except (OSError, ValueError):
        return False


def import_failure(
    module: ModuleSource, settings: Settings, message: str, line: int | None, detail: str
) -> list[Example]:
    """The entry of a module that cannot be imported; none for a submodule without examples."""
    if _is_irrelevant(module, settings):
        return []
    is_extra = not module.walked or _is_wanted_without_prompts(module, settings)
    # A page that shows no import of the package must not hide that it is broken.
    is_package = "." not in module.name and module.file.endswith("__init__.py")
    if is_extra and not is_package and not _has_examples(module):
        return _skipped(module, settings, f"its module {message}")
    peer = settings.peer
    if peer.ignore_import_errors or (peer.ignore_syntax_errors and "SyntaxError" in message):
        return _skipped(module, settings, message)
    path, line = settings.relative(module.file), line or 1
    findings = (Finding("import", "error", path, line, message, detail),)
    return [Example(module.name, "docstring", path, line, names=(module.name,), findings=findings)]


def _is_irrelevant(module: ModuleSource, settings: Settings) -> bool:
    if _is_wanted_without_prompts(module, settings):
        return False
    try:
        return module.walked and "." in module.name and not _has_examples(module)
    except Unreadable:
        return False


def _skipped(module: ModuleSource, settings: Settings, reason: str) -> list[Example]:
    path = settings.relative(module.file)
    return [Example(module.name, "docstring", path, 1, names=(module.name,), skip=reason)]


def _failure_of(module: ModuleSource, settings: Settings, error: BaseException) -> list[Example]:
    if _is_irrelevant(module, settings):
        return []
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith("<frozen")
    ]
    # The frames before the first module's own are those of the machinery that imports it.
    start = next((i for i, frame in enumerate(frames) if frame.name == "<module>"), len(frames))
    frames = frames[start:]
    if isinstance(error, Lacking):
        return _skipped(module, settings, wording.reason(error.gap))
    places = [(frame.filename, frame.lineno) for frame in frames]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    real = os.path.realpath(module.file)
    line = next((line for file, line in reversed(places) if os.path.realpath(file) == real), None)
    summary = error.msg if isinstance(error, SyntaxError) else str(error).partition("\n")[0]
    cause = f"{type(error).__name__}: {summary}".removesuffix(": ")
    detail = "".join(traceback.format_list(frames) + traceback.format_exception_only(error))
    return import_failure(module, settings, f"cannot be imported: {cause}", line, detail.rstrip())
