"""Splits an output into tokens, leaving out what is only spelling.

Many reprs are no Python expressions and the docs cut them anywhere, so any text has tokens.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from docval.core.transient import OBJECT_ADDRESS, PATH_OR_DATE

CUT = "..."
NUMERIC = frozenset({"bool", "int", "float", "complex"})

TokenKind = Literal[
    "bool", "int", "float", "complex", "word", "string", "stub", "mark", "trait", "cut"
]


class Token(NamedTuple):
    """A `stub` touches a cut, as in `0.33...`; a `trait` is `dtype=...` or one of its kin."""

    kind: TokenKind
    text: str
    #: Where it starts in the text.
    offset: int = 0
    value: complex = 0
    #: The worth of the last printed digit of the real and imaginary part; 0 for a whole number.
    unit: complex = 0
    #: Of a NumPy scalar, or of the call that this `)` closes.
    traits: tuple[tuple[str, str], ...] = ()
    #: The printer rounded it, as torch does; Python's own floats are exact.
    rounded: bool = False
    #: It is the whole value of a field of a repr, as in `Dropout(p=0.1)`.
    is_field: bool = False
    #: Below this size it is a zero with the rounding noise of its array.
    noise: float = 0
    #: How far off the docs may be, as experiments found. Infinite where the value is no claim.
    slack: float = 0
    #: Of a string in which only numbers vary: the rest, which is still a claim.
    wording: str = ""


_REAL = r"(?:(?:\d+(?:\.(?!\.\.(?!\.))\d*)?|\.\d+)(?:[eE][+-]?\d{1,4}(?!\d))?|nan|inf)"
_TOKEN = re.compile(
    rf"""
      (?P<cut>\.\.\.)
    | (?<![\w\\])(?P<prefix>[bu]?)(?P<string>'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")(?!\w)
    | (?P<trait>dtype|device|requires_grad|grad_fn)\ ?=\ ?
      (?P<setting><[\w.:\ ]{{0,200}}>|'[^'\n]{{0,80}}'|"[^"\n]{{0,80}}"|[\w.:]++)(?=\s*[,)])
    | (?:np|numpy)\.(?P<scalar>(?:float|u?int|complex)\d+|str_|(?:True|False)_)(?!\w)
      (?:\((?P<held>[^()\n]{{1,200}})\))?
    | (?P<word>[^\W\d]\w*+(?<!\bnan)(?<!\binf)(?<!\bnanj)(?<!\binfj)
        | \d++(?:\.\d++){{2,}} | \d++(?![eE][+-]?\d++j?(?!\w))[^\W\d]++\d\w*+)
    | (?P<number>(?:(?<![\w)\]])[+-])?{_REAL})
      (?:(?P<imaginary>j)(?!\w)
        | \ {{0,12}}(?:\+(?=-))?(?P<sign>[+-])\ ?(?P<second>{_REAL})j(?!\w))?
    | (?P<mark>\S)
    """,
    re.VERBOSE,
)
_SYMBOLIC_SIZE = re.compile(r"(?<=[(\[ ])([ju])\d+(?=[,)\]])")
_JAGGED_SHAPE = re.compile(r"[(\[]\d+, (?:\d+, ){0,8}j\d+[,)\]]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_NUMBER = re.compile(r" {0,32}[-+]?(?:\d++(?:\.\d*+)?(?:e[-+]?\d++)?|\b(?:nan|inf)\b) *")


def wording(token: Token) -> str:
    """A string with its numbers blanked; empty where its words cannot be relied on."""
    # The words of a path or a date hold still for a while, and are no claim all the same.
    if token.kind != "string" or PATH_OR_DATE.search(token.text):
        return ""
    return _NUMBER.sub("0", token.text)


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def without_accidents(text: str) -> str:
    """Remove colours, and blank the addresses and symbolic sizes that differ between runs."""
    text = OBJECT_ADDRESS.sub("0x0", without_colour(text))
    named = any(name in text for name in ("NestedTensor(", "FakeTensor(", "torch.Size("))
    if named or _JAGGED_SHAPE.match(text):
        text = _SYMBOLIC_SIZE.sub(r"\g<1>0", text)
    return text


def _unit(number: str) -> float:
    mantissa, _, exponent = number.lower().partition("e")
    decimals = len(mantissa.partition(".")[2])
    # In scientific notation only zero itself prints as `0.0000e+00`.
    exact = not decimals or (exponent and not float(mantissa))
    return 0.0 if exact else float(f"1e{int(exponent or 0) - decimals}")


def _number(match: re.Match[str]) -> Token:
    first, second, at = match["number"], match["second"], match.start()
    if second:
        value = complex(float(first), float(match["sign"] + second))
        return Token("complex", match[0], at, value, complex(_unit(first), _unit(second)))
    if match["imaginary"]:
        return Token("complex", match[0], at, complex(0, float(first)), complex(0, _unit(first)))
    if first.lstrip("+-").isdigit():
        return Token("int", first.removeprefix("+"), at, float(first))
    return Token("float", first, at, float(first), _unit(first))


def _scalar(match: re.Match[str]) -> Iterator[Token]:
    """`np.float64(1.5)` is the `1.5` of NumPy 1, with its dtype."""
    name = match["scalar"]
    truth = name in ("True_", "False_")
    held = list(scan(name[:-1] if truth else match["held"] or ""))
    if len(held) == 1 and held[0].kind != "cut":
        yield held[0]._replace(offset=match.start(), traits=(("dtype", "bool" if truth else name),))
    else:
        yield Token("word", f"np.{name}", match.start())
        yield from (token._replace(offset=match.start()) for token in held)


def scan(text: str, cuts: bool = False) -> Iterator[Token]:
    """The tokens of a text. With `cuts`, a `...` stands for anything."""
    for match in _TOKEN.finditer(text):
        at, end = match.span()
        if match["mark"]:
            yield Token("mark", match[0], at)
        elif match["cut"]:
            yield Token("cut" if cuts else "mark", CUT, at)
        elif match["string"]:
            body = match["string"][1:-1].replace("\\'", "'").replace('\\"', '"')
            yield Token("string", f"{match['prefix'].strip('u')}'{body}'", at)
        elif match["trait"]:
            setting = match["setting"].replace('"', "'")
            yield Token("trait", match[0], at, traits=((match["trait"], setting),))
        elif match["scalar"]:
            yield from _scalar(match)
        else:
            if match["number"]:
                token = _number(match)
            elif match[0] in ("True", "False"):
                token = Token("bool", match[0], at, float(match[0] == "True"))
            else:
                token = Token("word", match[0], at)
            before = CUT * (cuts and text.endswith(CUT, 0, at))
            after = CUT * (cuts and text.startswith(CUT, end))
            yield Token("stub", before + match[0] + after, at) if before or after else token
