"""Parses JSON so that each string knows where it stands in the text."""

from __future__ import annotations

import json
import json.scanner
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import Any


class Located(str):
    #: The offsets of its opening quote, and of what follows its closing quote.
    start: int
    end: int


def loads(text: str) -> Any:
    """Values that are strings are `Located`. Raises as `json.loads` does."""

    def parse_string(text: str, index: int, strict: bool) -> tuple[str, int]:
        value, end = scanstring(text, index, strict)
        located = Located(value)
        located.start, located.end = index - 1, end
        return located, end

    decoder: Any = json.JSONDecoder()
    decoder.parse_string = parse_string
    # The scanner in C takes no hook for strings.
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return decoder.decode(text)


def strings(value: object) -> list[Located]:
    """The strings of a notebook's text, which is one string or a list of lines."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, Located)]
