"""Has sphinx-gallery make each script's page from its recording."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from docval.core.files import write_atomically
from docval.frontends.sphinx.gallery import adapter
from docval.frontends.sphinx.gallery.adapter import Conf, PageMaker
from docval.frontends.sphinx.gallery.recording import Recording, dumps
from docval.frontends.sphinx.gallery.scripts import Script
from docval.report import html_graph


def made_from(
    recordings: Mapping[Path, Recording], scripts: Sequence[Script], conf: Conf
) -> contextlib.AbstractContextManager[None]:
    """While this holds, sphinx-gallery runs no script. One with no recording shows no output."""
    by_file = {script.file: script for script in scripts}
    conf["parallel"] = False  # Its workers would run the scripts.
    for script in scripts:
        if script.docname is None:
            conf["ignore_pattern"] += rf"|^{re.escape(script.file.name)}$"

    def make(original: PageMaker, name: str, target: Path, source: Path, conf: Conf) -> Any:
        file = Path(os.path.normpath(Path(source, name)))
        if (recording := recordings.get(file)) is None:
            return original(name, target, source, {**conf, "plot_gallery": False})
        script = by_file[file]
        stamp = Path(target, f"{name}.docval")
        if not stamp.is_file() or stamp.read_bytes() != _digest(script, recording):
            Path(target, f"{name}.md5").unlink(missing_ok=True)  # Or it keeps the old page.
            _restore_images(script, recording)
        with adapter.playing(recording, html_graph.thumbnail):
            page = original(name, target, source, {**conf, "run_stale_examples": False})
        stamp.write_bytes(_digest(script, recording))
        return page

    return adapter.making_pages_with(make)


def _digest(script: Script, recording: Recording) -> bytes:
    """Changes when the recording does, or when a file of the page is edited or lost."""
    stem = script.file.stem
    files = [
        *(script.target / f"{stem}{suffix}" for suffix in (".rst", ".ipynb", ".zip")),
        *(script.target / "images" / name for name in sorted(recording.images)),
        *sorted((script.target / "images" / "thumb").glob(f"sphx_glr_{stem}_thumb.*")),
    ]
    digest = hashlib.sha256(dumps(recording))
    for file in files:
        digest.update(file.read_bytes() if file.is_file() else b"missing")
    return digest.hexdigest().encode()


def _restore_images(script: Script, recording: Recording) -> None:
    for file in script.images():
        if file.name not in recording.images:
            file.unlink()
    for name, content in recording.images.items():
        file = script.target / "images" / name
        if not file.is_file() or file.read_bytes() != content:
            write_atomically(file, content)
