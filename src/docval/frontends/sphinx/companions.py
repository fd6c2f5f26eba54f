"""Loads the extensions that `extensions = ["docval"]` implies."""

from __future__ import annotations

import re
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.util.docutils import is_directive_registered

from docval.frontends.sphinx.private import given_values


def load(app: Sphinx) -> None:
    app.setup_extension("sphinx.ext.autodoc")
    # doctest-plus has its own `testsetup`, and Sphinx warns of a directive registered twice.
    if not is_directive_registered("testsetup"):
        app.setup_extension("sphinx.ext.doctest")
    # A project that lists other extensions has made its choice, perhaps for this build only.
    if list(app.config.extensions) == ["docval"]:
        app.setup_extension("sphinx.ext.napoleon")
        if "sphinx_gallery_conf" in given_values(app.config):
            app.setup_extension("sphinx_gallery.gen_gallery")
        if _has_markdown_pages(Path(app.srcdir), app.config.root_doc):
            app.setup_extension("myst_parser")


def _has_markdown_pages(folder: Path, root_doc: str) -> bool:
    """Whether a Markdown file is the root or a toctree entry, as a stray README is not."""
    names = {file.stem for file in folder.rglob("*.md") if not file.with_suffix(".rst").exists()}
    if not names or (folder / f"{root_doc}.md").is_file():
        return bool(names)
    stems = "|".join(map(re.escape, names))
    entry = re.compile(rf"^ +(.*[</])?({stems})(\.md)?>?\s*$".encode(), re.MULTILINE)
    return any(entry.search(page.read_bytes()) for page in folder.rglob("*.rst") if page.is_file())
