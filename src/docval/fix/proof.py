"""Shows, before a file is written, that its new text holds the same code and the new claims."""

from __future__ import annotations

import ast
import tempfile
from collections.abc import Sequence
from pathlib import Path

from docval.core.config import Settings
from docval.core.model import Statement
from docval.sources.docstrings.text import read_unimported
from docval.sources.formats import Format
from docval.sources.rewrite.literals import parse
from docval.sources.rewrite.mend import Mend, Unmendable


def prove(
    name: str,
    row: Format | None,
    old: bytes,
    new: bytes,
    mends: Sequence[Mend] | None,
    settings: Settings,
) -> None:
    """`old` and `new` are contents of the file `name`: a module, or of this format.

    Without `mends`, only the file's own code has to stay the same. Raises Unmendable.
    """
    try:
        if name.endswith(".py") and _code(old, not row) != _code(new, not row):
            raise Unmendable("writing the output here would change the file's code")
    except (SyntaxError, ValueError):
        raise Unmendable("writing the output here would break the file's syntax") from None
    if mends is None:
        return
    wanted = {_place(mend.statement): mend.text for mend in mends}
    before, after = (_read(name, data, row, settings) for data in (old, new))
    expected = [(_source(s), _gist(wanted.get(_place(s), _claim(s)))) for s in before]
    if expected != [(_source(statement), _gist(_claim(statement))) for statement in after]:
        raise Unmendable("written here, the output would not be read back as it is")


def _code(data: bytes, without_strings: bool) -> str:
    tree = parse(data)
    for node in ast.walk(tree) if without_strings else ():
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            node.value = ""
    return ast.dump(tree)


def _read(name: str, data: bytes, row: Format | None, settings: Settings) -> list[Statement]:
    """The statements of a file alone, by the readers that `check` uses."""
    with tempfile.TemporaryDirectory(prefix="docval-") as folder:
        file = Path(folder, name)
        file.write_bytes(data)
        examples = row.reads(file, settings) if row else read_unimported(file, settings)
        found = (statement for example in examples for statement in example.statements)
        return [statement for statement in found if statement.path == settings.relative(file)]


def _source(statement: Statement) -> str:
    """A statement's code. Its comments may hold the claim."""
    try:
        return ast.dump(parse(statement.source))
    except (SyntaxError, ValueError):
        return statement.source


def _claim(statement: Statement) -> str:
    return statement.claim.text if statement.claim else ""


def _place(statement: Statement) -> tuple[int, tuple[tuple[str, ...], ...]]:
    """One line may hold two claims, so the text counts too."""
    return statement.line, _gist(_claim(statement))


def _gist(text: str) -> tuple[tuple[str, ...], ...]:
    """The words of each line. A template is read unfilled, so what it doubles counts once."""
    for character in "{}%":
        while character * 2 in text:
            text = text.replace(character * 2, character)
    return tuple(tuple(line.split()) for line in text.split("\n"))
