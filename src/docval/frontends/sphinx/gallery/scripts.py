"""The scripts of a project's galleries, and what a worker needs to run one."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import inspect
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import cloudpickle
import sphinx_gallery

from docval.core.config import Settings
from docval.core.model import Example, Finding, UsageError
from docval.core.overrides import settings_at
from docval.frontends.sphinx.gallery import adapter
from docval.frontends.sphinx.gallery.adapter import Conf
from docval.gaps import wording
from docval.sources.discover import is_excluded
from docval.sources.script import read_script

#: The keys of `sphinx_gallery_conf` on which a recording depends.
_RECORDED = (
    "capture_repr",
    "compress_images",
    "compress_images_args",
    "default_role",
    "ignore_repr_types",
    "image_scrapers",
    "image_srcset",
    "inspect_global_variables",
    "matplotlib_animations",
    "reset_argv",
    "reset_modules",
    "reset_modules_order",
    "show_memory",
    "thumbnail_size",
)
_SLOW_IMPORTS = {"torch": "torch", "matplotlib.pyplot": "matplotlib|seaborn"}


@dataclass(frozen=True)
class Script:
    file: Path
    #: The folder of its page.
    target: Path
    #: None where sphinx-gallery cannot make a page of it.
    docname: str | None
    example: Example
    #: That of its recordings.
    key: str = ""
    #: It has `# sphinx_gallery_parallel = False`.
    runs_alone: bool = False
    expected_to_fail: bool = False
    #: The `exclude` setting names it: it runs for its page, and gets no verdict.
    excluded: bool = False

    def images(self) -> list[Path]:
        """The files that scrapers have made for it."""
        pattern = re.compile(rf"sphx_glr_{re.escape(self.file.stem)}_\d{{3,}}(_\d+_\d+x)?\..+")
        files = (self.target / "images").glob("sphx_glr_*")
        return [file for file in files if pattern.fullmatch(file.name) and file.is_file()]


def likely_imports(conf: Conf, folder: Path) -> list[str]:
    """Slow modules that scripts seem to need. `conf` may not have been validated yet."""
    sources = conf.get("examples_dirs", "../examples")
    found = set()
    for source in sources if isinstance(sources, list) else [sources]:
        for file in Path(folder, str(source)).rglob("*.py"):
            with contextlib.suppress(OSError), file.open(errors="replace") as stream:
                found.update(slow_imports(stream.read(100_000)))
    return [name for name in _SLOW_IMPORTS if name in found]


def slow_imports(source: str) -> list[str]:
    named = (name for name, sign in _SLOW_IMPORTS.items() if re.search(sign, source))
    return [name for name in named if importlib.util.find_spec(name.partition(".")[0])]


def find(conf: Conf, settings: Settings) -> list[Script]:
    shaping = _describe([sphinx_gallery.__version__, *(conf[key] for key in _RECORDED)])
    return [
        _read(file, section.target, conf, settings, shaping)
        for section in adapter.find_sections(conf)
        for file in section.scripts
    ]


def copied_texts(conf: Conf) -> dict[str, list[Path]]:
    """By docname, the files from which sphinx-gallery puts a page together. Faults lie there."""
    texts = {}
    for section in adapter.find_sections(conf):
        for file in (*section.source.glob("*.rst"), *section.source.glob("*.md")):
            texts[_docname(section.target / file.stem, conf)] = [file]
        if section.headers:
            texts[_docname(section.target / "index", conf)] = section.headers
    return texts


def _docname(path: Path, conf: Conf) -> str:
    return Path(os.path.relpath(path, conf["src_dir"])).as_posix()


def _read(file: Path, target: Path, conf: Conf, settings: Settings, shaping: str) -> Script:
    example = read_script(file, settings_at(settings, file))
    if any(finding.code == "unreadable" for finding in example.findings):
        return Script(file, target, None, example)
    try:
        file_conf, _ = adapter.parse(file)
    except Exception as error:
        message = f"sphinx-gallery cannot make a page of this script: {error}"
        finding = Finding("unreadable", "error", example.path, 1, " ".join(message.split()))
        return Script(file, target, None, replace(example, statements=(), findings=(finding,)))

    if not conf["plot_gallery"]:
        example = replace(example, skip=wording.GALLERY_OFF)
    elif not re.search(conf["filename_pattern"], str(file)):
        example = replace(example, skip=wording.FILENAME_PATTERN)
    else:
        example = replace(example, run_by_site=True)
    docname = _docname(target / file.stem, conf)
    return Script(
        file,
        target,
        docname,
        example,
        key=hashlib.sha256(f"{shaping}{docname}".encode() + file.read_bytes()).hexdigest(),
        runs_alone=file_conf.get("parallel") is False,
        expected_to_fail=adapter.is_expected_to_fail(file, conf),
        excluded=is_excluded(file, settings),
    )


def _describe(value: object) -> str:
    """Spell a setting the same way in every process and checkout."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_describe, value))}]"
    if not callable(value):
        return repr(value)
    try:
        return inspect.getsource(value if inspect.isroutine(value) else type(value))
    except (OSError, TypeError):
        return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def pickle_conf(conf: Conf) -> bytes:
    """cloudpickle carries the scrapers and resetters that `conf.py` itself defines."""
    portable = adapter.for_worker(conf)
    for key, value in list(portable.items()):
        try:
            cloudpickle.dumps(value)
        except Exception as error:
            if key in _RECORDED:
                raise UsageError(
                    f"sphinx_gallery_conf[{key!r}] cannot be sent to a worker: {error}. "
                    "Move it to a module, and give its dotted name as a string."
                ) from None
            del portable[key]
    return bytes(cloudpickle.dumps(portable))
