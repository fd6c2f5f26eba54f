"""Reads a Jupyter notebook, whose stored outputs are claims."""

from __future__ import annotations

import bisect
import json
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from docval.core.config import Settings
from docval.core.model import Claim, Example, StoredForm, UnrunBlock
from docval.gaps import wording
from docval.sources.code.assemble import apply_gates, assemble
from docval.sources.notebook import cells, located_json
from docval.sources.notebook.cells import CodeCell, Notebook
from docval.sources.notebook.magics import require
from docval.sources.notebook.options import options_of, table
from docval.sources.notebook.outputs import bundle_text, joined, stream_text
from docval.sources.source import Unreadable, read_source, split_lines

Output = Mapping[str, Any]

_FORMS: dict[str, StoredForm] = {"execute_result": "result", "display_data": "display"}
_CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)
_PYTHON_FENCE = re.compile(r"^[ \t>]*(?:```+|~~~+) *(?:python3?|py|pycon)\s*$", re.I | re.M)
#: Under `rich.traceback.install()`, an error is stored as a display.
_RICH_TRACEBACK = re.compile(r"╭─+ Traceback .*╯\n(\w.*)", re.DOTALL)
#: These magics print a fact of the machine, such as whether a file was there already.
_MACHINE_MAGIC = re.compile(
    r"^\s*(?:%%(?:write)?file|%cd|%pwd|%env|%set_env)(?:\s|$)|\Acd [^=\n]*\s*\Z", re.M
)
#: A kernel names its own file and line after the message of a syntax error.
_PLACE = re.compile(r" \((?:\d+\.py|<[\w-]+>), line \d+\)$")
_NAMED = f"{cells.NEEDS_SCOPE}, or when named as a PATH"
_OUT_OF_ORDER = (
    "The execution counts are out of order, so the stored outputs may come from another "
    "order of cells: restart the kernel and run all cells."
)


def read(file: Path, settings: Settings) -> list[Example]:
    path = settings.relative(file)
    try:
        stored = Stored(read_source(settings.root / file).text, path)
        if reason := cells.foreign_kernel(stored.metadata):
            return cells.counted(path, stored.unrun(reason), skip=reason)
        require("IPython", "nbformat")
        has_run = any(cell.count or cell.outputs is not None for cell in stored.code_cells)
        is_complete = all(cell.outputs is not None for cell in stored.code_cells)
        options = options_of(
            file, settings, stored.metadata, has_run=has_run, is_complete=is_complete
        )
        notebook = Notebook(settings, options)
        blocks = [block for cell in stored.code_cells for block in notebook.read(cell)]
    except Unreadable as error:
        return [error.example(path, "notebook")]
    example = assemble(path, "notebook", path, apply_gates(blocks), settings)
    if example is None:
        return cells.counted(path, stored.in_text)
    unrun, python = (*example.unrun, *stored.in_text), _other_python(stored.metadata)
    return [replace(notebook.finish(example), unrun=unrun, stored_under=python)]


def _other_python(metadata: Mapping[str, Any]) -> str | None:
    version = str(table(metadata, "language_info").get("version", "")).split(".")[:2]
    is_other = len(version) == 2 and version != [*map(str, sys.version_info[:2])]
    return ".".join(version) if is_other else None


def count(file: Path, settings: Settings) -> list[Example]:
    """Account for a notebook that is not to run. Nothing that it holds or lacks is an error."""
    path = settings.relative(file)
    try:
        stored = Stored(read_source(settings.root / file).text, path)
    except Unreadable as error:
        return cells.counted(path, [UnrunBlock(path, error.line, _NAMED)])
    return cells.counted(path, stored.unrun(cells.foreign_kernel(stored.metadata) or _NAMED))


def claimed(cell: Mapping[str, Any]) -> Iterator[tuple[StoredForm, str, list[Output]]]:
    """Each claim of a code cell: its form, its text, and the outputs that hold it."""
    outputs = cell.get("outputs", [])
    streams = [o for o in outputs if o["output_type"] == "stream" and o["name"] == "stdout"]
    printed = stream_text("".join(joined(output["text"]) for output in streams))
    for output in outputs:
        if output["output_type"] == "error":
            error = f"{output['ename']}: {_PLACE.sub('', stream_text(joined(output['evalue'])))}"
            yield "error", f"{cells.TRACEBACK}\n{error.removesuffix(': ')}", [output]
        elif (form := _FORMS.get(output["output_type"])) and (text := bundle_text(output["data"])):
            if drawn := _RICH_TRACEBACK.fullmatch(text):
                form, text = "error", f"{cells.TRACEBACK}\n{drawn[1]}"
            yield form, text, [output]
    if printed and not _MACHINE_MAGIC.search(joined(cell["source"])):
        yield "stream", printed, streams


class Stored:
    """The content of an `.ipynb` file. Raises Unreadable."""

    def __init__(self, text: str, path: str) -> None:
        self._path = path
        self._line_ends = [match.start() for match in re.finditer("\n", text)]
        self.code_cells: list[CodeCell] = []
        self.in_text: list[UnrunBlock] = []
        data = _parse(text)
        try:
            self.metadata = table(data, "metadata")
            self.cells: list[Any] = data["cells"]
            self._read_cells()
        except (KeyError, TypeError, AttributeError):
            raise Unreadable(f"it is not a valid notebook: {_invalidity(text)}") from None

    def unrun(self, reason: str) -> list[UnrunBlock]:
        own = [UnrunBlock(self._path, cell.lines[0].number, reason) for cell in self.code_cells]
        return own + self.in_text

    def _line(self, string: object) -> int:
        return bisect.bisect_left(self._line_ends, getattr(string, "start", 0)) + 1

    def _read_cells(self) -> None:
        counts = [n for cell in self.cells if type(n := cell.get("execution_count")) is int]
        hint = None if counts == sorted(set(counts)) else _OUT_OF_ORDER
        free = 1
        for number, cell in enumerate(self.cells, 1):
            source = joined(cell["source"]).replace("\r\n", "\n")
            strings: list[str] = [*located_json.strings(cell["source"])] or [""]
            span = self._line(strings[0]), self._line(strings[-1])
            # Statements need lines of their own, even where one line of JSON holds many.
            lines = split_lines(source, max(span[0], free))
            if cell["cell_type"] == "markdown":
                for fence in _PYTHON_FENCE.finditer(source):
                    line = lines[source.count("\n", 0, fence.start())]
                    self.in_text.append(
                        UnrunBlock(self._path, line.number, wording.IN_NOTEBOOK_TEXT)
                    )
                    free = line.number + 1
            elif cell["cell_type"] == "code" and source.strip():
                metadata = table(cell, "metadata")
                tags = tuple(map(str, metadata.get("tags") or ()))
                claims = self._claims(cell) if cell.get("outputs") else None
                count = n if type(n := cell.get("execution_count")) is int else None
                # This gives plain strings in place of those that know their place.
                mocks = json.loads(json.dumps(table(table(metadata, "nbmake"), "mock")))
                self.code_cells.append(
                    CodeCell(self._path, number, lines, tags, claims, hint, span, count, mocks)
                )
                free = lines[-1].number + 1

    def _claims(self, cell: Mapping[str, Any]) -> tuple[Claim, ...]:
        places = ((form, text, self._line(o[0]["output_type"])) for form, text, o in claimed(cell))
        return tuple(Claim(text, line, line, form) for form, text, line in places)


def _parse(text: str) -> Any:
    try:
        data = located_json.loads(text)
    except json.JSONDecodeError as error:
        if text.startswith("version https://git-lfs"):
            raise Unreadable("it is a Git LFS pointer; run `git lfs pull`") from None
        if conflict := _CONFLICT.search(text):
            line = text.count("\n", 0, conflict.start()) + 1
            raise Unreadable("it holds a merge conflict; resolve that first", line) from None
        raise Unreadable(f"it is not valid JSON: {error.msg}", error.lineno) from None
    except (RecursionError, ValueError) as error:
        raise Unreadable(f"it is not valid JSON: {error}") from None
    if not (isinstance(data, dict) and "worksheets" in data):
        return data
    require("nbformat")
    import nbformat

    try:
        return nbformat.convert(nbformat.reader.reads(text), 4)  # type: ignore[no-untyped-call]
    except Exception as error:
        raise Unreadable(f"it is not a valid notebook: {error}") from None


def _invalidity(text: str) -> str:
    """nbformat's account of what is wrong. Like Jupyter, we open what is only slightly invalid."""
    require("nbformat")
    import nbformat

    try:
        with warnings.catch_warnings(action="ignore"):
            nbformat.validate(json.loads(text), version=4, relax_add_props=True)
    except nbformat.ValidationError as error:
        return f"{error.message:.200}"
    except (KeyError, TypeError, AttributeError, AssertionError):
        pass
    return "it has no list of cells, each with its type and source"
