"""What source code gives away about inputs that no worker can watch."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from docval.cache.docstrings import split_docstrings

#: The last word of a string, with no folder or placeholder before it.
_END_OF_STRING = re.compile(rb"""(?<![\w.+-])[\w.+-]++(?=['"])""")
_READS_LINES = re.compile(rb"lineno\b|getsourcelines|\btraceback\.[a-z]+_(?:stack|exc|tb)\b")
#: As in `File "a.py", line 3` and `a.py:3`.
_SHOWS_LINE = re.compile(r'", line \d|\.(?:py|md|rst)>?:\d')


def names_file(source: bytes, file: str) -> bool:
    """Whether code holds a file's name, or the end of it, as `f"{name}.md"` does.

    It may then hand the file to C code, which opens it unseen.
    """
    name = os.fsencode(os.path.basename(file))
    last = name[max(name.rfind(b"."), 0) :]
    if last + b'"' not in source and last + b"'" not in source:
        return False  # Far quicker than the pattern.
    ends = set(_END_OF_STRING.findall(source))
    return name in ends or any(b"." in end and name.endswith(end) for end in ends)


def example_names_file(source: bytes, file: str) -> bool:
    return names_file(source, file) or (file.endswith(".py") and b".__file__" in source)


def package_names_file(sources: Iterable[bytes], file: str) -> bool:
    """The same for a package's code. Its `".py"` is taken to be meant for Python itself."""
    return any(
        names_file(re.sub(rb"""(?<!\w)\.py['"]""", b"", split_docstrings(source)[0]), file)
        for source in sources
        if names_file(source, file)
    )


def reads_line_numbers(source: bytes) -> bool:
    return bool(_READS_LINES.search(source))


def shows_line_numbers(output: str) -> bool:
    return bool(_SHOWS_LINE.search(output))
