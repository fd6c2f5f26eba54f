"""Recognises what is checked in a docstring without prompts: sections, and plain code."""

from __future__ import annotations

import ast
import os
import re
from pathlib import Path

from docval.core.config import Settings
from docval.core.sections import SectionKind
from docval.sources.code.lexer import parse
from docval.sources.code.prompts import may_hold_example
from docval.sources.source import PYTHON_SUFFIXES, Unreadable, read_bytes, read_source

_PARAMETERS = (
    *("Args", "Arguments", "Parameters", "Params", "Other Parameters"),
    *("Keyword Args", "Keyword args", "Keyword Arguments", "Keyword arguments"),
)
KINDS: dict[str, SectionKind] = {
    **dict.fromkeys(_PARAMETERS, "Args"),
    **dict.fromkeys(("Shape", "Shapes"), "Shape"),
    **dict.fromkeys(("Returns", "Return"), "Returns"),
    "Attributes": "Attributes",
    "Raises": "Raises",
}
FIELDS: dict[str, SectionKind] = {
    **dict.fromkeys(("param", "parameter", "arg", "argument", "key", "keyword"), "Args"),
    **dict.fromkeys(("returns", "return", "rtype"), "Returns"),
    **dict.fromkeys(("ivar", "var", "cvar"), "Attributes"),
    **dict.fromkeys(("raises", "raise"), "Raises"),
}
FIELD = re.compile(rf":({'|'.join(FIELDS)})(?: |:(?!`))")
_HEADING = re.compile(rf"(?:{'|'.join(KINDS)})(?::{{1,2}}[ \t]*\r?\n|\s*\n\s*---)|{FIELD.pattern}")
#: At the start of a docstring: `relu(input, inplace=False) -> Tensor`.
_SIGNATURE_LINE = re.compile(r'(?:\A|""")\s*[\w.]+\([\w*]')
#: The `::` of a literal block, or of a directive that holds Python.
_BLOCK = re.compile(r"::(?i:(?<!math::)[ \t]*\r?\n| +(?:i?python|py\b|pycon))")
_TESTS = re.compile(r"(?:^|/)(?:tests?/|(?:test_\w*|\w*_test|conftest)\.py$)")


def has_sections(text: str) -> bool:
    """A quick test of a docstring, or of the source of a module."""
    return bool(_HEADING.search(text) or _SIGNATURE_LINE.search(text))


def has_plain_block(text: str) -> bool:
    """A quick test of a docstring, or of the source of a module."""
    return "```" in text or "~~~py" in text or bool(_BLOCK.search(text))


def may_hold_plain_block(file: Path) -> bool:
    try:
        return file.suffix in PYTHON_SUFFIXES and has_plain_block(
            read_bytes(file).decode("latin-1")
        )
    except Unreadable:
        return False


def is_promptless(text: str) -> bool:
    """Whether a docstring has no prompt, and something else to check."""
    return (has_sections(text) or has_plain_block(text)) and not may_hold_example(text)


def runs_plain_code(settings: Settings) -> bool:
    return settings.code_blocks or (settings.scope == "all" and not settings.dialect_rules.is_peer)


def reads_promptless(settings: Settings) -> bool:
    return reads_all_docstrings(settings) or runs_plain_code(settings)


def reads_all_docstrings(settings: Settings) -> bool:
    """Whether a docstring with sections and no example is checked."""
    is_asked = settings.scope == "all" or settings.hears_tests
    return is_asked and settings.checks.get("section") != "off"


def is_read_without_prompts(file: Path, settings: Settings) -> bool:
    """Whether a module is imported for its sections or plain code. Tests and scripts never are."""
    if not reads_promptless(settings) or file.suffix != ".py":
        return False
    try:
        text = read_source(file).text
    except Unreadable:
        return False
    for_sections = reads_all_docstrings(settings) and has_sections(text)
    if not for_sections and not (runs_plain_code(settings) and has_plain_block(text)):
        return False
    return is_safe_to_import(file, text, settings.root)


def is_safe_to_import(file: Path, text: str, root: Path) -> bool:
    """Whether a file is neither a test nor a script."""
    if is_test(file, root):
        return False
    in_package = (file.parent / "__init__.py").is_file()
    return in_package or ((tree := parse(text)) is not None and not _is_script(tree))


def is_test(file: Path, root: Path) -> bool:
    return bool(_TESTS.search(os.path.relpath(root / file, root).rpartition("/site-packages/")[2]))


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
