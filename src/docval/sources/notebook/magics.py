"""Turns a cell in IPython's syntax into Python, with each statement on its own line number."""

from __future__ import annotations

import importlib.util
import re

from docval.sources.code.lexer import parses
from docval.sources.source import Line, Unreadable

#: Cell magics that run their body as it stands. Without them, the body is checked like any other.
_WRAPPER = re.compile(r"%%(?:time|capture|prun)(?:\s+--?[\w-]+)*\s*")
_TIMED = re.compile(r"^(\s*(?:[\w\s,.]+=\s*)?)%time\s+(?!-)")
#: IPython takes these for magics without a `%`, in a cell of one line.
_AUTOMAGIC = re.compile(r"(?:pip|conda|cd|ls|cat|mkdir|rm|cp|mv|run|time|timeit|matplotlib) ")


def require(*packages: str) -> None:
    """Raises Unreadable, which says what to install, unless the packages are there."""
    if missing := [name for name in packages if not importlib.util.find_spec(name)]:
        # Not our `notebooks` extra: an installer might look for docval on PyPI, where it is not.
        command = f"pip install {' '.join(missing).lower()}"
        raise Unreadable(f"it needs {' and '.join(missing)}: run `{command}`")


def as_python(lines: list[Line]) -> list[Line]:
    """Raises Unreadable where the cell needs IPython, and that is not installed."""
    if parses(_text(lines)):
        return lines
    # Quarto's options and Colab's titles may stand above a cell magic.
    start = next(i for i, line in enumerate(lines) if line.text.strip()[:1] not in ("", "#"))
    comments, (first, *rest) = lines[:start], lines[start:]
    if _WRAPPER.fullmatch(first.text):
        return as_python([*comments, Line("", first.number), *rest])
    if not rest and _AUTOMAGIC.match(first.text):
        first = Line(f"%{first.text}", first.number)
    code = [first, *rest]
    if not first.text.startswith("%%"):
        code = [Line(_TIMED.sub(r"\1", line.text), line.number) for line in code]
    return comments + (code if parses(_text(code)) else _transformed(code))


def _text(lines: list[Line]) -> str:
    return "\n".join(line.text for line in lines)


def _transformed(lines: list[Line]) -> list[Line]:
    if not re.search(r"[%!?]|^(?:>>>|In \[)", _text(lines)):  # A plain syntax error.
        return lines
    require("IPython")
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        code = TransformerManager().transform_cell(_text(lines))  # type: ignore[no-untyped-call]
    except (SyntaxError, RuntimeError):  # Running the cell reports it.
        return lines
    written = iter(lines)
    result = []
    for text in code.removesuffix("\n").split("\n"):
        line = next(written, lines[-1])
        result.append(Line(text, line.number))
        # IPython joins a magic that goes on after a backslash.
        while line.text.endswith("\\") and not text.endswith("\\"):
            line = next(written, Line("", line.number))
            result.append(Line("", line.number))
    return result
