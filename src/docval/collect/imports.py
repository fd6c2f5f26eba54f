"""Imports the modules that can contribute examples, and reports those that fail."""

from __future__ import annotations

import mmap
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType

from docval.collect.discover import holds_prompt
from docval.collect.literals import literals_of
from docval.collect.objects import Name, is_within
from docval.collect.source import Unreadable
from docval.config import Settings
from docval.model import Example, Finding, ModuleSource

#: A module without prompts may still re-export an object, or apply a docstring's template. Under
#: `-m` the public ones are imported too, unless that many are left that it would take seconds.
_MAX_PLAIN_MODULES = 50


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

    plain = []
    for source in sources:
        try:
            if source is sources[0] and source.walked or _has_examples(source):
                attempt(source)
            elif source.walked and Name(source.name, "").public and ".test" not in source.name:
                plain.append(source)
        except Unreadable as error:
            failures.append(error.example(settings.relative(source.file), "docstring"))
    plain = [source for source in plain if source.name not in sys.modules]
    if len(plain) <= _MAX_PLAIN_MODULES:
        for source in plain:
            if source.file.endswith(".py"):
                attempt(source)
    return loaded, failures


def _has_examples(source: ModuleSource) -> bool:
    if source.file.endswith(".py"):
        return bool(literals_of(source.file)) or (holds_prompt(Path(source.file)) and False)
    try:
        with (
            open(source.file, "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            is_module = (
                data.find(f"PyInit_{source.name.rpartition('.')[2]}".encode(), 0, 5_000_000) >= 0
            )
            return is_module and data.find(b">>> ") >= 0
    except (OSError, ValueError):
        return False


def import_failure(
    module: ModuleSource, settings: Settings, message: str, line: int | None, detail: str
) -> list[Example]:
    """The entry of a module that cannot be imported; none where it is known to have no examples."""
    if _is_irrelevant(module):
        return []
    path = settings.relative(module.file)
    peer = settings.peer
    if peer.ignore_import_errors or (peer.ignore_syntax_errors and "SyntaxError" in message):
        return _skipped(module, settings, message)
    finding = Finding("import", "error", path, line or 1, message, detail)
    return [
        Example(
            module.name, "docstring", path, line or 1, names=(module.name,), findings=(finding,)
        )
    ]


def _is_irrelevant(module: ModuleSource) -> bool:
    top = "." not in module.name
    try:
        return module.walked and not top and not _has_examples(module)
    except Unreadable:
        return False


def _skipped(module: ModuleSource, settings: Settings, reason: str) -> list[Example]:
    path = settings.relative(module.file)
    return [Example(module.name, "docstring", path, 1, names=(module.name,), skip=reason)]


def _failure_of(module: ModuleSource, settings: Settings, error: BaseException) -> list[Example]:
    if _is_irrelevant(module):
        return []
    if type(error).__name__ in ("Skipped", "SkipTest"):  # pytest's and unittest's
        return _skipped(module, settings, str(error))
    if module.walked and (missing := _missing_package(module, error)):
        return _skipped(module, settings, f"needs the package {missing}")
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith("<frozen")
    ]
    # What comes before the first module's code is the machinery that imports it.
    start = next(
        (
            i
            for i, frame in enumerate(frames)
            if frame.name == "<module>" and not _is_docval(frame.filename)
        ),
        len(frames),
    )
    frames = frames[start:]
    places = [(frame.filename, frame.lineno) for frame in frames]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    real = os.path.realpath(module.file)
    line = next((line for file, line in reversed(places) if os.path.realpath(file) == real), None)
    summary = error.msg if isinstance(error, SyntaxError) else str(error).partition("\n")[0]
    cause = f"{type(error).__name__}: {summary}".removesuffix(": ")
    detail = "".join(traceback.format_list(frames) + traceback.format_exception_only(error))
    return import_failure(module, settings, f"cannot be imported: {cause}", line, detail.rstrip())


def _is_docval(file: str) -> bool:
    return file.startswith((os.path.dirname(os.path.dirname(__file__)), "<"))


def _missing_package(module: ModuleSource, error: BaseException | None) -> str | None:
    """The third-party package whose absence caused an error."""
    package = module.name.partition(".")[0]
    for _ in range(10):
        if error is None:
            break
        if isinstance(error, ModuleNotFoundError):
            if not error.name:
                return f"that this names: {error}"
            if not is_within(error.name, package):
                return error.name.partition(".")[0]
        error = error.__cause__ or error.__context__
    return None
