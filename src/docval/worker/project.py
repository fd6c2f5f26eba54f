"""Tells the documented project's code and files from the example's and from other libraries'."""

from __future__ import annotations

import functools
import os
import sys
from pathlib import Path
from types import ModuleType

from docval.core.config import Settings, read_pyproject
from docval.core.flow import ANY_NAME, names_of
from docval.core.import_lines import package_in, project_packages
from docval.core.model import ModuleSource
from docval.core.optional import import_names
from docval.core.paths import is_installed, lies_in, search_path
from docval.core.source_code import source_of


class Project:
    def __init__(self, settings: Settings, module: ModuleSource | None) -> None:
        self._settings, self._module = settings, module

    @functools.cached_property
    def packages(self) -> set[str]:
        """The names under which it is imported, installed or not."""
        root = self._settings.root
        names = {folder.name for folder in project_packages(root)}
        match read_pyproject(root / "pyproject.toml")[1]:
            case {"project": {"name": str(name)}}:
                names |= import_names(name)
        return names | ({self._module.name.partition(".")[0]} if self._module else set())

    def owns(self, module: str, file: str = "") -> bool:
        if module.partition(".")[0] in self.packages:
            return True
        first, last = search_path(self._settings)
        # A lone module beside a notebook is a helper of that notebook.
        if "." not in module and not file.endswith("__init__.py"):
            return os.path.dirname(file) in (*first, *last)
        return not is_installed(file) and any(lies_in(file, folder) for folder in (*first, *last))

    def ships(self, path: str, asked: bool) -> bool:
        """Whether the project's code expects a file beside itself, and not from the reader."""
        path = os.path.normpath(path)
        modules = (sys.modules.get(name) for name in self.packages)
        if any(lies_in(path, folder) for it in modules for folder in getattr(it, "__path__", ())):
            return True
        is_inside = lies_in(path, str(self._settings.root)) and not lies_in(path, os.getcwd())
        return is_inside and not asked


def is_conditional(module: ModuleType, name: str) -> bool:
    """Whether a module's source would define a name that it lacks, had some import succeeded."""
    bound = names_of(source_of(module)).bound
    top = sys.modules.get(module.__name__.partition(".")[0])
    folders = getattr(top, "__path__", ()) if ANY_NAME in bound else ()
    homes = (home for folder in folders for home in package_in(Path(folder)).homes(name))
    return name in bound or any(home not in sys.modules for home in homes)
