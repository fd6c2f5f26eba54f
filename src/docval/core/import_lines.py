"""Finds the import statement that would define a name, by reading a package's files.

Nothing is imported. `docval init` writes these statements into `setup`, and hints suggest them.
"""

from __future__ import annotations

import contextlib
import difflib
import functools
import importlib.util
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from docval.core.python_text import IMPORT, Import, parse_import

#: What these names mean in nearly every project.
CONVENTIONS = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "plt": "import matplotlib.pyplot as plt",
    "nn": "from torch import nn",
    "F": "import torch.nn.functional as F",
    "optim": "from torch import optim",
    "autograd": "from torch import autograd",
    "dist": "import torch.distributed as dist",
    "Tensor": "from torch import Tensor",
    "tensor": "from torch import tensor",
    "torch": "import torch",
    "numpy": "import numpy",
    "scipy": "import scipy",
}

_DEFINITION = re.compile(r"\n(?:class|def|async def) (\w+)")
#: Two words of a class, or three of a function, and not marked as the reader's own.
_LIBRARY_NAME = re.compile(
    r"(?!(?i:my|your|some|custom))(?:[a-z]?[A-Z][^\W_]*[a-z][A-Z][^\W_]*|[a-z]+(?:_[a-z]+){2,})"
)
_TEST_FOLDERS = ("test", "tests", "testing", "__pycache__")


class Package:
    """The definitions and imports in the files of one package."""

    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self._folder = folder
        #: For each name, the modules that define it.
        self._homes: dict[str, list[str]] = defaultdict(list)
        #: For each module: the lead and the code of each import. Few are ever parsed.
        self._imports: dict[str, list[tuple[str, str]]] = {}
        self._packages: set[str] = set()
        self._lazy: set[str] = set()
        for module, file in self._modules():
            with contextlib.suppress(OSError):
                text = "\n" + file.read_text("utf-8", errors="replace")
                for name in dict.fromkeys(_DEFINITION.findall(text)):
                    self._homes[name].append(module)
                self._imports[module] = IMPORT.findall(text)
                if module in self.homes("__getattr__"):
                    self._lazy.add(module)

    def _modules(self) -> Iterator[tuple[str, Path]]:
        for name, folders, files in os.walk(self._folder):
            folders[:] = sorted(
                it for it in folders if it.isidentifier() and it not in _TEST_FOLDERS
            )
            package = ".".join(Path(name).relative_to(self._folder.parent).parts)
            self._packages.add(package)
            for stem in sorted(file[:-3] for file in files if file.endswith(".py")):
                if stem.isidentifier() and stem not in ("__main__", "conftest"):
                    module = package if stem == "__init__" else f"{package}.{stem}"
                    yield module, Path(name, f"{stem}.py")

    @property
    def names(self) -> Iterable[str]:
        """Those of its classes and functions."""
        return self._homes.keys()

    def homes(self, name: str) -> list[str]:
        """The modules that define a class or function."""
        return self._homes.get(name, [])

    def export(self, name: str) -> str | None:
        """The import of one of its classes or functions, if there is one best public place."""
        places = {self._outermost(name, home) for home in self.homes(name)}
        ranked = sorted((place.count("."), place) for place in places if "._" not in place)
        if name[0] == "_" or not ranked or (len(ranked) > 1 and ranked[0][0] == ranked[1][0]):
            return None
        return f"from {ranked[0][1]} import {name}"

    def _outermost(self, name: str, home: str) -> str:
        """The top package that re-exports a name from the module that defines it."""
        holders, parent = [home], home
        while parent := parent.rpartition(".")[0]:
            for lead, item in self._mentions(parent, name, "*"):
                # A package that imports on demand lists its exports under `TYPE_CHECKING`.
                is_lazy = parent in self._lazy and ">>>" not in lead
                offered = (is_lazy or not lead) and {item.name, item.alias} & {name, "*"}
                if offered and self._absolute(item.origin, parent) in holders:
                    holders.append(parent)
                    break
        return holders[-1]

    def usual_import(self, name: str) -> str | None:
        """How the package's examples most often import a name, or else its code."""
        lines: Counter[tuple[bool, str]] = Counter()
        for module in self._imports:
            for lead, item in self._mentions(module, name):
                if name == (item.alias or item.name):
                    start = f"from {self._absolute(item.origin, module)} " if item.origin else ""
                    end = f" as {name}" if item.alias else ""
                    lines[">>>" in lead, f"{start}import {item.name}{end}"] += 1
        best = max(lines, key=lambda key: (key[0], lines[key]), default=None)
        return best[1] if best else None

    def origin(self, name: str, module: str) -> str | None:
        """The module from which one of the package's modules imports a name."""
        for lead, item in self._mentions(module, name):
            if not lead and name == (item.alias or item.name):
                return self._absolute(item.module, module)
        return None

    def _mentions(self, module: str, *words: str) -> Iterator[tuple[str, Import]]:
        # Parsing is slow, and a short name is a part of nearly every import.
        whole = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, words))})(?!\w)")
        for lead, code in self._imports.get(module, ()):
            if any(word in code for word in words) and whole.search(code):
                yield from ((lead, item) for item in parse_import(code))

    def _absolute(self, origin: str, module: str) -> str:
        package = module if module in self._packages else module.rpartition(".")[0]
        try:
            return importlib.util.resolve_name(origin, package)
        except ImportError:
            return origin


@functools.lru_cache(8)
def package_in(folder: Path) -> Package:
    return Package(folder)


def project_packages(root: Path) -> list[Path]:
    """The folders of a project's own packages."""
    inits = [*root.glob("*/__init__.py"), *root.glob("src/*/__init__.py")]
    folders = (file.parent for file in sorted(inits))
    return [it for it in folders if it.name.isidentifier() and it.name not in _TEST_FOLDERS]


def conventional_module(name: str) -> str:
    """The module that a name usually stands for: `numpy` for `np`."""
    words = CONVENTIONS.get(name, f"import {name}").split()
    return f"{words[1]}.{name}" if words[0] == "from" else words[1]


def nearest_name(name: str, names: Iterable[str]) -> str | None:
    """The class or function that a name spells or misspells. None for `MyModel` or `model`."""
    if not _LIBRARY_NAME.fullmatch(name):
        return None
    alike = [other for other in names if other[:2] == name[:2] or other[-4:] == name[-4:]]
    return next(iter(difflib.get_close_matches(name, alike, n=1, cutoff=0.85)), None)


def import_line(name: str, packages: list[Package]) -> str | None:
    """The statement that most likely defines a name, in examples about these packages."""
    if name in CONVENTIONS and not any(it.homes(name) for it in packages if it.name != "torch"):
        return CONVENTIONS[name]
    if any(package.name == name for package in packages):
        return f"import {name}"
    exports = (package.export(name) for package in packages)
    usual = (package.usual_import(name) for package in packages)
    standard = f"import {name}" if name in sys.stdlib_module_names else None
    return next(filter(None, exports), None) or next(filter(None, usual), standard)
