"""Keeps the folders of this machine out of the docs and of published tracebacks."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from pathlib import Path

from docval.core.paths import is_installed, lies_in

_ABSOLUTE = re.compile(r"(?<![\w.~>)\]*-])(?:/[\w.+@-]++)++")
_FRAME = re.compile(r'(?<=File ")/[^"\n]*(?=(?:/[^"/\n]++){2}")')


def local_paths(text: str) -> list[str]:
    """The absolute paths in a text that lie in a folder of this machine."""
    own = os.path.expanduser("~"), tempfile.gettempdir()
    return [
        path
        for path in _ABSOLUTE.findall(text)
        if any(lies_in(path, place) for place in own) or os.path.exists(_start_of(path))
    ]


def _start_of(path: str) -> str:
    return os.sep.join(path.split(os.sep)[:3])


def without_folders(traceback: str, root: Path) -> str:
    """With files named as on any machine: `torch/nn/init.py`, `docs/a.rst`, `~/.cache/model.pt`."""
    home = os.path.expanduser("~")
    installed = filter(is_installed, (f"{folder}/" for folder in sys.path))
    places = {f"{home}/": "~/", f"{root}/": ""} | dict.fromkeys(installed, "")
    for place in sorted(places.keys() - {"//"}, key=len, reverse=True):
        traceback = re.sub(rf"(?<![\w./]){re.escape(place)}", places[place], traceback)
    return _FRAME.sub("...", traceback)
