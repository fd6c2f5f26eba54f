"""Imports the modules that can contribute examples, and reports those that fail."""

from __future__ import annotations

import importlib.util
import mmap
import os
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType

from docval.core.config import Settings
from docval.core.model import Example, Finding, ModuleSource
from docval.core.optional import absent_package
from docval.core.overrides import settings_at
from docval.sources.discover import holds_prompt
from docval.sources.docstrings.literals import literals_of
from docval.sources.docstrings.objects import Name, is_within
from docval.sources.headings import is_read_without_prompts
from docval.sources.source import Unreadable, read_source
from docval.sources.templates import borrowers

#: A module without prompts may still re-export an object, or apply a docstring's template. Under
#: `-m` the public ones are imported too, unless so many are left that it would take seconds.
_MAX_PLAIN_MODULES = 50
_TESTS = re.compile(r"\.(?:tests?|testing|test_\w+)(?:\.|$)")
_IMPORT = re.compile(r"^[ \t]*(?:import|from) +(\w+)", re.MULTILINE)
_ADVICE = re.compile(r"pip3? install (?:-\S+ )*['\"]?(\w+)")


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
    if is_extra and not _has_examples(module):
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
    if type(error).__name__ in ("Skipped", "SkipTest"):  # pytest's and unittest's
        return _skipped(module, settings, str(error))
    optional = settings_at(settings, module.file, [module.name]).optional_packages
    if reason := absent_package(error, optional):
        return _skipped(module, settings, reason)
    if module.walked and (missing := _missing_package(module, error, frames)):
        return _skipped(module, settings, f"needs the package {missing}")
    places = [(frame.filename, frame.lineno) for frame in frames]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    real = os.path.realpath(module.file)
    line = next((line for file, line in reversed(places) if os.path.realpath(file) == real), None)
    summary = error.msg if isinstance(error, SyntaxError) else str(error).partition("\n")[0]
    cause = f"{type(error).__name__}: {summary}".removesuffix(": ")
    detail = "".join(traceback.format_list(frames) + traceback.format_exception_only(error))
    return import_failure(module, settings, f"cannot be imported: {cause}", line, detail.rstrip())


def _missing_package(
    module: ModuleSource, error: BaseException, frames: list[traceback.FrameSummary]
) -> str | None:
    """The third-party package whose absence caused an error."""
    package = module.name.partition(".")[0]
    cause: BaseException | None = error
    for _ in range(10):
        name = cause.name if isinstance(cause, ModuleNotFoundError) else None
        if name and not is_within(name, package):
            return name.partition(".")[0]
        cause = cause and (cause.__cause__ or cause.__context__)
    # A guard of the package's own names it: "this needs optree; pip install optree".
    words = set(re.findall(r"\w+", str(error).lower()))
    suspects: list[str] = _ADVICE.findall(str(error))
    if isinstance(error, ImportError) and frames:
        try:
            imported = _IMPORT.findall(read_source(Path(frames[-1].filename)).text)
        except Unreadable:
            imported = []
        suspects += (name for name in imported if name.lower() in words)
    unknown = (name for name in suspects if name not in sys.modules)
    return next((name for name in unknown if not importlib.util.find_spec(name)), None)
