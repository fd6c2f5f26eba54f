"""Finds the modules that take a docstring with prompts from a template in another module."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from pathlib import Path

from docval.sources.code.lexer import parse
from docval.sources.headings import is_safe_to_import
from docval.sources.source import Unreadable, read_source

#: A long string with a prompt, which is assigned or returned.
_TEMPLATE = re.compile(
    r"""(?:=|return)[\s(]*+[\w.]*+\(?\s*+[rRfF]{0,2}("{3}|'{3})(?:(?!\1).)*?>>>""", re.S
)


def borrowers(holders: Iterable[Path], others: Iterable[Path], root: Path) -> list[Path]:
    """Those of `others` that name a template of `holders`, or a function that applies one."""
    names = {name for file in holders for name in _template_names(_text(file))}
    if not names:
        return []
    # Unlike `\bname`, a pattern that starts with a letter is searched for quickly.
    mentions = [re.compile(rf"{name}\b(?<!\w{name})") for name in names]
    texts = ((file, _text(file)) for file in others)
    return [
        file
        for file, text in texts
        if any(mention.search(text) for mention in mentions) and is_safe_to_import(file, text, root)
    ]


def _text(file: Path) -> str:
    try:
        return read_source(file).text if file.suffix == ".py" else ""
    except Unreadable:
        return ""


def _template_names(text: str) -> set[str]:
    tree = parse(text) if ">>>" in text and _TEMPLATE.search(text) else None
    names: set[str] = set()
    # Twice, since a function may stand above the template that it uses.
    for node in tree.body * 2 if tree else ():
        match node:
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
                parts = list(ast.walk(node))
            case ast.FunctionDef(name=name):
                parts = [part for inner in node.body for part in ast.walk(inner)]
            case _:
                continue
        docstrings = [part.value for part in parts if isinstance(part, ast.Expr)]
        strings = (
            it.value for it in parts if isinstance(it, ast.Constant) and it not in docstrings
        )
        used = {part.id for part in parts if isinstance(part, ast.Name)}
        if used & names or any(isinstance(it, str) and ">>> " in it for it in strings):
            names.add(name)
    return names - {"__doc__"}
