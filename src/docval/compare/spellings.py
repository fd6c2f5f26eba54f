"""Other spellings of one value: those of older releases, and of authors who type an output."""

from __future__ import annotations

import re

from docval.compare.tokens import CUT

_ALIASES = {
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "cfloat": "complex64",
    "cdouble": "complex128",
}
_ALIAS = re.compile(rf"(?<![\w'\"]torch\.)(?<=torch\.)({'|'.join(_ALIASES)})\b")
_SCALED = re.compile(r"(?<=tensor\()(\d\.\d++e[+-]\d{2,3}) \*([\s\d.,\[\]-]++)")
_CONSTRUCTOR = re.compile(r"(?<![\w.'\"])(?:torch\.(?=tensor\()|(?:np|numpy)\.(?=array\())")
_DECIMAL = re.compile(r"\d++\.\d++")
_RESULT_NAME = re.compile(r"torch\.return_types\.\w+(?=\()|^\w+=", re.MULTILINE)
_LITERAL = re.compile(r"[-+.\d\[{'\"]|\([-+.\d'\")]|\w+\([-\[\d]|(?:True|False|None|nan|inf)$")
_SUMMARY_SHAPE = re.compile(r"(?<=[^\[]\]),\s+shape=\([\d, ]++\)(?=[,)])")
_BRACKET = re.compile(r"[()\[\]{}]")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


def modernised(want: str) -> str:
    """With dtypes under their printed names, and without the common factor of torch 0.4."""

    def multiplied(scaled: re.Match[str]) -> str:
        return _DECIMAL.sub(lambda number: f"{float(number[0]) * float(scaled[1]):.4e}", scaled[2])

    return _SCALED.sub(multiplied, _ALIAS.sub(lambda alias: _ALIASES[alias[1]], want))


def without_constructors(text: str) -> str:
    """Authors type `torch.tensor(1.0)`, the code that makes a value, for the `tensor(1.)` shown."""
    return _CONSTRUCTOR.sub("", text)


def as_plain_tuples(got: str) -> str:
    """A `torch.return_types` is a tuple, and older releases printed it as one."""
    return _RESULT_NAME.sub("", got) if "torch.return_types." in got else got


def without_summary_shapes(got: str) -> str:
    """Since 2.2, NumPy adds the shape to an array that it cuts."""
    return _SUMMARY_SHAPE.sub("", got) if CUT in got and "array(" in got else got


def is_unquoted(want: str, got: str) -> bool:
    """Whether the docs show a string as `print` does, and no reader takes it for another type."""
    want = want.strip()
    return got.strip() in (f"'{want}'", f'"{want}"') and bool(want) and not _LITERAL.match(want)


def rebalanced(want: str) -> str | None:
    """The text with its one missing or surplus closing bracket put right; else None."""
    if CUT in want:
        return None
    expected: list[str] = []
    slips = []
    for bracket in _BRACKET.finditer(want):
        mark, (start, end) = bracket[0], bracket.span()
        if mark in _CLOSERS:
            expected.append(_CLOSERS[mark])
        elif expected[-1:] == [mark]:
            expected.pop()
        elif expected[-2:-1] == [mark]:
            slips.append((start, start, expected[-1]))
            del expected[-2:]
        else:
            slips.append((start, end, ""))
    slips += [(len(want), len(want), closer) for closer in expected]
    if len(slips) != 1:
        return None
    start, end, closer = slips[0]
    return want[:start] + closer + want[end:]


def without_quotes(want: str, printed: str) -> str:
    """Authors put printed text in quotes, as if the statement had returned it."""
    quoted = re.fullmatch(r"""(['"])((?:(?!\1).)*)\1""", want.strip(), re.DOTALL)
    return quoted[2] if quoted and not printed.lstrip().startswith(("'", '"')) else want
