"""Reads notebooks that are plain text and store no outputs: MyST, Quarto and percent scripts."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from docval.core.config import Settings
from docval.core.model import Example, UnrunBlock
from docval.sources import markdown
from docval.sources.code.assemble import apply_gates, assemble
from docval.sources.code.blocks import Block
from docval.sources.code.lexer import START, lex
from docval.sources.code.prompts import may_hold_example
from docval.sources.markup import Context, Element
from docval.sources.notebook import cells
from docval.sources.notebook.cells import CodeCell, Notebook
from docval.sources.notebook.options import Options, options_of, table
from docval.sources.pages import read_page
from docval.sources.source import Line, Unreadable, read_source, split_lines

_MYST_CELL = re.compile(r"^[ \t>]*(?:```+|~~~+|:::+) *\{code-cell\}", re.MULTILINE)
_QUARTO_CELL = re.compile(r"[ \t>]*```+ *\{python\b")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_KNITR_OPTION = re.compile(r"\b(eval|error)\s*=\s*(true|false)\b", re.IGNORECASE)

_PERCENT = re.compile(r"# ?%%(?:\s|$)")
#: No code and no docstring stands above the first cell.
_PERCENT_SCRIPT = re.compile(r"(?:[ \t]*(?:#.*)?\n)*?# ?%%\s")
_NO_CODE = re.compile(r"""\[(?:markdown|md|raw)\]|\blanguage=|\bactive=["'](?![^"']*ipynb)""")
_TAGS = re.compile(r"\btags=\[(.*?)\]")
_COMMENTED_MAGIC = re.compile(r"^(\s*)# (?=(?:[\w, ]+= *)?(?:%%?|!)[A-Za-z])")


def is_myst(file: Path, settings: Settings) -> bool:
    """Where its cells do not run, a MyST notebook is a page like any other."""
    return (
        file.suffix.lower() in markdown.SUFFIXES
        and _runs_cells(settings)
        and bool(_MYST_CELL.search(_text_of(file, settings)))
    )


def is_percent(file: Path, settings: Settings) -> bool:
    """A module may have `# %%` marks too: one in a package, or one with prompts."""
    if file.suffix != ".py" or file.with_name("__init__.py").exists():
        return False
    text = _text_of(file, settings)
    return bool(_PERCENT_SCRIPT.match(text)) and not may_hold_example(text)


def _runs_cells(settings: Settings) -> bool:
    return settings.code_blocks or settings.scope == "all"


def _text_of(file: Path, settings: Settings) -> str:
    """Empty for a file that cannot be read. The format that takes it will say why."""
    with contextlib.suppress(Unreadable):
        return read_source(settings.root / file).text
    return ""


def _yaml(text: str) -> Mapping[str, Any]:
    import yaml

    with contextlib.suppress(yaml.YAMLError, ValueError, RecursionError):
        if isinstance(data := yaml.safe_load(text), dict):
            return data
    return {}


def _front_matter(text: str) -> Mapping[str, Any]:
    return _yaml(match[1]) if (match := _FRONT_MATTER.match(text)) else {}


def read_myst(file: Path, settings: Settings) -> list[Example]:
    metadata = _front_matter(_text_of(file, settings))
    options = options_of(file, settings, metadata)
    return _read_page(file, settings, cells.foreign_kernel(metadata), options)


def read_quarto(file: Path, settings: Settings) -> list[Example]:
    if not _runs_cells(settings):
        return read_page(file, settings, markdown.read)
    # The project's options, then each folder's, then the page's own.
    above = [it for it in (settings.root / file).parents if it.is_relative_to(settings.root)]
    tables = [
        (folder, _yaml(_text_of(folder / name, settings)))
        for folder in reversed(above)
        for name in ("_quarto.yml", "_metadata.yml")
    ]
    metadata = [*(data for _, data in tables), _front_matter(_text_of(file, settings))]
    examples = _read_page(file, settings, None, options_of(file, settings, *metadata))
    for folder, data in tables:
        if table(data, "project").get("execute-dir") == "project":
            examples = [replace(each, folder=settings.relative(folder)) for each in examples]
    return examples


def count_quarto(file: Path, settings: Settings) -> list[Example]:
    path = settings.relative(file)
    fences = (
        line for line in split_lines(_text_of(file, settings)) if _QUARTO_CELL.match(line.text)
    )
    return cells.counted(path, (UnrunBlock(path, f.number + 1, cells.NEEDS_SCOPE) for f in fences))


def _read_page(
    file: Path, settings: Settings, foreign: str | None, options: Options
) -> list[Example]:
    """The page's prompts and other blocks run among its cells, in the order of the text."""
    path, notebook = settings.relative(file), Notebook(settings, options)
    elements: list[UnrunBlock] = []

    def read_cell(element: Element, context: Context) -> Iterable[Block]:
        language = element.argument.lower().partition(" ")[0]
        reason = foreign or (None if "py" in (language or "py") else f"it is in {language}")
        elements.append(UnrunBlock(context.path, element.line + 1, reason or ""))
        tags = re.findall(r"\w[\w-]*", element.options.get("tags", Line("", 0)).text)
        if settings.scope != "all":  # Only there does a new kind of claim fail a page.
            tags = ["error: true" if tag.endswith("raises-exception") else tag for tag in tags]
        knitr = (f"{key}: {on}".lower() for key, on in _KNITR_OPTION.findall(element.argument))
        body = element.body
        if load := element.options.get("load"):
            body = [Line(f'%run -i "{load.text}"', load.number)]
        cell = CodeCell(context.path, len(elements), body, (*tags, *knitr))
        return [] if reason else notebook.read(cell)

    def read(lines: list[Line], context: Context) -> Iterable[Block]:
        return markdown.read(lines, replace(context, read_cell=read_cell))

    try:
        examples = read_page(file, replace(settings, namespace="page"), read)
    except Unreadable as error:
        return [error.example(path, "notebook")]
    unrun = tuple(block for block in elements if block.reason)
    if not examples:
        return cells.counted(path, unrun, skip=foreign)
    first, *others = map(notebook.finish, examples)
    return [replace(first, unrun=first.unrun + unrun), *others]


def read_percent(file: Path, settings: Settings) -> list[Example]:
    path, text = settings.relative(file), _text_of(file, settings)
    header = table(_front_matter(re.sub(r"(?m)\A#!.*\n|^# ?", "", text)), "jupyter")
    code_cells = list(_percent_cells(path, split_lines(text)))
    if settings.scope != "all":
        unrun = (UnrunBlock(path, cell.lines[0].number, cells.NEEDS_SCOPE) for cell in code_cells)
        return cells.counted(path, unrun)
    notebook = Notebook(settings, options_of(file, settings, header))
    try:
        blocks = [block for cell in code_cells for block in notebook.read(cell)]
    except Unreadable as error:
        return [error.example(path, "notebook")]
    example = assemble(path, "notebook", path, apply_gates(blocks), settings)
    return [notebook.finish(example)] if example else []


def _percent_cells(path: str, lines: list[Line]) -> Iterator[CodeCell]:
    starts = [index for index, line in enumerate(lines) if _PERCENT.match(line.text)]
    for number, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=False), 1):
        title, body = lines[start].text, lines[start + 1 : end]
        if _NO_CODE.search(title) or all(line.blank for line in body):
            continue
        tags = re.findall(r"[\w-]+", "".join(_TAGS.findall(title)))
        yield CodeCell(path, number, list(_uncommented(body)), tuple(tags))


def _uncommented(lines: list[Line]) -> Iterator[Line]:
    """jupytext writes magics as comments, with or without a header."""
    state = START
    for line in lines:
        text = line.text if state.open else _COMMENTED_MAGIC.sub(r"\1", line.text)
        state = lex(line.text, state)
        yield Line(text, line.number)
