"""Writes new outputs into the text of an `.ipynb` file, and leaves every other byte as it is."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Iterator
from typing import Any

from docval.sources.notebook import cells
from docval.sources.notebook.ipynb import Output, Stored, claimed
from docval.sources.notebook.located_json import strings
from docval.sources.notebook.outputs import joined, other_forms, visible_line
from docval.sources.rewrite import splices
from docval.sources.rewrite.mend import Mend, Unmendable
from docval.sources.rewrite.splices import Document, Splice
from docval.sources.source import Unreadable

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
#: One character of a JSON string, as it is spelled.
_CHARACTER = re.compile(r"\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.", re.IGNORECASE)
_RERUN = "run the cell in Jupyter"


class NotebookEditor:
    def __init__(self, text: str, encoding: str) -> None:
        self._text, self._encoding = text, encoding
        try:
            self._stored = Stored(text, "")
        except Unreadable as error:
            raise Unmendable(f"the file cannot be read: {error}") from None
        # Jupyter writes characters as they are, and other tools escape them.
        self._escapes = text.isascii() and bool(re.search(r"\\u(?!00[0-7])", text))

    def splice(self, mend: Mend) -> Splice:
        claim, place = mend.statement.claim, mend.statement.cell
        assert claim and place
        cell = self._stored.cells[place.number - 1]
        if not strings(cell["source"]):
            raise Unmendable("the notebook has an old format; save it in Jupyter first")
        if not claim.is_stored:
            return self._comment(cell["source"], place.number, mend)
        own = next(each for each in self._stored.code_cells if each.number == place.number)
        outputs = self._outputs_of(mend, own, cell)
        if not mend.text:
            raise Unmendable(f"the cell no longer shows this output; {_RERUN}")
        if claim.form == "stream":
            changes = self._stream([output["text"] for output in outputs], mend.text)
        elif "evalue" in outputs[0]:
            changes = self._error(outputs[0], mend.text)
        elif others := other_forms(outputs[0]["data"]):
            raise Unmendable(f"its {others[0]} form would stay stale; {_RERUN}")
        else:
            changes = iter([self._written(outputs[0]["data"]["text/plain"], mend.text)])
        return self._merged(sorted(changes))

    def _outputs_of(self, mend: Mend, own: cells.CodeCell, cell: Any) -> list[Output]:
        pairs = zip(own.outputs or (), claimed(cell), strict=True)
        found = [outputs for claim, (*_, outputs) in pairs if claim == mend.statement.claim]
        if len(found) != 1:
            raise Unmendable(f"its stored output cannot be told from the others; {_RERUN}")
        return found[0]

    def _stream(self, values: list[Any], new: str) -> Iterator[Splice]:
        """Replace the stale lines. Bars, timings and the pictures between streams stay in place."""
        lines = [
            (owner, line) for owner, v in enumerate(values) for line in _LINE.findall(joined(v))
        ]
        # A line that two outputs share goes to the first.
        for index in reversed(range(len(lines) - 1)):
            if not lines[index][1].endswith("\n"):
                lines[index : index + 2] = [
                    (lines[index][0], lines[index][1] + lines[index + 1][1])
                ]
        shown = [visible_line(line.removesuffix("\n")) for _, line in lines]
        filled = [index for index, text in enumerate(shown) if text]
        places = [i for i in range(filled[0], filled[-1] + 1) if shown[i] is not None]
        texts, wanted = [line for _, line in lines], new.split("\n")
        matcher = difflib.SequenceMatcher(None, [shown[i] for i in places], wanted, False)
        for action, start, end, first, last in matcher.get_opcodes():
            fresh = [f"{line}\n" for line in wanted[first:last]]
            if action == "insert" and start == len(places):
                texts[places[-1]] = texts[places[-1]].removesuffix("\n") + "\n" + "".join(fresh)
            elif action == "insert":
                texts[places[start]] = "".join(fresh) + texts[places[start]]
            elif action != "equal":
                for count, place in enumerate(places[start:end]):
                    is_last = count == end - start - 1
                    texts[place] = "".join(fresh[count : None if is_last else count + 1])
        if not lines[-1][1].endswith("\n"):
            texts[-1] = texts[-1].removesuffix("\n")
        for owner, value in enumerate(values):
            text = "".join(t for t, line in zip(texts, lines, strict=True) if line[0] == owner)
            if text != joined(value):
                yield self._written(value, text)

    def _error(self, output: Output, new: str) -> Iterator[Splice]:
        """Pages show the message from the last entry of the traceback, so that changes too."""
        name, _, message = new.removeprefix(f"{cells.TRACEBACK}\n").partition(": ")
        yield self._written(output["evalue"], message)
        for entry in strings(output.get("traceback"))[-1:]:
            head, found, tail = entry.rpartition(output["evalue"] or "\0")
            text = head + message + tail if found else f"{name.rpartition('.')[2]}: {message}"
            yield self._written(entry, text)

    def _comment(self, source: Any, number: int, mend: Mend) -> Splice:
        """Mend a claim in the cell's code as in a script, and spell that change in JSON."""
        own = next(each for each in self._stored.code_cells if each.number == number)
        above = "\n" * (own.lines[0].number - 1)
        code = above + joined(source)
        change = Document(code, self._encoding, python=False).splice(mend)
        offsets = [
            (match.start(), match.end())
            for string in strings(source)
            for match in _CHARACTER.finditer(self._text, string.start + 1, string.end - 1)
        ]
        start, end = change.start - len(above), change.end - len(above)
        spelled = [self._spelled(line)[1:-1] for line in change.text.split("\n")]
        between = f'\\n"{self._separator(source)}"' if isinstance(source, list) else "\\n"
        first = offsets[start][0] if start < len(offsets) else offsets[-1][1]
        return Splice(first, offsets[end - 1][1] if end > start else first, between.join(spelled))

    def _written(self, value: Any, text: str) -> Splice:
        """Put a text in place of a string or a list of lines, in the same layout."""
        own = strings(value)
        known = {str(string): self._text[string.start : string.end] for string in own}
        lines = _LINE.findall(text) if isinstance(value, list) and text else [text]
        spelled = (known.get(line) or self._spelled(line) for line in lines)
        return Splice(own[0].start, own[-1].end, self._separator(value).join(spelled))

    def _spelled(self, text: str) -> str:
        # A lone surrogate can only be written as an escape.
        escapes = self._escapes or bool(re.search("[\ud800-\udfff]", text))
        return json.dumps(text, ensure_ascii=escapes)

    def _separator(self, value: Any) -> str:
        """The comma between two lines of a list, with the line break and indentation, if any."""
        start = strings(value)[0].start
        return "," + (self._text[self._text.rfind("[", 0, start) + 1 : start] or " ")

    def _merged(self, changes: list[Splice]) -> Splice:
        if not changes:
            raise Unmendable(f"the new output differs only in what is not stored; {_RERUN}")
        start, end = changes[0].start, changes[-1].end
        moved = (Splice(each.start - start, each.end - start, each.text) for each in changes)
        return Splice(start, end, splices.apply(self._text[start:end], moved))
