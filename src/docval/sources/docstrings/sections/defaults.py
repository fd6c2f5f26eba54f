"""Compares the default that the docs give a parameter with the one in its signature, by value."""

from __future__ import annotations

import ast
import contextlib
import enum
import inspect
import math
import re
import sys
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from docval.core.sections import Fault
from docval.sources.code.lexer import parse
from docval.sources.docstrings.objects import attribute, layers_of
from docval.sources.docstrings.sections.reading import Item
from docval.sources.docstrings.sections.signatures import (
    STARRED,
    Signatures,
    definition_of,
    own_source,
)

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
_TRAILING = re.compile(r"[.,(] *(?:`+([^`]+)`+|(-?\d[\w.-]*|True|False)) by default(?:\)|\.|$)")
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
_LATE_FORMS = (
    r"if {0} is None:\n +{0} = (.+)",
    r"(?:self\.)?{0} = (.+) if {0} is None else {0}",
    r"(?:self\.)?{0} = {0} (?:if {0} is not None else|or) (.+)",
)
_UNKNOWN: Any = object()


def default_fault(item: Item, signatures: Signatures) -> Fault | None:
    """What is wrong with an item's default; None also where that cannot be told."""
    parameters = signatures.named(item.name)
    actual = parameters[0].default
    spans = list(_documented(item, set(signatures.names) - {item.name}))
    claims = [item.text[start:end].strip() for start, end in spans]
    if not claims or parameters[0].kind in STARRED:
        return None
    function = signatures.functions[-1]
    scope = attribute(function, "__globals__") or {}
    defaults = [parameter.default for parameter in parameters]
    is_late = actual is None and all(text.lower() != "none" for text in claims)
    if is_late and (late := _late_default(item.name, function)) is not None:
        actual, defaults = late, [late]
    is_late = is_late and actual is not None
    for text in claims:
        for default in defaults:
            value = _value(text, default, scope, signatures)
            if value is _UNKNOWN or _may_be(value, default, text):
                return None
            if value == text and _is_in_words(text, item, function):
                return None
    said = f"{item.name!r} is documented with the default {claims[0]}"
    if actual is inspect.Parameter.empty:
        has_parts = HAS_KEYS.search(item.text) or _LISTED_PART.search(item.text)
        return None if has_parts else Fault(item.line, f"{said}, but it is required", item.name)
    is_placeholder = _is_plain(actual) and actual in _PLACEHOLDERS and not is_late
    if is_placeholder and any(_is_set_later(item.name, it) for it in signatures.functions):
        return None
    if _is_sentinel(item.name, function, documented=value):
        return None
    shown = str(actual) if isinstance(actual, enum.Enum) else repr(actual)
    rewording = None
    if len(spans) == 1 and _is_plain(actual):
        rewording = item.reworded(*spans[0], _in_style_of(claims[0], actual))
    truth = f"the code replaces None with {shown}" if is_late else f"its default is {shown}"
    return Fault(item.line, f"{said}, but {truth}", item.name, rewording=rewording)


def _documented(item: Item, others: set[str]) -> Iterator[tuple[int, int]]:
    """The span of each default that a description gives; empty if it depends on something."""
    text = item.text
    # What a condition tests may be an option that is no parameter.
    others = others | set(_TESTED.findall(text)) - {item.name}
    for found in _TRAILING.finditer(text):
        # "They take the `size` that you pass (224 by default)" is about that other name.
        named = set(re.findall(r"`([a-z_]\w*)`", text[: found.start()].rpartition(". ")[2]))
        yield (0, 0) if named - {item.name} else found.span(found.lastindex or 0)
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
            yield value.span("quoted" if value["quoted"] else "plain")
        else:
            yield 0, 0


def _is_in_words(word: str, item: Item, function: object) -> bool:
    """A bare word may name the default, as "SmallNet" does "acme/net-small".

    It is a value if the docs or the code put it in quotes.
    """
    return not re.search(rf"""[`'"]{re.escape(word)}[`'"]""", item.text + own_source(function))


def _in_style_of(documented: str, actual: object) -> str:
    if isinstance(actual, str) and re.fullmatch(r"[\w ./+-]+", actual):
        quote = documented[0] if documented[0] in "'\"" else "" if documented.islower() else "'"
        return f"{quote}{actual}{quote}"
    return re.sub(r"(?<=\de-)0", "", repr(actual))


def _is_sentinel(name: str, function: object, documented: object) -> bool:
    """Whether the default is a named constant that stands for "not given"."""
    if not (node := definition_of(function)):
        return False
    taken = node.args
    positional = zip([*taken.posonlyargs, *taken.args][::-1], taken.defaults[::-1], strict=False)
    pairs = (*positional, *zip(taken.kwonlyargs, taken.kw_defaults, strict=True))
    default = next((default for argument, default in pairs if argument.arg == name), None)
    if not isinstance(default, ast.Name | ast.Attribute):
        return False
    tests = (ast.unparse(it) for it in ast.walk(node) if isinstance(it, ast.Compare))
    is_tested = rf"{name} (?:is|is not|==|!=) {re.escape(ast.unparse(default))}"
    return documented is None or any(re.fullmatch(is_tested, test) for test in tests)


def _late_default(name: str, function: object) -> object:
    """The constant that a function always puts in place of None, or None."""
    node = definition_of(function)
    for statement in node.body if node else ():
        if not any(isinstance(it, ast.Name) and it.id == name for it in ast.walk(statement)):
            continue
        # Only its first use counts: an earlier one may have given it another value.
        for form in _LATE_FORMS:
            if found := re.fullmatch(form.format(name), ast.unparse(statement)):
                with contextlib.suppress(ValueError, SyntaxError, TypeError):
                    value = ast.literal_eval(found[1])
                    # The order of a list may not matter.
                    is_fixed = _is_plain(value) and value != () and not isinstance(value, list)
                    return value if is_fixed else None
        return None
    return None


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


def _is_set_later(name: str, function: object, depth: int = 2) -> bool:
    """Whether a function assigns to a parameter, or forwards it to one that does."""
    scope = attribute(function, "__globals__") or {}
    for node in ast.walk(definition_of(function) or ast.Pass()):
        match node:
            case ast.Name(assigned, ast.Store()) if assigned == name:
                return True
            case ast.Call(ast.Name(callee)) if depth and name in ast.unparse(node):
                if _is_set_later(name, layers_of(scope.get(callee))[-1], depth - 1):
                    return True
    return False
