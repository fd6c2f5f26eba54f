"""Runs and checks the examples in a PyTorch project's documentation.

The public surface is this module, `extensions = ["docval"]`, `pytest --docval`, the `docval`
command and the settings. Every module below this one is internal.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterable

    from sphinx.application import Sphinx
    from sphinx.util.typing import ExtensionMetadata

    from docval.core.model import Example, Report, UsageError
    from docval.frontends.api import Fixes, Paths

__all__ = ["UsageError", "__version__", "check", "collect", "fix", "setup"]
__version__ = "0.2.0"

# A package's first import binds its name here, which would later replace the function `fix`.
importlib.import_module("docval.fix")

# Workers and every pytest run import this module, so each function imports what it needs late.


def check(paths: Paths = (), *, modules: Iterable[str] = (), **settings: object) -> Report:
    """Run the examples in files, folders and packages, and judge what they claim.

    With neither paths nor modules, it takes those of the project's settings, or else the current
    folder. A failed example raises nothing: it is in the report.

    Args:
        paths: Files and folders.
        modules: Installed packages, whose docstrings are read.
        **settings: Overrides of the project's settings, spelled with underscores.

    Raises:
        UsageError: A path does not exist, or a setting is unknown or has a wrong value.
    """
    from docval.frontends.api import Request

    return Request(paths, modules, settings).check()


def collect(paths: Paths = (), *, modules: Iterable[str] = (), **settings: object) -> list[Example]:
    """Find the examples that :func:`check` would run, given the same arguments.

    No example runs. Modules are imported, in a worker, for their docstrings.
    """
    from docval.frontends.api import Request

    return Request(paths, modules, settings).collect()


def fix(paths: Paths = (), *, modules: Iterable[str] = (), **settings: object) -> Fixes:
    """Rewrite stale claims in place, as ``docval fix`` does.

    It takes the arguments of :func:`check`.
    """
    from docval.frontends.api import Request

    return Request(paths, modules, settings).fix()


def setup(app: Sphinx) -> ExtensionMetadata:
    """Sphinx's entry point."""
    from docval.frontends.sphinx import register

    return register(app)


def __getattr__(name: str) -> object:
    if name == "UsageError":
        from docval.core.model import UsageError

        return UsageError
    raise AttributeError(f"module 'docval' has no attribute {name!r}")
