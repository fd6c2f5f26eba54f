"""Prepares the new content of one file, and writes it unless the file has changed meanwhile."""

from __future__ import annotations

import contextlib
import difflib
import functools
import glob
import importlib.util
import os
import tokenize
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from docval.core.config import Settings
from docval.core.files import byte_order_mark, overwrite
from docval.fix.proof import prove
from docval.sources.formats import Editor, Format, format_of
from docval.sources.rewrite import splices
from docval.sources.rewrite.mend import Mend, Refusal, Unmendable
from docval.sources.source import Unreadable, read_source

CHANGED = "the file has changed since it was read; run `docval fix` again"


@dataclass(frozen=True, slots=True)
class Edit:
    file: Path
    old: bytes
    new: bytes
    encoding: str
    mends: tuple[Mend, ...]

    def diff(self, path: str) -> str:
        """A patch, with the file's own line ends."""
        old, new = (splices.split_lines(d.decode(self.encoding)) for d in (self.old, self.new))
        name = path.lstrip("/") + "\t" * (" " in path)
        lines = difflib.unified_diff(old, new, f"a/{name}", f"b/{name}")
        unended = "\n\\ No newline at end of file\n"
        return "".join(line if line.endswith(("\n", "\r")) else line + unended for line in lines)


def prepare(
    file: Path, data: bytes, mends: Sequence[Mend], settings: Settings
) -> tuple[Edit, list[Refusal]]:
    """Apply to a file's content `data` the mends that are safe. Raises Unmendable."""
    row = format_of(file, settings)
    mark, encoding, text, editor = _open(file, row, data, settings)
    refusals = []

    @functools.lru_cache(maxsize=1)
    def attempt(group: tuple[Mend, ...]) -> bytes:
        if not group:
            return data
        claims = [mend for mend in group if not mend.old]
        changes = list(map(editor.splice, claims))
        claimed = mark + splices.apply(text, changes).encode(encoding)
        prove(file.name, row, data, claimed, claims, settings)
        changes += (splices.reworded(text, mend) for mend in group if mend.old)
        new = mark + splices.apply(text, changes).encode(encoding)
        if len(claims) < len(group) and row is None:
            prove(file.name, row, claimed, new, None, settings)
        return new

    def sift(group: Sequence[Mend]) -> list[Mend]:
        """Halving finds the few that fail without a proof for each."""
        try:
            attempt(tuple(group))
            return list(group)
        except Unmendable as reason:
            if len(group) > 1:
                return sift(group[: len(group) // 2]) + sift(group[len(group) // 2 :])
            refusals.append(
                Refusal(group[0].statement.path, group[0].statement.line_in_file, str(reason))
            )
            return []

    kept = tuple(sift(mends))
    return Edit(file, data, attempt(kept), encoding, kept), refusals


def _open(
    file: Path, row: Format | None, data: bytes, settings: Settings
) -> tuple[bytes, str, str, Editor]:
    python = file.suffix == ".py"
    mark = byte_order_mark(data)[0]
    try:
        encoding = read_source(file, None if python else settings.peer.encoding).encoding
        text = data[len(mark) :].decode(encoding)
        if mark + text.encode(encoding) != data:
            raise Unmendable(f"saving it in {encoding} would change other bytes")
        editor = row.rewrites(text, encoding) if row else splices.Document(text, encoding, True)
        return mark, encoding, text, editor
    except (Unreadable, ValueError, SyntaxError, tokenize.TokenError) as error:
        raise Unmendable(f"the file cannot be read: {error}") from None


def write(file: Path, expected: bytes, data: bytes) -> None:
    """Replace the content `expected` by `data`. Raises Unmendable."""
    try:
        if file.read_bytes() != expected:
            raise Unmendable(CHANGED)
        if not os.access(file, os.W_OK) or not file.stat().st_mode & 0o222:
            raise Unmendable("the file is read-only")
        overwrite(file, data)
    except OSError as error:
        raise Unmendable(f"the file cannot be written: {error.strerror}") from None
    if file.suffix == ".py":
        _forget_bytecode(file)


def _forget_bytecode(file: Path) -> None:
    """Python would keep the old docstrings of a file with the same size and second of change."""
    folder = Path(importlib.util.cache_from_source(str(file))).parent
    for compiled in folder.glob(f"{glob.escape(file.stem)}.*.pyc"):
        with contextlib.suppress(OSError):
            compiled.unlink()
