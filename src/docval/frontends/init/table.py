"""Appends `[tool.docval]` to a `pyproject.toml`, and changes no byte that is there."""

from __future__ import annotations

import json
import textwrap
import tomllib
from collections.abc import Mapping
from pathlib import Path

from docval.core.config import read_pyproject
from docval.core.files import byte_order_mark, write_atomically
from docval.core.model import UsageError

Value = str | int | list[str]


def render(values: Mapping[str, Value], reasons: Mapping[str, str]) -> str:
    """Each reason stands as a comment above its setting."""
    lines = ["[tool.docval]"]
    for key, value in values.items():
        lines += textwrap.wrap(
            reasons.get(key, ""), 88, initial_indent="# ", subsequent_indent="# "
        )
        if isinstance(value, int):
            lines.append(f"{key} = {json.dumps(value)}")
        elif isinstance(value, str):
            lines.append(f"{key} = {_quote(value)}")
        elif len(line := f"{key} = [{', '.join(map(_quote, value))}]") <= 88:
            lines.append(line)
        else:
            lines += [f"{key} = [", *(f"    {_quote(item)}," for item in value), "]"]
    return "\n".join(lines) + "\n"


def _quote(text: str) -> str:
    # TOML's basic strings are JSON's, but for DEL.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def append(file: Path, table: str) -> None:
    text, _ = read_pyproject(file)
    gap = "" if not text.strip() else "\n" if text.endswith("\n") else "\n\n"
    addition = (gap + table).replace("\n", "\r\n" if "\r\n" in text else "\n")
    try:
        tomllib.loads(text + addition)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{file}: a table cannot be added at its end ({error}). Add this by hand:\n\n{table}"
        ) from None
    try:
        data = file.read_bytes() if file.exists() else b""
        write_atomically(file, data + addition.encode(byte_order_mark(data)[1] or "utf-8"))
    except OSError as error:
        raise UsageError(f"{file}: cannot be written: {error.strerror}") from None
