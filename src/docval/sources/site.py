"""Which scripts and notebooks the project's Sphinx site executes."""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import json
import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from docval.core.config import Settings
from docval.core.globs import matches
from docval.core.model import Example
from docval.sources import conf_py

_GALLERY = "sphinx_gallery.gen_gallery"


@dataclass(frozen=True)
class Site:
    folder: Path
    extensions: Collection[str]
    #: Gives a value of the configuration, or the default. Raises ValueError where it is unknown.
    value: Callable[[str, Any], Any]

    def marked(self, example: Example, settings: Settings) -> Example:
        """A script or notebook, with what the site does with it.

        Where the configuration leaves that in doubt, it stays as it is, and so runs confined.
        """
        file = Path(os.path.normpath(settings.root / example.path))
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError, re.error):
            if example.kind == "notebook":
                return replace(example, run_by_site=self._executes_notebook(file))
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
            reason = "the site's gallery does not hold it"
        elif re.search(value("ignore_pattern", r"__init__\.py"), file.name):
            reason = "the gallery's ignore_pattern leaves it out"
        elif str(value("plot_gallery", True)) in ("False", "0"):
            reason = "the gallery's plot_gallery is off"
        elif not re.search(value("filename_pattern", "/plot"), str(file)):
            reason = "the gallery's filename_pattern leaves it out"
            if "filename_pattern" in doubts:
                reason = "conf.py computes the gallery's filename_pattern, which may leave it out"
        else:
            return replace(example, run_by_site=not doubts)
        return replace(example, skip=example.skip or reason)

    def _executes_notebook(self, file: Path) -> bool:
        if not file.is_relative_to(self.folder) or file.suffix not in (".ipynb", ".md"):
            return False
        page = file.relative_to(self.folder)
        for pattern in self.value("exclude_patterns", ()):
            if any(fnmatch.fnmatch(str(path), pattern) for path in (page, *page.parents[:-1])):
                return False
        text = file.read_text("utf-8-sig")
        if re.search(r"""(?m)^\s*(?:mystnb|execution):|"(?:mystnb|nbsphinx)"\s*:\s*{""", text):
            return False  # It may switch its own execution off.
        cells = json.loads(text)["cells"] if file.suffix == ".ipynb" else [{"outputs": []}]
        code = [cell for cell in cells if "outputs" in cell]
        if "myst_nb" in self.extensions:
            mode = self.value("nb_execution_mode", "auto")
            older = self.value("jupyter_execute_notebooks", "--unset--") != "--unset--"
            if older or any(map(file.match, self.value("nb_execution_excludepatterns", ()))):
                return False
            return mode != "off" and (mode != "auto" or not all(cell["outputs"] for cell in code))
        if "nbsphinx" in self.extensions and file.suffix == ".ipynb":
            mode = self.value("nbsphinx_execute", "auto")
            has_run = any(cell["outputs"] or cell.get("execution_count") for cell in code)
            return bool(mode == "always" or (mode == "auto" and not has_run))
        return False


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
