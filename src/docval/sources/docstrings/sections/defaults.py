"""Compares the default that the docs give a parameter with the one in its signature, by value."""

from __future__ import annotations

import ast
import dis
import enum
import inspect
import math
import re
import sys
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from docval.sources.code.lexer import parse
from docval.sources.docstrings.objects import attribute
from docval.sources.docstrings.sections.reading import Item
from docval.sources.docstrings.sections.signatures import STARRED, Signatures

_ANNOUNCED = re.compile(
    r"(?:(?:^|[.,;:(\[]) *\**(?:the |its |by )?defaults?\b(?: value)?\** *(?:[:=]\**|is\b|to\b|,)?"
    r"|\bdefaults? to\b|(?-i: Defaults?) *[:=])\s*(?::\w+:(?=`))?",
    re.IGNORECASE,
)
_VALUE = re.compile(
    r"""(?P<ticks>`+)(?P<quoted>[^`]+)(?P=ticks)
    |(?P<plain>'[^']*'|"[^"]*"|\([^()]*\)|\[[^][]*\]|[-+]?[\w.]*\w(?:[-+/]\d+)?)""",
    re.VERBOSE,
)
_TRAILING = re.compile(r"[.,(] *(`+[^`]+`+|-?\d[\w.-]*|True|False) by default(?:\)|\.|$)")
#: What may follow a value without qualifying it, as "if ...", "or ..." and "* lr" would.
_END = re.compile(r"\s*$|\.(?:\s|\)|$)|\s*[)\]]|,? +(?:which|meaning|i\.e\.)")
_CONDITION = re.compile(r"\b(?:if|when|for|unless|otherwise)\b[^.:]*$", re.IGNORECASE)
_TESTED = re.compile(r"\b(?:if|when|unless) `+(\w+)`+ is\b", re.IGNORECASE)
_WORDS = {"true": True, "false": False, "none": None, "inf": math.inf, "-inf": -math.inf}
#: Like None, these often stand for a default that the function sets later.
_PLACEHOLDERS: tuple[object, ...] = (-1, 0, "", "auto", "default", (), [])
HAS_KEYS = re.compile(r"\b(?:dict|dictionary|keys|mapping)\b", re.IGNORECASE)
#: A bullet for one field of a tuple, which may have a default of its own.
_LISTED_PART = re.compile(r"\s[*-] +`+\w+`+ ?[:(]")
_UNKNOWN: Any = object()


def default_fault(item: Item, signatures: Signatures) -> str | None:
    """What is wrong with an item's default; None also where that cannot be told."""
    parameters = signatures.named(item.name)
    actual = parameters[0].default
    claims = list(_documented(item, set(signatures.names) - {item.name}))
    if not claims or parameters[0].kind in STARRED:
        return None
    scope = attribute(signatures.functions[-1], "__globals__") or {}
    for text in claims:
        for parameter in parameters:
            value = _value(text, parameter.default, scope, signatures)
            if value is _UNKNOWN or _may_be(value, parameter.default, text):
                return None
    said = f"{item.name!r} is documented with the default {claims[0]}"
    if actual is inspect.Parameter.empty:
        has_parts = HAS_KEYS.search(item.text) or _LISTED_PART.search(item.text)
        return None if has_parts else f"{said}, but it is required"
    if _is_plain(actual) and actual in _PLACEHOLDERS and _is_set_later(item.name, signatures):
        return None
    return f"{said}, but its default is {actual if isinstance(actual, enum.Enum) else repr(actual)}"


def _documented(item: Item, others: set[str]) -> Iterator[str]:
    """Each default that a description gives; empty text for one that depends on something."""
    text = item.text
    # What a condition tests may be an option that is no parameter.
    others = others | set(_TESTED.findall(text)) - {item.name}
    yield from (value.strip("`") for value in _TRAILING.findall(text))
    for announced in _ANNOUNCED.finditer(text):
        value = _VALUE.match(text, announced.end())
        condition = announced[0][0] != "." and _CONDITION.search(text, 0, announced.start())
        # "If `other` is set (default: False)" gives the default of that other parameter.
        conditional = condition and (
            announced[0][0] != "(" or others.intersection(re.findall(r"`(\w+)`", condition[0]))
        )
        # "(default behavior)" gives no value.
        is_prose = value and re.fullmatch(
            r".*default [a-z]+", text[announced.start() : value.end()]
        )
        if value and _END.match(text, value.end()) and not conditional and not is_prose:
            yield (value["quoted"] or value["plain"]).strip()
        else:
            yield ""


def _value(text: str, actual: object, scope: Mapping[str, object], signatures: Signatures) -> Any:
    """The value that a text spells. A name counts only if it is of the same kind as `actual`."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        match tree.body if (tree := parse(text)) else None:
            case [ast.Expr(ast.BinOp(ast.Constant(int(top)), ast.Div(), ast.Constant(int(low))))]:
                return top / low
            case [ast.Expr(ast.Name(word))] if isinstance(actual, str):
                return _UNKNOWN if word in scope or signatures.named(word) else word
            case [ast.Expr(ast.Attribute())]:
                head, *path = text.split(".")
                value = scope.get(head, sys.modules.get(head))
                for name in path:
                    value = attribute(value, name)
                return value if type(value) is type(actual) else _UNKNOWN
        return ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, ZeroDivisionError):
        return _UNKNOWN


def _is_plain(value: object) -> bool:
    if type(value) in (tuple, list):
        return all(map(_is_plain, value))  # type: ignore[call-overload]
    return type(value) in (bool, int, float, str, type(None))


def _may_be(documented: Any, actual: Any, text: str) -> bool:
    if actual is inspect.Parameter.empty:
        return documented in (None, "None")  # It often means that there is no default.
    if isinstance(actual, enum.Enum) or type(actual).__name__ == "dtype":
        return type(documented) is not type(actual) or documented == actual
    if actual is None or not _is_plain(actual):
        return True
    sequences = [it for it in (documented, actual) if isinstance(it, tuple | list)]
    if sequences:
        # One number often stands for all dimensions: `1` for `(1, 1)`.
        size = len(sequences[0])
        left, right = ([*it] if it in sequences else [it] * size for it in (documented, actual))
        return len(left) == len(right) and all(map(_may_be, left, right, [""] * size))
    if isinstance(documented, str):
        # In a docstring that is not raw, "\t" has become spaces.
        texts = ("".join(it.lower().split()) for it in (str(actual), documented))
        return len({text.removeprefix("./") for text in texts}) == 1
    if isinstance(documented, int | float) and isinstance(actual, int | float):
        return math.isclose(documented, actual) or _is_rounded(text, actual)
    return str(documented).lower() == str(actual).lower()


def _is_rounded(text: str, actual: float) -> bool:
    """Whether the docs show the first digits of a long number, as 0.333 does of 1/3."""
    if not re.fullmatch(r"-?\d*\.\d+(?:e-?\d+)?", text) or len(repr(actual)) < 10:
        return False
    return abs(float(text) - actual) < 10.0 ** int(Decimal(text).as_tuple().exponent)


def _is_set_later(name: str, signatures: Signatures) -> bool:
    """Whether the function assigns to a parameter."""
    codes = filter(None, (attribute(function, "__code__") for function in signatures.functions))
    steps = (step for code in codes for step in dis.get_instructions(code))
    return any(
        step.opname in ("STORE_FAST", "STORE_DEREF") and step.argval == name for step in steps
    )
