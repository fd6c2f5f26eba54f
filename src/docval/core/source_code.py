"""Reads the source of what has been imported."""

from __future__ import annotations

import inspect
import linecache
import tokenize
from types import CodeType
from typing import Any


def source_of(code: Any) -> str:
    """Of a module, class, function or code object. Empty where there is none."""
    try:
        if type(code) is CodeType:  # `getsource` would first search all modules for its own.
            lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
            return "".join(inspect.getblock(lines))
        return inspect.getsource(code)
    except (OSError, TypeError, SyntaxError, tokenize.TokenError):
        return ""
