"""Finds the docstrings that sphinx-autoapi shows. It pastes their text into pages of its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.environment import BuildEnvironment

from docval.core.model import Example
from docval.session import Session
from docval.sources.discover import discover


class Docstrings:
    """Those of `autoapi_dirs`. Workers import them, since the build itself is meant not to."""

    def __init__(self, env: BuildEnvironment, session: Session) -> None:
        listed = env.config.autoapi_dirs
        folders = [Path(env.srcdir, it) for it in ([listed] if isinstance(listed, str) else listed)]
        #: By the last part of a name. The site may show an object under one that docval lacks.
        self._examples: dict[str, dict[str, Example]] = defaultdict(dict)
        for example in session.docstrings(discover(folders, session.settings).modules):
            for name in example.names:
                self._examples[name.removesuffix(".__init__").rpartition(".")[2]][example.id] = (
                    example
                )

    def shown(
        self, env: BuildEnvironment, doctree: nodes.document
    ) -> Iterator[tuple[str, Example]]:
        """The examples of the page being read, with the names that it shows them under."""
        modules = env.domaindata["py"]["modules"]
        names = [name for name, entry in modules.items() if entry.docname == env.docname]
        for node in doctree.findall(addnodes.desc_signature):
            names.append(f"{node.get('module')}.{node.get('fullname')}")
        text = doctree.astext() if names else ""
        for name in names:
            for example in self._examples.get(name.rpartition(".")[2], {}).values():
                lines = [each.source.partition("\n")[0] for each in example.statements]
                is_pasted = bool(lines) and all(line in text for line in lines)
                if is_pasted or (not lines and name in example.names):
                    yield name, example
