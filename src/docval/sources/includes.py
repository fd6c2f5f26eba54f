"""Follows `include` and `literalinclude`, keeping the true lines of each file."""

from __future__ import annotations

import ast
import glob
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PurePosixPath

from docval.core.config import Settings
from docval.gaps import wording
from docval.sources.code.blocks import Block, Problem, message
from docval.sources.code.lexer import parse
from docval.sources.markup import Context, Element, Reader
from docval.sources.source import Line, Unreadable, page_lines, read_source, split_lines

_LANGUAGES = {".py": "python", ".txt": "", "": ""}


def read_include(element: Element, context: Context, reader: Reader) -> Iterable[Block]:
    target = element.argument
    if target.startswith("<"):  # `<isonum.txt>` ships with docutils.
        return []
    if context.files:
        return _read(_resolve(target, context), element, context, reader)
    return [] if context.dialect.reads == "text" else _read_in_docstring(element, context, reader)


def _read_in_docstring(element: Element, context: Context, reader: Reader) -> Iterable[Block]:
    """Sphinx starts from the page that shows the docstring, which may be any, or generated."""
    files = _files_in_docs(element.argument, context.settings)
    blocks = _read(files[0], element, context, reader) if len(files) == 1 else ()
    if context.settings.scope != "all":
        examples = (block for block in blocks if block.kind in ("prompts", "testcode", "testsetup"))
        return [replace(it, kind="unrun", reason=wording.INCLUDED, pieces=()) for it in examples]
    if len(files) == 1:
        return blocks
    count = "several files" if files else "no file"
    text = f"{element.argument} is not included: the docs have {count} of that name"
    return [message(context.path, Problem("not-run", element.line, text, "note", incidental=True))]


def _files_in_docs(target: str, settings: Settings) -> list[Path]:
    """The files whose path ends as the target does, without those that only copy another."""
    ending = "/".join(part for part in PurePosixPath(target).parts if part not in ("/", ".."))
    folders = {*settings.root.glob("doc*"), *map(settings.root.joinpath, settings.paths)}
    found = {file for it in folders if ending for file in it.rglob(glob.escape(ending))}
    readable = (file for file in found if file.is_file() and os.access(file, os.R_OK))
    deepest_first = sorted(readable, key=lambda it: (-len(it.parts), it))
    return [file.resolve() for file in {it.read_bytes(): it for it in deepest_first}.values()]


def _read(file: Path, element: Element, context: Context, reader: Reader) -> Iterable[Block]:
    target = element.argument
    options = {key: value.text for key, value in element.options.items()}
    literal = element.name == "literalinclude"
    if not literal and file in context.files:
        return [context.error(element.line, f"{target} includes itself", "unreadable")]
    try:
        text = read_source(file, options.get("encoding") or context.settings.peer.encoding).text
        lines = (_literal_part if literal else _included_part)(text, options)
    except (Unreadable, ValueError) as error:
        return [context.error(element.line, f"{target} cannot be included: {error}", "unreadable")]
    inner = replace(context, path=context.settings.relative(file), files=(*context.files, file))
    if literal:
        language = options.get("language", _LANGUAGES.get(file.suffix, file.suffix[1:]))
        return [] if "diff" in options else [inner.listing(language, lines)]
    if "literal" in options or "code" in options:
        return [inner.listing(options.get("code", _LANGUAGES.get(file.suffix, "text")), lines)]
    if "parser" in options and context.parsers:
        reader = context.parsers[bool(re.search("myst|markdown|commonmark", options["parser"]))]
    return reader(lines, inner)


def _resolve(target: str, context: Context) -> Path:
    page = context.files[0]
    if target.startswith("/"):
        # It is relative to Sphinx's source folder: that of conf.py, or some other above the page.
        folders = sorted(page.parents, key=lambda folder: not _exists(folder / "conf.py"))
    else:
        folders = [page.parent, context.files[-1].parent]
    candidates = [folder / target.lstrip("/") for folder in folders]
    return next((file.resolve() for file in candidates if _exists(file)), candidates[0])


def _exists(file: Path) -> bool:
    try:
        return file.exists()
    except OSError:
        return False


def _included_part(text: str, options: dict[str, str]) -> list[Line]:
    start, end = (
        int(options[key]) if key in options else None for key in ("start-line", "end-line")
    )
    lines = page_lines(text)[start:end]
    if not lines:
        return []
    text, first = "\n".join(line.text for line in lines), lines[0].number
    if "start-after" in options:
        marker = options["start-after"] or "\n\n"
        before, found, text = text.partition(marker)
        if not found:
            raise ValueError(f"it does not hold the `start-after` text {marker!r}")
        first += (before + marker).count("\n")
    if "end-before" in options:
        marker = options["end-before"] or "\n\n"
        text, found, _ = text.partition(marker)
        if not found:
            raise ValueError(f"it does not hold the `end-before` text {marker!r}")
    return split_lines(text, first)


def _literal_part(text: str, options: dict[str, str]) -> list[Line]:
    lines = split_lines(text)
    if "pyobject" in options:
        lines = lines[_span(text, options["pyobject"])]
    for key in ("start-at", "start-after", "end-at", "end-before"):
        if key not in options:
            continue
        skipped = int(key == "end-before")  # Sphinx does not look for it in the first line
        found = (i for i in range(skipped, len(lines)) if options[key] in lines[i].text)
        if (index := next(found, None)) is None:
            raise ValueError(f"it does not hold the `{key}` text {options[key]!r}")
        index += key in ("start-after", "end-at")
        lines = lines[index:] if key.startswith("start") else lines[:index]
    if "lines" in options:
        chosen = []
        for part in options["lines"].split(","):
            first, dash, last = (piece.strip() for piece in part.partition("-"))
            chosen += lines[int(first or 1) - 1 : int(last or len(lines)) if dash else int(first)]
        lines = chosen
    return lines


def _span(text: str, name: str) -> slice:
    if not (tree := parse(text)):
        raise ValueError("it is not valid Python")
    body = tree.body
    for part in name.split("."):
        kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        node = next((node for node in body if isinstance(node, kinds) and node.name == part), None)
        if node is None:
            raise ValueError(f"it does not define {name!r}")
        first = min(item.lineno for item in (node, *node.decorator_list))
        span, body = slice(first - 1, node.end_lineno), node.body
    return span
