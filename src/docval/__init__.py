"""Runs and checks the examples in a PyTorch project's documentation.

The public surface is `extensions = ["docval"]`, `pytest --docval`, the `docval` command and the
settings. Every module below this one is internal.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sphinx.application import Sphinx
    from sphinx.util.typing import ExtensionMetadata

__all__ = ["__version__", "setup"]
__version__ = "0.1.0"


def setup(app: Sphinx) -> ExtensionMetadata:
    """Sphinx's entry point. Imports late, since workers import this package too."""
    from docval.frontends.sphinx import register

    return register(app)
