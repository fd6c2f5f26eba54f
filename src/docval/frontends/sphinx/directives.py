"""Renders `autograd-graph` and doctest-plus's directives. `docval.sources` reads their meaning."""

from __future__ import annotations

import doctest

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.util.docutils import SphinxDirective, is_directive_registered

from docval.core.dialects import FLAGS


class slot(nodes.General, nodes.Element):
    """A place for HTML that is known once the examples have run."""


class AutogradGraph(SphinxDirective):
    required_arguments = 1
    final_argument_whitespace = True

    def run(self) -> list[nodes.Node]:
        node = slot(expression=self.arguments[0])
        self.set_source_info(node)
        return [node]


class ConditionalChunk(SphinxDirective):
    """`doctest-skip` and its like: the content is shown, the condition is not."""

    has_content = True
    optional_arguments = 1
    final_argument_whitespace = True

    def run(self) -> list[nodes.Node]:
        text = "\n".join(self.content).strip()
        if text.startswith(">>>") and not str(self.get_source_info()[0]).endswith(".rst"):
            # Markdown would make a quotation of it.
            node = nodes.literal_block(text, text, language="pycon")
            self.set_source_info(node)
            return [node]
        return self.parse_content_to_nodes()


def register(app: Sphinx) -> None:
    app.add_directive("autograd-graph", AutogradGraph)
    app.connect("config-inited", _add_missing_directives)
    for flag in FLAGS:  # Or `:options: +FLOAT_CMP` is "not a valid option".
        doctest.register_optionflag(flag)


def _add_missing_directives(app: Sphinx, config: Config) -> None:
    """Runs after all extensions are loaded, since doctest-plus's own may be one of them."""
    for condition in ("skip", "requires", "remote-data"):
        for name in (f"doctest-{condition}", f"doctest-{condition}-all"):
            if not is_directive_registered(name):
                app.add_directive(name, ConditionalChunk)
