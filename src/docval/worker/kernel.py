"""Plays Jupyter's kernel: gathers what each cell shows, for the claims that its file stores."""

from __future__ import annotations

import contextlib
import importlib.util
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from docval.core.gaps import AFTER_FAILURE, Gap, Need
from docval.core.model import Cell, Claim, Example, Observation, Statement
from docval.sources.code.lexer import lex
from docval.sources.notebook.cells import CARRIER, is_deferred
from docval.sources.notebook.outputs import bundle_text, stream_text
from docval.worker import devices
from docval.worker.capture import Capture
from docval.worker.importing import when_imported

if TYPE_CHECKING:
    from docval.worker.shell import ZMQInteractiveShell

_VERSION = re.compile(r"\d+(?:\.\d+){2,}[\w.+-]*")

#: By the form of the claim: each text that a cell has shown, with its display id.
Shown = defaultdict[str, list[tuple[str | None, str]]]


class Kernel:
    def __init__(self, example: Example, capture: Capture) -> None:
        self._statements, self._capture = example.statements, capture
        self._shell: ZMQInteractiveShell | None = None
        #: The index of each cell's last statement, whose value is the cell's result.
        self._ends = {
            s.cell: i for i, s in enumerate(example.statements) if s.source not in ("", CARRIER)
        }
        self._shown: Shown = defaultdict(list)
        #: The displays of the cells that have ended, which a later one may update.
        self._displays: dict[Cell, list[tuple[str | None, str]]] = {}
        self._first_gap: Gap | None = None
        #: What `clear_output(wait=True)` leaves in view until the next output.
        self._fading: Shown | None = None
        #: Why some of this cell did not run, and why some of this statement.
        self._cell_gap: Gap | None = None
        self._statement_gap: Gap | None = None
        self._displayed = ""
        #: The gap and the text of each command that did not run.
        self._commands: list[tuple[Gap, str]] = []

    @contextlib.contextmanager
    def started(self, folder: Path) -> Iterator[Kernel]:
        """Cells of plain Python with no stored outputs run without IPython too."""
        if not importlib.util.find_spec("IPython"):
            yield self
            return
        from docval.worker import shell

        with shell.started(folder) as self._shell, when_imported("pandas", _widen_tables):
            self._shell.on_display = self._display
            self._shell.on_clear = self._clear
            self._shell.on_skip = self._skip
            self._begin_cell(0)
            yield self

    def revise(self, index: int, seen: Observation, value: object) -> Observation:
        """Give a statement with a stored claim the output of its whole cell, of that form.

        `value` is that of the statement's final expression.
        """
        statement = self._statements[index]
        cell, claim = statement.cell, statement.claim
        if self._statement_gap and not seen.raised:
            seen = replace(seen, skipped=seen.skipped or self._statement_gap)
        displayed, self._displayed, self._statement_gap = self._displayed, "", None
        if cell is None:
            self._begin_cell(index + 1)
            return seen
        if is_deferred(statement):
            self._shown["display"], self._cell_gap = self._displays[cell], self._first_gap
        self._shown["stream"].append((None, seen.printed))
        self._show_result(index, value)
        if seen.assigned and self._shell and "assign" in self._shell.ast_node_interactivity:
            self._shown["result"].append((None, seen.assigned))
        if cell.may_raise and not (claim and claim.form == "error"):
            seen = replace(seen, raised=None)
        elif seen.raised and not cell.may_raise and (not claim or claim.is_stored):
            self._cell_gap = self._cell_gap or AFTER_FAILURE
        self._cell_gap = self._cell_gap or seen.skipped
        self._first_gap = self._first_gap or self._cell_gap

        if claim and not claim.is_stored:
            seen = replace(seen, output=seen.output + displayed)
        else:
            # Unclaimed output is left out, or the claim of a later cell could stand for it.
            text = self._take(claim.form) if claim and claim.form != "error" else ""
            seen = replace(seen, output=text, printed=text, stderr="", echo=None, assigned=None)
            if claim and not seen.raised and not seen.skipped:
                seen = replace(seen, skipped=self._reason_not_to_compare(claim, cell, text))
        if index + 1 == len(self._statements) or self._statements[index + 1].cell != cell:
            self._displays[cell] = self._shown["display"]
            self._begin_cell(index + 1)
        return seen

    def shows_only(self, statement: Statement, value: object) -> bool:
        """Whether a statement's claim shows nothing but its value, or what it alone prints."""
        claim = statement.claim
        if not claim or not claim.is_stored or claim.form == "result":
            return not self._shown["result"]
        silent = not any(text for _, text in self._shown["stream"])
        return claim.form == "stream" and value is None and silent

    def stopped(self, error: BaseException) -> Gap | None:
        """Where an error is that of a command which does not run, or misses its result."""
        if type(error).__name__ == "NotRun":
            return self._statement_gap
        name = error.name if isinstance(error, NameError) else None
        return next(
            (gap for gap, command in self._commands if name in re.findall(r"\w+", command)), None
        )

    def _begin_cell(self, index: int) -> None:
        """`index` is that of its first statement."""
        for statement in self._statements[index : index + 1]:
            if self._shell and statement.cell and not is_deferred(statement):
                self._shell.begin_cell(statement.cell.count, statement.cell.code)
        self._shown, self._fading, self._cell_gap = defaultdict(list), None, None
        if pyplot := sys.modules.get("matplotlib.pyplot"):  # As the inline backend does.
            pyplot.close("all")

    def _reason_not_to_compare(self, claim: Claim, cell: Cell, text: str) -> Gap | None:
        """A stored output also records the machine that it came from, which is no claim."""
        if claim.text.split() == text.split():
            return None
        # A result stands on its own. A stream may lack what a skipped statement prints.
        if self._cell_gap and not (claim.form == "result" and text):
            return self._cell_gap
        stored, new = (_VERSION.sub("", each).split() for each in (claim.text, text))
        if stored == new and "version" in cell.code:
            return Gap(Need.EXTRA, "versions")
        return None if devices.shown_in(text) else devices.shown_in(claim.text)

    def _show_result(self, index: int, value: object) -> None:
        statement, shell = self._statements[index], self._shell
        if value is None or not shell or lex(statement.source.split("\n")[-1]).code.endswith(";"):
            return
        if index != self._ends[statement.cell] and shell.ast_node_interactivity != "all":
            return
        shell.keep_result(value)
        bundle = shell.plain_form(value)  # A formatter of the notebook's own may print.
        self._shown["stream"].append((None, self._capture.take()[0]))
        if text := bundle_text(bundle):
            self._shown["result"].append((None, text))

    def _take(self, form: str) -> str:
        shown = self._fading if self._fading and _is_empty(self._shown) else self._shown
        if form == "stream":
            text = stream_text("".join(text for _, text in shown[form]))
            # Some shells print their results, as under `rich.pretty.install()`.
            text = text or "\n".join(text for _, text in shown["result"])
        else:
            text = shown[form].pop(0)[1] if shown[form] else ""
        return text + "\n" * bool(text)

    def _display(self, bundle: dict[str, Any], name: str | None, update: bool) -> None:
        text, displays = bundle_text(bundle), self._shown["display"]
        if update:
            for each in (displays, *self._displays.values()):
                each[:] = [(own, text if own == name else old) for own, old in each]
        elif text:
            self._capture.charge(len(text))
            displays.append((name, text))
            self._displayed += f"{text}\n"

    def _clear(self, wait: bool) -> None:
        self._shown["stream"].append((None, self._capture.take()[0]))
        if not wait or not _is_empty(self._shown):
            self._fading = self._shown if wait else None
        self._shown = defaultdict(list)

    def _skip(self, magic: str, command: str) -> None:
        self._statement_gap = Gap(Need.SHELL, magic)
        self._commands.append((self._statement_gap, command))


def _is_empty(shown: Shown) -> bool:
    return not any(text for entries in shown.values() for _, text in entries)


def _widen_tables() -> None:
    """pandas shows this many columns in a notebook, and as many as fit in a terminal."""
    sys.modules["pandas"].set_option("display.max_columns", 20)
