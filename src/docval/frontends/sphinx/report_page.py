"""Makes the report page reachable as other pages are: by `:ref:`, from a toctree, and by search."""

from __future__ import annotations

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.builders.html import StandaloneHTMLBuilder
from sphinx.util.docutils import new_document

from docval.frontends.sphinx import private
from docval.frontends.sphinx.site import REPORT_PAGE
from docval.report.html_page import TITLE

_SEARCH_WORDS = "docval: examples that failed, failures, skipped, flaky, notes, coverage, slowest"


def declare(app: Sphinx) -> None:
    app.env.domains.standard_domain.note_hyperlink_target(REPORT_PAGE, REPORT_PAGE, "", TITLE)
    private.allow_in_toctrees(REPORT_PAGE, TITLE)
    app.env.titles[REPORT_PAGE] = nodes.title(text=TITLE)  # pydata-sphinx-theme looks there.


def keep_out_of_one_file(app: Sphinx, doctree: nodes.document) -> None:
    """LaTeX and its kin join the files that a toctree includes, and this page has no file."""
    for toctree in doctree.findall(addnodes.toctree):
        toctree["includefiles"] = [name for name in toctree["includefiles"] if name != REPORT_PAGE]


def add_to_search(app: Sphinx) -> None:
    if isinstance(app.builder, StandaloneHTMLBuilder) and (indexer := app.builder.indexer):
        document = new_document(REPORT_PAGE)
        text = nodes.title(text=TITLE), nodes.paragraph(text=_SEARCH_WORDS)
        document += nodes.section("", *text, ids=[REPORT_PAGE])
        app.builder.index_page(REPORT_PAGE, document, TITLE)
        # Before it saves the index, Sphinx drops the pages that have no source.
        prune = indexer.prune
        vars(indexer)["prune"] = lambda docnames: prune([*docnames, REPORT_PAGE])
