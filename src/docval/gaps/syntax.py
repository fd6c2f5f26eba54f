"""Tells code that stands for other code from code that is meant as it is, or has a slip in it."""

from __future__ import annotations

import ast
import contextlib
import keyword
import re
import textwrap
import warnings
from collections.abc import Iterator

from docval.core.flow import names_of
from docval.core.gaps import Gap, Need
from docval.gaps.guesses import is_slip

_TOKEN = re.compile(r"\w+|\S")
_BRACKETS = "()[]{}"
_BELOW_SIGNATURE = ("def ", "class ", "async ", "@", '"', "'")
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_MEANT_EMPTY = re.compile(r"Protocol|Error|Exception|Warning|abstractmethod|overload")
#: Each repair is parsed, so a long statement gets only the first of them.
_MOST_PARSED_CHARACTERS = 2_000_000


def sketch(source: str, next_line: str = "", is_plain: bool = True) -> Gap | None:
    """Why a statement is not meant to run as it stands. None for real code, and for a slip.

    `next_line` is the statement that starts directly below it.
    """
    if names_of(source).compiles:
        has_dots = "..." in source and _has_dots(_parsed(source))
        return Gap(Need.PLACEHOLDER) if has_dots else None
    if isinstance(_parsed(source), ast.Module):
        # `break` or `return` lacks only what surrounds it. A repeated keyword is a slip.
        surrounded = "async def f():\n while 1:\n" + textwrap.indent(source, "  ")
        return Gap(Need.PLACEHOLDER, "excerpt") if names_of(surrounded).compiles else None
    if not is_plain and not re.search(r"\.\.|<\w[\w .-]*>", source):
        return None  # Nobody puts a log or a signature behind a prompt.
    most = _MOST_PARSED_CHARACTERS // len(source)
    is_slip = any(
        _is_code(text) for _, text in zip(range(most), _repairs(source, next_line), strict=False)
    )
    return None if is_slip else Gap(Need.PLACEHOLDER, "not Python")


def _parsed(source: str) -> ast.Module | SyntaxError:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        return SyntaxError()


def _is_code(source: str) -> bool:
    """Prose and logs are soon turned into `loss: 0.3` or `a, b`, which do nothing."""
    tree = _parsed(source)
    if isinstance(tree, SyntaxError) or not tree.body or _has_dots(tree):
        return False
    match tree.body[0]:
        case ast.AnnAssign():
            return False
        case ast.Expr(value):
            return isinstance(value, ast.Call | ast.Await)
    return True


def _has_dots(node: object) -> bool:
    match node:
        case ast.Constant(value):
            return value is ...
        case ast.Subscript(value):  # `x[..., 0]`, `tuple[int, ...]`
            return _has_dots(value)
        case ast.Compare() | ast.ExceptHandler():
            return False
        case ast.ClassDef(bases=marks) | ast.FunctionDef(decorator_list=marks) if any(
            _MEANT_EMPTY.search(ast.unparse(mark)) for mark in marks
        ):
            return False
    return isinstance(node, ast.AST) and any(map(_has_dots, ast.iter_child_nodes(node)))


def _repairs(source: str, next_line: str) -> Iterator[str]:
    error = _parsed(source)
    assert isinstance(error, SyntaxError)
    if isinstance(error, IndentationError):
        # A heading above another heading, or above its description, is a listed signature.
        lacks_body = next_line and not next_line.startswith(_BELOW_SIGNATURE)
        if not source[0].isspace():  # Or it is an excerpt of a body.
            yield _reindented(f"{source}\n{next_line}" if lacks_body else source)
        return
    yield source.translate(_STRAIGHT_QUOTES)
    yield re.sub(r"^(\s*print) (.*)", r"\1(\2)", source, flags=re.MULTILINE)
    tokens = list(_TOKEN.finditer(source))
    line_of = {token: source.count("\n", 0, token.start()) + 1 for token in tokens}
    depths, depth = {}, 0
    for token in tokens:
        depths[token] = depth = depth + (token[0] in "([{") - (token[0] in ")]}")
    for token in sorted(tokens, key=lambda token: abs(line_of[token] - (error.lineno or 1))):
        before, after = source[: token.start()], source[token.end() :]
        for text in _edits(token[0], before, after, depths[token] > 0):
            yield before + text + after


def _edits(token: str, before: str, after: str, in_brackets: bool) -> Iterator[str]:
    """What may stand in place of a token. No edit joins two words of prose into an expression."""
    ends_line = after.partition("\n")[0].partition("#")[0].strip() == ""
    yield from (token + mark for mark in ")]}'\"")
    if in_brackets:
        yield f"{token},"
    if ends_line:
        yield f"{token}:"
    if token == ",":
        yield ", *"  # As if a positional argument had not followed a keyword.
    if token == "=" and not after.startswith(">"):
        yield "=="
    if token in _BRACKETS:
        yield from _BRACKETS
    # A call that ends in a colon is a signature.
    is_stray = before.rstrip()[-1:] == token or (ends_line and token != ":")
    if token in _BRACKETS or (is_stray and not token.isalnum()):
        yield ""
    if token.isalpha():
        yield from (
            word for word in keyword.kwlist if is_slip(token, word) or _is_shuffle(token, word)
        )


def _is_shuffle(token: str, word: str) -> bool:
    return token != word and sorted(token) == sorted(word)


def _reindented(source: str) -> str:
    """Move each line that the parser objects to, until it has no such objection."""
    lines = source.expandtabs(4).split("\n")
    for _ in range(len(lines)):
        error = _parsed("\n".join(lines))
        if not isinstance(error, IndentationError):
            break
        index = (error.lineno or 1) - 1
        with contextlib.suppress(IndexError):
            codes = [code for line in lines[:index] if (code := line.partition("#")[0].rstrip())]
            opens = codes[-1].endswith(":")
            if opens and lines[index - 1].lstrip().startswith("#"):
                break  # A comment stands for the body.
            indent = len(codes[-1]) - len(codes[-1].lstrip())
            lines[index] = " " * (indent + 4 * opens) + lines[index].lstrip()
    return "\n".join(lines)
