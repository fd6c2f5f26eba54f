"""The settings of a pytest run: `[tool.docval]`, the peers' options, then `--docval-set`."""

from __future__ import annotations

import os
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from docval.core import config as docval_config
from docval.core.config import PeerOptions, Settings
from docval.core.dialects import FLAGS
from docval.core.model import UsageError
from docval.frontends.init import pytest_ini

_DIRECTIVES = FLAGS | {"REQUIRES"}
#: What `doctest_optionflags` is when unset, without and with doctest-plus installed.
_UNSET_FLAGS = (["ELLIPSIS"], ["ELLIPSIS", "NORMALIZE_WHITESPACE"])
#: Options of the peers that only shape their output: destination, name and default.
_PRESENTATION = (
    ("doctestreport", "--doctest-report", "udiff"),
    ("xdoctest_reportchoice", "--xdoctest-report", "udiff"),
    ("xdoctest_verbose", "--xdoctest-verbose", 2),
    ("xdoctest_offset_linenos", "--xdoctest-offset", False),
    ("xdoctest_supress_import_errors", "--xdoctest-supress-import-errors", False),
)


def read(config: pytest.Config) -> tuple[Settings, list[str]]:
    """The settings, and a notice for each option that docval cannot honour."""
    start = config.rootpath if config.inipath else config.invocation_params.dir
    given = dict(map(_assignment, config.getoption("docval_set")))
    own = docval_config.load(start)
    own = docval_config.override(own, given, lambda key: f"--docval-set {key}")
    flags = list(_flags(config, own))
    unknown = [flag for flag in flags if flag.lstrip("-").partition("(")[0] not in _DIRECTIVES]
    preamble = (_option(config, "xdoctest_global_exec") or "").replace("\\n", "\n")
    setup = "\n".join(filter(None, [preamble, own.setup]))
    settings = replace(
        docval_config.override(own, {"setup": setup}, lambda _: "--xdoctest-global-exec"),
        flags=(*(flag for flag in flags if flag not in unknown), *own.flags),
        python_path=(*own.python_path, *_import_roots(config, own)),
        peer=_peer_options(config),
        hears_tests=config.getoption("docval_calls"),
    )
    return settings, list(_notices(config, settings, unknown))


def _assignment(text: str) -> tuple[str, object]:
    key, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"--docval-set {text}: expected KEY=VALUE, such as offline=true")
    if value.startswith(("[", "{", '"')):
        try:
            return key, tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError as error:
            raise UsageError(f"--docval-set {key}: {value} is not TOML: {error}") from None
    return key, value


def ini(config: pytest.Config, name: str, default: Any = None) -> Any:
    """A peer's setting. It is not registered where that peer is not loaded."""
    try:
        return config.getini(name)
    except ValueError:
        return default


def _option(config: pytest.Config, name: str) -> Any:
    return config.getoption(name, None)


def _flags(config: pytest.Config, settings: Settings) -> Iterator[str]:
    flags = list(ini(config, "doctest_optionflags", []))
    if settings.dialect in ("doctest", "doctestplus") and flags:
        yield from pytest_ini.instead_of_defaults(settings.dialect, flags)
    elif flags not in _UNSET_FLAGS:
        yield from flags
    options = pytest_ini.xdoctest_options(settings.root, pytest_ini.read(config.rootpath))
    yield from pytest_ini.flag_words([*options, _option(config, "xdoctest_options") or ""])


def _import_roots(config: pytest.Config, settings: Settings) -> Iterator[str]:
    """What `pythonpath`, `python -m` and conftests put on `sys.path`, for the workers."""
    for entry in dict.fromkeys(Path(os.path.abspath(entry)) for entry in sys.path):
        inside = entry.is_relative_to(settings.root) and not entry.is_relative_to(sys.prefix)
        # Workers find these two anyway.
        usual = entry in (settings.root, settings.root / "src")
        if (inside and not usual) or entry in config.getini("pythonpath"):
            yield settings.relative(entry)


def _peer_options(config: pytest.Config) -> PeerOptions:
    globs = [*(_option(config, "doctestglob") or ()), *(_option(config, "xdoctestglob") or ())]
    if _option(config, "doctest_rst") or ini(config, "doctest_rst"):
        suffix = _option(config, "text_file_format") or ini(config, "text_file_format")
        globs.append(f"*.{suffix or 'rst'}")
    encodings = (ini(config, name, "utf-8") for name in ("doctest_encoding", "xdoctest_encoding"))
    requirements = _pairs(config, "doctest_subpackage_requires")
    return PeerOptions(
        encoding=next((name for name in encodings if name != "utf-8"), None),
        globs=tuple(dict.fromkeys(globs or ["test*.txt"])),
        comment_chars=_pairs(config, "text_file_comment_chars"),
        subpackage_requires=tuple(
            (glob, tuple(filter(None, map(str.strip, needs.split(";")))))
            for glob, needs in requirements
        ),
        rtol=_tolerance(config, "doctest_plus_rtol", PeerOptions.rtol),
        atol=_tolerance(config, "doctest_plus_atol", PeerOptions.atol),
        remote_data=_option(config, "remote_data") == "any",
        ufuncs=bool(_option(config, "doctest_ufunc") or ini(config, "doctest_ufunc")),
        ignore_import_errors=bool(_option(config, "doctest_ignore_import_errors")),
        ignore_syntax_errors=bool(_option(config, "xdoctest_ignore_syntax_errors")),
        style=_option(config, "xdoctest_style") or "freeform",
        analysis=_option(config, "xdoctest_analysis") or "auto",
        argv=tuple(map(str, config.invocation_params.args)),
        folder=str(config.invocation_params.dir),
    )


def _pairs(config: pytest.Config, name: str) -> tuple[tuple[str, str], ...]:
    pairs = []
    for line in ini(config, name, []):
        key, equals, value = line.partition("=")
        if not equals:
            raise UsageError(f"{config.inipath}: {name} has {line!r}, where it needs KEY = VALUE")
        pairs.append((key.strip(), value.strip()))
    return tuple(pairs)


def _tolerance(config: pytest.Config, name: str, default: float) -> float:
    """The larger of the setting and the option, as in doctest-plus."""
    values = ini(config, name, default), config.getoption(name, default)
    try:
        return max(map(float, values))
    except ValueError as error:
        raise UsageError(f"{name} must be a number: {error}") from None


def _notices(config: pytest.Config, settings: Settings, unknown_flags: list[str]) -> Iterator[str]:
    for flag in unknown_flags:
        yield f"{flag} is a custom doctest flag, which docval cannot apply."
    for destination, name, default in _PRESENTATION:
        if config.getoption(destination, default) != default:
            yield f"{name} has no effect: docval reports in its own way."
    if _option(config, "xdoctest_analysis") == "static" and settings.dialect != "xdoctest":
        yield "--xdoctest-analysis has an effect only in the xdoctest dialect."
    if _option(config, "xdoctest_style") in ("google", "auto") and settings.dialect != "xdoctest":
        yield "--xdoctest-style has an effect only in the xdoctest dialect."
    if _option(config, "doctest_plus_generate_diff"):
        yield "--doctest-plus-generate-diff has no effect: use `docval fix` or `docval fix --diff`."
    filters = [*config.getini("filterwarnings"), *(_option(config, "pythonwarnings") or ())]
    if settings.deprecations != "error" and any(f.startswith("error") for f in filters):
        yield (
            "Warning filters do not apply to examples. "
            '`deprecations = "error"` in [tool.docval] makes deprecation warnings fail.'
        )
    for name in ("shard", "scheduler"):
        if getattr(settings, name):
            yield f"The `{name}` setting has no effect under pytest: use `docval check`, or xdist."
