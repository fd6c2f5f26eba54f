"""A backward graph as inline SVG, which takes its colours from the page's text."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from xml.etree import ElementTree

from docval.core.model import Graph
from docval.report.html_marks import prose, text

MISSING = (
    "autograd-graph needs Graphviz: install docval's `graph` extra (pip install pygraphviz), "
    "or put the `dot` program on PATH"
)
_DRAWING_ERRORS = (OSError, ValueError, subprocess.SubprocessError, ElementTree.ParseError)
_KEPT = {"svg", "g", "path", "polygon", "polyline", "ellipse", "text"}


@functools.cache
def can_draw() -> bool:
    return bool(importlib.util.find_spec("pygraphviz") or shutil.which("dot"))


def render(graph: Graph, anchor: str) -> str:
    name = f"<code>{text(graph.expression)}</code>"
    problem = graph.problem if graph.dot is None else None if can_draw() else MISSING
    if graph.dot is not None and problem is None:
        try:
            drawing = _inline(_draw(graph.dot, "svg"), f"The backward graph of {graph.expression}")
        except _DRAWING_ERRORS as error:
            problem = f"Graphviz failed: {error}"
        else:
            return (
                f'<figure class="docval-graph" id="{anchor}"><div tabindex="0">{drawing}</div>'
                f"<figcaption>The backward graph of {name}</figcaption></figure>\n"
            )
    return (
        f'<div class="docval-graph docval-no-graph" id="{anchor}">'
        f"The backward graph of {name} is not drawn: {prose(problem or '')}</div>\n"
    )


def thumbnail(dot: str) -> bytes | None:
    """The graph as a PNG, on white to suit any theme. None where it cannot be drawn."""
    styled = dot.rstrip().removesuffix("}") + "graph [bgcolor=white, dpi=144, pad=0.15]}"
    with contextlib.suppress(*_DRAWING_ERRORS):
        return _draw(styled, "png")
    return None


def _draw(dot: str, format: str) -> bytes:
    if importlib.util.find_spec("pygraphviz"):
        import pygraphviz

        with _without_stderr():
            return bytes(pygraphviz.AGraph(string=dot).draw(format=format, prog="dot"))
    command = ["dot", f"-T{format}"]
    return subprocess.run(
        command, input=dot.encode(), capture_output=True, check=True, timeout=60
    ).stdout


@contextlib.contextmanager
def _without_stderr() -> Iterator[None]:
    """pygraphviz brings an old Fontconfig, whose C code warns about a newer system's settings."""
    with open(os.dup(2), "wb") as original, open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 2)


def _inline(svg: bytes, label: str) -> str:
    """Keep the shapes and the text. Ids would clash with those of the page's other graphs."""
    root = ElementTree.fromstring(svg)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    for element in root.iter():
        element[:] = [child for child in element if child.tag in _KEPT]
        # A theme may style Graphviz's own class names, `node` and `graph`.
        kind = element.attrib.pop("class", None)
        element.attrib.pop("id", None)
        if kind == "graph":
            element[:] = [child for child in element if child.tag != "polygon"]  # The background.
        elif kind:
            element.set("class", f"docval-{kind}")
    width = float(re.sub("[a-z]+$", "", root.attrib.pop("width")))
    del root.attrib["height"]
    # It may shrink a little to fit the page. Below that the text is too small, so it scrolls.
    root.set("style", f"max-width: {width:g}pt; min-width: {0.7 * width:.0f}pt")
    root.set("role", "img")
    root.set("aria-label", label)
    return ElementTree.tostring(root, encoding="unicode")
