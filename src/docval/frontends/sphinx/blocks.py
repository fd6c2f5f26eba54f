"""Finds which statements each code block of a doctree shows.

Examples are read from their sources, since a node's line is only a hint. So blocks and
statements are paired by their text, and each statement is shown at most once.
"""

from __future__ import annotations

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from docutils import nodes
from sphinx import addnodes

from docval.core.model import Example, Statement
from docval.sources.code.lexer import ends_in_string
from docval.sources.code.transcripts import transcript_of
from docval.sources.source import split_lines

#: An example's id and the index of one of its statements.
Reference = tuple[str, int]

_PYTHON = {"", "default", "guess", "py", "py3", "pycon", "pycon3", "python", "python3"}
_PYTHON |= {"ipython", "ipython3"}
_PROMPT = re.compile(r"\s*(>>>|\.\.\.)")
_GALLERY_BLOCK = re.compile(r"GENERATED FROM PYTHON SOURCE LINES (\d+)-")


def is_python(node: nodes.Element) -> bool:
    # docutils' own `code` directive names the language in a class.
    language = node.get("language") or "".join(node["classes"][1:2] * ("code" in node["classes"]))
    return language.lower() in _PYTHON and node.get("testnodetype") != "testoutput"


def text_of(node: nodes.Element) -> str:
    """Without the prompts of IPython, and the outputs that stand in plain code."""
    text = str(node.get("test") or node.astext())
    transcript = None if "testnodetype" in node else transcript_of(split_lines(text))
    return "\n".join(line.text for line in transcript.code) if transcript else text


def has_prompts(node: nodes.Element) -> bool:
    """Prompts in a docstring of the code that a block shows do not count."""
    text = text_of(node)
    prompt = re.search(r"^[ \t]*>>>", text, re.MULTILINE)
    return prompt is not None and not ends_in_string(text[: prompt.start()].split("\n"))


def code_nodes(doctree: nodes.document) -> list[nodes.Element]:
    """Blocks of Python or prompts in the reader's order, hidden `doctest` blocks included."""
    return [
        node
        for node in doctree.findall(nodes.Element)
        if (isinstance(node, nodes.literal_block | nodes.doctest_block) or "testnodetype" in node)
        and (is_python(node) or has_prompts(node))
        and not isinstance(node.parent, nodes.system_message)
    ]


def _squash(line: str) -> str:
    return "".join(line.split())


def _code(line: str) -> str:
    return _squash(line.partition("#")[0]).rstrip(";")


@dataclass
class _Site:
    """A statement in a source. The groups of a page may share one."""

    statement: Statement
    lines: list[str]
    references: list[Reference] = field(default_factory=list)
    shown: bool = False


@dataclass(frozen=True)
class Match:
    references: tuple[Reference, ...]
    #: How many prompts of the block belong to no statement.
    unmatched: int


class Matcher:
    """Pairs blocks, given in the reader's order, with the statements of one page."""

    def __init__(self, page: Sequence[Example], docstrings: Sequence[tuple[str, Example]]) -> None:
        self._starts: dict[str, list[tuple[str | None, list[_Site], int]]] = defaultdict(list)
        self._add(None, page)
        for name, example in docstrings:
            self._add(name, [example])

    def _add(self, name: str | None, examples: Sequence[Example]) -> None:
        sites: dict[tuple[str, int, int], _Site] = {}
        for example in examples:
            visits: Counter[tuple[str, int]] = Counter()  # A file may be included twice.
            for index, statement in enumerate(example.statements):
                if statement.cell:  # Cells are paired as a whole.
                    continue
                if statement.role == "comment":
                    # It counts in the block of the code that it is about, ahead of that code.
                    owners = (
                        site
                        for site in sites.values()
                        if any(w.claim == statement.claim for w in site.statement.watches)
                    )
                    if owner := next(owners, None):
                        owner.references.insert(0, (example.id, index))
                elif lines := list(filter(None, map(_code, statement.source.splitlines()))):
                    visits[statement.path, statement.line] += 1
                    key = (statement.path, visits[statement.path, statement.line], statement.line)
                    site = sites.setdefault(key, _Site(statement, lines))
                    site.references.append((example.id, index))
        # A docstring's lines need not rise: several may map to one line of its source.
        ordered = list(sites.values()) if name else [sites[key] for key in sorted(sites)]
        for position, site in enumerate(ordered):
            self._starts[site.lines[0]].append((name, ordered, position))

    def match(self, node: nodes.Element) -> Match:
        text = text_of(node)
        prompted = has_prompts(node)
        lines = _lines(text, prompted)
        heads = [code for code, is_head in lines if is_head]
        squashed = _squash(text)
        best: tuple[tuple[object, ...], list[_Site], int] | None = None
        # The first prompt may be a malformed one, which is no statement.
        for head in dict.fromkeys(heads[: 3 if prompted else 1]):
            for name, sites, position in self._starts.get(head, ()):
                if sites[position].shown:
                    continue
                taken, unmatched = _walk(lines, squashed, sites, position)
                if taken and (prompted or not unmatched) and _may_show(node, name, taken, prompted):
                    rank = (unmatched, *_distance(node, name, taken[0].statement))
                    if best is None or rank < best[0]:
                        best = rank, taken, unmatched
        if best is None:
            return Match((), len(heads) if prompted else 0)
        for site in best[1]:
            site.shown = True
        return Match(tuple(each for site in best[1] for each in site.references), best[2])


def _lines(text: str, prompted: bool) -> list[tuple[str, bool]]:
    """Each line's code, and whether a statement must account for it."""
    lines = []
    for line in text.splitlines():
        prompt = _PROMPT.match(line) if prompted else None
        if code := _code(line[prompt.end() :] if prompt else line):
            lines.append((code, not prompted or (prompt is not None and prompt[1] == ">>>")))
    return lines


def _walk(
    lines: list[tuple[str, bool]], text: str, sites: list[_Site], position: int
) -> tuple[list[_Site], int]:
    """The run of sites from `position` that the lines show, and the count of lines left over."""
    taken: list[_Site] = []
    rest: list[str] = []
    unmatched = 0
    for code, is_head in lines:
        site = sites[position] if position < len(sites) else None
        if rest and code == rest[0]:
            del rest[0]
        elif site and _starts(site, code, is_head) and _shows(text, site):
            taken.append(site)
            rest = site.lines[1:]
            position += 1
        else:
            unmatched += is_head
    return taken, unmatched


def _starts(site: _Site, code: str, is_head: bool) -> bool:
    """Plain code may stand among prompts, and after a magic such as `%timeit`."""
    if site.shown or not (is_head or site.statement.mode != "single"):
        return False
    return code.endswith(site.lines[0]) if code.startswith("%") else code == site.lines[0]


def _shows(text: str, site: _Site) -> bool:
    """A block with the same code and another output is another block."""
    claim = site.statement.claim
    if claim is None or claim.form != "prompt" or site.statement.mode != "single":
        return True
    return _squash(claim.text.partition("\n")[0]).replace("<BLANKLINE>", "") in text


def _may_show(node: nodes.Element, name: str | None, taken: list[_Site], prompted: bool) -> bool:
    """Keeps a block that never runs from passing for a later or hidden one with the same code."""
    first = taken[0].statement
    if not is_python(node):  # Some dialects run these. Only the line can tell.
        offset = first.line - (node.line or 0)
        return name is None and 0 <= offset <= text_of(node).count("\n") + 2
    if "testnodetype" in node:
        return True
    if name is None and "docstring of " in str(node.source):
        return False
    return first.role == "code" and (prompted or first.mode != "single")


def _distance(node: nodes.Element, name: str | None, statement: Statement) -> tuple[object, ...]:
    """How badly a statement's origin fits what the node says of its own."""
    source = str(node.source)
    if name is not None:
        return name not in _owners(node) and not source.endswith(f"docstring of {name}"), 0, 0
    offset = statement.line - (node.line or 0)
    return not source.replace("\\", "/").endswith(statement.path), offset < 0, abs(offset)


def _owners(node: nodes.Element) -> list[str]:
    """The names of the object whose description holds the node."""
    while node.parent is not None and not isinstance(node, addnodes.desc):
        node = node.parent
    signatures = (child for child in node.children if isinstance(child, addnodes.desc_signature))
    return [f"{each.get('module')}.{each.get('fullname')}" for each in signatures]


def gallery_blocks(
    doctree: nodes.document, example: Example
) -> Iterator[tuple[nodes.Element, Match]]:
    """sphinx-gallery puts a comment with its lines ahead of each block of a script."""
    elements = list(doctree.findall(nodes.Element))
    starts = {
        node: int(lines[1])
        for node in elements
        if isinstance(node, nodes.comment) and (lines := _GALLERY_BLOCK.match(node.astext()))
    }
    # The comment's own last line is wrong where lines are hidden.
    ends = dict(zip(starts, list(starts.values())[1:], strict=False))
    references: list[Reference] = []
    for node in elements:
        if node in starts:
            span = range(starts[node], ends.get(node, sys.maxsize))
            numbered = enumerate(example.statements)
            references = [(example.id, index) for index, each in numbered if each.line in span]
        elif references and isinstance(node, nodes.literal_block) and is_python(node):
            yield node, Match(tuple(references), 0)
            references = []
