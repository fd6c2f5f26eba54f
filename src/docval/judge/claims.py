"""Finds the warnings and the remarks in the text of a claim."""

from __future__ import annotations

import re

WARNING_LINE = re.compile(
    r"(?P<place>\S+:(?:\d+|\.\.\.): |\.\.\. ?)?(?:\w+\.)*(?P<text>\w*Warning: .*)"
)
#: What torch adds to a warning of its C++ code.
ORIGIN = re.compile(r" ?\(Triggered internally at .*", re.DOTALL)
_MARKER = r"(?i:may vary|random|uninitiali[sz]ed)\b"
_REMARK = re.compile(rf"(?:^|(?<=\s))#(?:(?: |{_MARKER}).*)?$", re.M)
_MAY_VARY = re.compile(rf"#\s*{_MARKER}")


def without_remarks(text: str) -> str:
    """Drop the `# comments` that authors write beside an output."""
    return _REMARK.sub("", text)


def is_remark(text: str) -> bool:
    return bool(text.strip()) and not without_remarks(text).strip()


def uncommented(text: str) -> str:
    return "\n".join(line.strip().removeprefix("#") for line in text.split("\n"))


def may_vary(text: str) -> bool:
    """scipy-doctest's markers for an output whose values are no claim."""
    return bool(_MAY_VARY.search(text))
