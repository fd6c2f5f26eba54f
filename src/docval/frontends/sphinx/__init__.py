"""The Sphinx front end: checks examples during a build and shows the verdicts in the pages.

Gallery scripts run at `builder-inited`, before sphinx-gallery writes their pages. Reading stores
each page's examples in the environment. All of them are checked at `env-updated`, which fires on
every build, so that a failure is reported again when nothing has changed.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sphinx.application import Sphinx
    from sphinx.util.typing import ExtensionMetadata


def register(app: Sphinx) -> ExtensionMetadata:
    # Late imports: workers import this package for the gallery's driver.
    from docval import __version__
    from docval.frontends.sphinx import companions, decorate, directives, settings, unfinished
    from docval.frontends.sphinx.build import Build
    from docval.frontends.sphinx.builder import CheckBuilder

    app.require_sphinx((8, 1))
    companions.load(app)
    settings.register(app)
    directives.register(app)
    decorate.register(app)
    unfinished.register(app)
    app.add_builder(CheckBuilder)
    Build(app).connect()
    return {
        "version": __version__,
        "env_version": 1,
        "parallel_read_safe": True,
        "parallel_write_safe": True,
    }
