"""What a code cell means, whichever format holds it: its markers, statements and claims."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from docval.core.config import Settings
from docval.core.constants import Constant
from docval.core.model import Cell, Claim, Example, Statement, UnrunBlock
from docval.gaps import wording
from docval.sources.code.blocks import Block, Directive, Piece
from docval.sources.code.plain_code import read_code
from docval.sources.code.subjects import with_comment_claims
from docval.sources.notebook.magics import as_python
from docval.sources.notebook.options import Options, table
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
#: A later cell may update such a display, and the file stores its last state.
_UPDATABLE = re.compile(r"display_id|DisplayHandle")
#: Jupyter runs every cell inside an event loop. A script does not, and may start its own.
_NEEDS_LOOP = re.compile(r"\b(?:create_task|ensure_future|get_running_loop)\b|^\s*await ", re.M)
_STARTS_LOOP = re.compile(r"\basyncio\.run\(|\brun_until_complete\(")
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
    #: Its stored execution count.
    count: int | None = None
    #: What nbmake assigns after it.
    mocks: Mapping[str, object] = field(default_factory=dict)


def foreign_kernel(metadata: Mapping[str, Any]) -> str | None:
    """The reason to skip a notebook whose kernel is not Python."""
    kernel = table(metadata, "kernelspec")
    language = kernel.get("language") or table(metadata, "language_info").get("name") or "python"
    return None if "python" in str(language).lower() else f"its kernel is {language}, not Python"


def counted(path: str, blocks: Iterable[UnrunBlock], skip: str | None = None) -> list[Example]:
    """The example of a notebook that does not run. With `skip`, it gets a result."""
    unrun = tuple(blocks)
    return [Example(path, "notebook", path, 1, skip=skip, unrun=unrun)] if unrun else []


class Notebook:
    """Reads cells into blocks, and later tells the statements of those blocks their cell."""

    def __init__(self, settings: Settings, options: Options) -> None:
        self._settings, self._options = settings, options
        #: By cell, the values that are assigned after it.
        self._assigned: dict[Cell, Mapping[str, object]] = {}
        self._has_parameters = False
        self._count = 0
        self._cells: dict[str, list[tuple[range, Cell]]] = {}

    def read(self, cell: CodeCell) -> list[Block]:
        """Cells must come in order. Raises Unreadable where a magic needs IPython."""
        lines = dedent(list(cell.lines))
        markers = _markers(cell, self._options.markers)
        outputs = cell.outputs or ()
        error = next((claim for claim in outputs if claim.form == "error"), None)
        if cell.outputs is None and lines and not markers.isdisjoint(_RAISES):
            error = Claim(TRACEBACK, lines[0].number, lines[0].number, "error")
        may_raise = bool(error) or not markers.isdisjoint((*_RAISES, "error: true"))
        skip = next((f"marked {name}" for name in _SKIPS if name in markers), self._options.skip)
        if error and error.text.startswith(f"{TRACEBACK}\nKeyboardInterrupt"):
            skip = skip or wording.INTERRUPTED

        self._count = cell.count or self._count + 1
        code = as_python(lines)
        pieces = _as_one(code) if may_raise else read_code(code)
        if not (filled := [piece for piece in pieces if piece.source]):
            return [Block("script", cell.path, lines[0].number, tuple(pieces))] if pieces else []
        claims = ([error] if error else []) + [claim for claim in outputs if claim is not error]
        text = "\n".join(line.text for line in lines)
        pieces = _with_claims(pieces, claims, bool(_UPDATABLE.search(text)) and not error)

        start = filled[0].line
        first, last = cell.span or (cell.lines[0].number, cell.lines[-1].number)
        numbers = range(lines[0].number, lines[-1].number + 1)
        shift = cell.lines[0].number - first
        own = Cell(cell.number, first, last, text, may_raise, cell.hint, shift, self._count)
        self._has_parameters |= "parameters" in markers
        parameters = self._settings.constants if "parameters" in markers else {}
        if assigned := {**cell.mocks, **parameters}:
            self._assigned[own] = assigned
        self._cells.setdefault(cell.path, []).append((numbers, own))

        # In a stored output, `...` was printed, and stands for nothing else.
        directives = [Directive("ELLIPSIS", False)] if outputs else []
        directives += [Directive("SKIP", True, (skip,))] if skip else []
        directives += [Directive("IGNORE_OUTPUT")] if not markers.isdisjoint(_IGNORES) else []
        return [Block("script", cell.path, start, tuple(pieces), directives=tuple(directives))]

    def finish(self, example: Example) -> Example:
        """An example that holds cells is a notebook."""
        statements = [replace(s, cell=self._cell_of(s)) for s in example.statements]
        if not any(statement.cell for statement in statements):
            return example
        if self._has_parameters:  # As under papermill, only that cell is overridden.
            statements = [replace(statement, constants=()) for statement in statements]
        ends = {s.cell: i for i, s in enumerate(statements) if s.source not in ("", CARRIER)}
        for cell, values in self._assigned.items():
            last = statements[ends[cell]]
            after = (Constant(name, repr(value), after=True) for name, value in values.items())
            statements[ends[cell]] = replace(last, constants=(*last.constants, *after))
        if _runs_in_loop(statements):
            statements = [replace(s, flags=s.flags | {"ASYNC"}) for s in statements]
        statements.sort(key=is_deferred)
        executed = self._options.executed
        return replace(example, kind="notebook", statements=tuple(statements), run_by_site=executed)

    def _cell_of(self, statement: Statement) -> Cell | None:
        cells = self._cells.get(statement.path, [])
        index = bisect.bisect_right(cells, statement.line, key=lambda entry: entry[0].start)
        return cells[index - 1][1] if index and statement.line in cells[index - 1][0] else None


def is_deferred(statement: Statement) -> bool:
    """Whether it carries a display that is compared only once all cells have run."""
    cell, claim = statement.cell, statement.claim
    is_display = statement.source == CARRIER and claim and claim.form == "display"
    return bool(is_display and cell and _UPDATABLE.search(cell.code))


def _runs_in_loop(statements: list[Statement]) -> bool:
    starting = [s for s in statements if _STARTS_LOOP.search(s.source)]
    if starting:  # Jupyter refuses that, and the notebook may show it.
        return all(s.claim and "event loop" in s.claim.text for s in starting)
    return any(_NEEDS_LOOP.search(statement.source) for statement in statements)


def _markers(cell: CodeCell, defaults: tuple[str, ...]) -> set[str]:
    found = [*defaults, *cell.markers]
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


def _with_claims(pieces: list[Piece], claims: list[Claim], on_carriers: bool) -> list[Piece]:
    """The last statement takes the first claim, unless it has one. Carriers take the others."""
    last = max(index for index, piece in enumerate(pieces) if piece.source)
    if claims and not on_carriers and not _has_a_claim(pieces):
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
