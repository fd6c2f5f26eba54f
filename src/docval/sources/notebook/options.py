"""What myst-nb, nbsphinx or Quarto is told about running a notebook."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from docval.core.config import Settings
from docval.sources.code.directives import defaults

#: YAML reads a bare `off` as false.
_OFF = ("off", "never", False)


@dataclass(frozen=True)
class Options:
    #: Why the notebook is not to run.
    skip: str | None = None
    #: For every cell, spelled as `eval: false`.
    markers: tuple[str, ...] = ()
    #: Building the site runs it.
    executed: bool = False


def table(data: object, key: str) -> Mapping[str, Any]:
    """A table in a notebook's metadata; empty where it is absent or something else."""
    value = data.get(key) if isinstance(data, Mapping) else None
    return value if isinstance(value, Mapping) else {}


def options_of(
    file: Path,
    settings: Settings,
    *metadata: Mapping[str, Any],
    has_run: bool = True,
    is_complete: bool = False,
) -> Options:
    """Later `metadata` wins, and all of it over `conf.py`.

    Left to themselves, nbsphinx executes a notebook unless a cell `has_run`, and myst-nb unless
    it `is_complete`, with an output in every cell.
    """
    own: dict[str, Any] = {}
    for data in metadata:
        own |= {key: data[key] for key in ("eval", "error") if key in data}
        own |= {**table(data, "execution"), **table(data, "execute")}
        own |= {f"nb_{key}": value for key, value in table(data, "mystnb").items()}
        own |= {f"nbsphinx_{key}": value for key, value in table(data, "nbsphinx").items()}
        own |= {"enabled": False} if data.get("execute") is False else {}
    values = dict(settings.peer.conf_py) | own
    allowing = ("error", "allow_errors", "nb_execution_allow_errors", "nbsphinx_allow_errors")
    markers = ("error: true",) * any(values.get(key) is True for key in allowing)
    markers += ("eval: false",) * (values.get("eval") is False)

    off = [
        key
        for key in ("nb_execution_mode", "nbsphinx_execute", "enabled")
        if values.get(key, "") in _OFF
    ]
    path = settings.root / file
    patterns = values.get("nb_execution_excludepatterns")
    if isinstance(patterns, list | tuple) and any(path.match(str(it)) for it in patterns if it):
        off.append("nb_execution_excludepatterns")
    if own.keys() & off:
        return Options("its metadata switches its execution off", markers)
    if off:
        is_asked = values.get("is_named") or "RUN" in defaults(settings).flags
        return Options(None if is_asked else f"`{off[0]}` switches its execution off", markers)
    tools = values.get("extensions", ()) if file.suffix in (".ipynb", ".md") else ()
    by_myst = values.get("nb_execution_mode", "auto") != "auto" or not is_complete
    by_nbsphinx = values.get("nbsphinx_execute") == "always" or not has_run
    executed = ("myst_nb" in tools and by_myst) or ("nbsphinx" in tools and by_nbsphinx)
    return Options(None, markers, executed)
