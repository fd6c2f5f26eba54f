"""Turns what a user names into examples, for the command and the Python API."""

from __future__ import annotations

import fnmatch
from collections.abc import Sequence
from pathlib import Path

from docval.core import config
from docval.core.model import Example, UsageError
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
    examples = session.collect(paths, modules)
    if not only or not examples:
        return examples
    chosen = set()
    for pattern in only:
        if not (matching := {example.id for example in examples if _is_called(example, pattern)}):
            nearest = config.suggest(pattern, (example.id for example in examples))
            raise UsageError(f"no example has the id {pattern!r}. {nearest}")
        chosen |= matching
    session.unrun.clear()  # The report is of the chosen examples alone.
    return [example for example in examples if example.id in chosen]


def _is_called(example: Example, pattern: str) -> bool:
    names = (example.id, *example.names)
    return pattern in names or any(fnmatch.fnmatchcase(name, pattern) for name in names)
