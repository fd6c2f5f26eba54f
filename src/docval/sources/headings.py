"""Recognises the headings of reference sections, in Google, NumPy and Sphinx style."""

from __future__ import annotations

import ast
import re
from pathlib import Path

from docval.core.config import Settings
from docval.core.sections import SectionKind
from docval.sources.code.lexer import parse
from docval.sources.code.prompts import may_hold_example
from docval.sources.source import Unreadable, read_source

_PARAMETERS = (
    *("Args", "Arguments", "Parameters", "Params", "Other Parameters"),
    *("Keyword Args", "Keyword args", "Keyword Arguments", "Keyword arguments"),
)
KINDS: dict[str, SectionKind] = {
    **dict.fromkeys(_PARAMETERS, "Args"),
    **dict.fromkeys(("Shape", "Shapes"), "Shape"),
    "Raises": "Raises",
}
FIELD = re.compile(r":(?:param|parameter|arg|argument|key|keyword|raises?) ")
_HEADING = re.compile(rf"(?:{'|'.join(KINDS)})(?::{{1,2}}[ \t]*\r?\n|\s*\n\s*---)|{FIELD.pattern}")
#: At the start of a docstring: `relu(input, inplace=False) -> Tensor`.
_SIGNATURE_LINE = re.compile(r'(?:\A|""")\s*[\w.]+\([\w*]')
_TESTS = re.compile(r"(?:^|/)(?:tests?/|(?:test_\w*|\w*_test|conftest)\.py$)")


def has_sections(text: str) -> bool:
    """A quick test of a docstring, or of the source of a module."""
    return bool(_HEADING.search(text) or _SIGNATURE_LINE.search(text))


def has_only_sections(text: str) -> bool:
    return has_sections(text) and not may_hold_example(text)


def reads_all_docstrings(settings: Settings) -> bool:
    """Whether a docstring with sections and no example is checked."""
    return settings.scope == "all" and settings.checks.get("section") != "off"


def is_read_for_sections(file: Path, settings: Settings) -> bool:
    """Whether a module is imported for its sections alone. Tests and scripts never are."""
    if not reads_all_docstrings(settings) or file.suffix != ".py":
        return False
    if _TESTS.search(settings.relative(file).rpartition("/site-packages/")[2]):
        return False
    try:
        text = read_source(file).text
    except Unreadable:
        return False
    if not has_sections(text):
        return False
    in_package = (file.parent / "__init__.py").is_file()
    return in_package or ((tree := parse(text)) is not None and not _is_script(tree))


def _is_script(module: ast.Module) -> bool:
    """Whether importing it would do work: it loops, or calls something for its effect."""
    own = {node.name for node in module.body if isinstance(node, ast.FunctionDef)}
    for node in module.body:
        match node:
            case ast.For() | ast.While() | ast.With() | ast.Expr(ast.Call()):
                return True
            case ast.Assign(value=ast.Call(ast.Name(name))) if name in own:
                return True
    return False
