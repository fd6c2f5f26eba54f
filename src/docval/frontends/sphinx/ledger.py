"""Remembers which verdicts the pages of one output folder show. Builders share the doctrees."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from docval.core.files import write_atomically

FORMAT = 1


class Ledger:
    def __init__(self, doctrees: Path, output: Path) -> None:
        name = hashlib.sha256(bytes(output)).hexdigest()[:12]
        self._file = doctrees / f"docval-{name}.json"
        self._wanted: Mapping[str, str] = {}
        try:
            stored = json.loads(self._file.read_bytes())
            self._shown: dict[str, str] = (
                dict(stored["pages"]) if stored["format"] == FORMAT else {}
            )
        except (OSError, ValueError, KeyError, TypeError):
            self._shown = {}

    def outdated(self, digests: Mapping[str, str]) -> list[str]:
        """The pages to write again. They are forgotten at once, in case the build is cut short."""
        self._wanted = digests
        self._shown = {name: old for name, old in self._shown.items() if digests.get(name) == old}
        self.save()
        return [name for name in digests if name not in self._shown]

    def note_written(self, docname: str) -> None:
        if docname in self._wanted:
            self._shown[docname] = self._wanted[docname]

    def save(self) -> None:
        write_atomically(self._file, json.dumps({"format": FORMAT, "pages": self._shown}).encode())
