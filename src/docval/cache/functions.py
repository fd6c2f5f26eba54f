"""Names the project's functions that an example called, so that a change can be traced to one."""

from __future__ import annotations

import ast
import functools
import itertools
import operator
import os
import warnings
import zlib
from collections.abc import Iterable
from pathlib import Path

from docval.cache.edits import functions_in
from docval.protocol.messages import Function

_MOST = 200


def checksums(calls: Iterable[Function], root: Path) -> dict[str, int]:
    """As `Result.functions`."""
    found: dict[str, int] = {}
    for file, group in itertools.groupby(sorted(calls)[:_MOST], operator.itemgetter(0)):
        try:
            path, codes = _read(file, os.stat(file).st_mtime_ns, root)
        except (OSError, SyntaxError, ValueError, RecursionError):
            continue
        found |= {f"{path}:{name}": codes[name] for _, name in group if name in codes}
    return found


@functools.lru_cache(maxsize=4096)
def _read(file: str, modified: int, root: Path) -> tuple[str, dict[str, int]]:
    """The file's short path, and a checksum of each function's lines without its docstring."""
    source = Path(file).read_bytes()
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(source)
    lines = source.splitlines()
    codes: dict[str, int] = {}
    for name, function in functions_in(tree, ""):
        first = function.body[0]
        resumes = first.end_lineno if ast.get_docstring(function, False) else first.lineno - 1
        kept = lines[function.lineno - 1 : first.lineno - 1] + lines[resumes : function.end_lineno]
        codes[name] = zlib.crc32(b"\n".join(kept), codes.get(name, 0))
    inside = Path(file).is_relative_to(root)
    return Path(file).relative_to(root).as_posix() if inside else Path(file).name, codes
