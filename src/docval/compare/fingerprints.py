"""Names a failure by its facts. Known-failures files hold these, so they must not change."""

from __future__ import annotations

import hashlib
import re

from docval.compare.tokens import without_accidents
from docval.core.secrets import masked

_FOLDERS = re.compile(r"(?<![\w.])(?:/[\w.+@-]++)++/?")
_MEASURES = re.compile(r"\d[\d.]*+(?:e[+-]?\d+)?")


def fingerprint(code: str, source: str, *facts: str) -> str:
    """Blind to layout, addresses and folders, which differ between checkouts and runs.

    A fact is text of the docs or of what ran. It is never docval's own wording.
    """
    parts = [code, source, *(_FOLDERS.sub("/", without_accidents(fact)) for fact in masked(facts))]
    text = "\0".join("".join(part.split()) for part in parts)
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def without_measures(text: str) -> str:
    """For an error whose numbers differ between seeds or machines."""
    return _MEASURES.sub("0", text)
