"""Keeps a marker file in the HTML folder until the build ends, so a broken one is not published.

The marker is written first and removed last, so it also outlives a build that is killed.
"""

from __future__ import annotations

from pathlib import Path

from sphinx.application import Sphinx

from docval.preview.layout import UNFINISHED


def register(app: Sphinx) -> None:
    app.connect("builder-inited", _mark, priority=0)
    # When a later handler of this event fails, Sphinx emits it again with the error.
    app.connect("build-finished", _finish, priority=0)


def _mark(app: Sphinx) -> None:
    # An embedded builder, such as that of EPUB, would pack the marker with the pages.
    if app.builder.format == "html" and not getattr(app.builder, "embedded", True):
        text = "This build did not finish, so `docval preview publish` refuses it.\n"
        Path(app.outdir, UNFINISHED).write_text(text, encoding="utf-8")


def _finish(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        Path(app.outdir, UNFINISHED).unlink(missing_ok=True)
    else:
        _mark(app)
