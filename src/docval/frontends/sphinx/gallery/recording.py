"""What a gallery page needs from one run of its script."""

from __future__ import annotations

import io
import json
import zipfile
from dataclasses import dataclass, field

import msgspec

FORMAT = 1
_INDEX = "recording.json"


@dataclass(frozen=True)
class Recording:
    #: A digest of the script and of the settings that shape its output.
    key: str
    #: The reST that follows each block. Shorter than the script where the worker died.
    outputs: tuple[str, ...] = ()
    #: How many numbers the scrapers took for their images.
    figures: int = 0
    seconds: float = 0.0
    megabytes: float = 0.0
    #: sphinx-gallery's table of the names used, as JSON; None where the worker died.
    names: str | None = None
    #: The traceback of the first undocumented error.
    error: str | None = None
    #: The first line and the traceback of a block whose figures could not be saved.
    scraper_error: tuple[int, str] | None = None
    #: The first backward graph on the page, in DOT.
    graph: str | None = None
    #: The content of the image files, by name.
    images: dict[str, bytes] = field(default_factory=dict)


def dumps(recording: Recording) -> bytes:
    index = {**vars(recording), "images": {}, "format": FORMAT}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # ZipInfo has a fixed date, so equal recordings have equal bytes.
        archive.writestr(zipfile.ZipInfo(_INDEX), json.dumps(index))
        for name, content in sorted(recording.images.items()):
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def loads(data: bytes) -> Recording | None:
    """None for a damaged recording, or one of another format."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            index = json.loads(archive.read(_INDEX))
            names = [name for name in archive.namelist() if name != _INDEX]
            if index["format"] != FORMAT or any("/" in name for name in names):
                return None
            images = {name: archive.read(name) for name in names}
        return msgspec.convert({**index, "images": images}, Recording)
    except (zipfile.BadZipFile, EOFError, KeyError, NotImplementedError, TypeError, ValueError):
        return None
