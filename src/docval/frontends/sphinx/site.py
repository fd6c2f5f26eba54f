"""Places the results in the site: each block's mark, each graph, and the links to them."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sphinx.builders import Builder

from docval.core.config import Settings
from docval.core.model import Example, Finding, Graph, Outcome, Report, Result
from docval.frontends.sphinx.reading import Block, Drawing, Page
from docval.report import html_graph, html_marks
from docval.report.html_marks import Evidence
from docval.report.html_page import Place

REPORT_PAGE = "docval-report"


def has_report_page(builder: Builder, settings: Settings) -> bool:
    browsable = builder.format == "html" and not getattr(builder, "embedded", True)
    return settings.report_page and browsable and builder.name != "singlehtml"


class Site:
    def __init__(
        self, pages: Mapping[str, Page], report: Report, builder: Builder, settings: Settings
    ) -> None:
        self._pages, self._builder, self._settings = pages, builder, settings
        self._examples: dict[str, Example] = {}
        #: For each example: the pages that hold it, and its blocks in each.
        self._shown: dict[str, dict[str, list[Block]]] = defaultdict(dict)
        self._parts: dict[tuple[str, str], Block | Drawing] = {}
        for docname, page in sorted(pages.items()):
            for example in page.examples:
                self._examples.setdefault(example.id, example)
                self._shown[example.id][docname] = []
            for block in page.blocks:
                for name in dict.fromkeys(name for name, _ in block.references):
                    self._shown[name][docname].append(block)
            parts: list[Block | Drawing] = [*page.blocks, *page.drawings]
            self._parts.update({(docname, part.anchor): part for part in parts})
        self.report = replace(report, examples=tuple(map(self._linked, report.examples)))
        self._results = {result.id: result for result in self.report.examples}

    def html(self, docname: str, anchor: str) -> str:
        part = self._parts.get((docname, anchor))
        if isinstance(part, Drawing):
            return html_graph.render(self._graph(part), anchor)
        return self._mark(docname, part) if part else ""

    def digest(self, docname: str) -> str:
        """Changes when what docval adds to the page does."""
        page = self._pages[docname]
        parts = [self._mark(docname, block) for block in page.blocks]
        parts += [f"{self._graph(each)}{html_graph.can_draw()}" for each in page.drawings]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    def drawing_problems(self) -> Iterator[tuple[str, str]]:
        """The location and the trouble of each directive that can never give a graph."""
        for page in self._pages.values():
            for drawing in page.drawings:
                graph, outcome = self._graph(drawing), self._outcome(drawing)
                if graph.dot and not html_graph.can_draw():
                    yield drawing.location, html_graph.MISSING
                elif graph.problem and outcome and outcome.state not in ("skipped", "failed"):
                    yield drawing.location, f"autograd-graph:: {graph.expression}: {graph.problem}"

    def places(self) -> dict[str, Place]:
        """Where the report page finds each example."""
        places = {}
        for name, example in self._examples.items():
            docname = self._home(name)
            title = self._builder.env.titles.get(docname)
            page_url = self._builder.get_relative_uri(REPORT_PAGE, docname)
            lines = [(example.path, example.line), *self._spots(name)]
            blocks = {line: self._block_at(name, docname, *line) for line in lines}
            places[name] = Place(
                page=title.astext() if title else docname,
                page_url=page_url,
                module=example.module.name
                if example.kind == "docstring" and example.module
                else None,
                anchors={line: block.anchor for line, block in blocks.items() if block},
            )
        return places

    def unrun_addresses(self) -> dict[tuple[str, int], str]:
        """From the report page: each block that did not run, or its page where it has no mark."""
        addresses: dict[tuple[str, int], str] = {}
        for name, example in self._examples.items():
            docname = self._home(name)
            page = self._builder.get_relative_uri(REPORT_PAGE, docname)
            addresses |= {(block.path, block.line): page for block in example.unrun}
            for index, anchor in self._anchors(name, docname).items():
                for statement in example.statements[index : index + 1]:
                    addresses[statement.path, statement.line] = f"{page}#{anchor}"
        return addresses

    def _anchors(self, name: str, docname: str) -> dict[int, str]:
        """The block of each statement that the page shows, by the statement's index."""
        blocks = self._shown[name][docname]
        return {i: block.anchor for block in blocks for of, i in block.references if of == name}

    def _spots(self, name: str) -> list[tuple[str, int]]:
        if (result := self._results.get(name)) is None:
            return []
        # The first skip of each kind, since a later entry replaces an earlier one.
        skips = {each.reason: each for each in reversed(result.outcomes) if each.state == "skipped"}
        spots: list[Finding | Outcome] = [*result.findings, *skips.values()]
        return [(each.path, each.line) for each in spots]

    def _home(self, name: str) -> str:
        """The first page that shows a block of the example, else the first that mentions it."""
        shown = self._shown[name]
        return min(shown, key=lambda docname: not shown[docname])

    def _linked(self, result: Result) -> Result:
        has_pages = self._builder.format == "html" or self._builder.name == "docval"
        if not (has_pages and result.id in self._shown):
            return result
        docname = self._home(result.id)
        page = self._builder.get_target_uri(docname).partition("#")[0]
        if self._builder.name == "singlehtml":
            page = f"{self._builder.config.root_doc}.html"

        def link(finding: Finding) -> Finding:
            block = self._block_of(result.id, docname, finding)
            return replace(finding, url=f"{page}#{block.anchor}" if block else page)

        anchors = self._anchors(result.id, docname)
        outcomes = tuple(
            replace(outcome, url=f"{page}#{anchors[index]}" if index in anchors else page)
            for index, outcome in enumerate(result.outcomes)
        )
        return replace(result, findings=tuple(map(link, result.findings)), outcomes=outcomes)

    def _block_of(self, name: str, docname: str, finding: Finding) -> Block | None:
        """In a notebook the cell decides, since one line of JSON may hold several."""
        statements = self._examples[name].statements
        in_cell = (s.line for s in statements if s.cell and s.cell.number == finding.cell)
        return self._block_at(name, docname, finding.path, next(in_cell, finding.line))

    def _block_at(self, name: str, docname: str, path: str, line: int) -> Block | None:
        """The block that holds a line. For a line that none shows, the one above, or the first."""
        statements = self._examples[name].statements
        blocks = self._shown[name][docname]
        starts = (
            (statements[index].line, -position)
            for position, block in enumerate(blocks)
            for owner, index in block.references
            if owner == name and index < len(statements) and statements[index].path == path
        )
        _, position = max((start for start in starts if start[0] <= line), default=(0, 0))
        return blocks[-position] if blocks else None

    def _mark(self, docname: str, block: Block) -> str:
        indices = defaultdict(list)
        for name, index in block.references:
            indices[name].append(index)
        evidence = [
            self._evidence(self._results[name], indices[name], docname, block)
            for name in indices
            if name in self._results
        ]
        if not evidence or not self._settings.marks:
            return ""
        linked = has_report_page(self._builder, self._settings)
        url = self._builder.get_relative_uri(docname, REPORT_PAGE) if linked else None
        return html_marks.render(evidence, self.report.environment, url)

    def _evidence(
        self, result: Result, indices: Sequence[int], docname: str, block: Block
    ) -> Evidence:
        def here(path: str, line: int) -> bool:
            return self._block_at(result.id, docname, path, line) is block

        outcomes = tuple(result.outcomes[i] for i in indices if i < len(result.outcomes))
        findings = tuple(
            each for each in result.findings if self._block_of(result.id, docname, each) is block
        )
        gradients = tuple(each for each in result.gradients if here(each.path, each.line))
        first, last = (self._examples[result.id].statements[indices[end]] for end in (0, -1))
        end = max(last.line + last.source.count("\n"), last.claim.end_line if last.claim else 0)
        # A malformed prompt is no statement, and may stand just above or below them.
        inside = any(
            each.path == first.path and first.line - 2 <= each.line <= end + 1
            for each in findings
            if each.severity == "error"
        )
        elsewhere = not inside and all(each.state != "failed" for each in outcomes)
        return Evidence(result, outcomes, findings, gradients, elsewhere)

    def _outcome(self, drawing: Drawing) -> Outcome | None:
        name, index = drawing.reference or ("", 0)
        outcomes = self._results[name].outcomes if name in self._results else ()
        return outcomes[index] if index < len(outcomes) else None

    def _graph(self, drawing: Drawing) -> Graph:
        if drawing.reference is None:
            return Graph(0, drawing.expression, problem="no checked example stands above it")
        name, index = drawing.reference
        result = self._results.get(name)
        for graph in result.graphs if result else ():
            if graph.index == index and graph.expression.split() == drawing.expression.split():
                return graph
        outcome = self._outcome(drawing)
        reason = outcome.reason if outcome else result.reason if result else None
        problem = "the example above did not run to its end" + (f" ({reason})" if reason else "")
        return Graph(index, drawing.expression, problem=problem)
