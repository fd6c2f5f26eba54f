"""Finds the backward passes that a project defines, and tells which of them its docs show."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from docval.core.config import Settings
from docval.sources.code.prompts import may_hold_example
from docval.sources.discover import module_source
from docval.sources.formats import format_of

_FUNCTION = re.compile(r"^class (\w+)\(\s*(?:\w+\.)*Function\s*\)", re.MULTILINE)
_OP = re.compile(r"""^@(?:\w+\.)*(?:custom|triton)_op\(\s*["'](\w+)::""", re.MULTILINE)
_PROMPTED = re.compile(r"^ *(?:>>>|\.\.\.) .*", re.MULTILINE)


@dataclass(frozen=True)
class Backwards:
    """Patterns for `library-functions`."""

    #: Of ops, and of Functions that the docs name or that stand in a module with examples.
    shown: list[str]
    #: Of the other Functions. Their callers may rely on a backward that is no plain derivative, as
    #: on a manifold, and then every example that reaches one would fail.
    internal: list[str]


def find(texts: Mapping[Path, str], settings: Settings) -> Backwards:
    modules = {
        file: text
        for file, text in texts.items()
        if file.suffix == ".py" and format_of(file, settings) is None
    }
    docs = "\n".join(
        "\n".join(_PROMPTED.findall(text)) if file in modules else text
        for file, text in texts.items()
    )
    shown, internal = set(), set()
    for file, text in modules.items():
        shown |= {f"{namespace}::*" for namespace in _OP.findall(text)}
        for name in _FUNCTION.findall(text) if "autograd" in text else ():
            module = module_source(file, settings).name
            if may_hold_example(text):
                shown.add(f"{module}.*")
            elif re.search(rf"\b{name}\b", docs):
                shown.add(f"{module}.{name}")
            else:
                internal.add(f"{module}.*")
    return Backwards(sorted(shown), sorted(internal))
