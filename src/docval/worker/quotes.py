"""Tells a quote of another error's message from a message in the author's own words."""

from __future__ import annotations

import functools
import re
import sys
import traceback
from pathlib import Path

from docval.worker.inputs import watch

#: What a message fills in, and where an author cuts one.
_FILLED = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|\[[^]]*\]|\([^)]*\)|(?<!\w)\d+|\.\.\.|\. |\.$""")
_FEWEST_WORDS = 5
_CHUNK = 1 << 22


def quotes_another(documented: str, error: BaseException) -> bool:
    """Whether the code that raised has the documented words, in a message that it did not give."""
    # The first letter may have been capitalised.
    phrase = max((part.strip(" ,:;") for part in _FILLED.split(documented)), key=len)[1:]
    if len(phrase.split()) < _FEWEST_WORDS or phrase.lower() in str(error).lower():
        return False
    frames = traceback.walk_tb(error.__traceback__)
    # The example's own file has the words too, in the comment.
    files = {
        Path(frame.f_code.co_filename)
        for frame, _ in frames
        if frame.f_globals.get("__name__") != "__main__" and "__docval__" not in frame.f_globals
    }
    with watch.paused():
        if torch := sys.modules.get("torch"):
            libraries = Path(torch.__path__[0], "lib").glob("*")
            files.update(f for f in libraries if re.search(r"torch_(cpu|python)\.", f.name))
        return any(_holds(file, phrase.encode()) for file in sorted(files) if file.is_file())


@functools.lru_cache(maxsize=256)
def _holds(file: Path, phrase: bytes) -> bool:
    with file.open("rb") as stream:
        last = b""
        while chunk := stream.read(_CHUNK):
            if phrase in chunk or phrase in last + chunk[: len(phrase)]:
                return True
            last = chunk[-len(phrase) :]
    return False
