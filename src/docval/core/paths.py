"""Where code lies: in an installation, or on the project's search path."""

from __future__ import annotations

import glob
import itertools
import os
import site
import sys
import sysconfig

from docval.core.config import Settings


def _installed_folders() -> tuple[str, ...]:
    paths = sysconfig.get_paths()
    folders = [paths[name] for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages()]
    # What follows the first site folder on the path was added by a `.pth` file: either a
    # checkout, or another environment's packages, which an installer recorded.
    added = itertools.dropwhile(lambda folder: folder not in site.getsitepackages(), sys.path)
    folders += [
        folder
        for folder in added
        if folder not in folders and any(glob.iglob("*.dist-info/RECORD", root_dir=folder))
    ]
    return tuple(folder + os.sep for folder in folders)


# Found at once: `sysconfig` imports a module and reads variables, and our hooks on both ask this.
_INSTALLED = _installed_folders()


def is_installed(path: str) -> bool:
    """Whether a file belongs to Python, or to a package that an installer recorded."""
    return path.startswith(_INSTALLED)


def lies_in(path: str, place: str) -> bool:
    """Whether a path is that of a file or folder, or is below it."""
    return path == place or path.startswith(place + os.sep)


def search_path(settings: Settings) -> tuple[list[str], list[str]]:
    """The folders that examples find before the installed packages, and those after them."""
    first = [os.path.normpath(settings.root / folder) for folder in settings.python_path]
    source = os.path.join(root := str(settings.root), "src")
    return first, [source, root] if os.path.isdir(source) else [root]
