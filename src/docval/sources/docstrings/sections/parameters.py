"""Finds documented parameters that an object does not take, and defaults that it does not have."""

from __future__ import annotations

import ast
import difflib
import re
from collections.abc import Iterator, Sequence

from docval.core.sections import Fault
from docval.sources.code.lexer import parse
from docval.sources.docstrings.sections.defaults import HAS_KEYS, default_fault
from docval.sources.docstrings.sections.reading import Item
from docval.sources.docstrings.sections.signatures import Signatures
from docval.sources.source import Line

#: Words that start a remark, where an item's name would stand.
REMARK = re.compile(
    r"[A-Z][a-z]{2,}|NOTE|TODO|WARNING|None|defaults?|note|see|_.*|https?|kwargs|.*\..*"
)
#: A key of a dictionary that a description spells out.
_KEY = re.compile(r"""[{,] *["'](\w+)["'] *:""")
_MOST_SIGNATURE_LINES = 12


def signature_line(lines: Sequence[Line], name: str) -> list[Item]:
    """The parameters of a first line such as `relu(input, inplace=False) -> Tensor`."""
    first = next((i for i, line in enumerate(lines) if not line.blank), 0)
    if not re.match(rf"(?:\w+\.)*{re.escape(name)}\(", lines[first].text):
        return []
    for end in range(first + 1, first + _MOST_SIGNATURE_LINES):
        text = " ".join(line.text.strip().removesuffix("\\") for line in lines[first:end])
        listed = text.partition("(")[2].partition("->")[0].replace("\\*", "*")
        match parse(f"def f({listed}: pass"):
            case ast.Module([ast.FunctionDef(args=arguments)]):
                return list(_listed(arguments, lines[first].number))
    return []


def _listed(arguments: ast.arguments, line: int) -> Iterator[Item]:
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [*[None] * (len(positional) - len(arguments.defaults)), *arguments.defaults]
    pairs = zip([*positional, *arguments.kwonlyargs], defaults + arguments.kw_defaults, strict=True)
    for argument, default in pairs:
        if argument not in arguments.posonlyargs:
            said = f"Default: ``{ast.unparse(default)}``" if default else ""
            yield Item(argument.arg, line, said)


def parameter_faults(items: Sequence[Item], signatures: Signatures, owner: str) -> Iterator[Fault]:
    """Each fault's `offset` is its line."""
    documented = {item.name for item in items}
    keys = {key for item in items for key in _KEY.findall(item.text)}
    describes_keys = False
    unknown = []
    for item in items:
        if signatures.named(item.name):
            # The items below a dictionary may be its keys.
            describes_keys = bool(HAS_KEYS.search(item.text))
            if fault := default_fault(item, signatures):
                yield fault
        elif not (
            describes_keys
            or item.name in keys
            or REMARK.fullmatch(item.name)
            or signatures.may_take(item.name, documented)
        ):
            unknown.append(item)
    left = [name for name in signatures.names if name not in documented]
    for item in unknown:
        rewording = None
        if meant := _meant(item, unknown, left, signatures):
            hint = f"Did you mean {meant!r}?"
            name = re.search(rf"(?<![\w:]){item.name}\b", item.text)
            rewording = name and item.reworded(*name.span(), meant)
        elif left:
            hint = f"It takes these, which are not documented: {', '.join(left)}."
        message = f"{owner} takes no parameter {item.name!r}"
        yield Fault(item.line, message, item.name, hint if left else None, rewording)


def _meant(item: Item, unknown: list[Item], left: list[str], signatures: Signatures) -> str | None:
    """The one undocumented parameter that an item can be about, and no other item."""
    if len(unknown) == len(left) == 1:
        # One parameter may also have gone, and another have come.
        typed = re.match(r"\w+ ?\(([\w.]+)", item.text)
        annotation = str(signatures.named(left[0])[0].annotation).lower()
        is_other = (
            typed
            and "_empty" not in annotation
            and typed[1].rpartition(".")[2].lower() not in annotation
        )
        return None if is_other and not _is_alike(item.name, left[0]) else left[0]
    alike = [name for name in left if _is_alike(item.name, name)]
    rivals = [other for other in unknown for name in alike if _is_alike(other.name, name)]
    return alike[0] if len(rivals) == 1 else None


def _is_alike(name: str, other: str) -> bool:
    """`s` and `state`, `norm` and `layer_norm`, or two spellings of one word."""
    short, long = sorted((name, other), key=len)
    is_part = long.startswith(short) or short in long.split("_")
    return is_part or difflib.SequenceMatcher(None, name, other).ratio() >= 0.7
