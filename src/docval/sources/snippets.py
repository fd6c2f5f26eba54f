"""Follows the `--8<--` lines of MkDocs' pymdownx.snippets, keeping the true lines of each file."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from docval.sources.markup import Context
from docval.sources.source import Line, Unreadable, dedent, page_lines, read_source

SNIPPET = re.compile(r"""\s*-+8<-+(?:\s+["'](.+)["'])?\s*$""")
#: `file`, `file:1:3,-2:` or `file:section`.
_TARGET = re.compile(r"(.+?)(?::([-\d:,]*)|:([A-Za-z][\w-]*))?")
_RANGE = re.compile(r"(-?\d+)?(?::(-?\d+)?)?")
_SECTION = re.compile(r"-+8<-+\s+\[\s*(start|end)\s*:\s*([\w-]+)\s*\]")

#: Lines of one file.
Part = tuple[list[Line], Context]


def expanded(lines: list[Line], context: Context) -> Iterator[Part]:
    """The lines of a code block, with its snippets in their places. Raises Unreadable."""
    while (cut := next((i for i, it in enumerate(lines) if SNIPPET.match(it.text)), -1)) >= 0:
        parts, count = snippet_lines(lines[cut:], context)
        yield lines[:cut], context
        for part, inner in parts:
            yield from expanded(dedent(part), inner)
        lines = lines[cut + count :]
    yield lines, context


def snippet_lines(lines: list[Line], context: Context) -> tuple[list[Part], int]:
    """What the `--8<--` in the first line includes, and how many lines it takes.

    Raises Unreadable.
    """
    first = SNIPPET.match(lines[0].text)
    if first and first[1]:
        targets, count = [Line(first[1], lines[0].number)], 1
    else:
        marks = (i for i, line in enumerate(lines) if i and SNIPPET.match(line.text))
        count = next(marks, 0) + 1
        targets = [Line(line.text.strip(), line.number) for line in lines[1 : count - 1]]
    # A `;` comments a target out.
    wanted = (line for line in targets if line.text[:1] not in ("", ";") and "://" not in line.text)
    return [_snippet(target, context) for target in wanted if context.files], count


def _snippet(target: Line, context: Context) -> Part:
    match = _TARGET.fullmatch(target.text)
    assert match
    name, ranges, section = match.groups()
    candidates = [folder / name for folder in _folders(context)]
    file = next((file for file in candidates if os.path.isfile(file)), candidates[0]).resolve()
    try:
        if file in context.files:
            raise Unreadable("it includes itself")
        # pymdownx counts the empty text after the last line end as a line.
        lines = page_lines(read_source(file, context.settings.peer.encoding).text + "\n")
        marks = {m.groups(): i for i, line in enumerate(lines) if (m := _SECTION.search(line.text))}
        if section and ("start", section) not in marks:
            raise Unreadable(f"it has no section {section!r}")
        if section:
            lines = lines[marks["start", section] + 1 : marks.get(("end", section))]
        lines = [line for text in (ranges or "").split(",") for line in lines[_slice(text)]]
    except Unreadable as error:
        raise Unreadable(f"{name} cannot be included: {error}", target.number) from None
    inner = replace(context, path=context.settings.relative(file), files=(*context.files, file))
    return [line for line in lines if not _SECTION.search(line.text)], inner


def _slice(text: str) -> slice:
    """Both ends are included. They count from 1, or back from -1."""
    if not (match := _RANGE.fullmatch(text)):
        raise Unreadable(f"{text!r} is no range of lines")
    start, end = int(match[1] or 1), int(match[2] or -1)
    return slice(start - (start > 0), (end + 1 or None) if end < 0 else end)


def _folders(context: Context) -> list[Path]:
    """Those of `base_path` in mkdocs.yml, then all from the project's root down to the page."""
    root, page = context.settings.root, context.files[0]
    above = [folder for folder in reversed(page.parents) if folder.is_relative_to(root)]
    configs = (folder / name for folder in above for name in ("mkdocs.yml", "mkdocs.yaml"))
    bases = [base for file in configs if os.path.isfile(file) for base in _base_paths(file)]
    return [*bases, *above, page.parent]


def _base_paths(file: Path) -> Iterator[Path]:
    import yaml

    # A file that is broken is for MkDocs to report.
    with contextlib.suppress(Unreadable, yaml.YAMLError, AttributeError, TypeError):
        # This loader gives the text of what has a tag, such as `!relative $docs_dir`.
        config = yaml.load(read_source(file).text, yaml.BaseLoader)
        listed = config.get("markdown_extensions", [])
        for entry in listed if isinstance(listed, list) else [listed]:
            options = entry.get("pymdownx.snippets") if isinstance(entry, dict) else None
            bases = options.get("base_path", []) if options else []
            for base in [bases] if isinstance(bases, str) else bases:
                base = base.replace("$docs_dir", config.get("docs_dir", "docs"))
                base = file.parent / base.replace("$config_dir", ".")
                yield base.parent if os.path.isfile(base) else base
