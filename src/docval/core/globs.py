"""Matches files against the globs of a setting."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from docval.core.config import Settings


def matches(file: Path, globs: Sequence[str], settings: Settings, anywhere: bool) -> bool:
    # An installed file goes by its path within the environment.
    parts = settings.relative(file).rpartition("/site-packages/")[2].split("/")
    candidates = ["/".join(parts[:count]) for count in range(1, len(parts) + 1)]
    for glob in globs:
        pattern = settings.relative(glob)
        if anywhere and "/" not in glob.rstrip("/") and any(fnmatch(p, pattern) for p in parts):
            return True
        patterns = {pattern, pattern.replace("**/", "")}
        if pattern == "." or any(c == p or fnmatch(c, p) for c in candidates for p in patterns):
            return True
    return False
