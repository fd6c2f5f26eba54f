"""Which scripts and notebooks the project's Sphinx site executes."""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from docval.core.config import Settings
from docval.core.globs import matches
from docval.core.model import Example
from docval.gaps import wording
from docval.sources import conf_py

_GALLERY = "sphinx_gallery.gen_gallery"
AUTOAPI = "autoapi.extension"
#: Each name in `conf.py`, with the one that it goes by today. myst-nb lets an older name win.
_NOTEBOOK_VALUES = {
    "exclude_patterns": "exclude_patterns",
    "nbsphinx_execute": "nbsphinx_execute",
    "nbsphinx_allow_errors": "nbsphinx_allow_errors",
    "nb_execution_mode": "nb_execution_mode",
    "nb_execution_excludepatterns": "nb_execution_excludepatterns",
    "nb_execution_allow_errors": "nb_execution_allow_errors",
    "jupyter_execute_notebooks": "nb_execution_mode",
    "execution_excludepatterns": "nb_execution_excludepatterns",
    "execution_allow_errors": "nb_execution_allow_errors",
}
#: myst-nb's default for the older names.
_UNSET = "--unset--"


@dataclass(frozen=True)
class Site:
    folder: Path
    extensions: Collection[str]
    #: Gives a value of the configuration, or the default. Raises ValueError where it is unknown.
    value: Callable[[str, Any], Any]

    def marked(self, example: Example, settings: Settings) -> Example:
        """A script, with what the site does with it.

        Where the configuration leaves that in doubt, it stays as it is, and so runs confined.
        """
        file = Path(os.path.normpath(settings.root / example.path))
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError, re.error):
            if example.kind == "gallery" and _GALLERY in self.extensions:
                return self._marked_script(example, file, settings)
        return example

    def _marked_script(self, example: Example, file: Path, settings: Settings) -> Example:
        doubts = []

        def value(name: str, default: Any) -> Any:
            try:
                return self.value(name, default)
            except ValueError:
                doubts.append(name)
                return default

        given = value("examples_dirs", "../examples")
        names = given if isinstance(given, list | tuple) else [given]
        folders = {(self.folder / name).resolve() for name in names}
        if not doubts and folders.isdisjoint(file.resolve().parents[:2]):
            named = settings.gallery and matches(file, settings.gallery, settings, anywhere=False)
            if named and folders.isdisjoint(file.resolve().parents):
                return example
            reason = wording.NOT_IN_GALLERY
        elif re.search(value("ignore_pattern", r"__init__\.py"), file.name):
            reason = wording.IGNORE_PATTERN
        elif str(value("plot_gallery", True)) in ("False", "0"):
            reason = wording.GALLERY_OFF
        elif not re.search(value("filename_pattern", "/plot"), str(file)):
            reason = wording.FILENAME_PATTERN
            if "filename_pattern" in doubts:
                reason = wording.COMPUTED_PATTERN
        else:
            return replace(example, run_by_site=not doubts)
        return replace(example, skip=example.skip or reason)

    def notebook_values(self, file: Path) -> tuple[tuple[str, Any], ...]:
        """What myst-nb and nbsphinx are told about a file.

        They have `extensions` only where those are sure to be given it, with these values.
        """
        if not file.is_relative_to(self.folder):
            return ()
        page = file.relative_to(self.folder)
        values, is_sure = {}, True
        for name, own in _NOTEBOOK_VALUES.items():
            try:
                if (value := self.value(name, _UNSET)) != _UNSET:
                    values[own] = value
            except ValueError:
                is_sure = False
        for pattern in values.pop("exclude_patterns", None) or ():
            is_sure &= not any(
                fnmatch.fnmatch(str(it), pattern) for it in (page, *page.parents[:-1])
            )
        return (*values.items(), ("extensions", tuple(self.extensions) if is_sure else ()))

    @property
    def autoapi_folder(self) -> Path | None:
        """That of the pages into which sphinx-autoapi pastes docstrings."""
        with contextlib.suppress(ValueError, TypeError):
            if AUTOAPI in self.extensions and self.value("autoapi_generate_api_docs", True):
                return self.folder / str(self.value("autoapi_root", "autoapi"))
        return None


def of_project(root: Path) -> Site:
    """As `conf.py` describes it. Without a readable one, a site that executes nothing."""
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        if file := conf_py.find(root):
            return _read(file, file.stat().st_mtime_ns)
    return Site(root, (), lambda _, default: default)


@functools.lru_cache(maxsize=1)
def _read(file: Path, version: int) -> Site:
    conf = conf_py.read(file)
    return Site(file.parent, conf.extensions, conf.value)
