"""What a code cell means, whichever format holds it: its markers, statements and claims."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from docval.core.model import Cell, Claim, Example, Statement, UnrunBlock
from docval.sources.code.blocks import Block, Directive, Piece
from docval.sources.code.plain_code import read_code
from docval.sources.code.subjects import with_comment_claims
from docval.sources.notebook.magics import as_python
from docval.sources.source import Line, dedent

#: The code of a statement that is added to a cell to carry one of its stored outputs.
CARRIER = "pass"
TRACEBACK = "Traceback (most recent call last):"
NEEDS_SCOPE = 'notebooks run with `scope = "all"`'

_DIRECTIVE = re.compile(r"#\s*(?:docval|x?doctest):.*")
_NBVAL_COMMENT = re.compile(r"\s*#+\s*((?:NBVAL|PYTEST_VALIDATE)_\w+)\s*")
_QUARTO_OPTION = re.compile(r"#\s?\|\s*(eval|error)\s*:\s*(\w+)\s*(?:#.*)?")
_SKIPS = ("skip-execution", "nbval-skip", "eval: false")
_IGNORES = ("nbval-ignore-output", "pytest-validate-ignore-output")
_RAISES = ("raises-exception", "nbval-raises-exception")


@dataclass(frozen=True)
class CodeCell:
    """A code cell as its file holds it."""

    path: str
    number: int
    lines: Sequence[Line]
    #: Tags, and options spelled as `eval: false`. Of two options, the later one counts.
    markers: tuple[str, ...] = ()
    #: Its stored outputs. None where nothing is stored, not even a picture.
    outputs: tuple[Claim, ...] | None = None
    hint: str | None = None
    #: The first and last line in the file, where the numbers in `lines` are not the file's.
    span: tuple[int, int] | None = None


def table(data: object, key: str) -> Mapping[str, Any]:
    """A table in a notebook's metadata; empty where it is absent or something else."""
    value = data.get(key) if isinstance(data, Mapping) else None
    return value if isinstance(value, Mapping) else {}


def foreign_kernel(metadata: Mapping[str, Any]) -> str | None:
    """The reason to skip a notebook whose kernel is not Python."""
    kernel = table(metadata, "kernelspec")
    language = kernel.get("language") or table(metadata, "language_info").get("name") or "python"
    return None if "python" in str(language).lower() else f"its kernel is {language}, not Python"


def default_markers(metadata: Mapping[str, Any]) -> tuple[str, ...]:
    """The options that a notebook's metadata gives to every cell."""
    execute = table(metadata, "execute")
    options = {key: execute.get(key, metadata.get(key)) for key in ("eval", "error")}
    if (
        table(metadata, "mystnb").get("execution_allow_errors")
        or table(metadata, "execution").get("allow_errors")
        or table(metadata, "nbsphinx").get("allow_errors")
    ):
        options["error"] = True
    return tuple(f"{key}: {on}".lower() for key, on in options.items() if isinstance(on, bool))


def counted(path: str, blocks: Iterable[UnrunBlock], skip: str | None = None) -> list[Example]:
    """The example of a notebook that does not run. With `skip`, it gets a result."""
    unrun = tuple(blocks)
    return [Example(path, "notebook", path, 1, skip=skip, unrun=unrun)] if unrun else []


class Notebook:
    """Reads cells into blocks, and later tells the statements of those blocks their cell."""

    def __init__(self) -> None:
        self._cells: dict[str, list[tuple[range, Cell]]] = {}

    def read(self, cell: CodeCell) -> list[Block]:
        """Cells must come in order. Raises Unreadable where a magic needs IPython."""
        lines = dedent(list(cell.lines))
        markers = _markers(cell)
        outputs = cell.outputs or ()
        error = next((claim for claim in outputs if claim.form == "error"), None)
        if cell.outputs is None and lines and not markers.isdisjoint(_RAISES):
            error = Claim(TRACEBACK, lines[0].number, lines[0].number, "error")
        may_raise = bool(error) or not markers.isdisjoint((*_RAISES, "error: true"))
        skip = next((f"marked {name}" for name in _SKIPS if name in markers), None)
        if error and error.text.startswith(f"{TRACEBACK}\nKeyboardInterrupt"):
            skip = skip or "its stored run was interrupted"

        code = as_python(lines)
        pieces = _as_one(code) if may_raise else read_code(code)
        if not (filled := [piece for piece in pieces if piece.source]):
            return [Block("script", cell.path, lines[0].number, tuple(pieces))] if pieces else []
        claims = ([error] if error else []) + [claim for claim in outputs if claim is not error]
        pieces = _with_claims(pieces, claims)

        start = filled[0].line
        first, last = cell.span or (cell.lines[0].number, cell.lines[-1].number)
        text = "\n".join(line.text for line in lines)
        numbers = range(lines[0].number, lines[-1].number + 1)
        shift = cell.lines[0].number - first
        own = Cell(cell.number, first, last, text, may_raise, cell.hint, shift)
        self._cells.setdefault(cell.path, []).append((numbers, own))

        # In a stored output, `...` was printed, and stands for nothing else.
        directives = [Directive("ELLIPSIS", False)] if outputs else []
        directives += [Directive("SKIP", True, (skip,))] if skip else []
        directives += [Directive("IGNORE_OUTPUT")] if not markers.isdisjoint(_IGNORES) else []
        return [Block("script", cell.path, start, tuple(pieces), directives=tuple(directives))]

    def finish(self, example: Example) -> Example:
        """An example that holds cells is a notebook."""
        statements = tuple(replace(s, cell=self._cell_of(s)) for s in example.statements)
        if not any(statement.cell for statement in statements):
            return example
        return replace(example, kind="notebook", statements=statements)

    def _cell_of(self, statement: Statement) -> Cell | None:
        cells = self._cells.get(statement.path, [])
        index = bisect.bisect_right(cells, statement.line, key=lambda entry: entry[0].start)
        return cells[index - 1][1] if index and statement.line in cells[index - 1][0] else None


def _markers(cell: CodeCell) -> set[str]:
    found = list(cell.markers)
    for line in cell.lines:
        if comment := _NBVAL_COMMENT.fullmatch(line.text):
            found.append(comment[1].lower().replace("_", "-"))
        elif option := _QUARTO_OPTION.fullmatch(line.text):
            found.append(f"{option[1]}: {option[2].lower()}")
    return set({marker.partition(":")[0]: marker for marker in found}.values())


def _as_one(lines: list[Line]) -> list[Piece]:
    """A cell that may raise is one statement, since an error anywhere in it ends it."""
    pieces = read_code(lines, claims=False)
    if not (filled := [piece for piece in pieces if piece.source]):
        return pieces
    start = filled[0].line
    source = "\n".join(line.text for line in lines if line.number >= start)
    above = [Piece("", p.line, _directives(p)) for p in pieces if p.line < start and _directives(p)]
    return [*above, Piece(source, start, _directives(*(p for p in pieces if p.line >= start)))]


def _with_claims(pieces: list[Piece], claims: list[Claim]) -> list[Piece]:
    """The last statement takes the first claim, unless it has one. Carriers take the others."""
    last = max(index for index, piece in enumerate(pieces) if piece.source)
    if claims and not _has_a_claim(pieces):
        pieces[last], claims = replace(pieces[last], claim=claims[0]), claims[1:]
    # A directive on the last statement speaks for all that the cell shows.
    comments = _directives(pieces[last])
    carrier = Piece(CARRIER, pieces[last].line, comments, is_carrier=True)
    return pieces + [replace(carrier, claim=claim) for claim in claims]


def _has_a_claim(pieces: list[Piece]) -> bool:
    """Whether a comment already says what the last statement shows."""
    return bool([piece for piece in with_comment_claims(pieces) if piece.source][-1].claim)


def _directives(*pieces: Piece) -> tuple[Line, ...]:
    """The comments that hold directives. `RAISES` would take the error from the cell's claim."""
    comments = (comment for piece in pieces for comment in piece.comments)
    return tuple(
        Line(found[0], comment.number)
        for comment in comments
        if (found := _DIRECTIVE.search(comment.text)) and "RAISES" not in found[0]
    )
