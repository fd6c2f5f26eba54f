"""Turns what a user names into examples, for the command and the Python API."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from docval.core.model import Example, UsageError
from docval.core.setting_types import suggest
from docval.session import Session


def gather(
    session: Session, paths: Sequence[Path], modules: Sequence[str], only: Sequence[str] = ()
) -> list[Example]:
    """The examples that the arguments name; with none, those of the settings, or of this folder."""
    settings = session.settings
    if not paths and not modules:
        paths, modules = [settings.root / path for path in settings.paths], settings.modules
        if missing := [path for path in paths if not path.exists()]:
            raise UsageError(f"the `paths` setting names {missing[0]}, which does not exist")
    paths = [path.absolute() for path in paths or ([] if modules else [Path()])]
    places = list(map(split_line, paths))
    named = [e for file, line in places if line is not None for e in _at_line(session, file, line)]
    session.unrun.clear()
    examples = session.collect([path for path, line in places if line is None], modules)
    if named:
        examples = list({example.id: example for example in (*named, *examples)}.values())
        examples.sort(key=lambda example: (example.path, example.line, example.id))
    if not only or not examples:
        return examples
    chosen = set()
    for pattern in only:
        if not (matching := {example.id for example in examples if _is_called(example, pattern)}):
            nearest = suggest(pattern, (example.id for example in examples))
            raise UsageError(f"no example has the id {pattern!r}. {nearest}")
        chosen |= matching
    session.unrun.clear()  # The report is of the chosen examples alone.
    session.objects.clear()
    return [example for example in examples if example.id in chosen]


def split_line(path: Path) -> tuple[Path, int | None]:
    """The file and the line of `page.md:16`, unless a file has that very name."""
    match = re.fullmatch(r"(.+):([0-9]{1,9})", path.name)
    return (
        (path.with_name(match[1]), int(match[2])) if match and not path.exists() else (path, None)
    )


def _at_line(session: Session, file: Path, line: int) -> list[Example]:
    """The examples with a statement or claim at a line; failing that, those that span it."""
    name = session.settings.relative(file)
    examples = [example for example in session.collect([file], []) if example.path == name]
    # A file that cannot be read has no statements, and its error is the answer.
    unread = [example for example in examples if example.findings and not example.statements]
    spans = [(example, list(_spans(example))) for example in examples]
    inside = [e for e, parts in spans if any(first <= line <= last for first, last in parts)]
    # One line more on each side, for a fence or the quotes of a docstring.
    around = [e for e, parts in spans if min(parts)[0] - 1 <= line <= max(parts)[1] + 1]
    if found := inside or around or unread:
        return found
    nearest = min((example.line for example in examples), key=lambda n: abs(n - line), default=0)
    advice = f" The nearest starts at line {nearest}." * bool(nearest)
    raise UsageError(f"{name}:{line}: no example is at this line.{advice}")


def _spans(example: Example) -> Iterator[tuple[int, int]]:
    yield example.line, example.line
    for statement in example.statements:
        if statement.path == example.path:
            last = statement.line + statement.source.rstrip("\n").count("\n")
            yield statement.line, max(last, statement.claim.end_line if statement.claim else 0)


def _is_called(example: Example, pattern: str) -> bool:
    names = (example.id, *example.names)
    return pattern in names or any(fnmatch.fnmatchcase(name, pattern) for name in names)
