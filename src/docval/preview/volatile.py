"""What differs between two builds of the same source, and so is no change."""

from __future__ import annotations

import hashlib
import re
import struct

from docval.core import transient

#: Pages that are made of timings, or only repeat other pages.
PAGES = (
    "docval-report.html",
    "docval-report/index.html",
    "sg_execution_times.html",
    "*/sg_execution_times.html",
    "*sg_execution_times/index.html",
    "genindex*.html",
    "genindex/index.html",
    "search.html",
    "search/index.html",
)
#: Classes of elements that are left out, with all that they hold. A mark names torch's version
#: and quotes errors, and the comment gives its verdict anyway.
CLASSES = frozenset(
    {"docval-volatile", "docval-mark", "sphx-glr-timing", "headerlink", "last-updated"}
)
#: Classes of elements that hold what a program printed during the build.
OUTPUT_CLASSES = frozenset({"sphx-glr-script-out", "cell_output", "nboutput", "output_subarea"})
#: Paragraphs that have no class to know them by.
LINES = re.compile(r"Estimated memory usage:|Last updated on ")

ADDRESS, OUTPUT = transient.ADDRESS, transient.IN_BUILD_OUTPUT

# Matplotlib dates its SVG files and gives their parts random ids; Graphviz may name nodes by
# their address.
_SVG = re.compile(
    rb"<dc:date>[^<]*|<!--[^>]*|\bid=\"[^\"]*|href=\"#[^\"]*|url\(#[^)]*|0x[0-9a-f]{6,16}"
    rb"|<title>[^<]*"
)
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_METADATA = (b"tEXt", b"iTXt", b"zTXt", b"tIME", b"eXIf")


def image_digest(data: bytes) -> str:
    """Equal for two files that show the same picture and differ in dates and ids."""
    if data.startswith(_PNG_SIGNATURE):
        data = _without_png_metadata(data)
    elif b"<svg" in data[:2000]:
        data = _SVG.sub(b"", data)
    return hashlib.sha256(data).hexdigest()


def _without_png_metadata(data: bytes) -> bytes:
    kept = []
    start = len(_PNG_SIGNATURE)
    while start + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, start)
        end = start + length + 12
        if kind not in _PNG_METADATA:
            kept.append(data[start:end])
        start = end
    return b"".join(kept) + data[start:]
