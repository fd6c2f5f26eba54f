"""The part of a cell's output that is compared. Stored and new outputs both pass through here."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
#: Lines of IPython's timers; progress bars as tqdm, Keras, rich and pip draw them; and an object
#: with no repr of its own, which some shells print above its picture.
_TRANSIENT = re.compile(
    r"^(?:CPU times: |Wall time: |Compiler : |Parser   : |The slowest run took )"
    r"| per loop \(mean |, best of \d+: .* per loop"
    r"|\d%\|[^|]*\||\[(?:\d+:)+\d+(?:<[\d:?]+)?, +[\d.?]+ ?\w*/\w+[],]"
    r"|\d/\d+ \[[=>.]{8,}\]|[━╸╺]{10,}.*\d"
    r"|^<[\w.]+ object at 0x\w+>$"
)
#: rich draws these in place of indentation.
_GUIDES = re.compile(r"^(?:│   )+")
#: What a plotting call returns. The picture is the output.
_ARTIST = re.compile(
    r"<(?:matplotlib|mpl_toolkits|seaborn)\.|<Axes\w*[: ]|<Figure size |^\[?Text\("
)
_PLACEHOLDER = re.compile(r"<[\w.]+ (?:object|(?:object )?at 0x\w+)>")
_PICTURES = ("image/", "video/", "audio/", "application/vnd.jupyter.widget", "application/pdf")


def visible_line(line: str) -> str | None:
    """A line of a stream as Jupyter shows it; None for a progress bar or a timing."""
    shown = ""
    for stroke in _ESCAPE.sub("", line).split("\r"):
        typed: list[str] = []
        for count, part in enumerate(stroke.split("\b")):
            del typed[len(typed) - bool(count and typed) :]
            typed += part
        shown = "".join(typed) + shown[len(typed) :]
    return None if _TRANSIENT.search(shown) else _GUIDES.sub(_blank, shown).rstrip()


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def stream_text(text: str) -> str:
    lines = map(visible_line, text.split("\n"))
    return "\n".join(line for line in lines if line is not None).strip("\n")


def other_forms(bundle: Mapping[str, object]) -> list[str]:
    """The MIME types that a page may show in place of the plain text. Colab's only names a type."""
    return [kind for kind in bundle if kind != "text/plain" and "google.colab" not in kind]


def bundle_text(bundle: Mapping[str, object]) -> str:
    """The plain text of a result or a display; empty for a picture, a widget or a bar."""
    text = joined(bundle.get("text/plain", ""))
    if any(kind.startswith(_PICTURES) for kind in bundle) or _ARTIST.search(text[:200]):
        return ""
    return "" if other_forms(bundle) and _PLACEHOLDER.fullmatch(text) else stream_text(text)


def joined(text: Any) -> str:
    """A notebook stores text as one string, or as a list of lines. Raises TypeError."""
    return "".join(text if isinstance(text, list) else [text])
