"""Changes to a doctree as it is written: hidden directives, anchors, marks and graphs."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.transforms.post_transforms import SphinxPostTransform
from sphinx.writers.html5 import HTML5Translator

from docval.frontends.sphinx import blocks, notebooks
from docval.frontends.sphinx.directives import slot

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_DIRECTIVE = re.compile(
    rf"""(?P<before>(?:[^#'"]|{_STRING})*+(?:\#.*?)??)\#[ \t]*docval:[^#]*(?P<after>.*)"""
)


class PrepareBlocks(SphinxPostTransform):
    # Ahead of sphinx-gallery's links, which replace the nodes of a script's blocks.
    default_priority = 4

    def run(self, **kwargs: Any) -> None:
        for node in blocks.code_nodes(self.document):
            if isinstance(node, nodes.comment):
                continue
            is_example = "docval" in node or (blocks.is_python(node) and blocks.has_prompts(node))
            if is_example and node.get("trim_flags", self.config.trim_doctest_flags):
                _hide_directives(node)
            if "docval" in node:
                captioned = isinstance(node.parent, nodes.container) and node.parent.get(
                    "literal_block"
                )
                outer = node.parent if captioned else node
                _add_slots(outer, outer, *node["docval"])
        for cell in list(self.document.findall(nodes.container)):
            if "docval" in cell:
                if self.config.trim_doctest_flags and (code := notebooks.code_of(cell)):
                    _hide_directives(code)
                _add_slots(cell, notebooks.last_part(cell), *cell["docval"])


def _add_slots(first: nodes.Element, last: nodes.Node, docname: str, anchor: str) -> None:
    """One for the anchor above a block, and one for the mark below it."""
    parent = first.parent
    parent.insert(parent.index(last) + 1, slot(docval=(docname, anchor)))
    parent.insert(parent.index(first), slot(anchor=anchor))


def without_directives(text: str, prompted: bool, keep_lines: bool = False) -> str:
    """Drop `# docval:` comments, and the lines that held nothing else."""
    kept = []
    for line in text.split("\n"):
        is_code = not prompted or line.lstrip().startswith((">>>", "..."))
        if is_code and "docval:" in line and (match := _DIRECTIVE.fullmatch(line)):
            line = (match["before"] + match["after"]).rstrip()
            if not keep_lines and line.strip() in (("", ">>>", "...") if prompted else ("",)):
                continue
        kept.append(line)
    return "\n".join(kept) if keep_lines else "\n".join(kept).strip("\n")


def _hide_directives(node: nodes.Element) -> None:
    if "docval:" in node.rawsource and node.rawsource == node.astext():
        numbered = node.get("linenos") or "hl_lines" in node.get("highlight_args", {})
        node.rawsource = without_directives(
            node.rawsource, blocks.has_prompts(node), bool(numbered)
        )
        node[:] = [nodes.Text(node.rawsource)]


def fill(doctree: nodes.document, html_of: Callable[[str, str], str] | None) -> None:
    """Give each slot its HTML, by docname and anchor. Without `html_of`, remove the slots."""
    for node in list(doctree.findall(slot)):
        if html_of is None:
            node.parent.remove(node)
        elif "anchor" in node:
            node["html"] = f'<div class="docval-anchor" id="{node["anchor"]}"></div>\n'
        elif "docval" in node:
            node["html"] = html_of(*node["docval"])


def _visit_slot(translator: HTML5Translator, node: slot) -> None:
    # A `raw` node would put the marks' words into the search index.
    translator.body.append(node.get("html", ""))
    raise nodes.SkipNode


def _add_static_files(app: Sphinx, config: Config) -> None:
    config.html_static_path = [*config.html_static_path, str(Path(__file__).with_name("static"))]
    app.add_css_file("docval.css")


def register(app: Sphinx) -> None:
    app.add_node(slot, html=(_visit_slot, None))
    app.add_post_transform(PrepareBlocks)
    app.connect("config-inited", _add_static_files)
