"""Reads a project's pytest settings from whichever file holds them."""

from __future__ import annotations

import configparser
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from docval.core.config import read_pyproject
from docval.core.dialects import DIALECTS
from docval.core.files import read_settings_file
from docval.core.model import UsageError

#: In pytest's order of precedence.
_SECTIONS = (
    ("pytest.toml", ("pytest",)),
    (".pytest.toml", ("pytest",)),
    ("pytest.ini", ("pytest",)),
    (".pytest.ini", ("pytest",)),
    ("pyproject.toml", ("tool", "pytest", "ini_options")),
    ("pyproject.toml", ("tool", "pytest")),
    ("tox.ini", ("pytest",)),
    ("setup.cfg", ("tool:pytest",)),
)


@dataclass(frozen=True)
class PytestIni:
    file: str
    values: dict[str, Any]

    def words(self, key: str) -> list[str]:
        value = self.values.get(key, [])
        try:
            return list(map(str, value)) if isinstance(value, list) else shlex.split(str(value))
        except ValueError as error:
            raise UsageError(f"{self.file}: {key} cannot be read: {error}") from None

    def option(self, *names: str) -> list[str]:
        """The values that `addopts` gives an option, as `--name=value` or `--name value`."""
        words = self.words("addopts")
        found = []
        for word, following in zip(words, [*words[1:], ""], strict=False):
            name, equals, value = word.partition("=")
            if name in names:
                found.append(value if equals else following)
        return found


def table_at(tables: object, *keys: str) -> dict[str, Any] | None:
    for key in keys:
        tables = tables.get(key) if isinstance(tables, dict) else None
    return tables if isinstance(tables, dict) else None


def read(root: Path) -> PytestIni:
    for name, keys in _SECTIONS:
        if (root / name).is_file():
            tables = (
                read_pyproject(root / name)[1] if name.endswith("toml") else read_ini(root / name)
            )
            if (values := table_at(tables, *keys)) is not None:
                return PytestIni(name, values)
    return PytestIni("", {})


def read_ini(file: Path) -> dict[str, Any]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    try:
        parser.read_string(read_settings_file(file, "replace"), file.name)
    except configparser.Error as error:
        raise UsageError(f"{file}: cannot be read: {error}") from None
    return {section: dict(parser[section]) for section in parser.sections()}


def xdoctest_options(root: Path, ini: PytestIni) -> list[str]:
    """The default flags that xdoctest's command reads, each as `+A,-B`."""
    table = table_at(read_pyproject(root / "pyproject.toml")[1], "tool", "xdoctest") or {}
    return [
        str(text) for text in (table.get("options"), ini.values.get("xdoctest_options")) if text
    ]


def flag_words(options: list[str]) -> list[str]:
    """`["+a, -b"]` as the `flags` setting spells it: `["A", "-B"]`."""
    words = (word for text in options for word in text.replace(",", " ").split())
    return [word.upper().removeprefix("+") for word in words]


def instead_of_defaults(dialect: str, flags: list[str]) -> list[str]:
    """A peer's list of flags replaces its defaults, while the `flags` setting adds to them."""
    always_on = {"FIX"}
    return [
        *flags,
        *(f"-{flag}" for flag in sorted(DIALECTS[dialect].flags - {*flags} - always_on)),
    ]
