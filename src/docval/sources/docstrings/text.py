"""Reads the examples and reference sections in the text of one docstring."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatch
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from docval.core.config import Settings
from docval.core.model import Example, ModuleSource
from docval.core.overrides import settings_at
from docval.gaps import wording
from docval.sources import rst
from docval.sources.code.assemble import apply_gates, assemble, split_groups
from docval.sources.code.blocks import Block, Directive, Problem, message
from docval.sources.docstrings.catalogue import Entry
from docval.sources.docstrings.literals import Literal, literals_of
from docval.sources.docstrings.locate import Place
from docval.sources.docstrings.sections import reference_of
from docval.sources.headings import has_sections, reads_all_docstrings, reads_promptless
from docval.sources.markup import Context
from docval.sources.source import Line, dedent, expand_tabs

_SECTION = re.compile(r"(?:Examples?|Doctest) *::? *")
_HEADING = re.compile(r"[A-Z]\w+(?: [A-Z]\w+)? *::? *")


def read_docstring(entry: Entry, settings: Settings) -> list[Example]:
    """One example, or one for each group, or for each `Example` section in xdoctest's style."""
    settings = settings_at(settings, entry.path, [*entry.names, entry.source.name])
    lines = _lines_of(entry)
    examples = _examples(entry, lines, settings)
    if settings.checks.get("section") == "off":
        return examples
    if not any(example.statements for example in examples):
        if not (reads_all_docstrings(settings) and entry.public and has_sections(entry.doc)):
            return examples
        start = next(line.number for line in lines if not line.blank)
        examples = examples or [_labelled(Example(entry.id, "docstring", entry.path, start), entry)]
    first, *others = examples
    statements = [statement for example in examples for statement in example.statements]
    first = replace(first, reference=reference_of(entry, lines, statements, first.line))
    is_empty = not (first.reference or first.statements or first.findings or first.unrun)
    return others if is_empty else [first, *others]


def read_unimported(file: Path, settings: Settings) -> Iterator[Example]:
    """The examples in a module's strings as they are written, without importing it."""
    promptless = literals_of(str(file), sections=True) if reads_promptless(settings) else ()
    for literal in (*literals_of(str(file)), *promptless):
        yield from read_literal(literal, settings)


def read_literal(literal: Literal, settings: Settings) -> list[Example]:
    source = ModuleSource(Path(literal.file).stem, literal.file)
    path = settings.relative(literal.file)
    entry = Entry("", (), literal.text, Place.of(literal), path, source, None, "")
    return _examples(entry, _lines_of(entry), settings)


def _lines_of(entry: Entry) -> list[Line]:
    texts = entry.doc.replace("\r\n", "\n").split("\n")
    numbers = entry.place.numbers if entry.place else range(1, len(texts) + 1)
    first, *rest = expand_tabs([Line(*pair) for pair in zip(texts, numbers, strict=True)])
    # The first line follows the quotes, so its indentation says nothing.
    margin = min((line.indent for line in rest if not line.blank), default=0)
    lines = [Line(first.text.lstrip(), first.number)]
    lines += (Line(line.text[margin:], line.number) for line in rest)
    return lines


def _labelled(example: Example, entry: Entry) -> Example:
    return replace(example, names=entry.names, module=entry.source, located=entry.place is not None)


def _examples(entry: Entry, lines: list[Line], settings: Settings) -> list[Example]:
    path = entry.path
    context = Context(settings, path)
    gates = list(_magic_variables(entry, path, lines[0].number))
    examples: list[Example] = []
    for part in _parts(lines, settings):
        stem = f"{entry.id}:{len(examples)}" if examples else entry.id
        for group, blocks in _groups(apply_gates([*gates, *rst.read(part, context)]), context):
            name = stem if group == "default" else f"{stem}#{group}"
            if example := assemble(name, "docstring", path, blocks, settings):
                if _is_hidden_from_xdoctest(entry, settings):
                    example = replace(example, findings=(), skip=wording.SET_AT_RUN_TIME)
                examples.append(_labelled(example, entry))
    return examples


def _groups(blocks: list[Block], context: Context) -> Iterable[tuple[str, list[Block]]]:
    """Each `sphinx.ext.doctest` group, where the docstring itself names several."""
    named = {group for block in blocks if block.path == context.path for group in block.groups}
    if context.settings.scope != "all" or len(named - {"*"}) < 2:
        return [("default", blocks)]
    # An included set-up lists the groups of every docstring that uses it.
    return [
        (group, members)
        for group, members in split_groups(blocks, context.settings)
        if any(block.path == context.path for block in members)
    ]


def _is_hidden_from_xdoctest(entry: Entry, settings: Settings) -> bool:
    if not settings.reads_docstrings_statically:
        return False
    if not entry.place:
        # It imports an extension module, but not the submodules that one makes.
        stem = entry.source.name.rpartition(".")[2]
        return not entry.source.file.endswith(tuple(stem + suffix for suffix in EXTENSION_SUFFIXES))
    return bool(entry.qualname) and not entry.place.literals[0].opens_body


def _parts(lines: list[Line], settings: Settings) -> list[list[Line]]:
    style = settings.peer.style
    if not settings.dialect_rules.grammar.has_styles or style == "freeform":
        return [lines]
    sections: list[list[Line]] = []
    inside = indented = False
    for line, below in zip(lines, [*lines[1:], Line("", 0)], strict=True):
        if _SECTION.fullmatch(line.text) and (below.blank or below.indent):
            sections.append([])
            inside, indented = True, False
        # A section that is not indented runs to the next heading.
        elif not line.blank and not line.indent and (indented or _HEADING.fullmatch(line.text)):
            inside = False
        elif inside:
            sections[-1].append(line)
            indented = indented if line.blank else bool(line.indent)
    if style == "auto" and not sections:
        return [lines]
    return [dedent(section) for section in sections]


def _magic_variables(entry: Entry, path: str, line: int) -> Iterator[Block]:
    """Apply doctest-plus's `__doctest_skip__` and `__doctest_requires__`."""
    namespace = getattr(entry.module, "__dict__", {})

    def matches(patterns: object) -> bool:
        if not isinstance(patterns, list | tuple | set | frozenset):
            patterns = [patterns]
        return any(fnmatch(entry.qualname or ".", str(pattern)) for pattern in patterns)

    if matches(namespace.get("__doctest_skip__", ())):
        skip = Directive("SKIP", True, ("listed in __doctest_skip__",))
        yield Block("gate", path, line, directives=(skip,))
    requires = namespace.get("__doctest_requires__", {})
    if not isinstance(requires, Mapping):
        text = "`__doctest_requires__` must be a dict of name patterns and lists of packages"
        yield message(path, Problem("directive", line, text))
        return
    for patterns, packages in requires.items():
        if matches(patterns):
            listed = packages if isinstance(packages, list | tuple | set) else [packages]
            wanted = tuple(f"package:{package}" for package in listed)
            yield Block("gate", path, line, directives=(Directive("REQUIRES", True, wanted),))
