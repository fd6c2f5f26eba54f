"""A build's settings: `[tool.docval]`, then `doctest_*`, then `docval_*` values."""

from __future__ import annotations

import doctest
import functools
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from sphinx.application import Sphinx

from docval.core import config as configuration
from docval.core.config import PARSERS, Settings, override
from docval.core.dialects import DIALECTS
from docval.core.model import UsageError
from docval.core.setting_types import suggest
from docval.frontends.sphinx.private import given_values
from docval.sources.code.directives import defaults

_PREFIX = "docval_"


def register(app: Sphinx) -> None:
    for key in PARSERS:
        app.add_config_value(_PREFIX + key, None, "")


def read(app: Sphinx) -> Settings:
    settings = _with_doctest_values(app, configuration.load(Path(app.confdir)))
    known = [_PREFIX + key for key in PARSERS]
    for name in given_values(app.config):
        if name.startswith(_PREFIX) and name not in app.config:
            raise UsageError(f"{_origin(app, name)}: unknown setting. {suggest(name, known)}")

    values = {key: app.config[_PREFIX + key] for key in PARSERS}
    for key, value in values.items():
        is_list = isinstance(getattr(settings, key), tuple) and key != "shard"
        if is_list and isinstance(value, str) and _PREFIX + key in app.config.overrides:
            values[key] = [item for item in value.split(",") if item]
    # The site says what a build checks. `[tool.docval]` lists paths for the command.
    settings = replace(settings, paths=(), modules=())
    if os.environ.get("READTHEDOCS") == "True":  # It uploads only a build that succeeds.
        settings = replace(settings, warn_only=True)
    settings = override(settings, values, lambda key: _origin(app, _PREFIX + key))
    defaults(settings)  # A wrong flag must not first be met in one of Sphinx's forked readers.

    folders = [*_doctest_path(app), *_added_to_sys_path()]
    python_path = (*settings.python_path, *(settings.relative(folder) for folder in folders))
    return replace(settings, python_path=tuple(dict.fromkeys(python_path)))


def _origin(app: Sphinx, name: str) -> str:
    if name in app.config.overrides:
        return f"-D {name}"
    file = Path(app.confdir, "conf.py")
    text = file.read_text(errors="replace") if file.is_file() else ""
    if match := re.search(rf"^[ \t]*{re.escape(name)}\b", text, re.MULTILINE):
        line = text.count("\n", 0, match.start()) + 1
        return f"{file}:{line}: {name}"
    return name


def _with_doctest_values(app: Sphinx, settings: Settings) -> Settings:
    """Sphinx's defaults are left out: they would let a wrong error message pass."""
    given = given_values(app.config)
    values = {name: app.config[name] if name in app.config else given[name] for name in given}
    for key in ("setup", "cleanup"):
        name = f"doctest_global_{key}"
        if code := values.get(name):
            own = getattr(settings, key)
            settings = override(settings, {key: code}, lambda _: _origin(app, name))  # noqa: B023
            settings = override(settings, {key: f"{own}\n{code}" if own else None})
    if (group := values.get("doctest_test_doctest_blocks")) is not None:
        settings = replace(settings, peer=replace(settings.peer, bare_group=str(group or "")))
    if (bits := values.get("doctest_default_flags")) is not None:
        if not isinstance(bits, int):
            raise UsageError(f"{_origin(app, 'doctest_default_flags')}: expected doctest's flags")
        flags = [name for name, bit in doctest.OPTIONFLAGS_BY_NAME.items() if bits & bit]
        if (values.get("docval_dialect") or settings.dialect) == "sphinx":
            flags += [f"-{name}" for name in sorted(DIALECTS["sphinx"].flags - set(flags))]
        settings = replace(settings, flags=(*flags, *settings.flags))
    return settings


def _doctest_path(app: Sphinx) -> list[str]:
    folders = app.config.doctest_path if "doctest_path" in app.config else ()
    return [os.path.abspath(folder) for folder in folders]


@functools.cache
def _usual_sys_path() -> set[str]:
    """That of a new interpreter, such as a worker."""
    probe = [sys.executable, "-P", "-c", "import json, sys; print(json.dumps(sys.path))"]
    printed = subprocess.run(probe, capture_output=True, text=True, check=True).stdout
    usual = {os.path.abspath(folder) for folder in json.loads(printed.splitlines()[-1])}
    return usual | {os.path.dirname(sys.executable)}  # The folder of the `sphinx-build` script.


def _added_to_sys_path() -> list[str]:
    usual = _usual_sys_path()
    folders = (os.path.abspath(folder) for folder in sys.path)
    return [folder for folder in folders if folder not in usual and os.path.exists(folder)]


def outputs(app: Sphinx) -> list[Path]:
    """The folders that a build writes."""
    source = Path(app.srcdir)
    folders = [Path(app.outdir), Path(app.doctreedir)]
    if folders[0].parent == folders[1].parent:  # As `_build`, where extensions write too.
        folders.append(folders[0].parent)
    if "sphinx_gallery.gen_gallery" in app.extensions:
        gallery = {"gallery_dirs": "auto_examples", **app.config.sphinx_gallery_conf}
        for names in filter(None, map(gallery.get, ("gallery_dirs", "backreferences_dir"))):
            folders += [source / name for name in (names if isinstance(names, list) else [names])]
    return [folder for folder in folders if not source.is_relative_to(folder.resolve())]
