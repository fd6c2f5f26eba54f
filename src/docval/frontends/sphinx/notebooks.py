"""Finds the cells that myst-nb and nbsphinx show, and the statements of each."""

from __future__ import annotations

import itertools
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from docutils import nodes
from sphinx import addnodes

from docval.core.model import Cell, Example
from docval.frontends.sphinx.blocks import Reference


def shown_cells(
    doctree: nodes.document, examples: Sequence[Example]
) -> Iterator[tuple[nodes.container, tuple[Reference, ...]]]:
    """Pair them by their code, in order, since a page may leave cells out."""
    references: dict[Cell, list[Reference]] = defaultdict(list)
    for example in examples:
        for index, statement in enumerate(example.statements):
            if statement.cell:
                references[statement.cell].append((example.id, index))
    waiting: dict[str, deque[Cell]] = defaultdict(deque)
    for cell in references:
        waiting[_squeezed(cell.code)].append(cell)
    above = 0
    for node in doctree.findall(nodes.container) if references else ():
        alike = waiting[_squeezed(code.astext())] if (code := code_of(node)) else deque()
        while alike and alike[0].number < above:
            alike.popleft()
        if alike:
            above = alike[0].number
            yield node, tuple(references[alike.popleft()])


def code_of(node: nodes.container) -> nodes.literal_block | None:
    """The code that a cell shows; None for another container, and for a cell that hides it."""
    if node.get("nb_element") == "cell_code":
        inputs = [each for each in node.findall(nodes.container) if "cell_input" in each["classes"]]
    else:
        inputs = [node] if "nbinput" in node["classes"] else []
    blocks = (block for each in inputs for block in each.findall(nodes.literal_block))
    return next((block for block in blocks if "prompt" not in block["classes"]), None)


def last_part(cell: nodes.container) -> nodes.Node:
    """myst-nb puts a cell's outputs inside it, and nbsphinx puts them after it."""
    following = cell.parent.children[cell.parent.index(cell) + 1 :]
    return [cell, *itertools.takewhile(_is_output, following)][-1]


def _is_output(node: nodes.Node) -> bool:
    """nbsphinx parts outputs by comments, and has one for each builder where they differ."""
    if isinstance(node, addnodes.only):
        return all(map(_is_output, node.children))
    return isinstance(node, nodes.comment) or (
        isinstance(node, nodes.container) and "nboutput" in node["classes"]
    )


def _squeezed(code: str) -> str:
    return "".join(code.split())
