"""The table of file formats. Modules are not in it: their docstrings are read by importing."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from docval.core.config import Settings
from docval.core.globs import matches
from docval.core.model import Example
from docval.core.overrides import settings_at
from docval.sources import markdown, rst
from docval.sources.markup import Reader
from docval.sources.notebook import ipynb, text
from docval.sources.notebook.editor import NotebookEditor
from docval.sources.pages import read_page
from docval.sources.rewrite.mend import Mend
from docval.sources.rewrite.splices import Document, Splice
from docval.sources.script import read_script
from docval.sources.site import Site, of_project
from docval.sources.source import PYTHON_SUFFIXES

#: Python files that act when they are imported.
NEVER_IMPORTED = ("__main__.py", "setup.py", "conf.py")


class Editor(Protocol):
    """A file's text, in which `docval fix` mends claims."""

    def splice(self, mend: Mend) -> Splice:
        """The change that writes the new claim. Raises Unmendable."""


@dataclass(frozen=True)
class Format:
    #: Whether a file is of this format.
    accepts: Callable[[Path, Settings], bool]
    #: A file's examples. A file that cannot be read gives a failed example.
    reads: Callable[[Path, Settings], list[Example]]
    #: Opens a file's text, given with its encoding.
    rewrites: Callable[[str, str], Editor]
    #: For a format that runs only with `scope = "all"` or when named: accounts for its blocks.
    counts: Callable[[Path, Settings], list[Example]] | None = None


def _by_suffix(*suffixes: str) -> Callable[[Path, Settings], bool]:
    return lambda file, _: file.suffix.lower() in suffixes


_PAGE = functools.partial(Document, python=False)
_PYTHON = functools.partial(Document, python=True)


def _page(read: Reader, *suffixes: str) -> Format:
    return Format(_by_suffix(*suffixes), functools.partial(read_page, read=read), _PAGE)


def is_gallery_script(file: Path, settings: Settings) -> bool:
    if file.suffix != ".py" or file.name in ("__init__.py", "conftest.py", *NEVER_IMPORTED):
        return False
    if settings.gallery and matches(file, settings.gallery, settings, anywhere=False):
        return True
    # A `plot_utils.py` in a package is one of its modules.
    return file.name.startswith("plot_") and not (file.parent / "__init__.py").exists()


SCRIPT = Format(is_gallery_script, lambda file, settings: [read_script(file, settings)], _PYTHON)
PERCENT = Format(text.is_percent, text.read_percent, _PYTHON)
IPYNB = Format(_by_suffix(".ipynb"), ipynb.read, NotebookEditor, ipynb.count)
QUARTO = Format(_by_suffix(".qmd"), text.read_quarto, _PAGE, text.count_quarto)
MYST_NOTEBOOK = Format(text.is_myst, text.read_myst, _PAGE)
MARKDOWN = _page(markdown.read, *markdown.SUFFIXES)
RST = _page(rst.read, ".rst", ".rest")

#: The first row that accepts a file reads it.
FORMATS = (SCRIPT, PERCENT, IPYNB, QUARTO, MYST_NOTEBOOK, MARKDOWN, RST)


def format_in_folder(file: Path, settings: Settings) -> Format | None:
    """The format of a file that a walk comes across; None for one that it leaves alone."""
    return next((row for row in FORMATS if row.accepts(file, settings)), None)


def format_of(file: Path, settings: Settings) -> Format | None:
    """The format of a file that is to be read whatever its suffix; None for a module."""
    is_python = file.suffix.lower() in PYTHON_SUFFIXES
    return format_in_folder(file, settings) or (None if is_python else RST)


def read(
    file: Path, settings: Settings, named: Sequence[Path] = (), site: Site | None = None
) -> list[Example]:
    """`named` has the paths that the user gave. `site` is that of a build that is under way."""
    row = format_of(file, settings)
    is_named = bool(row and row.counts) and file in map(_absolute, named)
    if row and row.counts and settings.scope != "all" and not is_named:
        return row.counts(file, settings)
    settings = settings_at(settings, file)
    if row in (SCRIPT, IPYNB, MYST_NOTEBOOK, PERCENT):
        site = site or of_project(settings.root)
        values = (*site.notebook_values(_absolute(settings.root / file)), ("is_named", is_named))
        settings = replace(settings, peer=replace(settings.peer, conf_py=values))
    examples = row.reads(file, settings) if row else []
    return [site.marked(it, settings) if site else it for it in examples]


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))
