"""`sphinx-build -b docval`: reads the sources and checks their examples, and writes no page."""

from __future__ import annotations

from collections.abc import Set
from urllib.parse import quote

from sphinx.builders import Builder


class CheckBuilder(Builder):
    name = "docval"

    def get_outdated_docs(self) -> str:
        return "the examples of all pages"

    def get_target_uri(self, docname: str, typ: str | None = None) -> str:
        """Where the HTML builder puts the page, so that findings can link to it."""
        return f"{quote(docname)}.html"

    def write_documents(self, docnames: Set[str]) -> None:
        pass
