"""Small examples, right and wrong, that probe the corners of each peer's dialect.

Real docstrings nearly all pass, and agreement on passing examples proves little.
"""

from __future__ import annotations

import textwrap
from pathlib import Path

TRACEBACK = "Traceback (most recent call last):\n    ...\n"

#: A statement and outputs to show under it. Each pair is tried under each flag.
OUTPUTS = {
    "1 + 1": ["2", "3", "2.0", "", " 2", "2  # two", "..."],
    "1 == 1": ["True", "1"],
    "1 / 3": ["0.3333333333333333", "0.333333", "0.33", "0.3...", "0.4"],
    "'a b'": ["'a b'", "a b", '"a b"', "'a  b'", "'ab'", "u'a b'"],
    "list(range(5))": ["[0, 1, ..., 4]", "[0, 1,\n 2, 3, 4]", "[0,1,2,3,4]", "[1, ...]"],
    "print('a\\n\\nb')": ["a\n<BLANKLINE>\nb", "a\nb", "a"],
    "x = 5": ["", "5"],
    "int('x')": [
        "",
        TRACEBACK + "ValueError: invalid literal for int() with base 10: 'x'",
        TRACEBACK + "ValueError: invalid literal ...",
        TRACEBACK + "ValueError: something else",
        TRACEBACK + "ValueError",
        TRACEBACK + "TypeError: invalid literal for int() with base 10: 'x'",
        "ValueError: invalid literal for int() with base 10: 'x'",
    ],
    "int('1')": [TRACEBACK + "ValueError: never raised"],
}

_COMMON = ["", "+ELLIPSIS", "-ELLIPSIS", "+NORMALIZE_WHITESPACE", "-NORMALIZE_WHITESPACE", "+SKIP"]
_COMMON += ["+IGNORE_EXCEPTION_DETAIL", "-IGNORE_EXCEPTION_DETAIL", "+DONT_ACCEPT_BLANKLINE"]
FLAGS = {
    "doctest": [*_COMMON, "+DONT_ACCEPT_TRUE_FOR_1"],
    "sphinx": [*_COMMON, "-DONT_ACCEPT_TRUE_FOR_1"],
    "doctestplus": [*_COMMON, "+FLOAT_CMP", "+IGNORE_OUTPUT", "+REMOTE_DATA", "+SHOW_WARNINGS"],
    "xdoctest": [*_COMMON, "+IGNORE_WANT", "+IGNORE_WHITESPACE", "-NORMALIZE_REPR"],
}

SESSIONS = [
    ">>> for i in range(2):\n...     i\n0\n1",
    ">>> for i in range(2):\n>>>     print(i)\n0\n1",
    ">>> for i in range(2):\n...     print(i)\n...\n0\n1",
    ">>> if True:\n...     print(1)\n... else:\n...     print(2)\n2",
    ">>> x = [1,\n>>>      2]\n>>> x\n[1, 2]",
    ">>> x = [1,\n         2]\n>>> x\n[1, 2]",
    ">>> x = '''a\nb'''\n>>> x\n'a\\nb'",
    ">>> a = 1\n... b = 2\n>>> b\n2",
    ">>> a = 1; a\n1",
    ">>> print(1)\n>>> print(2)\n1\n2",
    ">>> print(1)\n>>> print(2)\n2",
    ">>> 3\n3\n>>> _ + 1\n4",
    ">>> print(1)\n...",
    ">>> print(1)\n>>> # a comment\n1",
    ">>> # a comment\n>>> 1\n1",
    ">>> print('# doctest: +SKIP')\nwrong",
    ">>> (1 +\n...  1)  # doctest: +SKIP\n3\n>>> 1\n1",
    ">>> # doctest: +SKIP\n... 1 + 1\n3\n>>> 1\n1",
    ">>> CONSTANT\n7",
    ">>> 1 / 0\n>>> 1\n1",
    ">>> print((1)\n1",
    ">>> 1 +\n" + TRACEBACK + "SyntaxError: invalid syntax",
    ">>> import sys\n>>> print('x', file=sys.stderr)",
    ">>> import warnings\n>>> warnings.warn('old')",
    ">>> import asyncio\n>>> await asyncio.sleep(0, 5)\n5",
    ">>> print('a\\tb')\na       b",
    ">>> print('a ')\na",
    ">>> print('a', end='')\na",
    ">>> 1\n1\n\nProse.\n\n>>> 2\n3",
    "Ignore:\n    >>> 1\n    2\n\nExample:\n    >>> 1\n    1",
    "Example::\n\n    >>> 1\n    2\n\n>>> 1\n1",
    "```python\n>>> 1\n1\n```",
]

#: The parsers of doctest and doctest-plus refuse a whole file for one of these.
XDOCTEST_SESSIONS = [
    ">>> # xdoctest: +SKIP\n>>> 1\n2",
    ">>> # xdoctest: +SKIP('why')\n>>> 1\n2\n>>> # xdoctest: -SKIP\n>>> 1\n1",
    ">>> # xdoctest: +SKIP\n>>> 1\n1\n>>> # xdoctest: -SKIP\n>>> 1\n2",
    ">>> 1  # XDOC: skip\n2\n>>> 1\n1",
    ">>> 1  # xdoctest: +SKPI\n1",
    ">>> 1  # xdoctest +SKIP\n2",
    ">>> # xdoctest: +REQUIRES(module:os, posix)\n>>> 1\n2",
    ">>> # xdoctest: +REQUIRES(module:not_installed)\n>>> 1\n2",
    ">>> # xdoctest: +REQUIRES(--show)\n>>> 1\n2\n>>> # xdoctest: -REQUIRES(--show)\n>>> 1\n1",
    ">>> # xdoctest: +REQUIRES(env:NOT_SET!=1)\n>>> 1\n2",
    ">>> # xdoctest: +REQUIRES(nonsense)\n>>> 1\n1",
    ">>> # DISABLE_DOCTEST\n>>> 1\n2",
    ">>> # script it\n>>> 1\n2",
    ">>> import xdoctest\n>>> raise xdoctest.ExitTestException\n>>> 1\n2",
    ">>> def f():\n>>>     # xdoctest: +SKIP\n>>>     pass\n>>> f()",
]


def _directive(name: str, body: str, *options: str) -> str:
    lines = "".join(f"   {option}\n" for option in options)
    return f".. {name}\n{lines}\n{textwrap.indent(body, '   ')}\n\n"


_RIGHT, _WRONG = ">>> 1\n1\n\n", ">>> 1\n2"
_WARN = ">>> import warnings\n>>> warnings.warn('old')  # doctest: "
PAGES = {
    "sphinx": [
        _directive("doctest::", ">>> x\n1") + _directive("testsetup::", "x = 1"),
        _directive("testsetup:: a", "x = 1") + _directive("doctest:: b", ">>> x\n1"),
        _directive("testsetup:: *", "x = 1") + _directive("doctest:: a, b", ">>> x\n1"),
        _directive("testsetup:: *", "x = 1")
        + _directive("testsetup:: a", "x = 2")
        + _directive("doctest:: a", ">>> x\n1"),
        _directive("testsetup::", "1 / 0") + _RIGHT,
        _directive("testsetup::", "print(1)") + _RIGHT,
        _directive("testcleanup::", "del x") + ">>> x = 1",
        _directive("testcleanup::", "del x") + _RIGHT,
        _directive("testcode::", "1 + 1"),
        _directive("testcode::", "print(1)"),
        _directive("testcode::", "print(1)\nprint()\nprint(2)")
        + _directive("testoutput::", "1\n\n2", ":hide:"),
        _directive("testcode::", "print(1)\nprint(2)") + _directive("testoutput::", "2"),
        _directive("testcode::", "print(1, 2)")
        + _directive("testoutput::", "1   2", ":options: +NORMALIZE_WHITESPACE"),
        _directive("testcode::", "print(1, 2)  # doctest: +NORMALIZE_WHITESPACE")
        + _directive("testoutput::", "1   2"),
        _directive("testcode::", "1 / 0")
        + _directive("testoutput::", TRACEBACK + "ZeroDivisionError: other words"),
        _directive("testcode::", "print(1)")
        + _directive("testoutput::", "1", ":skipif: False")
        + _directive("testoutput::", "2", ":skipif: True"),
        _RIGHT + _directive("testoutput::", "dropped"),
        _RIGHT + _directive("doctest::", _WRONG, ":skipif: 1 < 2"),
        _RIGHT + _directive("doctest::", _WRONG, ":skipif: 1 > 2"),
        _RIGHT + _directive("doctest::", _WRONG, ":pyversion: < 3"),
        _RIGHT + _directive("doctest::", _WRONG, ":pyversion: >= 3, < 4"),
        _RIGHT + _directive("doctest::", _WRONG, ":options: +SKIP"),
        _RIGHT + _directive("doctest::", _WRONG, ":hide:"),
        _RIGHT + _directive("doctest::", ">>>1\n1"),
        _RIGHT + _directive("note::", _WRONG),
        _RIGHT + _directive("code-block:: python", _WRONG),
        _RIGHT + _directive("a comment", _WRONG),
    ],
    "doctestplus": [
        _RIGHT + _directive("doctest-skip::", _WRONG),
        _RIGHT + _directive("doctest-skip::", _WRONG) + _WRONG,
        _RIGHT + _directive("doctest-skip::", f"{_WRONG}\n\n{_WRONG}"),
        _RIGHT + _directive("doctest-skip:: win32", _WRONG),
        _RIGHT + ".. doctest-skip::\n\n" + _WRONG,
        _RIGHT + ".. doctest-skip-all\n\n" + _WRONG,
        _RIGHT + _directive("doctest-requires:: not_installed", _WRONG),
        _RIGHT + _directive("doctest-requires:: os, pytest>=1", _WRONG),
        _RIGHT + _directive("doctest-requires:: pytest<1", _WRONG),
        _RIGHT + ".. doctest-requires-all:: not_installed\n\nProse.\n\n" + _WRONG,
        _RIGHT + _directive("doctest-remote-data::", _WRONG),
        _RIGHT + ".. doctest-remote-data-all::\n\nProse.\n\n" + _WRONG,
        _directive("testsetup::", ">>> x = 1") + ">>> x\n1",
        ">>> x\n1\n\n" + _directive("testsetup::", ">>> x = 1"),
        _directive("a comment", ">>> x = 1") + ">>> x\n1",
        _directive("doctest:: a", ">>> x = 1") + _directive("doctest:: b", ">>> x\n1"),
        _RIGHT + _directive("code-block:: text", _WRONG),
        _WARN + "+SHOW_WARNINGS\nUserWarning: old",
        _WARN + "+SHOW_WARNINGS\nUserWarning: new",
        _WARN + "+IGNORE_WARNINGS",
    ],
}


def sessions(dialect: str) -> list[str]:
    flagged = [
        f">>> {code}{f'  # doctest: {flag}' if flag else ''}\n{output}"
        for code, outputs in OUTPUTS.items()
        for output in outputs
        for flag in FLAGS[dialect]
    ]
    return flagged + SESSIONS + (XDOCTEST_SESSIONS if dialect == "xdoctest" else [])


def write_module(folder: Path, dialect: str) -> Path:
    functions = (
        f'def probe_{number}():\n    r"""\n{textwrap.indent(text, "    ")}\n    """\n'
        for number, text in enumerate(sessions(dialect))
    )
    (file := folder / "probes.py").write_text("\n\n".join(["CONSTANT = 7\n", *functions]))
    return file


def write_pages(folder: Path, dialect: str) -> list[Path]:
    texts = PAGES[dialect] + (sessions(dialect) if dialect == "sphinx" else [])
    files = [folder / f"page_{number}.rst" for number in range(len(texts))]
    for file, text in zip(files, texts, strict=True):
        file.write_text(text + "\n")
    return files
