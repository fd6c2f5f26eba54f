"""The peers' comparisons of text, with their option flags."""

from __future__ import annotations

import re
from collections.abc import Callable

from docval.compare.meaning import fits
from docval.compare.tokens import CUT, without_colour
from docval.core.config import PeerOptions

_BLANKLINE = re.compile(r"^[ \t]*<BLANKLINE>[ \t]*$", re.MULTILINE)
_PREFIXES = {
    "ALLOW_UNICODE": re.compile(r"(?<!\w)[uU](?=[rR]?['\"])"),
    "ALLOW_BYTES": re.compile(r"(?<!\w)[bB](?=[rR]?['\"])"),
}
_FLOAT = re.compile(r"[+-]?(?:\d*+\.\d++|\d++\.|\d++(?=[eE][+-]?\d))(?:[eE][+-]?\d{1,4})?|(\d++)")


def with_blank_lines(want: str, flags: frozenset[str]) -> str:
    return want if "DONT_ACCEPT_BLANKLINE" in flags else _BLANKLINE.sub("", want)


def same_text(want: str, got: str, flags: frozenset[str]) -> bool:
    """Under the flags for whitespace and `...`."""
    if "IGNORE_WHITESPACE" in flags:
        want, got = "".join(want.split()), "".join(got.split())
    elif "NORMALIZE_WHITESPACE" in flags:
        want, got = " ".join(want.split()), " ".join(got.split())
    return fits(want.split(CUT) if "ELLIPSIS" in flags else [want], got)


def without_prefixes(text: str, flags: frozenset[str]) -> str:
    for flag, prefix in _PREFIXES.items():
        if flag in flags:
            text = prefix.sub("", text)
    return text


def unquoted(text: str) -> str:
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1] if quoted else text


def _to_documented_precision(want: str, got: str) -> str:
    """pytest's `NUMBER`: respell each float that is within one last digit of the documented."""
    shown = [match[0] for match in _FLOAT.finditer(want) if not match[1]]
    if len(shown) != sum(not match[1] for match in _FLOAT.finditer(got)):
        return got
    remaining = iter(shown)

    def respell(match: re.Match[str]) -> str:
        if match[1]:
            return match[0]
        number = next(remaining)
        mantissa, _, exponent = number.lower().partition("e")
        unit = float(f"1e{int(exponent or 0) - len(mantissa.partition('.')[2])}")
        return number if abs(float(number) - float(match[0])) <= unit else match[0]

    return _FLOAT.sub(respell, got)


def _doctest(want: str, got: str, flags: frozenset[str], options: PeerOptions) -> bool:
    if want == got:
        return True
    if "DONT_ACCEPT_TRUE_FOR_1" not in flags and (want, got) in (
        ("1\n", "True\n"),
        ("0\n", "False\n"),
    ):
        return True
    if flags & {"FLOAT_CMP", "FIX"} and doctestplus(want, got, flags, options):
        return True
    want, got = without_prefixes(want, flags), without_prefixes(got, flags)
    if "NUMBER" in flags:
        got = _to_documented_precision(want, got)
    if "DONT_ACCEPT_BLANKLINE" not in flags:
        got = "\n".join(line if line.strip() else "" for line in got.split("\n"))
    return same_text(with_blank_lines(want, flags), got, flags)


def doctestplus(want: str, got: str, flags: frozenset[str], options: PeerOptions) -> bool:
    if want == got:
        return True
    # These take 0.2 s to import, and most runs never get here.
    import doctest

    from pytest_doctestplus.output_checker import OutputChecker

    checker = OutputChecker()
    checker.rtol, checker.atol = options.rtol, options.atol
    bits = sum(doctest.OPTIONFLAGS_BY_NAME.get(flag, 0) for flag in flags)
    return bool(checker.check_output(want, got, bits))


def _xdoctest(want: str, got: str, flags: frozenset[str], options: PeerOptions) -> bool:
    def tidy(text: str) -> str:
        lines = without_prefixes(without_colour(text), frozenset(_PREFIXES)).split("\n")
        text = "\n".join(line.rstrip(" \t") for line in lines).rstrip()
        text = "".join(line for line in text.splitlines(True) if not line.endswith("\r"))
        if "IGNORE_WHITESPACE" in flags:
            return "".join(text.split())
        return " ".join(text.split()) if "NORMALIZE_WHITESPACE" in flags else text

    if want == got or ("FLOAT_CMP" in flags and doctestplus(want, got, flags, options)):
        return True
    want, got = tidy(with_blank_lines(want, flags)), tidy(got)
    pairs = [(want, got)]
    if "NORMALIZE_REPR" in flags:
        pairs += [(want, unquoted(got)), (unquoted(want), got)]
    for ours, theirs in pairs:
        pieces = ours.split(CUT) if "ELLIPSIS" in flags else [ours]
        if len(pieces) > 1:
            pieces = [pieces[0].rstrip(), *map(str.strip, pieces[1:-1]), pieces[-1].lstrip()]
        if fits(pieces, theirs):
            return True
    return False


#: By `Dialect.comparison`. Each takes texts that are empty or end in a newline.
COMPARISONS: dict[str, Callable[[str, str, frozenset[str], PeerOptions], bool]] = {
    "doctest": _doctest,
    "doctestplus": doctestplus,
    "xdoctest": _xdoctest,
}
