"""Collects each page's examples into the environment while Sphinx reads it."""

from __future__ import annotations

import doctest
import functools
import inspect
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.environment import BuildEnvironment

from docval.core.config import Settings
from docval.core.model import Claim, Example, Statement
from docval.frontends.sphinx import blocks, notebooks
from docval.frontends.sphinx.blocks import Match, Reference
from docval.frontends.sphinx.directives import slot
from docval.gaps import wording
from docval.sources import formats
from docval.sources.code.prompts import may_hold_example
from docval.sources.discover import is_excluded
from docval.sources.docstrings import examples_of
from docval.sources.site import Site


@dataclass(frozen=True)
class Block:
    """A code block that the reader sees."""

    anchor: str
    references: tuple[Reference, ...]


@dataclass(frozen=True)
class Drawing:
    """An `autograd-graph` directive."""

    anchor: str
    expression: str
    #: The statement above it; None where it has none.
    reference: Reference | None
    location: str


@dataclass(frozen=True)
class Page:
    examples: tuple[Example, ...] = ()
    blocks: tuple[Block, ...] = ()
    drawings: tuple[Drawing, ...] = ()


def pages(env: BuildEnvironment) -> dict[str, Page]:
    """By docname."""
    stored: dict[str, Page] = vars(env).setdefault("docval_pages", {})
    return stored


def with_unique_ids(pages: Mapping[str, Page]) -> dict[str, Page]:
    """A module and its function may share a name, and be shown on different pages."""
    admitted: dict[str, Example] = {}
    return {docname: _renamed(pages[docname], admitted) for docname in sorted(pages)}


def _renamed(page: Page, admitted: dict[str, Example]) -> Page:
    examples = tuple(_admit(example, admitted) for example in page.examples)
    ids = {old.id: new.id for old, new in zip(page.examples, examples, strict=True)}
    if all(old == new for old, new in ids.items()):
        return page
    return Page(
        examples,
        tuple(
            replace(each, references=tuple((ids[name], index) for name, index in each.references))
            for each in page.blocks
        ),
        tuple(
            replace(each, reference=each.reference and (ids[each.reference[0]], each.reference[1]))
            for each in page.drawings
        ),
    )


def _admit(example: Example, admitted: dict[str, Example]) -> Example:
    """Add an example under an id that no other one has."""
    while admitted.setdefault(example.id, example).statements != example.statements:
        example = replace(example, id=f"{example.id}@{example.path}")
    return example


def docstring_examples(
    name: str, obj: object, lines: Sequence[str], settings: Settings
) -> list[Example]:
    """The examples of the docstring that autodoc is about to show under `name`."""
    shown = {line.strip() for line in lines} - {""}
    best, overlap = None, 0
    for candidate in _holders(name, obj):
        text = getattr(candidate[0], "__doc__", None)
        common = len(shown & set(map(str.strip, text.splitlines()))) if type(text) is str else 0
        if common > overlap:
            best, overlap = candidate, common
    if best is None or 2 * overlap < len(shown):
        # The text is no object's: it stands under an attribute's assignment, or in a `#:` comment.
        best = (None, name) if may_hold_example("\n".join(lines)) else None
    examples = examples_of(*best, settings) if best else []
    return [each for each in examples if not is_excluded(settings.root / each.path, settings)]


def _holders(name: str, obj: object) -> Iterator[tuple[object, str]]:
    """The objects from which autodoc may have taken the text, with their names."""
    yield obj, name
    parent, _, member = name.rpartition(".")
    owner, members = (obj, ["__init__", "__new__"])
    if not inspect.isclass(obj):
        owner, members = _resolve(parent), [member]
    for base in owner.__mro__ if inspect.isclass(owner) else ():
        for member in members:
            if member in vars(base):
                yield vars(base)[member], f"{base.__module__}.{base.__qualname__}.{member}"


def _resolve(name: str) -> Any:
    """Look up a name that autodoc has imported."""
    if not name or name in sys.modules:
        return sys.modules.get(name)
    parent, _, member = name.rpartition(".")
    return inspect.getattr_static(_resolve(parent), member, None)


def read(
    env: BuildEnvironment,
    doctree: nodes.document,
    docstrings: Sequence[tuple[str, Example]],
    script: Example | None,
    originals: Sequence[Path],
    settings: Settings,
) -> Page:
    """Collect the page being read, and tag the nodes that show its statements.

    For a page that sphinx-gallery generates, `script` or `originals` is what it was made from.
    """
    file = Path(env.doc2path(env.docname))
    sources = [settings.root / script.path] if script else originals or [file]
    wanted = [source for source in sources if not is_excluded(source, settings)]
    if not script and _is_generated(doctree):  # Its script is gone.
        wanted = []
    excluded = not wanted
    named = [settings.root / path for path in settings.paths]
    site = Site(Path(env.srcdir), env.config.extensions, functools.partial(getattr, env.config))
    if site.autoapi_folder in file.parents:  # Its examples are those of its docstrings.
        wanted = []
    own = (
        [script]
        if script and wanted
        else [e for f in wanted for e in formats.read(f, settings, named, site)]
    )
    examples = {each.id: each for each in own}
    docstrings = [(name, _admit(example, examples)) for name, example in docstrings]
    # autodoc takes a C function's docstring to be in the module that exports the function.
    for path in {each.path for example in examples.values() for each in example.statements}:
        if (settings.root / path).is_file() and settings.root / path != file:
            env.note_dependency(settings.root / path)

    matcher = blocks.Matcher([] if script else own, docstrings)
    scripted = dict(blocks.gallery_blocks(doctree, script)) if script and own else {}
    unseen = Example(f"{settings.relative(file)}#unread", "page", settings.relative(file), 1)
    numbers: Counter[str] = Counter()
    found = []
    cells: dict[nodes.Element, Match] = {
        node: Match(shown, 0) for node, shown in notebooks.shown_cells(doctree, own)
    }
    in_cells = {inner for node in cells for inner in node.findall(nodes.literal_block)}
    for node in [*cells, *(node for node in blocks.code_nodes(doctree) if node not in in_cells)]:
        match = cells.get(node) or scripted.get(node) or matcher.match(node)
        if isinstance(node, nodes.comment):
            continue
        references = match.references
        if not excluded and _is_unseen(node, match, settings):
            first = len(unseen.statements)
            unseen = replace(unseen, statements=unseen.statements + _outline(node, match, unseen))
            references += tuple((unseen.id, i) for i in range(first, len(unseen.statements)))
        if references:
            slug = re.sub(r"[^A-Za-z0-9_.]+", "-", references[0][0]).strip("-")
            numbers[slug] += 1
            found.append(Block(f"docval-{slug}-{numbers[slug]}", references))
            node["docval"] = (env.docname, found[-1].anchor)
    if unseen.statements:
        examples[unseen.id] = replace(unseen, line=unseen.statements[0].line, skip=wording.UNSEEN)
    drawings = _drawings(env.docname, doctree, list(examples.values()), found)
    return Page(tuple(examples.values()), tuple(found), tuple(drawings))


def _is_generated(doctree: nodes.document) -> bool:
    comments = (node for node in doctree.children[:5] if isinstance(node, nodes.comment))
    return any("AUTOMATICALLY GENERATED BY SPHINX-GALLERY" in node.astext() for node in comments)


def _is_unseen(node: nodes.Element, match: Match, settings: Settings) -> bool:
    file, found, _ = str(node.source).partition(":docstring of ")
    if not blocks.is_python(node) or (found and is_excluded(Path(file), settings)):
        return False
    if match.references or "testnodetype" not in node:
        return bool(match.unmatched) and (bool(match.references) or blocks.has_prompts(node))
    return bool(re.search(r"^\s*(?!>>>\s*#)[^#\s]", blocks.text_of(node), re.MULTILINE))


def _outline(node: nodes.Element, match: Match, example: Example) -> tuple[Statement, ...]:
    """Statements that never run, so that coverage counts the block's claims as not checked."""
    line = (node.line or 1) if str(node.source).endswith(example.path) else 1
    try:
        parsed = [] if match.references else doctest.DocTestParser().get_examples(node.astext())
    except ValueError:
        parsed = []
    return tuple(
        Statement(
            each.source, example.path, line, Claim(each.want, line, line) if each.want else None
        )
        for each in parsed
    ) or (Statement("pass", example.path, line),)


def _drawings(
    docname: str, doctree: nodes.document, examples: list[Example], found: list[Block]
) -> Iterator[Drawing]:
    """Each directive takes the nearest statement above it that asks for its expression."""
    by_anchor = {block.anchor: block for block in found}
    wanted = [
        ((example.id, index), "".join(expression.split()))
        for example in examples
        for index, statement in enumerate(example.statements)
        for expression in statement.graphs
    ]
    above: tuple[Reference, ...] = ()
    number = 0
    for node in doctree.findall(nodes.Element):
        if isinstance(node, slot):
            number += 1
            fitting = [each for each in wanted if each[1] == "".join(node["expression"].split())]
            # The statement may be a hidden one, which no block shows.
            chosen = min(fitting, key=lambda each: each[0] not in above, default=None)
            if chosen:
                wanted.remove(chosen)
            anchor = f"docval-graph-{number}"
            node["docval"] = (docname, anchor)
            location = f"{node.source}:{node.line}"
            yield Drawing(anchor, node["expression"], chosen[0] if chosen else None, location)
        elif "docval" in node:
            above = by_anchor[node["docval"][1]].references
